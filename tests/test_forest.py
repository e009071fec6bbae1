"""Every scorer against XGBoost's own margins, and the kernel against its NumPy reference."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import treelite
import xgboost
from numpy.typing import NDArray

from palate._ext.forest import BinnedForest, default_form, supported_forms
from palate.bundle.forest import BINS_FILE, TREELITE_FILE, Scorer, load_forest
from palate.errors import InputError, PalateError
from palate.training.forest_compiler import compile_forest
from tests.reference import forest as reference

Floats = NDArray[np.float32]

COUNTS = [0, 1, 63, 64, 65, 500, 513, 2000]
FEATURES = 7
TOLERANCE = 2e-5  # mostly XGBoost's own rounding: it sums in float32
needs_tl2cgen = pytest.mark.skipif(not find_spec("tl2cgen"), reason="TL2cgen has no wheel here")


def train(trees: int = 8, categorical: bool = False, **settings: Any) -> xgboost.Booster:
    """Feature 1 is constant, so unused; 2 has few values; only the absence of 3 matters."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((3000, FEATURES), np.float32)
    rows[:, 2] = rng.integers(0, 6, len(rows))
    signal = np.sin(3 * rows[:, 0]) + rows[:, 2] % 2 + rows[:, 4] * rows[:, 5]
    rows[rng.random(rows.shape) < 0.1] = np.nan
    rows[:, 1] = 1
    labels = signal + np.isnan(rows[:, 3]) + rng.standard_normal(len(rows)) > 1
    types = ["c" if categorical and feature == 2 else "q" for feature in range(FEATURES)]
    data = xgboost.DMatrix(rows, labels, feature_types=types, enable_categorical=categorical)
    if settings.get("objective") == "rank:ndcg":
        data.set_group([30] * 100)
    return xgboost.train({"max_bin": 255, "nthread": 1, **settings}, data, trees)


def awkward_rows(thresholds: Floats, count: int) -> Floats:
    """Mixes plain values with thresholds, their neighbours and the ends of the number line."""
    rng = np.random.default_rng(count)
    pools = [
        rng.standard_normal(1000),
        np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, 3e38, -3e38]),
        thresholds,
        np.nextafter(thresholds, np.float32(-np.inf)),
        np.nextafter(thresholds, np.float32(np.inf)),
    ]
    shape = (count, FEATURES)
    drawn = [rng.choice(pool, shape).astype(np.float32) for pool in pools]
    return np.choose(rng.integers(len(pools), size=shape), drawn)


def score(scorer: Scorer, rows: Floats, spare_columns: int = 0) -> Floats:
    count = len(rows)
    stride = -(-count // 64) * 64 + spare_columns
    garbage = np.random.default_rng(0).integers(2**32, size=(rows.shape[1], stride), dtype="u4")
    features = garbage.view(np.float32)
    features[:, :count] = rows.T
    out = np.full(stride, 7, np.float32)
    scorer.score(features, count, out)
    assert (out[count:] == 7).all()
    return out[:count]


def assert_matches_xgboost(booster: xgboost.Booster, folder: Path) -> None:
    model = treelite.Model.deserialize(folder / TREELITE_FILE)
    fields = [model.get_tree_accessor(n).get_field("threshold") for n in range(model.num_tree)]
    thresholds = np.concatenate([np.zeros(1, np.float32), *fields])
    scorers = [load_forest(folder, form) for form in supported_forms()]
    assert all(scorer.feature_count == FEATURES for scorer in scorers)
    for count in COUNTS:
        rows = awkward_rows(thresholds, count)
        expected = booster.inplace_predict(rows, predict_type="margin").ravel()
        first, *others = (score(scorer, rows, 64 * (count % 2)) for scorer in scorers)
        np.testing.assert_allclose(first, expected, rtol=0, atol=TOLERANCE)
        for other in others:
            np.testing.assert_array_equal(other, first)


def random_trees(trees: int, depth: int, cut_count: int) -> dict[str, Any]:
    rng = np.random.default_rng([trees, depth, cut_count])
    cuts = rng.standard_normal(cut_count, np.float32)
    if cut_count > 2:
        cuts[:2] = -np.inf, np.inf
    shape = (trees, 2**depth - 1)
    return {
        "base_score": 0.5,
        "features": rng.integers(FEATURES, size=shape, dtype=np.int32),
        "thresholds": rng.choice(cuts, shape),
        "missing_right": rng.random(shape) < 0.5,
        "leaves": rng.uniform(-0.5, 0.5, (trees, 2**depth)).astype(np.float32),
    }


MODELS_THAT_FIT: dict[str, dict[str, Any]] = {
    **{f"depth {depth}": {"max_depth": depth} for depth in range(1, 9)},
    "no trees": {"trees": 0},
    "single leaves": {"gamma": 1e9, "base_score": 3},
    "some single leaves": {"gamma": 4, "trees": 30},
    "lopsided": {"grow_policy": "lossguide", "max_leaves": 12, "max_depth": 8},
    "logistic": {"objective": "binary:logistic", "base_score": 0.2},
    "ranking": {"objective": "rank:ndcg", "trees": 300, "eta": 0.1},
    "dart": {"booster": "dart", "rate_drop": 0.3},
    "pruned": {"tree_method": "exact", "gamma": 1, "max_depth": 4},
}
MODELS_THAT_DO_NOT: dict[str, dict[str, Any]] = {
    "depth 9": {"max_depth": 9, "trees": 3},
    "depth 14": {"max_depth": 14, "trees": 2},
    "many thresholds": {"max_bin": 4096, "max_depth": 8, "trees": 20},
}


@pytest.mark.parametrize("name", MODELS_THAT_FIT)
def test_every_form_matches_xgboost(name: str, tmp_path: Path) -> None:
    booster = train(**MODELS_THAT_FIT[name])
    assert compile_forest(booster, tmp_path, "auto") == "bins"
    assert_matches_xgboost(booster, tmp_path)


@needs_tl2cgen
@pytest.mark.parametrize("name", ["depth 1", "depth 6", "single leaves", "logistic"])
@pytest.mark.filterwarnings("error")
def test_tl2cgen_matches_xgboost_quietly(
    name: str, tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    booster = train(**MODELS_THAT_FIT[name])
    assert compile_forest(booster, tmp_path, "tl2cgen") == "tl2cgen"
    assert capfd.readouterr() == ("", "")
    assert_matches_xgboost(booster, tmp_path)


@needs_tl2cgen
@pytest.mark.parametrize("name", MODELS_THAT_DO_NOT)
def test_other_models_fall_back_to_tl2cgen(name: str, tmp_path: Path) -> None:
    booster = train(**MODELS_THAT_DO_NOT[name])
    assert compile_forest(booster, tmp_path, "auto") == "tl2cgen"
    assert_matches_xgboost(booster, tmp_path)


@needs_tl2cgen
def test_categorical_splits_fall_back_to_tl2cgen(tmp_path: Path) -> None:
    booster = train(categorical=True, max_depth=3)
    assert compile_forest(booster, tmp_path, "auto") == "tl2cgen"
    rows = np.random.default_rng(1).standard_normal((500, FEATURES), np.float32)
    rows[:, 2] = np.resize([0, 1, 2, 3, 4, 5, 99, np.nan], len(rows))
    expected = booster.inplace_predict(rows, predict_type="margin")
    np.testing.assert_allclose(score(load_forest(tmp_path), rows), expected, atol=TOLERANCE)


@needs_tl2cgen
def test_compiling_again_replaces_the_scorer(tmp_path: Path) -> None:
    still_loaded = []
    for depth, scorer in enumerate(("tl2cgen", "tl2cgen", "auto"), start=1):
        booster = train(max_depth=depth)
        compile_forest(booster, tmp_path, scorer)
        still_loaded.append(load_forest(tmp_path))
        assert_matches_xgboost(booster, tmp_path)


@pytest.mark.parametrize("form", supported_forms())
@pytest.mark.parametrize(
    ("trees", "depth", "cut_count"),
    [(40, depth, 255) for depth in range(9)]
    + [(60, 6, cuts) for cuts in (1, 2, 3, 7, 8, 15, 16, 17, 31, 32, 63, 64, 127, 128)]
    + [(trees, 3, 20) for trees in (1, 255, 256, 257, 1000)],
)
def test_kernel_matches_reference(trees: int, depth: int, cut_count: int, form: str) -> None:
    arrays = random_trees(trees, depth, cut_count)
    rows = awkward_rows(np.append(arrays["thresholds"], np.float32(0)), 600)
    found = score(BinnedForest(FEATURES, form=form, **arrays), rows)
    np.testing.assert_allclose(found, reference.margins(rows, **arrays), rtol=0, atol=5e-6)


@pytest.mark.parametrize("form", supported_forms())
def test_the_largest_leaves_do_not_overflow(form: str) -> None:
    arrays = random_trees(600, 1, 1)
    arrays["leaves"][:] = 0, 1
    rows = np.full((64, FEATURES), np.inf, np.float32)
    assert (score(BinnedForest(FEATURES, form=form, **arrays), rows) == 600.5).all()


def test_threads_can_share_a_scorer() -> None:
    arrays = random_trees(300, 6, 255)
    scorer = BinnedForest(FEATURES, **arrays)
    batches = [awkward_rows(arrays["thresholds"].ravel(), 2000 + n) for n in range(8)]
    expected = [score(scorer, rows) for rows in batches]
    with ThreadPoolExecutor(4) as pool:
        for n, found in enumerate(pool.map(lambda rows: score(scorer, rows), batches * 30)):
            np.testing.assert_array_equal(found, expected[n % 8])


@pytest.mark.parametrize(
    ("shape", "count", "out_size"),
    [
        ((FEATURES - 1, 64), 1, 64),
        ((FEATURES, 65), 1, 128),
        ((FEATURES, 64), 65, 128),
        ((FEATURES, 64), -1, 64),
        ((FEATURES, 64), 1, 63),
    ],
)
def test_wrong_shapes_are_refused(shape: tuple[int, int], count: int, out_size: int) -> None:
    scorer = BinnedForest(FEATURES, **random_trees(2, 2, 3))
    with pytest.raises(ValueError):
        scorer.score(np.zeros(shape, np.float32), count, np.zeros(out_size, np.float32))


DAMAGE: dict[str, dict[str, Any]] = {
    "feature too high": {"features": np.full((40, 63), FEATURES, np.int32)},
    "feature too low": {"features": np.full((40, 63), -2, np.int32)},
    "too few nodes": {"features": np.zeros((40, 31), np.int32)},
    "wrong type": {"features": np.zeros((40, 63))},
    "negative feature count": {"feature_count": -1},
    "two feature counts": {"feature_count": [7, 7]},
    "threshold not a number": {"thresholds": np.full((40, 63), np.nan, np.float32)},
    "too many thresholds": {"thresholds": np.arange(40 * 63, dtype=np.float32).reshape(40, 63)},
    "too few trees": {"leaves": np.zeros((39, 64), np.float32)},
    "not full trees": {"leaves": np.zeros((40, 60), np.float32)},
    "infinite leaf": {"leaves": np.full((40, 64), np.inf, np.float32)},
    "pickled": {"leaves": np.array([None])},
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damaged_arrays_are_refused(name: str, tmp_path: Path) -> None:
    arrays = {"feature_count": FEATURES, **random_trees(40, 6, 9)}
    np.savez(tmp_path / BINS_FILE, **arrays)
    load_forest(tmp_path)
    np.savez(tmp_path / BINS_FILE, **arrays | DAMAGE[name])
    with pytest.raises(PalateError, match="palate train"):
        load_forest(tmp_path)


@pytest.mark.parametrize("file_name", [BINS_FILE, "forest-0123.so", "other"])
def test_unreadable_files_are_refused(file_name: str, tmp_path: Path) -> None:
    (tmp_path / file_name).write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(PalateError, match="palate train"):
        load_forest(tmp_path)


def test_several_outputs_are_refused(tmp_path: Path) -> None:
    with pytest.raises(PalateError, match="3 scores a row"):
        compile_forest(train(1, objective="multi:softprob", num_class=3), tmp_path, "auto")


def test_missing_tl2cgen_names_the_remedy(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "tl2cgen", None)
    with pytest.raises(PalateError, match=r"pip install tl2cgen.*depth 8 or less"):
        compile_forest(train(1, max_depth=10), tmp_path, "auto")


@needs_tl2cgen
def test_missing_compiler_names_the_remedy(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PalateError, match="Install gcc or clang"):
        compile_forest(train(1), tmp_path, "tl2cgen")


def test_palate_simd_caps_the_form(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("PALATE_SIMD", raising=False)
    assert default_form() == supported_forms()[0]
    for form in supported_forms():
        monkeypatch.setenv("PALATE_SIMD", form)
        assert BinnedForest(FEATURES, **random_trees(1, 1, 1)).form == form
    monkeypatch.setenv("PALATE_SIMD", "vbmi")
    assert default_form() == supported_forms()[0]
    monkeypatch.setenv("PALATE_SIMD", "sse9")
    with pytest.raises(InputError, match="avx512, avx2, baseline"):
        default_form()


def test_loading_imports_no_training_library() -> None:
    code = "import sys, palate.bundle.forest; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"xgboost", "treelite", "tl2cgen"} & set(modules)
