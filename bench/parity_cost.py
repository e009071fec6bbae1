"""The CPU time of one call of a trained second pass, over 500 candidates and a full history.

python -m bench.parity_cost FOLDER...
"""

import sys
from pathlib import Path
from time import process_time

import numpy as np

from palate._ext.features import FEATURES
from palate.bundle.second_pass import HISTORY, SecondPass

_CALLS, _COUNT = 2000, 500


def microseconds(served: SecondPass) -> float:
    random, items = np.random.default_rng(0), served.facts.items
    features = random.random((len(FEATURES), _COUNT), np.float32)
    histories = random.integers(items, size=(_CALLS, HISTORY)).tolist()
    rows = random.integers(items, size=(_CALLS, _COUNT), dtype=np.int32)
    scores = random.random((_CALLS, _COUNT), np.float32)
    started = process_time()
    for history, own_rows, own_scores in zip(histories, rows, scores, strict=True):
        served.adjust(history, own_rows, features, own_scores, _COUNT)
    return (process_time() - started) / _CALLS * 1e6


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        served = SecondPass(Path(folder))
        print(f"{served.facts.model}: {microseconds(served):.0f} µs a call")
