"""Marked items as messages, and in pages."""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from msgspec import json

from palate.errors import InputError
from palate.ingest.rules import check_batch
from palate.storage.marks import marked_items
from palate.storage.store import Store
from palate.v1 import admin_pb2, data_pb2

_DEFAULT_PAGE_SIZE = 100
_MAX_PAGE_SIZE = 1000


def mark_message(mark: tuple[str, str, str]) -> data_pb2.MarkedItem:
    item_id, kind, reason = mark
    return data_pb2.MarkedItem(item_id=item_id, field=kind, reason=reason)


def page_of_marks(
    store: Store, request: admin_pb2.ListMarkedItemsRequest
) -> admin_pb2.ListMarkedItemsResponse:
    check_batch(len(request.item_ids), "item_ids")
    if not 0 <= request.page_size <= _MAX_PAGE_SIZE:
        raise InputError(f"page_size is {request.page_size}; give 1 to {_MAX_PAGE_SIZE:,}, or 0")
    size = request.page_size or _DEFAULT_PAGE_SIZE
    marks = list(
        marked_items(
            store.media_index(), request.item_ids[:], _last_seen(request.page_token), size + 1
        )
    )
    token = urlsafe_b64encode(json.encode(marks[size - 1][:2])) if len(marks) > size else b""
    return admin_pb2.ListMarkedItemsResponse(
        marked_items=list(map(mark_message, marks[:size])), next_page_token=token.decode()
    )


def _last_seen(token: str) -> tuple[str, str]:
    try:
        return json.decode(urlsafe_b64decode(token), type=tuple[str, str]) if token else ("", "")
    except ValueError:
        raise InputError("page_token is damaged; send a next_page_token as it came") from None
