"""The [upkeep] table: scheduled training and retention. docs/settings.md describes it."""

from typing import Annotated

from msgspec import Meta, Struct

Days = Annotated[int, Meta(ge=0, le=100_000)]  # 0 keeps them for good


class UpkeepSettings(Struct, frozen=True):
    train_hours: Annotated[float, Meta(ge=0, le=1e6)] = 0.0  # 0 turns the schedule off
    train_budget_minutes: Annotated[int, Meta(ge=0, le=100_000)] = 0
    train_threads: Annotated[int, Meta(ge=1, le=1024)] = 1
    compact_hours: Annotated[float, Meta(gt=0, le=1e6)] = 24.0
    served_days: Annotated[int, Meta(ge=1, le=100_000)] = 30
    impression_days: Days = 180
    event_days: Days = 0
    reserve_megabytes: Annotated[int, Meta(ge=0, le=1 << 30)] = 256
    erasures_copy: str = ""  # a file, best on another disk
