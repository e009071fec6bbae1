"""The reward model: a headline's log CTR against others for the same item, linear in its gist.

A gist is the mean state of the writer's encoder, which never learns, part of the way up.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from palate.records import Floats
from palate.training.teasers.decoding import Speller, Tokens, padded
from palate.training.teasers.words import tidy

_TEXTS_AT_ONCE = 24


class Arm(NamedTuple):
    text: str
    shown: float
    clicks: float


Comparison = Sequence[Arm]  # headlines that met the same audience


def gists(encode: Callable[[Tokens], Floats], speller: Speller, texts: Sequence[str]) -> Floats:
    """Blind to case. Texts of like lengths are read together, so that little is padding."""
    rows = [speller.tokens(tidy(text).lower()) for text in texts]
    order = np.argsort([len(row) for row in rows])
    parts = np.split(order, range(_TEXTS_AT_ONCE, len(order), _TEXTS_AT_ONCE))
    found = [encode(padded([rows[place] for place in part])) for part in parts]
    return np.concatenate(found)[np.argsort(order)]
