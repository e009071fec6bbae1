"""Rows out, and a ranker that was trained elsewhere in."""

import pickle

import lightgbm
import numpy as np
import pytest
import xgboost

from palate._ext.features import FEATURES
from palate.bundle.forest import load_forest
from palate.errors import InputError
from palate.training.foreign_ranker import compile_foreign

ROWS = 2048
KIND = 3  # a column of small integers


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    values = random.normal(size=(ROWS, len(FEATURES))).astype(np.float32)
    values[:, KIND] = random.integers(12, size=ROWS)
    # Neighbouring floats, so that a threshold in float64 lies between two of them.
    steps = random.integers(8, size=ROWS)
    values[:, 4] = 1 + steps * np.finfo(np.float32).eps
    values[random.random(ROWS) < 0.3, 1] = 0
    values[random.random(ROWS) < 0.2, 0] = np.nan
    target = np.nan_to_num(values[:, 0], nan=2) + np.sign(values[:, 1]) + steps % 2
    target += 3 * np.isin(values[:, KIND], [1, 4, 9]) + values[:, 2]
    # Served rows also lack values that training always had.
    served = np.where(random.random(values.shape) < 0.1, np.float32("nan"), values)
    return values, target > 2, served


def light(values, labels, names="auto", categories="auto", **parameters):
    defaults = {"objective": "binary", "verbose": -1, "num_threads": 1, "max_depth": 5}
    data = lightgbm.Dataset(values, labels, feature_name=names, categorical_feature=categories)
    return lightgbm.train(defaults | parameters, data, 4)


def boosted(values, labels, names=None, types=None, **parameters):
    data = xgboost.DMatrix(values, labels, feature_names=names, feature_types=types)
    return xgboost.train({"objective": "binary:logistic", "nthread": 1} | parameters, data, 4)


def scores(model, path, values):
    model.save_model(path)
    line = compile_foreign(path, path.parent / "ranker", "auto")
    out = np.empty(len(values), np.float32)
    load_forest(path.parent / "ranker").score(np.ascontiguousarray(values.T), len(values), out)
    return line, out


@pytest.mark.parametrize(
    ("options", "scorer"),
    [
        ({}, "on the fast scorer"),
        ({"use_missing": False, "objective": "regression"}, "on the fast scorer"),
        ({"min_gain_to_split": 1e9}, "on the fast scorer"),
        ({"max_depth": -1, "num_leaves": 70, "min_data_in_leaf": 2}, "depth 8"),
        ({"categories": [KIND]}, "without categorical"),
    ],
)
def test_lightgbm_scores_are_its_own(rows, tmp_path, options, scorer):
    values, labels, served = rows
    model = light(values, labels, **options)
    line, out = scores(model, tmp_path / "model.txt", served)
    assert scorer in line and "LightGBM" in line
    np.testing.assert_allclose(out, model.predict(served, raw_score=True), atol=1e-5)


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("model.json", {"gamma": 5, "tree_method": "exact"}),
        ("model.ubj", {"booster": "dart", "rate_drop": 0.5}),
        ("model.ubj", {"types": ["c" if at == KIND else "q" for at in range(len(FEATURES))]}),
    ],
)
def test_xgboost_scores_are_its_own(rows, tmp_path, file, options):
    values, labels, served = rows
    model = boosted(values, labels, **options)
    _, out = scores(model, tmp_path / file, served)
    expected = model.predict(xgboost.DMatrix(served), output_margin=True)
    np.testing.assert_allclose(out, expected, atol=1e-5)


def test_some_features_in_another_order_go_by_name(rows, tmp_path):
    values, labels, served = rows
    places = [4, 0, 9, 2]
    names = [FEATURES[place] for place in places]
    model = light(values[:, places], labels, names)
    expected = model.predict(served[:, places], raw_score=True)
    np.testing.assert_allclose(scores(model, tmp_path / "m.txt", served)[1], expected, atol=1e-5)
    model = boosted(values[:, places], labels, names)
    expected = model.inplace_predict(served[:, places], predict_type="margin")
    np.testing.assert_allclose(scores(model, tmp_path / "m.json", served)[1], expected, atol=1e-5)


def test_what_cannot_be_served_is_refused(rows, tmp_path):
    values, labels, _ = rows
    few, names = values[:, :2], list(FEATURES[:2])
    text = light(few, labels, names).model_to_string()
    models = [
        ("2 unnamed features", light(few, labels)),
        ("'offset', which is no feature", boosted(few, labels, ["age", "offset"])),
        ("3 scores", light(few, labels, names, objective="multiclass", num_class=3)),
        ("3 scores", boosted(few, labels, names, objective="multi:softprob", num_class=3)),
        ("zero_as_missing", light(few, labels, names, zero_as_missing=True)),
        ("linear_tree", light(few, labels, names, linear_tree=True)),
        ("linear model", boosted(few, labels, names, booster="gblinear")),
        ("pickle", pickle.dumps({})),
        ("no model", b""),
        ("damaged", b'{"learner": 1}'),
        ("damaged", text[: len(text) // 3].encode()),
        (
            "data frame",
            text.replace("pandas_categorical:null", "pandas_categorical:[[5]]").encode(),
        ),
    ]
    path = tmp_path / "model.json"
    with pytest.raises(InputError, match="cannot read"):
        compile_foreign(path, tmp_path / "ranker", "auto")
    for reason, model in models:
        path.write_bytes(model) if isinstance(model, bytes) else model.save_model(path)
        with pytest.raises(InputError, match=reason):
            compile_foreign(path, tmp_path / "ranker", "auto")
