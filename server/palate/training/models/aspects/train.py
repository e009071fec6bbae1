"""From reviews to the aspects part of a bundle."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import monotonic

import numpy as np

from palate.records import keys_of
from palate.training.models.aspects.deaml import Deaml
from palate.training.models.aspects.evidence import Reviewed
from palate.training.models.aspects.features import LEAST_PEOPLE, find_features, read_mentions
from palate.training.models.aspects.tree import is_a_facts, with_ancestors
from palate.training.models.material import Material

_LEAST_REVIEWS = 200
_LEAST_FEATURES = 3
_MOST_REVIEWS = 1_000_000
_MOST_SURVEYED = 50_000
# For each second that it is allowed, so that reading takes about a quarter of them.
_READ_A_SECOND, _SURVEYED_A_SECOND = 3000, 600


def fit_aspects(material: Material, folder: Path) -> Callable[[], None] | None:
    """Unless it was skipped, returns what brings in the reviews behind the held-out likes."""
    started, say, seconds = monotonic(), material.say, material.seconds
    keys = keys_of(item.item_id for item in material.items)
    pairs, modelled = {(r.user, r.item) for r in material.reviews}, set(keys.tolist())
    held = [r for own in material.reviews_by_user for r in own if (r.user, r.item) not in pairs]
    reviews = sorted((*material.reviews, *held), key=lambda review: review.time)
    reviews = reviews[-_so_many(_READ_A_SECOND * seconds, _MOST_REVIEWS) :]
    known = [review for review in reviews if (review.user, review.item) in pairs]
    if (count := sum(review.item in modelled for review in known)) < _LEAST_REVIEWS:
        say(f"Skipped DEAML: it needs {_LEAST_REVIEWS} reviews to learn from, and has {count}.")
        return None
    is_a = is_a_facts(material.triples)
    stride = len(known) // _so_many(_SURVEYED_A_SECOND * seconds, _MOST_SURVEYED) + 1
    found = find_features(known[::stride], is_a)
    if len(found) < _LEAST_FEATURES:
        say(
            f"Skipped DEAML: it needs {_LEAST_FEATURES} features that {LEAST_PEOPLE} people have "
            f"praised or faulted in English, and the reviews have {len(found)}."
        )
        return None
    features = with_ancestors(found, is_a)
    spellings = {word: place for place, each in enumerate(features) for word in each.spellings}
    reviewed = Reviewed.of(reviews, read_mentions(reviews, spellings), len(features), keys)
    is_known = np.array([(review.user, review.item) in pairs for review in reviews])
    model = Deaml(features, is_a, reviewed, is_known, keys)
    error = model.learn(max(seconds - (monotonic() - started), seconds / 2))
    model.save(folder, is_known)
    given = np.count_nonzero(np.count_nonzero(model.hierarchy.credit, axis=1) > 1)
    say(
        f"DEAML found {len(features)} features in {len(known):,} reviews, such as "
        f"{', '.join(feature.name for feature in found[:5])}; the graph gave {given} of them a "
        f"parent. Its ratings are off by {error:.2f} stars (RMSE)."
    )
    return partial(model.save, folder, np.ones(len(reviews), bool))


def _so_many(affordable: float, most: int) -> int:
    return int(np.clip(affordable, 10 * _LEAST_REVIEWS, most))
