"""The measurements, kept as JSON and shown as one Markdown table."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import msgspec

from bench.wide.inputs import SIZES


class Row(msgspec.Struct, frozen=True):
    what: str  # a call or a command
    input: str
    seconds: float
    peak_bytes: int
    floor: str  # the least that could do the job, or the nearest library
    floor_seconds: float


def keep(folder: Path, row: Row) -> None:
    """It replaces any earlier measurement of the same thing on the same input."""
    path = folder / "results" / f"{quote(row.what, safe=' ')}.{row.input}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.encode(row))


def kept(folder: Path) -> list[Row]:
    return [msgspec.json.decode(p.read_bytes(), type=Row) for p in folder.glob("results/*.json")]


def markdown(rows: Iterable[Row]) -> str:
    """A line for each call or command. A cell is its time, its memory and (the floor's time)."""
    lines = ["| What | Floor | Tiny | Usual | 10× | Slowest odd shape |", "|---" * 6 + "|"]  # noqa: RUF001
    by_what: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        by_what[row.what][row.input] = row
    for what, own in sorted(by_what.items()):
        floor = next(iter(own.values())).floor
        cells = [_cell(own.pop(size)) if size in own else "" for size in SIZES]
        worst = max(own.values(), key=lambda row: row.seconds, default=None)
        cells.append(f"{worst.input}: {_cell(worst)}" if worst else "")
        lines.append(f"| `{what}` | {floor} | {' | '.join(cells)} |")
    return "\n".join(lines)


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 0.9995 else ("ms", 1e-3)
    return f"{seconds / size:.{0 if seconds / size >= 9.95 else 1 + (seconds < 1e-3)}f} {unit}"


def _cell(row: Row) -> str:
    return (
        f"{duration(row.seconds)}, {row.peak_bytes / 1e6:,.0f} MB ({duration(row.floor_seconds)})"
    )
