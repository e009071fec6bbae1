"""The explainer's tables: each item's reviewers and labels, and vectors by latent semantics."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_matrix, diags, hstack

from palate._ext.tables import DIMENSIONS
from palate.bundle.explainer import reader
from palate.bundle.explainer.reader import Evidence, word_places
from palate.bundle.explainer.sentences import word_hashes
from palate.bundle.projection import unit
from palate.bundle.schema import number_in
from palate.ingest.spellings import is_absent
from palate.records import Floats, Item, Review, Table, key_of
from palate.storage.reviews import reviews_in
from palate.training.attributes import Survey
from palate.training.loop import seeded
from palate.training.models.explainer.privacy import has_contact, identifies, names_a_person

CATEGORY = "category"
_MOST_REVIEWS = 100_000
_LEAST_REVIEWS = 4  # for each item, while they last
_MOST_WORDS = 30_000
_LEAST_WRITERS = 5  # a hash does not hide a word, so none is kept that could be one person's
_LEAST_ITEMS = 3  # a rarer word or label would be an item's id
_FITTED_ITEMS = 10_000
_LABEL_CHARACTERS = 80
_BANDS = 8

Label = tuple[Evidence, str]  # and what it is read as, which for a number is its band


def save_tables(
    items: list[Item], records: Table, newcomers: Floats, written: dict[int, bytes], folder: Path
) -> bool:
    """`records` are the items' columns, and `written` has the reviews in each user's profile."""
    table = np.zeros(len(items), reader.ITEM)
    table["key"] = records["key"]
    reviews, labels = _fit_to_show(table["key"].tolist(), written), _labels(items)
    if not (any(reviews) or any(labels)):
        return False
    words, said = _word_counts(reviews)
    tokens = {token: place for place, token in enumerate({t: 0 for own in labels for _, t in own})}
    places = [(row, tokens[token]) for row, own in enumerate(labels) for _, token in own]
    rows, columns = np.array(places, np.intp).reshape(-1, 2).T
    labelled = csr_matrix((np.ones(len(rows)), (rows, columns)), (len(items), len(tokens)))
    words["weight"], said = _weighted(said)
    described = hstack([said, _weighted(labelled)[1]], "csr")
    axes = _axes(described)
    words["vector"] = axes[: len(words)]
    standing = np.stack([np.log1p(records["engagements"]), newcomers], axis=1)
    spaces = described @ axes, records["factors"], records["content"]
    table["vector"][:, :-2] = np.hstack([unit(space.astype(np.float32)) for space in spaces])
    table["vector"][:, -2:] = (standing - standing.mean(axis=0)) / standing.std(axis=0).clip(1e-3)
    for row, own in enumerate(reviews):
        table["writers"][row, : len(own)] = [review.user for review in own]
        table["digests"][row, : len(own)] = [key_of(review.text) for review in own]
    vectors = dict(zip(tokens, unit(axes[len(words) :]), strict=True))
    np.save(folder / reader.LABELS_FILE, _label_table(labels, vectors, table))
    np.save(folder / reader.WORDS_FILE, words)
    np.save(folder / reader.ITEMS_FILE, table)
    return True


def _fit_to_show(keys: list[int], written: dict[int, bytes]) -> list[list[Review]]:
    """Each item's latest reviews that name nobody. The first items go first."""
    by_item = defaultdict(list)
    for user, packed in written.items():
        for review in reviews_in(packed):
            review.user = user
            by_item[review.item].append(review)
    share = _MOST_REVIEWS // max(len(by_item.keys() & keys), 1)
    most, left, kept = min(max(share, _LEAST_REVIEWS), reader.REVIEWS), _MOST_REVIEWS, []
    for key in keys:
        latest = sorted(by_item[key], key=lambda review: -review.time)
        fit = (review for review in latest if review.text and not identifies(review))
        kept.append(list(islice(fit, min(most, left))))
        left -= len(kept[-1])
    return kept


def _labels(items: list[Item]) -> list[list[Label]]:
    """Categories, and the attributes that the content vectors can tell something from."""
    survey, quantiles = Survey(items), np.linspace(0, 1, _BANDS + 1)[1:-1]
    edges = {name: np.quantile(values, quantiles) for name, values in survey.numbers.items()}
    names = [name for name in survey.names if not names_a_person(name)]
    is_contact = cache(has_contact)

    def of(item: Item) -> Iterable[Label]:
        pairs = [(CATEGORY, category) for category in dict.fromkeys(item.categories)]
        pairs = pairs[: max(reader.LABELS - len(names), reader.LABELS // 2)]
        for name, text in (*pairs, *((name, item.attributes.get(name, "")) for name in names)):
            if is_absent(text) or text == item.author_id or len(name + text) > _LABEL_CHARACTERS:
                continue
            if name in edges and np.isfinite(number := number_in(text)):
                yield Evidence(text, name), f"{name}<{bisect_right(edges[name], number)}"
            elif not is_contact(text):
                yield Evidence(text, name), f"{name}={text}"

    labels = [list(of(item)) for item in items]
    counts = Counter(token for own in labels for _, token in own)
    return [
        [one for one in own if counts[one[1]] >= _LEAST_ITEMS][: reader.LABELS] for own in labels
    ]


def _label_table(labels: list[list[Label]], vectors: dict[str, Floats], items: Table) -> Table:
    """The distinct labels. It writes their places into `items`."""
    places: dict[Label, int] = {}
    items["labels"] = -1
    for row, own in enumerate(labels):
        items["labels"][row, : len(own)] = [places.setdefault(one, len(places)) for one in own]
    rows = [(text.encode(), name.encode(), vectors[token]) for (text, name), token in places]
    text, name = (f"S{max((len(row[field]) for row in rows), default=1)}" for field in (0, 1))
    return np.array(rows, [("text", text), ("name", name), ("vector", "<f2", DIMENSIONS)])


def _word_counts(reviews: list[list[Review]]) -> tuple[Table, csr_matrix]:
    """The vocabulary, and in how many of each item's reviews a word is."""
    texts = [np.unique(np.array(word_hashes(r.text), np.uint32)) for own in reviews for r in own]
    hashes = np.unique(np.concatenate([*texts, np.zeros(0, np.uint32)]))
    owners, places = word_places(hashes, texts)
    rows = np.repeat(np.arange(len(reviews)), [len(own) for own in reviews])
    writers = np.unique([r.user for own in reviews for r in own], return_inverse=True)[1]
    by_item, by_writer = (
        csr_matrix((np.ones(len(places), np.float32), (of[owners], places)), (size, len(hashes)))
        for of, size in ((rows, len(reviews)), (writers, len(texts)))
    )
    spread = by_item.getnnz(axis=0) * (by_writer.getnnz(axis=0) >= _LEAST_WRITERS)
    kept = np.sort(np.argsort(-spread, kind="stable")[:_MOST_WORDS])
    kept = kept[spread[kept] >= _LEAST_ITEMS]
    words = np.zeros(len(kept), reader.WORD)
    words["hash"] = hashes[kept]
    return words, by_item[:, kept]


def _weighted(counts: csr_matrix) -> tuple[Floats, csr_matrix]:
    """Inverse document frequencies, and rows of unit length under them."""
    having = np.count_nonzero(counts.getnnz(axis=1))
    weights = np.log((having + 1) / counts.getnnz(axis=0).clip(1)).astype(np.float32)
    counts = counts.log1p()
    counts.data *= weights[counts.indices]
    lengths = np.sqrt(np.asarray(counts.power(2).sum(axis=1))[:, 0])
    return weights, diags(1 / lengths.clip(1e-6)) @ counts


def _axes(described: csr_matrix) -> Floats:
    """A vector for each column."""
    axes = np.zeros((described.shape[1], DIMENSIONS), np.float32)
    fitted = described[np.flatnonzero(described.getnnz(axis=1))[:_FITTED_ITEMS]].tocoo()
    if rank := min(DIMENSIONS, *fitted.shape):
        places, values = torch.tensor(np.array(fitted.coords)), torch.tensor(fitted.data).float()
        matrix = torch.sparse_coo_tensor(places, values, fitted.shape, check_invariants=True)
        with seeded():
            axes[:, :rank] = torch.svd_lowrank(matrix, rank, niter=4)[2]
    return axes
