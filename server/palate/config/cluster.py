"""The [cluster] table: where the log, the profiles and the shared files are, and Ray."""

import os
import re
from typing import Annotated

from msgspec import Meta, Struct, field, structs

from palate.errors import InputError

Options = dict[str, str | int | bool]


class ClusterSettings(Struct, frozen=True):
    kafka: str = ""  # bootstrap servers
    valkey: str = ""  # a URL
    shared: str = ""  # a folder, or any fsspec URL
    ray: str = ""  # an address; it needs none of the others
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,64}\Z")] = "palate"
    kafka_options: Options = field(default_factory=dict)
    shared_options: Options = field(default_factory=dict)

    def __post_init__(self) -> None:
        stores = self.kafka, self.valkey, self.shared
        if any(stores) and not all(stores):
            raise ValueError("a cluster needs all three of kafka, valkey and shared")

    def expanded(self) -> "ClusterSettings":
        """With each ${NAME} taken from the environment, so that the file need hold no secret."""
        return ClusterSettings(*map(_expanded, structs.astuple(self)))  # type: ignore[arg-type]


def _expanded(value: object) -> object:
    if isinstance(value, dict):
        return {name: _expanded(inner) for name, inner in value.items()}
    if not isinstance(value, str):
        return value
    try:
        return re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], value)
    except KeyError as error:
        raise InputError(f"[cluster] names the variable {error}, which is not set") from None
