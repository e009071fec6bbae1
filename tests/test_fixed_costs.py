"""What keeps small jobs quick."""

import subprocess
import sys

import numpy as np
import xgboost

from palate.training.dense_rows import DenseRows


def test_parsing_a_command_imports_no_library():
    check = (
        "import sys; from palate.cli import parse; parse(['feed']); "
        "assert not {'numpy', 'grpc', 'msgspec'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_trees_from_dense_rows_score_rows_with_gaps_alike():
    random = np.random.default_rng(0)
    features = random.standard_normal((300, 8, 6), np.float32)
    features[..., 0], features[..., 3] = np.nan, 1
    gaps = random.random((300, 8)) < 0.3
    features[gaps, 2] = np.nan
    real = random.random((300, 8)) < 0.9
    labels = np.where(gaps, 5, features[..., 2] + features[..., 5])[real]
    dense = DenseRows(features, real)
    rows = dense.where(real)
    assert rows.shape == (real.sum(), 4) and np.isfinite(rows).all()
    booster = xgboost.train({"nthread": 1}, xgboost.QuantileDMatrix(rows, labels), 20)
    scores = dense.restored(booster).inplace_predict(features[real])
    assert (scores == booster.inplace_predict(rows)).all()
    assert np.abs(scores - labels)[gaps[real]].mean() < 0.2
