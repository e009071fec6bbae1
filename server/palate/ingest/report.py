"""What an import has to tell: its counts, its notes and its bad rows."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from palate.errors import InputError
from palate.ingest.rules import quoted

SHOWN_BAD_ROWS = 10
SHOWN_MARKS = 5


@dataclass
class ImportSummary:
    items: int = 0
    users: int = 0
    events: int = 0  # those that were new
    repeats: int = 0
    relations: int = 0
    triples: int = 0
    reviews: int = 0
    # These three describe every good event, repeats included.
    actions: Counter[str] = field(default_factory=Counter)
    first_time: int | None = None
    last_time: int | None = None
    skipped: int = 0
    first_skipped: list[str] = field(default_factory=list)
    skipped_list: Path | None = None
    marked: int = 0  # items with an image or a video that could not be taken
    first_marked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def mark(self, item_id: str, reasons: list[str]) -> None:
        self.marked += 1
        if len(self.first_marked) < SHOWN_MARKS:
            self.first_marked.append(f"item {quoted(item_id)}: {'. '.join(reasons)}")


@dataclass
class BadRows:
    """Stops at one file's first bad row or, given a listing to write to, skips them all."""

    path: Path
    summary: ImportSummary
    listing: TextIO | None
    unit: str = "line"

    def place(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"

    def add(self, line: int, cause: object) -> None:
        message = f"{self.place(line)}: {cause}"
        if self.listing is None:
            raise InputError(f"{message}. Nothing was imported; --skip-bad-rows skips such rows")
        print(message, file=self.listing)
        self.summary.skipped += 1
        if len(self.summary.first_skipped) < SHOWN_BAD_ROWS:
            self.summary.first_skipped.append(message)
