"""The reward model: a headline's log CTR against others for the same item, linear in its words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from palate.records import Floats
from palate.training.teasers.words import words_of

BUCKETS = 1 << 16


class Arm(NamedTuple):
    text: str
    shown: float
    clicks: float


Comparison = Sequence[Arm]  # headlines that met the same audience


def features(text: str) -> list[int]:
    """Blind to case. A word counts once, so that saying it again earns nothing."""
    words = words_of(text)
    keys = ["0" if word.key[0].isdigit() else word.form.lower() for word in words]
    found = {*keys, *(" ".join(pair) for pair in pairwise(["^^", *keys, "$$"]))}
    found |= {f"starts {key[:4]}" for key in keys if len(key) > 3}
    found |= {f"over {length}" for length in range(0, len(keys), 2)}
    return sorted(crc32(feature.encode()) % BUCKETS for feature in found)


def scores(weights: Floats, texts: Sequence[str]) -> Floats:
    return np.array([weights[features(text)].sum() for text in texts], np.float32)
