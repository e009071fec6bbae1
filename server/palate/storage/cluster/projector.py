"""Keeps Valkey a fold of the log. It repairs whatever a crash or a restart of Valkey lost."""

import logging
from collections.abc import Callable

from msgspec import DecodeError

from palate.errors import UnavailableError
from palate.records import Record, decode_record, encode_record
from palate.storage.cluster import layout
from palate.storage.cluster.archive import Archive
from palate.storage.cluster.batch import Batch, ForgottenError, OvertakenError, if_at
from palate.storage.cluster.topic import RUN_BYTES, CutError, Topic
from palate.storage.cluster.valkey import Command, Valkey
from palate.storage.store import Fold

_DOOMED = -1  # as a bucket's position: every bucket is to be emptied
_log = logging.getLogger(__name__)


class Projector:
    """One at a time is quickest. More are safe: a bucket only moves on from where it was read."""

    def __init__(
        self, valkey: Valkey, topic: Topic, archive: Archive, fold: Fold, seen: Callable[[], int]
    ) -> None:
        """`seen` gives the furthest that this process has found Valkey to be."""
        self._valkey, self._topic, self._archive, self._fold = valkey, topic, archive, fold
        self._seen, self._reached, self._archived = seen, -1, 0
        self._segment: tuple[int, int, list[tuple[int, Record]]] = 0, 0, []

    def survey(self) -> list[int]:
        """Each bucket's position. The least is made known, as a node may have gone back."""
        valkey, buckets = self._valkey, range(len(self._valkey.prefixes))
        reads: list[tuple[int, Command]] = [(0, ("GET", valkey.key(layout.DONE)))]
        reads += [(bucket, ("GET", valkey.key(layout.AT, bucket))) for bucket in buckets]
        done, *positions = (int(value or 0) for value in valkey.call(reads))
        if done != min(positions):
            self._announce(positions[0], min(positions))
        return positions

    def step(self, seconds: float) -> None:
        """Fold the next run, if one comes in time."""
        if (start := min(positions := self.survey())) == _DOOMED:
            self._empty()
            return
        if start != self._reached:
            if start < self._reached:
                _log.warning(
                    "Valkey is back at position %d; folding the log again from there", start
                )
            # Not at a plain change of turns, which must work with the shared folder away.
            if not start or start < max(self._reached, self._seen()):
                self._archived = self._archive.end()
            self._reached, self._segment = start, (0, 0, [])
        # No further than the next bucket, so that each takes either all of the run or none.
        limit = min((at for at in positions if at > start), default=2**63)
        end, records = self._next_run(start, limit, seconds)
        if end > start:
            self._apply(positions, start, end, records)

    def _apply(
        self, positions: list[int], start: int, end: int, records: list[tuple[int, Record | None]]
    ) -> None:
        batch, is_alone = Batch(self._valkey, positions, start), len(positions) == 1
        more: list[Command] = [("SET", layout.DONE, end)] * is_alone
        more += [("SET", layout.ARCHIVED, self._archived)] * (start < self._archived)
        try:
            batch.run(records, self._fold)
            batch.commit(end, more)
            if not is_alone:
                self._announce(max(positions[0], end), end)
            self._reached = end
        except OvertakenError:
            pass
        except ForgottenError:
            _log.warning("a node of Valkey lost too much to repair alone; rebuilding all of them")
            self._empty()

    def _next_run(
        self, start: int, limit: int, seconds: float
    ) -> tuple[int, list[tuple[int, Record | None]]]:
        if start < self._archived:
            return self._archived_run(start, limit)
        try:
            run = [entry for entry in self._topic.read(start, seconds) if entry[0] <= limit]
        except CutError:
            self._archived = self._archive.end()
            if start < self._archived:
                return start, []
            raise UnavailableError(
                f"Kafka's log does not go on from position {start}, where the profiles are; "
                "if the topic was lost, restore a backup under a new cluster.name"
            ) from None
        return run[-1][0] if run else start, [(at, _decoded(packed)) for at, packed in run]

    def _archived_run(self, start: int, limit: int) -> tuple[int, list[tuple[int, Record | None]]]:
        """In parts, since Valkey answers nobody else during a step."""
        if not self._segment[0] <= start < self._segment[1]:
            self._segment = start, *self._archive.read(start)
        end, size = min(self._segment[1], limit), 0
        run: list[tuple[int, Record | None]] = []
        for position, record in self._segment[2]:
            if start < position <= end:
                run.append((position, record))
                if (size := size + len(encode_record(record))) > RUN_BYTES:
                    end = position
        return end, run

    def _announce(self, first_at: int, done: int) -> None:
        self._valkey.one(*if_at(self._valkey, 0, first_at, [("SET", layout.DONE, done)]))

    def _empty(self) -> None:
        valkey, buckets = self._valkey, range(len(self._valkey.prefixes))

        def while_doomed(commands: list[tuple[int, Command]]) -> None:
            """Another projector may have finished first, and begun to fold."""
            valkey.call([(n, if_at(valkey, n, _DOOMED, [command])) for n, command in commands])

        valkey.call([(n, ("SET", valkey.key(layout.AT, n), _DOOMED)) for n in buckets])
        spared = layout.AT, layout.LEASE
        for keys in valkey.scan(b"*"):
            names = map(valkey.bucket_and_name, keys)
            while_doomed(
                [(n, ("UNLINK", name)) for n, name in names if not name.startswith(spared)]
            )
        while_doomed([(n, ("SET", layout.AT, 0)) for n in buckets])


def _decoded(packed: bytes) -> Record | None:
    try:
        return decode_record(packed)
    except DecodeError:
        return None
