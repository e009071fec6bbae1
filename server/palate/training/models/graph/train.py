"""From the graph to its part of a bundle: items' vectors, and the paths between items."""

from pathlib import Path

from palate.bundle.projection import unit
from palate.config import GraphModel
from palate.training.models.graph.embeddings import fit_graph_embedding
from palate.training.models.graph.paths import save_paths
from palate.training.models.material import Material
from palate.training.models.spaces import save_space


def fit_graph_space(name: GraphModel, material: Material, folder: Path) -> bool:
    embedding = fit_graph_embedding(name, material.graph(), material.seconds, material.say)
    vectors = embedding.entities[: len(material.items)]
    known = vectors.any(axis=1, keepdims=True)
    if known.sum() < 2:
        material.say("Skipped the graph: its heads and tails name no items. Use their item ids.")
        return False
    save_space(unit((vectors - vectors.sum(axis=0) / known.sum()) * known), folder)
    save_paths(material.graph(), len(material.items), folder)
    return True
