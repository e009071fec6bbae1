"""Scores the burst detector on labelled tweet counts: `python -m bench.bursts FOLDER`.

FOLDER holds the realTweets series of the Numenta Anomaly Benchmark, and `windows.json`. The
detector is asked at the end of each five-minute count. An alarm begins when it says yes after an
hour without a yes. One that begins inside a labelled window finds it, and any other is false.
The defaults were chosen on generated traffic, not on these series.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from palate.records import DAY, HOUR, SECOND
from palate.state.bandits.bursts import Traffic

Integers = NDArray[np.int64]

INTERVAL = 300 * SECOND
WEEK = 7 * DAY
MARGINS = 2 ** (np.arange(-1, 11) / 4)


def microseconds(dates: object) -> Integers:
    return np.array(dates, "datetime64[us]").astype(np.int64)


def answers(starts: Integers, counts: Integers, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Whether there is a burst at the end of each interval (rows) for each margin (columns)."""
    traffic = Traffic()
    said = np.zeros((len(starts), len(MARGINS)), bool)
    for row, (start, count) in enumerate(zip(starts.tolist(), counts.tolist(), strict=True)):
        traffic.count(start + rng.integers(0, INTERVAL, count))
        for column, margin in enumerate(MARGINS.tolist()):
            traffic.margin = margin
            said[row, column] = traffic.bursting(start + INTERVAL - 1)
    return said


def found_and_false(yeses: Integers, windows: Integers) -> tuple[int, int]:
    alarms = yeses[np.diff(yeses, prepend=0) > HOUR, None]
    inside = (windows[:, 0] <= alarms) & (alarms <= windows[:, 1])
    return int(inside.any(axis=0).sum()), int((~inside.any(axis=1)).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    scores = np.zeros((len(MARGINS), 2), np.int64)
    lengths: list[float] = []
    weeks = 0.0
    for name, dates in json.loads((arguments.folder / "windows.json").read_text()).items():
        rows = np.loadtxt(arguments.folder / name, str, delimiter=",", skiprows=1)
        starts, windows = microseconds(rows[:, 0]), microseconds(dates).reshape(-1, 2)
        said = answers(starts, rows[:, 1].astype(np.int64), rng)
        scores += [found_and_false(starts[column] + INTERVAL, windows) for column in said.T]
        lengths += (np.diff(windows).ravel() / WEEK).tolist()
        weeks += (len(starts) * INTERVAL - np.diff(windows).sum()) / WEEK

    labelled = len(lengths)
    print(f"{labelled} windows, and {weeks:.1f} weeks of traffic outside them")
    print("  margin  found  false alarms a week")
    for margin, (found, false) in zip(MARGINS, scores, strict=True):
        note = "  (default)" if margin == 1 else ""
        print(f"{margin:8.2f}  {found:5}  {false / weeks:19.2f}{note}")
    # The windows are long, so alarms at random would find some too.
    print(f"One alarm a week at random would find {np.mean(1 - np.exp(-np.array(lengths))):.0%}")
    if len(allowed := np.flatnonzero(scores[:, 1] <= weeks)):
        found = scores[allowed[0], 0]
        print(
            f"At one false alarm a week or fewer: {found} of {labelled} ({found / labelled:.0%}),"
            f" with margin {MARGINS[allowed[0]]:.2f}"
        )


if __name__ == "__main__":
    main()
