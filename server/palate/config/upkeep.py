"""The [upkeep] table: scheduled training and retention."""

from typing import Annotated

from msgspec import Meta, Struct


class UpkeepSettings(Struct, frozen=True):
    served_days: Annotated[int, Meta(ge=1)] = 30
