"""What keeps small jobs quick."""

import subprocess
import sys

import numpy as np
import xgboost

from palate.training.row_blocks import RowBlocks


def test_parsing_a_command_imports_no_library():
    check = (
        "import sys; from palate.cli import parse; parse(['feed']); "
        "assert not {'numpy', 'grpc', 'msgspec'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_rows_in_blocks_give_the_trees_that_whole_rows_do():
    random = np.random.default_rng(0)
    features = random.integers(20, size=(5000, 2, 6)).astype(np.float32)
    features[..., 0], features[..., 3], features[..., 4] = np.nan, 1, 1
    features[random.random((5000, 2)) < 0.3, 4] = np.nan  # which only its gaps tell apart
    kept = random.random((5000, 2)) < 0.9
    labels = (features[..., 2] + 9 * np.isnan(features[..., 4]))[kept]
    scores = []
    for rows in (features[kept], RowBlocks(features, kept)):
        (matrix := xgboost.QuantileDMatrix(rows)).set_label(labels)
        booster = xgboost.train({"nthread": 1, "colsample_bytree": 0.5}, matrix, 20)
        scores.append(booster.inplace_predict(features[kept]))
    assert (scores[0] == scores[1]).all()
