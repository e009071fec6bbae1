"""The Python client for Palate. Calls that fail raise `grpc.RpcError`."""

from palate_client.async_client import AsyncClient
from palate_client.client import Client
from palate_client.entries import Event, Item, Relation, User, stamp
from palate_client.filters import Filter, age_hours, attribute, author, category
from palate_client.security import tls

__all__ = [
    "AsyncClient",
    "Client",
    "Event",
    "Filter",
    "Item",
    "Relation",
    "User",
    "age_hours",
    "attribute",
    "author",
    "category",
    "stamp",
    "tls",
]
