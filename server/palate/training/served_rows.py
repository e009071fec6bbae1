"""Training rows from served pages, with the features as they were when served."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palate._ext.features import FEATURES
from palate.config import SOURCES
from palate.records import Keys, Reals, pair_keys
from palate.state.counters import ActionWeights
from palate.storage.served import read_latest, read_samples
from palate.storage.served_records import Sample
from palate.training.dataset import Dataset
from palate.training.examples import GROUP_SIZE, Examples, no_rows
from palate.training.outcomes import Outcomes, Reactions
from palate.training.positions import POSITIONS, Attention, estimate_attention

_MOST_PAGES = 300_000
_MOST_SAMPLES = 50_000
_MOST_EXAMPLES = 20_000
_DIFFERENT = SOURCES.index("different")
_VALIDATING = 3  # one user in so many


class Served(NamedTuple):
    examples: Examples
    unbiased: Examples  # from uniform draws, and kept out of training
    attention: Attention
    withheld: Keys  # pair_keys of the users and items on those pages


def served_examples(data: Path, dataset: Dataset, weights: ActionWeights, correct: bool) -> Served:
    """Each liked item against those on its page that were seen and not liked.

    A slot's attention multiplies its odds, so the trees learn only what is left: the item's appeal.
    """
    named = list(islice(read_samples(data), _MOST_SAMPLES))
    reactions = Reactions(dataset if named else Dataset(), weights)
    # Rows are laid out otherwise than a feed.
    pages = list(islice((p for p in read_latest(data) if "/" not in p.feed), _MOST_PAGES))
    attention = estimate_attention(pages, reactions.to(pages))
    offsets = np.log(attention.shares) * correct
    outcomes = reactions.to([sample.page for sample, _ in named])
    uniform = np.array([set(sample.page.sources) == {_DIFFERENT} for sample, _ in named], bool)
    checked = uniform & (outcomes.users % _VALIDATING == 0)
    examples, unbiased = (
        _examples(named, np.flatnonzero(kept & (outcomes.users != 0)).tolist(), outcomes, offsets)
        for kept in (~checked, checked)
    )
    sizes = np.diff(outcomes.starts)
    items = np.frombuffer(b"".join(sample.page.items for sample, _ in named), "<i8")
    pairs = pair_keys(np.repeat(outcomes.users, sizes), items)
    return Served(examples, unbiased, attention, pairs[np.repeat(checked, sizes)])


def _examples(
    named: list[tuple[Sample, list[str]]], chosen: list[int], outcomes: Outcomes, by_position: Reals
) -> Examples:
    groups: list[tuple[int, list[int]]] = []
    for number in chosen:
        seen, liked = outcomes.seen[outcomes.of(number)], outcomes.liked[outcomes.of(number)]
        if passed := np.flatnonzero(seen & ~liked).tolist()[: GROUP_SIZE - 1]:
            groups += [(number, [slot, *passed]) for slot in np.flatnonzero(liked).tolist()]
        if len(groups) >= _MOST_EXAMPLES:
            break
    features = np.zeros((len(groups), GROUP_SIZE, len(FEATURES)), np.float32)
    offsets = np.full((len(groups), GROUP_SIZE), -np.inf, np.float32)
    for place, (number, slots) in enumerate(groups):
        sample, names = named[number]
        logged = np.frombuffer(sample.features, "<f4").reshape(-1, len(names))[slots]
        if tuple(names) != FEATURES:
            logged = np.column_stack([logged, np.full(len(slots), np.nan, np.float32)])
            logged = logged[:, [names.index(name) if name in names else -1 for name in FEATURES]]
        positions = np.minimum(np.array(slots) + sample.page.slot, POSITIONS - 1)
        features[place, : len(slots)], offsets[place, : len(slots)] = logged, by_position[positions]
    owners = outcomes.users[[number for number, _ in groups]] % 2**31
    return Examples(features, offsets, owners.astype(np.int32), len(groups), *no_rows(len(groups)))
