"""Takes an XGBoost model through Treelite to the files that `bundle.forest` loads."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import treelite
import xgboost
from numpy.typing import NDArray

from palate._ext.forest import DEPTH_LIMIT, THRESHOLD_LIMIT, USED_FEATURE_LIMIT
from palate.bundle.forest import BINS_FILE, LIBRARY_FILES, TREELITE_FILE, library_name
from palate.errors import InputError, PalateError
from palate.training.forest_nodes import save_nodes

# Compiled in parallel. Fixed, because the split sets the order in which leaves are added.
_SOURCE_FILES = 8

ScorerChoice = Literal["auto", "tl2cgen"]


class Compiled(NamedTuple):
    scorer: Literal["bins", "tl2cgen"]
    remedy: str = ""  # what would let the model run on "bins"


def compile_forest(booster: xgboost.Booster, folder: Path, scorer: ScorerChoice = "auto") -> str:
    """Writes the model into `folder` and returns its scorer's name: "bins" or "tl2cgen"."""
    return compile_model(treelite.frontend.from_xgboost(booster), folder, scorer).scorer


def compile_model(model: treelite.Model, folder: Path, scorer: ScorerChoice) -> Compiled:
    """The model is in float32, and compares as XGBoost does."""
    base = base_score(model)
    folder.mkdir(parents=True, exist_ok=True)
    for stale in [folder / BINS_FILE, *folder.glob(LIBRARY_FILES)]:
        stale.unlink(missing_ok=True)
    (folder / TREELITE_FILE).write_bytes(model.serialize_bytes())
    save_nodes(model, base, folder)

    trees = [_Tree.read(model, number) for number in range(model.num_tree)]
    remedy = 'set the scorer to "auto"' if scorer == "tl2cgen" else _change_needed_to_fit(trees)
    if remedy:
        _write_library(model, folder, remedy)
        return Compiled("tl2cgen", remedy)
    _write_full_trees(trees, model.num_feature, base, folder / BINS_FILE)
    return Compiled("bins")


def base_score(model: treelite.Model) -> float:
    base_scores = model.get_header_accessor().get_field("base_scores")
    if len(base_scores) != 1:
        raise InputError(f"The ranker gives {len(base_scores)} scores a row. Train it to give one.")
    return float(base_scores[0])


@dataclass(frozen=True)
class _Tree:
    """Parallel arrays by node. XGBoost's only numerical test is "value < threshold goes left"."""

    children: NDArray[np.int32]  # (nodes, 2); a leaf is its own child, so a walk can run past it
    features: NDArray[np.int32]  # -1 at a leaf
    thresholds: NDArray[np.float32]
    missing_right: NDArray[np.bool_]
    values: NDArray[np.float32]
    categorical: bool

    @classmethod
    def read(cls, model: treelite.Model, number: int) -> Self:
        field = model.get_tree_accessor(number).get_field
        children = np.stack([field("cleft"), field("cright")], axis=1)
        leaves = np.flatnonzero(children[:, 0] < 0)
        children[leaves] = leaves[:, None]
        return cls(
            children,
            field("split_index"),
            field("threshold"),
            field("default_left") == 0,
            field("leaf_value"),
            bool(field("has_categorical_split")[0]),
        )

    def depth(self) -> int:
        depth, nodes = 0, np.zeros(1, np.int32)
        while len(splits := nodes[self.features[nodes] >= 0]):
            depth, nodes = depth + 1, self.children[splits].ravel()
        return depth

    def padded(self, depth: int) -> NDArray[np.int32]:
        """The node at each place of a full tree, level by level, leaves last."""
        levels = [np.zeros(1, np.int32)]
        for _ in range(depth):
            levels.append(self.children[levels[-1]].ravel())
        return np.concatenate(levels)


def _change_needed_to_fit(trees: list[_Tree]) -> str | None:
    if not trees:
        return None
    if any(tree.categorical for tree in trees):
        return "train without categorical splits"
    if any(tree.depth() > DEPTH_LIMIT for tree in trees):
        return f"train trees of depth {DEPTH_LIMIT} or less"
    features = np.concatenate([tree.features for tree in trees])
    thresholds = np.concatenate([tree.thresholds for tree in trees])
    used = np.unique(features[features >= 0])
    if len(used) > USED_FEATURE_LIMIT:
        return f"train on {USED_FEATURE_LIMIT} features or fewer"
    if any(len(np.unique(thresholds[features == feature])) > THRESHOLD_LIMIT for feature in used):
        return f"train with the hist method and a max_bin below {THRESHOLD_LIMIT}"
    return None


def _write_full_trees(
    trees: list[_Tree], feature_count: int, base_score: float, path: Path
) -> None:
    depth = max((tree.depth() for tree in trees), default=0)
    shape = (len(trees), 2**depth - 1)
    features = np.empty(shape, np.int32)
    thresholds = np.empty(shape, np.float32)
    missing_right = np.empty(shape, np.bool_)
    leaves = np.empty((len(trees), 2**depth), np.float32)
    for number, tree in enumerate(trees):
        nodes, last_level = np.split(tree.padded(depth), [2**depth - 1])
        features[number] = tree.features[nodes]
        thresholds[number] = tree.thresholds[nodes]
        missing_right[number] = tree.missing_right[nodes]
        leaves[number] = tree.values[last_level]
    np.savez(
        path,
        feature_count=feature_count,
        base_score=base_score,
        features=features,
        thresholds=thresholds,
        missing_right=missing_right,
        leaves=leaves,
    )


def _write_library(model: treelite.Model, folder: Path, remedy: str) -> None:
    try:
        import tl2cgen
    except ImportError as error:
        raise PalateError(
            "This ranker needs TL2cgen, which is not installed. Run `pip install tl2cgen` "
            f"(on Linux for Arm, that builds it from source), or {remedy}."
        ) from error
    compiler = next(filter(shutil.which, ["gcc", "clang", "cc"]), None)
    if compiler is None:
        raise PalateError(
            "This ranker needs TL2cgen, which needs a C compiler. "
            f"Install gcc or clang, or {remedy}."
        )
    with tempfile.TemporaryDirectory() as sources:
        try:
            with silenced():
                # Not quantised: that prints thresholds with too few digits, and misroutes rows.
                tl2cgen.generate_c_code(model, sources, {"parallel_comp": _SOURCE_FILES})
            library = Path(tl2cgen.create_shared(compiler, sources, long_build_time_warning=False))
        except tl2cgen.TL2cgenError as error:
            raise PalateError(
                f"TL2cgen could not compile the ranker. Repair {compiler}, or {remedy}.\n{error}"
            ) from error
        shutil.move(library, folder / library_name(library))


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """TL2cgen prints its progress, and its C++ and Treelite's warn on descriptor 2."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as null, contextlib.redirect_stdout(null):
            os.dup2(null.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
