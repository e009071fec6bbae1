"""Times each tree scorer beside XGBoost's own: `python -m bench.forest`."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import xgboost

from palate._ext.forest import supported_forms
from palate.bundle.forest import Scorer, load_forest
from palate.errors import PalateError
from palate.records import Floats
from palate.training.forest_compiler import compile_forest

# Takes rows, and returns the seconds that scoring them took and their margins.
Timer = Callable[[Floats], tuple[float, Floats]]

MISSING_SHARE = 0.05
TRAINING_ROWS = 20_000
ROUNDS = 10
CALLS_PER_ROUND = 30


def draw_rows(rng: np.random.Generator, count: int, feature_count: int) -> Floats:
    rows = rng.standard_normal((count, feature_count), np.float32)
    rows[rng.random(rows.shape) < MISSING_SHARE] = np.nan
    return rows


def train(rng: np.random.Generator, feature_count: int, trees: int, depth: int) -> xgboost.Booster:
    """Every feature matters and the labels are noisy, so trees are full and thresholds many."""
    rows = draw_rows(rng, TRAINING_ROWS, feature_count)
    labels = np.sin(2 * np.nan_to_num(rows)) @ rng.standard_normal(feature_count) / 4
    labels += rng.standard_normal(TRAINING_ROWS)
    settings = {"max_depth": depth, "max_bin": 255, "eta": 0.1, "nthread": 1}
    return xgboost.train(settings, xgboost.DMatrix(rows, labels), trees)


def time_xgboost(booster: xgboost.Booster, rows: Floats) -> tuple[float, Floats]:
    start = time.perf_counter()
    margins = booster.inplace_predict(rows, predict_type="margin")
    return time.perf_counter() - start, margins


def time_scorer(scorer: Scorer, rows: Floats) -> tuple[float, Floats]:
    count = len(rows)
    features = np.zeros((scorer.feature_count, -(-count // 64) * 64), np.float32)
    features[:, :count] = rows.T
    out = np.empty(features.shape[1], np.float32)
    start = time.perf_counter()
    scorer.score(features, count, out)
    return time.perf_counter() - start, out[:count]


def make_timers(booster: xgboost.Booster, folder: Path) -> dict[str, Timer]:
    timers: dict[str, Timer] = {"XGBoost": partial(time_xgboost, booster)}
    try:
        compile_forest(booster, folder / "library", "tl2cgen")
        timers["TL2cgen"] = partial(time_scorer, load_forest(folder / "library"))
    except PalateError as error:
        print(f"Leaving TL2cgen out. {error}")
    if compile_forest(booster, folder / "bins", "auto") == "bins":
        for form in reversed(supported_forms()):
            timers[f"bins, {form}"] = partial(time_scorer, load_forest(folder / "bins", form))
    return timers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in [("rows", 512), ("features", 64), ("trees", 300), ("depth", 6)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    booster = train(rng, options.features, options.trees, options.depth)
    with tempfile.TemporaryDirectory() as folder:
        timers = make_timers(booster, Path(folder))

    # Scorers take turns, so that a busy spell slows them all. Rows are new on every call: a branch
    # predictor would learn a repeated batch.
    seconds: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(ROUNDS):
        for name, timer in timers.items():
            for _ in range(CALLS_PER_ROUND):
                seconds[name].append(timer(draw_rows(rng, options.rows, options.features))[0])

    rows = draw_rows(rng, options.rows, options.features)
    expected = timers["XGBoost"](rows)[1]
    print(
        f"{options.rows} rows, {options.features} features, {options.trees} trees of depth "
        f"{options.depth}, {MISSING_SHARE:.0%} missing, one thread\n"
    )
    print(f"{'scorer':<16}{'best µs':>10}{'median µs':>11}{'speed-up':>10}{'largest error':>15}")
    for name, timer in timers.items():
        best, median = min(seconds[name]) * 1e6, np.median(seconds[name]) * 1e6
        speed_up = min(seconds["XGBoost"]) / min(seconds[name])
        error = np.abs(timer(rows)[1] - expected).max()
        print(f"{name:<16}{best:>10,.0f}{median:>11,.0f}{speed_up:>9.1f}x{error:>15.1e}")


if __name__ == "__main__":
    main()
