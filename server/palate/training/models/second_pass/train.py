"""Trains the neural second pass, and keeps it if it adds to the trees."""

from pathlib import Path
from time import monotonic

import numpy as np
import torch

from palate._ext.features import FEATURES
from palate.bundle.second_pass import Facts
from palate.config import SecondPassModel
from palate.records import Floats, Rows
from palate.training.examples import Examples, is_checked
from palate.training.loop import seeded
from palate.training.models.graph.embeddings import fit_graph_embedding
from palate.training.models.material import Material
from palate.training.models.second_pass.blend import fit_blend, group_auc
from palate.training.models.second_pass.dkn import DKN
from palate.training.models.second_pass.export import export, export_paths
from palate.training.models.second_pass.fields import FieldNetwork
from palate.training.models.second_pass.likes import Timelines, fit_on_likes
from palate.training.models.second_pass.mkr import MKR
from palate.training.models.second_pass.network import GraphNetwork, Network
from palate.training.models.second_pass.requests import Requests, fit_on_requests, logits_of
from palate.training.models.second_pass.ripplenet import RippleNet

_LEAST_TRAINED = 300
_LEAST_CHECKED = 20
_TRAINING_SHARE = 0.9  # of the time; the rest is for the last check, the blend and the export
_GRAPH_SHARE = 0.3
_BINNED_REQUESTS = 2000


def fit_second_pass(
    name: SecondPassModel,
    mode: str,
    material: Material,
    examples: Examples,
    margins: Floats,
    folder: Path,
) -> bool:
    """`margins` are the trees' scores of the examples. Returns whether a model was written."""
    deadline = monotonic() + material.seconds * _TRAINING_SHARE
    items, say = len(material.items), material.say
    replayed, held = examples.rows[:, 0] >= 0, is_checked(examples.users)
    trained, checked = np.flatnonzero(replayed & ~held), np.flatnonzero(replayed & held)
    lessons = len(trained) if name == "xdeepfm" else len(material.likes.rows)
    if lessons < _LEAST_TRAINED or len(checked) < _LEAST_CHECKED or not items:
        say(
            f"Skipped the second pass: it has {lessons:,} likes to learn from and "
            f"{len(checked):,} to be checked on, and needs {_LEAST_TRAINED} and {_LEAST_CHECKED}."
        )
        return False
    requests = Requests(
        _known(examples.histories, items),
        _known(examples.rows, items),
        torch.from_numpy(examples.features),
        torch.from_numpy(examples.offsets),
    )
    with seeded():
        network: Network
        if name == "xdeepfm":
            network = _field_network(material, requests, torch.from_numpy(trained))
            split = torch.from_numpy(trained), torch.from_numpy(checked)
            fit_on_requests(network, requests, *split, _left(deadline))
        else:
            network = fit_graph_network(name, mode, material, deadline)
    network.precompute()
    logits = logits_of(network, requests, torch.from_numpy(checked)).numpy()
    offsets, known = examples.offsets[checked], requests.rows[checked].numpy() < items
    blend = fit_blend(margins[checked], logits, offsets, known)
    aucs = (
        f"AUC {group_auc(logits, offsets):.3f} among the candidates, "
        f"where the trees have {group_auc(margins[checked], offsets):.3f}"
    )
    if not blend.weight:
        say(f"Left out the second pass, {name}: {aucs}. It adds nothing, so its weight is 0.")
        return False
    say(
        f"Trained the second pass, {name}: {aucs}. At a weight of {blend.weight:.2f} it makes "
        f"the liked item {blend.gain - 1:.1%} likelier."
    )
    if isinstance(network, RippleNet):
        export_paths(network, material.graph().entities, material.graph().relations, folder)
    export(network, Facts(name, items, blend.weight, blend.shrink), len(FEATURES), folder)
    return True


def fit_graph_network(name: str, mode: str, material: Material, deadline: float) -> GraphNetwork:
    graph, likes, items = material.graph(), material.likes, len(material.items)
    network: GraphNetwork
    if name == "dkn":
        network = DKN([item.title for item in material.items], graph.triples, graph.entities)
    else:
        network = {"mkr": MKR, "ripplenet": RippleNet}[name](
            items, graph.triples, len(graph.entities)
        )
    mode = mode or network.own_training
    if mode == "successive" and len(graph.triples):
        seconds, dimensions = _left(deadline) * _GRAPH_SHARE, network.entities.embedding_dim
        fitted = fit_graph_embedding("transe", graph, seconds, material.say, dimensions)
        network.freeze_entities(fitted.entities)
    fit_on_likes(network, mode, Timelines(likes.users, likes.rows, items), _left(deadline))
    return network


def _field_network(material: Material, requests: Requests, trained: torch.Tensor) -> FieldNetwork:
    categories = [item.categories[0] if item.categories else "" for item in material.items]
    authors = [item.author_id for item in material.items]
    some = trained[:: len(trained) // _BINNED_REQUESTS + 1]
    sample = requests.features[some][requests.offsets[some].isfinite()].numpy()
    return FieldNetwork([categories, authors], FEATURES, requests.rows[trained, 0].numpy(), sample)


def _known(rows: Rows, items: int) -> torch.Tensor:
    return torch.from_numpy(np.where((rows >= 0) & (rows < items), rows, items)).long()


def _left(deadline: float) -> float:
    return max(deadline - monotonic(), 0.01)
