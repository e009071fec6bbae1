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
_decode = msgpack.Decoder(Run).decode


class Archive:
    """A segment is named by its last position, and starts after the one before."""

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
        if place == len(ends) or not (content := self._shared.read(_name(ends[place]))):
            raise UnavailableError(f"the shared folder lacks the log after position {after}")
        return ends[place], [entry for entry in _decode(content) if entry[0] > after]

    def write(self, end: int, run: Run) -> None:
        self._shared.write(_name(end), msgpack.encode(run))

    def remove(self) -> None:
        self._shared.remove(_FOLDER)

    def extend(self, records: Iterable[tuple[int, Record]], end: int) -> None:
        run, size = Run(), 0
        for position, record in records:
            run.append((position, record))
            if (size := size + len(encode_record(record))) > _SEGMENT_BYTES and position < end:
                self.write(position, run)
                run, size = [], 0
        self.write(end, run)


def _name(end: int) -> str:
    return f"{_FOLDER}/{end:020}.segment1"
