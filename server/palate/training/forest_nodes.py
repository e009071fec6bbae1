"""Writes a Treelite model's nodes as `bundle.attribution` reads them."""

from pathlib import Path

import numpy as np
import treelite

from palate.bundle.attribution import CATEGORIES_FILE, NODE, NODES_FILE
from palate.records import Table

CATEGORICAL_NODE = 2  # in Treelite's node_type


def save_nodes(model: treelite.Model, base_score: float, folder: Path) -> None:
    trees, listed, first = [np.zeros(1, NODE)], [], 1
    trees[0]["mean"], trees[0]["feature"], trees[0]["root"] = base_score, -1, True
    for number in range(model.num_tree):
        trees.append(nodes := _nodes(model, number))
        field = model.get_tree_accessor(number).get_field
        for node in np.flatnonzero(field("node_type") == CATEGORICAL_NODE).tolist():
            begin, end = field("category_list_begin")[node], field("category_list_end")[node]
            listed += [first + node << 32 | c for c in field("category_list")[begin:end].tolist()]
        nodes["children"] += first
        first += len(nodes)
    np.save(folder / NODES_FILE, np.concatenate(trees))
    np.save(folder / CATEGORIES_FILE, np.array(listed, np.int64))


def cover_of(model: treelite.Model, number: int) -> Table:
    """How much of the training data reached each node, or ones if the model does not say."""
    field = model.get_tree_accessor(number).get_field
    for name in ("sum_hess", "data_count"):
        if len(present := field(f"{name}_present")) and present[0]:
            return np.maximum(field(name), 1e-12)
    return np.ones(len(field("cleft")))


def _nodes(model: treelite.Model, number: int) -> Table:
    field = model.get_tree_accessor(number).get_field
    children = np.stack([field("cleft"), field("cright")], axis=1)
    nodes, leaves = np.zeros(len(children), NODE), children[:, 0] < 0
    nodes["children"] = np.where(leaves[:, None], np.arange(len(nodes))[:, None], children)
    nodes["feature"] = np.where(leaves, -1, field("split_index"))
    nodes["threshold"] = np.where(
        field("node_type") == CATEGORICAL_NODE, np.nan, field("threshold")
    )
    nodes["missing_right"] = field("default_left") == 0
    nodes["listed_right"], nodes["root"][0] = field("category_list_right_child"), True
    levels = [np.zeros(1, np.intp)]
    while len(splits := levels[-1][~leaves[levels[-1]]]):
        levels[-1] = splits
        levels.append(children[splits].ravel())
    means, cover = field("leaf_value").astype(np.float64), cover_of(model, number)
    for splits in reversed(levels[:-1]):
        means[splits] = np.average(means[children[splits]], 1, cover[children[splits]])
    nodes["mean"] = means
    return nodes
