"""Rows and users out, and a ranker that was trained elsewhere in."""

import pickle
import shutil

import duckdb
import grpc
import lightgbm
import numpy as np
import pytest
import xgboost

from palate._ext.features import FEATURES
from palate.bundle.forest import load_forest
from palate.cli import main
from palate.errors import InputError
from palate.records import Users
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.training.foreign_ranker import compile_foreign
from palate.v1.admin_pb2 import TRAIT_ORIGIN_DECLARED, TRAIT_ORIGIN_INFERRED
from palate_client import Client
from tests.conftest import SETTINGS
from tests.server import Server
from tests.test_inference import planted, searches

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


def read(path, query="FROM file"):
    return duckdb.read_parquet(str(path)).query("file", query)


@pytest.fixture(scope="module")
def own(trained, tmp_path_factory):
    """A server with a ranker from LightGBM, inferred genders and the user model."""
    data = shutil.copytree(trained, tmp_path_factory.mktemp("own") / "data")
    users, entries = planted(400)
    for record in (Users(users), searches(*entries)):
        write(open_store(data), record)
    assert main(["export", "rows", "--data", str(data), str(data / "rows.parquet")]) == 0
    table = read(data / "rows.parquet").fetchnumpy()
    values = np.column_stack([np.ma.filled(table[name], np.nan) for name in FEATURES])
    rows = lightgbm.Dataset(values, table["label"], feature_name=list(FEATURES))
    rows.set_group(np.bincount(table["request"])).set_init_score(table["offset"])
    model = lightgbm.train({"objective": "lambdarank", "num_leaves": 4, "verbose": -1}, rows, 2)
    model.save_model(data / "model.txt")
    settings = SETTINGS.replace("trees = 60", 'file = "model.txt"')
    models = '[models]\ninfer = ["gender"]\nsequence = true\nminutes = 0.05\n'
    (data / "palate.toml").write_text(settings + models)
    assert main(["train", "--data", str(data), "--force"]) == 0
    with Server(data) as server, Client(server.address) as client:
        yield server, client, model.predict(values, raw_score=True)


def test_exported_rows_train_a_ranker_that_feeds_are_scored_by(own):
    server, _, predictions = own
    path = server.data / "rows.parquet"
    assert read(path).columns == ["request", "label", "offset", "validation", "item_id", *FEATURES]
    by_request = "SELECT DISTINCT sum(label), count(DISTINCT item_id) = count(*) FROM file"
    assert read(path, f"{by_request} GROUP BY request").fetchall() == [(1, True)]
    assert 0.02 < read(path, "SELECT avg(validation::INT) FROM file").fetchall()[0][0] < 0.2
    server.act("reader", "like", *server.feed("", 3))
    served = np.array([item.score for item in server.page("reader", 100).items])
    assert len(served) == 100 and np.abs(served[:, None] - predictions).min(axis=1).max() < 1e-5


def test_a_query_places_a_stranger_in_a_group_until_they_declare(own):
    server, client, _ = own

    def traits(user):
        return [(t.name, t.value, t.origin) for t in client.get_user(user).traits]

    for user in ("guessed", "declared", "other"):
        server.record({"user_id": user, "action": "search", "query": "dress n1"})
    server.declare("declared", gender="f")
    server.declare("other", gender="m", age=40)
    assert traits("guessed") == [("gender", "f", TRAIT_ORIGIN_INFERRED)]
    assert 0.6 < client.get_user("guessed").traits[0].probability <= 1
    assert traits("other") == [
        ("age", "40", TRAIT_ORIGIN_DECLARED),
        ("gender", "m", TRAIT_ORIGIN_DECLARED),
    ]
    server.declare("other", gender="m")
    assert (
        server.everything("guessed") == server.everything("declared") != server.everything("other")
    )
    assert traits("nobody") == [] and not client.get_user("nobody").vector
    with pytest.raises(grpc.RpcError, match="user_id is empty"):
        client.get_user("")


def test_exported_users_are_as_served_less_the_erased_and_the_merged(own, tmp_path):
    server, client, _ = own
    for user in ("stays", "erased", "visitor", "account"):
        server.act(user, "like", *server.feed("", 2))
    server.record({"user_id": "visitor", "action": "search", "query": "razor n1"})
    server.merge("visitor", "account")
    server.erase("erased")
    path = tmp_path / "users.parquet"
    assert main(["export", "users", "--data", str(server.data), str(path)]) == 0
    assert read(path).columns[2:] == ["inferred_gender", "inferred_gender_probability"]
    users = {row[0]: row[1:] for row in read(path).fetchall()}
    assert not users.keys() & {"erased", "visitor"}
    assert users["account"][1] == "m" and users["stays"][1:] == (None, None)
    assert users["stays"][0] == list(client.get_user("stays").vector) != []
    assert (
        read(path, "FROM file WHERE user_id LIKE 'searcher%' AND inferred_gender > ''").shape[0]
        == 0
    )


def test_exports_that_cannot_be_made_are_refused(trained, tmp_path, capsys):
    for what, file, reason in (
        ("users", "users.parquet", "no bundle with a user model"),
        ("rows", "rows.csv", "ends in .parquet"),
        ("rows", "nowhere/rows.parquet", "folder does not exist"),
    ):
        assert main(["export", what, "--data", str(trained), str(tmp_path / file)]) == 1
        assert reason in capsys.readouterr().err
