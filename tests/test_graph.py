"""Building the graph, its seven scorers, and link prediction."""

import numpy as np
import pytest
import torch

from palate.errors import InputError
from palate.records import Item
from palate.training.dataset import Dataset
from palate.training.loop import seeded
from palate.training.models.graph import triples as building
from palate.training.models.graph.embeddings import fit_graph_embedding, head_chances
from palate.training.models.graph.link_prediction import LinkPrediction, split_off
from palate.training.models.graph.scores import SCORERS, TransE, TransH, TransR
from palate.training.models.graph.triples import build_graph

EVERY = torch.arange(6)[None]
SECOND = torch.tensor([1])


def imported(triples, items=(), known=()):
    dataset = Dataset(items={i.item_id: i for i in known}, triples=dict.fromkeys(triples))
    return build_graph(list(items), dataset)


def named(graph):
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in graph.triples]


def table(*rows):
    return np.array(rows, np.int32)


def test_items_come_first_and_go_by_their_titles():
    items = [Item("1", "Alien", author_id="x"), Item("2"), Item("3", "Heat", author_id="x")]
    triples = [("Mann", "made", "3"), ("4", "after", "1")]
    graph = imported(triples, items, known=[Item("4", "Aliens")])
    assert graph.entities == ["Alien", "2", "Heat", "Mann", "Aliens"] and not graph.implied
    assert named(graph) == [("Mann", "made", "Heat"), ("Aliens", "after", "Alien")]


def test_a_graph_that_names_no_item_is_refused():
    with pytest.raises(InputError, match="such as 'Alien', is the id of an item, such as '1'"):
        imported([("Alien", "by", "Scott")], [Item("1", "Alien")])


def test_fields_imply_a_graph_without_ids_free_text_or_lone_values():
    items = [
        Item(
            f"i{n}",
            author_id=f"a{min(n, 2)}",
            categories=("red",) * (n < 2),
            attributes={
                "colour": ("red", "blue", "NA")[n % 3],
                "year": str(2000 + n),
                "seats": str(2 + n % 2),
                "sku_id": str(n),
                "blurb": f"text {n}",
            },
        )
        for n in range(32)
    ]
    graph = build_graph(items, Dataset())
    assert graph.implied
    facts = {name: {(r, t) for h, r, t in named(graph) if h == name} for name in ("i0", "i29")}
    assert facts == {
        "i0": {("category", "red"), ("colour", "red"), ("year", "2000 to 2003"), ("seats", "2")},
        "i29": {("author", "a2"), ("year", "2028 to 2031"), ("seats", "3")},
    }
    assert graph.entities.count("red") == 2


def test_a_large_graph_keeps_common_relations_and_what_is_near_items(monkeypatch):
    monkeypatch.setattr(building, "MAX_TRIPLES", 3)
    monkeypatch.setattr(building, "MAX_RELATIONS", 1)
    triples = ["asz", "xry", "drf", "erc", "drb", "arc"]
    graph = imported(map(tuple, triples), [Item("a"), Item("b"), Item("lone")])
    assert named(graph) == [tuple("erc"), tuple("drb"), tuple("arc")]
    assert graph.entities == ["a", "b", "lone", "d", "e", "c"] and graph.relations == ["r"]


def test_transr_and_transh_reduce_to_transe():
    with seeded(), torch.no_grad():
        transe, transh, transr = (kind(6, 2, 8) for kind in (TransE, TransH, TransR))
        transe.entities.weight[:, 0] = 0
        transe.entities.weight[0] *= 100
        transh.normals.weight[:] = 3 * torch.eye(8)[0]
    vectors = transe.vectors(EVERY[0])
    assert vectors.norm(dim=1).max() == vectors[0].norm() and abs(vectors[0].norm() - 1) < 1e-6
    expected = -(vectors[:, None] + transe.relations.weight[1] - vectors).norm(dim=-1)
    for model in (transe, transh, transr):
        model.load_state_dict(transe.state_dict(), strict=False)
        torch.testing.assert_close(model(EVERY, SECOND, EVERY)[0], expected)
    assert transr.projected(100 * vectors[None], SECOND[None]).norm(dim=-1).max() < 1.0001


@pytest.mark.parametrize("name", SCORERS)
def test_a_score_depends_only_on_its_own_triple(name):
    with seeded():
        model = SCORERS[name](6, 2, 8)
    together = model(EVERY.repeat(2, 1), torch.arange(2), EVERY[:, :4].repeat(2, 1))
    torch.testing.assert_close(together[1, 5, 2], model(EVERY[:, 5:], SECOND, EVERY[:, 2:3]).sum())


def test_the_side_with_fewer_true_answers_is_corrupted_more():
    one_to_many, one_to_one = [(0, 0, tail) for tail in (1, 2, 3)], [(0, 1, 1), (2, 1, 3)]
    assert head_chances(table(*one_to_many, *one_to_one)).tolist() == [0.75, 0.5]


def by_number(heads, relations, tails):
    return (heads[:, :, None] + tails[:, None]).float()


def test_other_true_triples_are_filtered_from_the_ranks():
    known = table((4, 0, 1), (4, 0, 2), (4, 0, 3), (4, 1, 4), (3, 0, 4))
    candidates = table(3, 0, 4, 2, 1)
    assert LinkPrediction(known[:1], known[:1], candidates).measure(by_number).mean_rank == 2.5
    metrics = LinkPrediction(known[:1], known, candidates).measure(by_number)
    assert metrics == (0.75, 0.5, 1, 1.5, 1, 5)


@pytest.mark.parametrize(("score", "rank"), [(0.0, 50.5), (np.nan, 100)])
def test_a_constant_or_broken_scorer_does_not_look_good(score, rank):
    held = table((0, 0, 1), (2, 0, 3))
    ranking = LinkPrediction(held, held, np.arange(100, dtype=np.int32))
    metrics = ranking.measure(lambda *numbers: by_number(*numbers) * score)
    assert (metrics.mean_rank, metrics.hits_at_10) == (rank, 0)


@pytest.fixture(scope="module")
def planted():
    """120 films in 12 circles, each with four of its circle's six actors and its studio."""
    random, triples = np.random.default_rng(0), []
    for film in range(120):
        triples.append((f"f{film}", "studio", f"s{film % 12}"))
        for actor in random.choice(6, 4, replace=False):
            triples.append((f"f{film}", "star", f"a{film % 12}.{actor}"))
    return imported(triples, [Item(f"f{film}") for film in range(121)])


def test_held_out_triples_leave_every_entity_in_training(planted):
    rest, held = split_off(planted.triples, 10_000, np.random.default_rng(0))
    assert len(held) > 300 and len(rest) + len(held) == len(planted.triples)
    assert set(rest[:, ::2].flat) == set(planted.triples[:, ::2].flat)


@pytest.mark.parametrize("name", SCORERS)
def test_a_planted_pattern_is_learned(planted, name):
    said = []
    found = fit_graph_embedding(name, planted, 120, said.append, dimensions=16)
    assert found.metrics.hits_at_10 > 0.8  # by chance, 0.05
    assert len(said) == 1 and "filtered MRR" in said[0]
    assert found.entities.shape == (len(planted.entities), 16)
    assert found.entities.dtype == np.float32 and not found.entities[120].any()
    assert np.linalg.norm(found.entities, axis=1).max() < 1.0001
    films = found.entities[:120] - found.entities[:120].mean(axis=0)
    films /= np.linalg.norm(films, axis=1, keepdims=True)
    nearest = (films @ films.T - 2 * np.eye(120)).argmax(axis=1)
    assert (nearest % 12 == np.arange(120) % 12).mean() > 0.9


@pytest.mark.parametrize("name", SCORERS)
def test_one_triple_or_no_time_is_no_crash(planted, name):
    found = fit_graph_embedding(name, imported([("a", "r", "a")]), 0.02, print, dimensions=4)
    assert found.metrics is None and np.isfinite(found.entities).all()
    assert fit_graph_embedding(name, planted, 0, print, dimensions=4).metrics.triples


def test_no_triples_is_an_error_with_its_cause():
    graph = build_graph([Item("a", author_id="x"), Item("b")], Dataset())
    with pytest.raises(InputError, match="no two items share an author"):
        fit_graph_embedding("transe", graph, 1, print)
