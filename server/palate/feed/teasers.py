"""The bandit that picks among an item's teasers and its own title."""

from contextlib import suppress
from pathlib import Path
from secrets import randbits
from statistics import NormalDist

import apsw
import numpy as np
from msgspec import json
from numpy.typing import NDArray

from palate.errors import PalateError
from palate.records import Keys
from palate.state.teasers import CURRENT, open_board
from palate.storage.sqlite import Database

_READ = f"""
SELECT item, teaser, clicks + 1, max(shown - clicks, 0) + 1,
    coalesce(teasers.message, items.message)
FROM teasers CROSS JOIN items USING (item, source)
WHERE teasers.item IN (SELECT value FROM json_each(?))
    AND (SELECT value FROM facts WHERE name = '{CURRENT}')
"""
_BITS = 12
_NORMALS = np.array([NormalDist().inv_cdf((n + 0.5) / 2**_BITS) for n in range(2**_BITS)])
_MIXERS = np.array([[0x9E3779B97F4A7C15], [0xBF58476D1CE4E5B9]], np.uint64)


class TeaserPicker:
    """Threads may share one."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._board: Database | None = None

    def pick(self, keys: bytes, user: int) -> list[bytes]:
        """For each packed item key, an encoded Teaser message, or nothing.

        By Thompson sampling. The draws are seeded by the user, so that an item keeps its headline
        from one refresh to the next until the counts move.
        """
        items, rows = np.frombuffer(keys, np.int64).tolist(), []
        with suppress(apsw.Error, PalateError):  # the items' own titles will do
            self._board = self._board or open_board(self._data)
            rows = self._board.sql.execute(_READ, (json.encode(items).decode(),)).fetchall()
        if not rows:
            return [b""] * len(items)
        *columns, messages = zip(*rows, strict=True)
        numbers = np.array(columns, np.int64)
        hits, misses = _gammas(numbers[2:], numbers[0] + numbers[1] ^ (user or randbits(63)))
        best = {columns[0][row]: messages[row] for row in np.argsort(hits / misses).tolist()}
        return [best.get(item, b"") for item in items]


def _gammas(shapes: Keys, seeds: Keys) -> NDArray[np.float64]:
    """Two rows of draws by Wilson and Hilferty's cube. Their ratio is the odds of a Beta draw."""
    mixed = seeds.view(np.uint64) * _MIXERS
    mixed = (mixed ^ mixed >> 32) * _MIXERS[::-1]
    spread = 1 / (9 * shapes)
    roots = 1 - spread + _NORMALS[mixed >> 64 - _BITS] * np.sqrt(spread)
    return shapes * np.maximum(roots, 0.01) ** 3
