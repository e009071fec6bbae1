"""Trains the XGBoost ranker to pick the liked item out of a request's candidates."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xgboost

from palate._ext.features import FEATURES
from palate.config import RankerSettings
from palate.progress import Say, progress_bar
from palate.records import Floats
from palate.training.batch.runner import current_batch
from palate.training.examples import Examples, is_checked
from palate.training.foreign_ranker import compile_foreign
from palate.training.forest_compiler import compile_forest
from palate.training.row_blocks import RowBlocks
from palate.training.served_rows import Served

XGBOOST_FILE = "xgboost.ubj"
_LEAST_EXAMPLES = 400
_CHECK_EVERY = 10
_PATIENCE = 4


class Ranker(NamedTuple):
    booster: xgboost.Booster
    # The liked item's probability among the candidates, over that of a blind guess.
    lift: float


def fit_ranker(
    examples: Examples, served: Served, settings: RankerSettings, data: Path, folder: Path, say: Say
) -> bool:
    """Compile the settings' ranker into the folder, or train one if there are examples enough."""
    if settings.file:
        say(compile_foreign(data / Path(settings.file).expanduser(), folder, settings.scorer))
        return True
    found, (on_pages, unbiased, attention, _) = len(examples.users), served
    if found + on_pages.asked < _LEAST_EXAMPLES:
        say(
            f"Skipped the ranker: it needs {_LEAST_EXAMPLES} held-out likes that a source "
            f"proposed, and has {found}. Feeds go by likeness and popularity."
        )
        return False
    say(f"The sources proposed {found / max(examples.asked, 1):.0%} of held-out likes.")
    if on_pages.asked:
        say(f"The ranker also learns from {on_pages.asked:,} likes on served pages.")
        examples = examples.joined(on_pages)
    if attention.shares[-1] < 1:
        second, tenth = attention.shares[[1, 9]]
        say(
            f"By {attention.swaps:,} swaps, the second slot gets {second:.0%} of the first's "
            f"attention, and the tenth {tenth:.0%}."
        )
    batch = current_batch()
    booster, lift = batch.call(
        "training the ranker", train_ranker, examples, settings, batch.threads
    )
    booster.save_model(folder / XGBOOST_FILE)
    compile_forest(booster, folder, settings.scorer)
    say(
        f"The ranker has {booster.num_boosted_rounds()} trees, and finds a liked item "
        f"{lift:.1f} times as likely as chance does."
    )
    if unbiased.asked:
        say(
            f"On {unbiased.asked:,} likes of items drawn at random, which it did not train on, "
            f"it puts the liked item first in {pair_accuracy(booster, unbiased):.0%} of pairs."
        )
    return True


def train_ranker(examples: Examples, settings: RankerSettings, threads: int = 0) -> Ranker:
    """Softmax over the candidates, so a score is a log-odds and a temperature has a meaning."""
    checked = is_checked(examples.users)
    if not 0.02 < checked.mean() < 0.3:  # too few users to split by
        checked = np.arange(len(checked)) % 12 == 0
    offsets, checked_offsets = examples.offsets[~checked], examples.offsets[checked]
    real = np.isfinite(examples.offsets)  # a served page fills only a part of its group
    rows = xgboost.QuantileDMatrix(
        RowBlocks(examples.features, real & ~checked[:, None]), max_bin=128, nthread=threads
    )
    checked_rows = xgboost.DMatrix(examples.features[real & checked[:, None]], nthread=threads)
    trained = real[~checked]
    parameters: dict[str, Any] = {
        "max_depth": settings.depth,
        "max_bin": 128,
        "eta": 0.07,
        "lambda": 30,
        "min_child_weight": 3,
        "max_delta_step": 2,
        "colsample_bytree": 0.5,
        "base_score": 0,
        "nthread": threads,
        "disable_default_eval_metric": True,
    }
    booster = xgboost.Booster(parameters, [rows, checked_rows])
    losses: dict[int, float] = {}
    with progress_bar("training the ranker", settings.trees, " trees") as bar:
        for trees in range(1, settings.trees + 1):
            shares = _softmax(booster.predict(rows, output_margin=True, training=True), offsets)
            curvature = shares * (1 - shares)
            shares[:, 0] -= 1
            booster.boost(rows, trees - 1, grad=shares[trained], hess=curvature[trained])
            bar.update()
            if trees % _CHECK_EVERY == 0 or trees == settings.trees:
                margins = booster.predict(checked_rows, output_margin=True)
                losses[trees] = _loss(margins, checked_offsets)
                best = min(losses, key=losses.__getitem__) if settings.early_stopping else trees
                if trees - best >= _PATIENCE * _CHECK_EVERY:
                    break
    blind = _loss(np.zeros(checked_rows.num_row(), np.float32), checked_offsets)
    return Ranker(booster[:best], float(np.exp(blind - losses[best])))


def pair_accuracy(booster: xgboost.Booster, examples: Examples) -> float:
    """How often the liked item scores above another of its group. A tie counts as a half."""
    rows = examples.features.reshape(-1, len(FEATURES))
    margins = booster.inplace_predict(rows, predict_type="margin").reshape(examples.offsets.shape)
    wins = (np.sign(margins[:, :1] - margins[:, 1:]) + 1) / 2
    return float(wins[np.isfinite(examples.offsets[:, 1:])].mean())


def _softmax(margins: Floats, offsets: Floats) -> Floats:
    logits = offsets.copy()
    logits[np.isfinite(offsets)] += margins
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _loss(margins: Floats, offsets: Floats) -> float:
    return float(-np.log(_softmax(margins, offsets)[:, 0].clip(1e-12)).mean())
