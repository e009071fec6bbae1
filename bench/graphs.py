"""Filtered link prediction by the seven graph embeddings, and by PyKEEN's TransE.

python -m bench.graphs kg.txt [--models transe ntn] [--pykeen 60]

The file has a head, a relation and a tail on each line: CSV with a header, or TSV without one.
"""

import argparse
import csv
from importlib import import_module
from math import inf
from pathlib import Path
from time import process_time

import numpy as np
import torch
from torch import Tensor

from palate.training.dataset import Dataset
from palate.training.models.graph.embeddings import train_scorer
from palate.training.models.graph.link_prediction import LinkPrediction, Scores, split_off
from palate.training.models.graph.scores import SCORERS
from palate.training.models.graph.triples import build_graph
from palate.training.models.material import Graph, Triples

DIMENSIONS = 64
MOST_HELD = 2000


def read_graph(path: Path) -> Graph:
    is_csv = path.suffix == ".csv"
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="," if is_csv else "\t"))[is_csv:]
    return build_graph([], Dataset(triples=dict.fromkeys((h, r, t) for h, r, t in rows)))


def pykeen_transe(triples: Triples, sizes: tuple[int, int, int], epochs: int) -> Scores:
    """With the best of six configurations on the validation triples of MKR's movie graph."""
    models, training, factories = (
        import_module(f"pykeen.{name}") for name in ("models", "training", "triples")
    )
    factory = factories.CoreTriplesFactory.create(torch.from_numpy(triples).long(), *sizes[:2])
    model = models.TransE(
        triples_factory=factory,
        embedding_dim=sizes[2],
        scoring_fct_norm=1,
        loss="nssa",
        loss_kwargs={"margin": 6.0},
        random_seed=0,
    )
    training.SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer_kwargs={"lr": 0.01, "fused": True},
        lr_scheduler="CosineAnnealingLR",
        lr_scheduler_kwargs={"T_max": epochs},
        negative_sampler="bernoulli",
        negative_sampler_kwargs={"num_negs_per_pos": 16},
        automatic_memory_optimization=False,
    ).train(factory, num_epochs=epochs, batch_size=1024, use_tqdm=False, pin_memory=False)
    model.cpu().eval()
    entity, relation = model.entity_representations[0](), model.relation_representations[0]()

    def scores(heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return model.interaction(
            entity[heads][:, :, None], relation[relations][:, None, None], entity[tails][:, None]
        )

    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("--models", nargs="*", choices=list(SCORERS), default=list(SCORERS))
    parser.add_argument("--pykeen", type=int, metavar="EPOCHS", help="needs PyKEEN installed")
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    graph, random = read_graph(arguments.graph), np.random.default_rng(0)
    triples, sizes = graph.triples, (len(graph.entities), len(graph.relations), DIMENSIONS)
    rest, held = split_off(triples, min(len(triples) // 10, 2 * MOST_HELD), random)
    entities = random.permutation(sizes[0]).astype(np.int32)
    validation = LinkPrediction(held[::2][:500], triples, entities[:2000])
    test = LinkPrediction(held[1::2], triples, entities)
    print(f"{len(triples):,} triples, {sizes[1]} relations, {len(rest):,} to train on")

    def report(name: str, started: float, scores: Scores) -> None:
        print(f"{name}: {process_time() - started:.0f} s, {test.measure(scores)}", flush=True)

    report("counting", process_time(), by_counting(rest, sizes))
    for name in arguments.models:
        report(name, process_time(), train_scorer(name, sizes, rest, validation, inf))
    if arguments.pykeen:
        report("PyKEEN's TransE", process_time(), pykeen_transe(rest, sizes, arguments.pykeen))


def by_counting(triples: Triples, sizes: tuple[int, int, int]) -> Scores:
    """The baseline: how often the relation has this head, and how often this tail."""
    as_head, as_tail = counts = np.zeros((2, sizes[1], sizes[0]), np.float32)
    np.add.at(as_head, (triples[:, 1], triples[:, 0]), 1)
    np.add.at(as_tail, (triples[:, 1], triples[:, 2]), 1)
    of_head, of_tail = torch.from_numpy(counts)
    return lambda heads, relations, tails: (
        of_head[relations[:, None], heads][..., None] + of_tail[relations[:, None], tails][:, None]
    )


if __name__ == "__main__":
    main()
