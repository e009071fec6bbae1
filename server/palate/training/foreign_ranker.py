"""Takes in a ranker that XGBoost or LightGBM trained elsewhere, on Palate's exported rows."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import treelite
import xgboost
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

from palate._ext.features import FEATURES
from palate.config import nearest
from palate.errors import InputError, gist
from palate.ingest.rules import quoted
from palate.training.forest_compiler import ScorerChoice, base_score, compile_model, silenced
from palate.training.forest_nodes import CATEGORICAL_NODE, cover_of

_FORMATS = "save it with XGBoost's save_model as .json or .ubj, or with LightGBM's save_model"
_PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b")  # also as joblib compresses them
_DEFAULT_NAME = re.compile(r"(f|Column_)\d+")
_ZERO_IS_MISSING = 1  # in bits 2 and 3 of LightGBM's decision_type
_AT_MOST = 3  # in Treelite's cmp
_RECODED = "its categories were renumbered by a data frame; pass those columns as plain numbers"


def compile_foreign(path: Path, folder: Path, scorer: ScorerChoice = "auto") -> str:
    """Writes the files that `compile_forest` would, and returns a line to say."""
    library, model = read_foreign(path)
    compiled = compile_model(model, folder, scorer)
    line = f"The ranker is {path.name}: {model.num_tree:,} trees from {library}, on "
    if compiled.scorer == "bins":
        return line + "the fast scorer."
    return line + f"TL2cgen; for the fast scorer, {compiled.remedy}."


def read_foreign(path: Path) -> tuple[str, treelite.Model]:
    """The library's name, and its model in the form of Palate's own."""
    try:
        content = path.read_bytes()
        if content.startswith(b"tree"):
            library, (model, names) = "LightGBM", _read_lightgbm(path, content.decode())
        elif content.lstrip().startswith(b"{"):
            library, (model, names) = "XGBoost", _read_xgboost(content)
        elif content.startswith(_PICKLE_STARTS):
            raise InputError(f"it looks like a pickle, which could run any code; {_FORMATS}")
        else:
            raise InputError(f"it is no model that Palate can read; {_FORMATS}")
        return library, _rebuilt(model, _feature_places(names, model.num_feature))
    except OSError as error:
        raise InputError(f"ranker.file: cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"ranker.file: {path}: {error}") from None
    except (treelite.TreeliteError, ValueError) as error:  # XGBoost's errors are ValueErrors
        cause = gist(error)[:200]
        raise InputError(f"ranker.file: {path} is damaged ({cause}); {_FORMATS}") from None


def _read_xgboost(content: bytes) -> tuple[treelite.Model, Sequence[str]]:
    booster = xgboost.Booster(model_file=bytearray(content))
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    if trees["name"] == "gblinear":
        raise InputError("it is a linear model; train trees")
    if trees.get("gbtree", trees)["model"].get("cats", {}).get("sorted_idx"):
        raise InputError(_RECODED)
    return treelite.frontend.from_xgboost(booster), booster.feature_names or ()


def _read_lightgbm(path: Path, text: str) -> tuple[treelite.Model, Sequence[str]]:
    """Treelite ignores the options that are refused here, and would give other scores."""

    def words(key: str) -> list[str]:
        return " ".join(re.findall(rf"^{key}=(.*)", text, re.MULTILINE)).split()

    if "end of trees" not in text:
        raise ValueError("it is cut short")
    if "1" in words("is_linear"):
        raise InputError("its leaves are linear models; train without linear_tree")
    if any(int(kind) >> 2 & 3 == _ZERO_IS_MISSING for kind in words("decision_type")):
        raise InputError("it takes zeros as missing; train without zero_as_missing")
    if "pandas_categorical:[[" in text:
        raise InputError(_RECODED)
    with silenced():
        return treelite.frontend.load_lightgbm_model(path), words("feature_names")


def _feature_places(names: Sequence[str], count: int) -> list[int]:
    """Where Palate has each of the model's features."""
    if all(map(_DEFAULT_NAME.fullmatch, names)):
        if count != len(FEATURES):
            raise InputError(
                f"it reads {count} unnamed features, and Palate has {len(FEATURES)}; train on "
                "the feature columns of `palate export rows`, all in order or any by name"
            )
        return list(range(count))
    for name in names:
        if name not in FEATURES:
            raise InputError(
                f"it reads {quoted(name)}, which is no feature (the nearest is "
                f"{nearest(name, FEATURES)!r}); train on the features of `palate export rows`"
            )
    return [FEATURES.index(name) for name in names]


def _rebuilt(model: treelite.Model, places: Sequence[int]) -> treelite.Model:
    """In float32, over all of Palate's features, and with no comparison but "less than"."""
    base = base_score(model)
    averaged = model.get_header_accessor().get_field("average_tree_output")[0]
    builder = ModelBuilder(
        threshold_type="float32",
        leaf_output_type="float32",
        metadata=Metadata(len(FEATURES), "kRegressor", False, 1, [1], (1, 1)),
        tree_annotation=TreeAnnotation(model.num_tree, [0] * model.num_tree, [0] * model.num_tree),
        postprocessor=PostProcessorFunc("identity"),
        base_scores=[base],
    )
    for number in range(model.num_tree):
        _copy_tree(model, number, places, 1 / model.num_tree if averaged else 1, builder)
    return builder.commit()


def _copy_tree(
    model: treelite.Model, number: int, places: Sequence[int], scale: float, builder: ModelBuilder
) -> None:
    field = model.get_tree_accessor(number).get_field
    lefts, rights, features, kinds, missing_left, leaves = (
        field(name).tolist()
        for name in ("cleft", "cright", "split_index", "node_type", "default_left", "leaf_value")
    )
    thresholds = _strict_thresholds(field("threshold"), field("cmp") == _AT_MOST).tolist()
    cover = cover_of(model, number).tolist()
    builder.start_tree()
    nodes = [0]
    for node in nodes:  # from the root, since pruning leaves orphans
        builder.start_node(node)
        if lefts[node] < 0:
            builder.leaf(leaves[node] * scale)
        else:
            feature, children = places[features[node]], (lefts[node], rights[node])
            if kinds[node] == CATEGORICAL_NODE:
                first, end = (field(f"category_list_{edge}")[node] for edge in ("begin", "end"))
                builder.categorical_test(
                    feature,
                    default_left=bool(missing_left[node]),
                    category_list=field("category_list")[first:end].tolist(),
                    category_list_right_child=bool(field("category_list_right_child")[node]),
                    left_child_key=children[0],
                    right_child_key=children[1],
                )
            else:
                builder.numerical_test(
                    feature,
                    thresholds[node],
                    default_left=bool(missing_left[node]),
                    opname="<",
                    left_child_key=children[0],
                    right_child_key=children[1],
                )
            nodes += children
        builder.sum_hess(cover[node])
        builder.end_node()
    builder.end_tree()


def _strict_thresholds(thresholds: np.ndarray, inclusive: np.ndarray) -> np.ndarray:
    """For each test, the least float32 that fails it."""
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
        passes = np.where(inclusive, rounded <= thresholds, rounded < thresholds)
        return np.where(passes, np.nextafter(rounded, np.float32(np.inf)), rounded)
