"""The log's older part, in segments in the shared folder, where it can be rewritten."""

from bisect import bisect_right
from collections.abc import Iterable

from msgspec import msgpack

from palate.errors import UnavailableError
from palate.records import Record, encode_record
from palate.storage.cluster.shared import Shared

Run = list[tuple[int, Record]]
_FOLDER = "log"
_SEGMENT_BYTES = 32 << 20
_decode = msgpack.Decoder(tuple[int, Run]).decode


class Archive:
    """A segment is named by its last position, and holds the one that it goes on from."""

    def __init__(self, shared: Shared) -> None:
        self._shared, self._ends = shared, list[int]()

    def ends(self) -> list[int]:
        self._ends = [int(name.partition(".")[0]) for name in self._shared.files(_FOLDER)]
        return self._ends

    def end(self) -> int:
        return max(self.ends(), default=0)

    def read(self, after: int) -> tuple[int, Run]:
        """The rest of the segment that goes on from a position, beside its end."""
        ends = self._ends if self._ends and after < self._ends[-1] else self.ends()
        place = bisect_right(ends, after)
        if place < len(ends) and (content := self._shared.read(_name(ends[place]))):
            start, run = _decode(content)
            if start <= after:  # or a segment is missing, with whatever it hid or deleted
                return ends[place], [entry for entry in run if entry[0] > after]
        self._ends = []
        raise UnavailableError(f"the shared folder lacks the log after position {after}; check it")

    def write(self, after: int, end: int, run: Run) -> None:
        self._shared.write(_name(end), msgpack.encode((after, run)))

    def remove(self) -> None:
        self._shared.remove(_FOLDER)

    def extend(self, records: Iterable[tuple[int, Record]], after: int, end: int) -> None:
        run, size = Run(), 0
        for position, record in records:
            run.append((position, record))
            if (size := size + len(encode_record(record))) > _SEGMENT_BYTES and position < end:
                self.write(after, position, run)
                after, run, size = position, [], 0
        self.write(after, end, run)


def _name(end: int) -> str:
    return f"{_FOLDER}/{end:020}.segment1"
