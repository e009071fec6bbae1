"""What settles the questions that a file leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field

DATE_ORDERS = ("dmy", "mdy", "ymd")
TIME_UNITS = ("s", "ms", "us", "ns", "spreadsheet")


@dataclass(frozen=True)
class ImportOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # our name to the file's
    actions: Mapping[str, str] = field(default_factory=dict)  # the file's, in lower case, to ours
    encoding: str = "utf-8"
    skip_bad_rows: bool = False
    plain_quotes: bool = False
    date_order: str | None = None
    time_unit: str | None = None
    time_zone: str = "UTC"
    rating_scale: float | None = None
    replace_graph: bool = False

    def action_of(self, spelling: str) -> str:
        return self.actions.get(spelling.strip().lower(), spelling)
