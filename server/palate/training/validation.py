"""Scores a new bundle on likes that it has not seen, and tells when it is clearly worse."""

from collections.abc import Callable
from math import hypot
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import DecodeError, Struct, json
from numpy.typing import NDArray

from palate.bundle import shelf
from palate.bundle.bundle import Bundle, load_bundle
from palate.bundle.projection import Part
from palate.errors import PalateError
from palate.progress import Say
from palate.training.content import Content
from palate.training.corpus import Corpus
from palate.training.examples import is_checked
from palate.training.histories import Likes
from palate.training.past import Past
from palate.training.unseen import rank_unseen

ByUser = NDArray[np.float64]

DEPTH = 50
LEAST_USERS = 20
_MOST_LIKES = 1500
_CLEAR_SHARE = 0.2  # of what the old score has over chance
_CLEAR_ERRORS = 2
FEED, UNSEEN = f"NDCG@{DEPTH} on held-out likes", "AUC on items with no events"
_CHANCE = {FEED: 0.0, UNSEEN: 0.5}


class Score(Struct, frozen=True):
    mean: float
    error: float

    @staticmethod
    def of(values: ByUser) -> "Score":
        return Score(float(values.mean()), float(values.std(ddof=1) / len(values) ** 0.5))


Quality = dict[str, Score]


class Baseline(NamedTuple):
    name: str
    position: int
    quality: Quality


def current_baseline(data: Path, log_position: int) -> Baseline | None:
    """A bundle that could not be served is nothing to keep."""
    name = next(iter(shelf.bundle_names(data)), "")
    if not (folder := shelf.bundle_folder(data, name)):
        return None
    try:
        position = shelf.verify(folder, log_position)
        load_bundle(folder)
        return Baseline(
            name, position, json.decode((folder / shelf.QUALITY_FILE).read_bytes(), type=Quality)
        )
    except (PalateError, OSError, DecodeError):
        return None


def validate(
    past: Past, content: Content, bundle: Bundle, baseline: Baseline | None, folder: Path, say: Say
) -> list[str]:
    """Saves the scores in the folder, and returns how they are clearly worse than the baseline."""
    corpus = past.corpus

    def quality_at(position: int) -> Quality:
        """On the likes and the items that the log had then."""
        asked = corpus.likes.where(validation_likes(corpus, position))
        likes = content.by_place(corpus.likes.where(corpus.known_at(position)))
        unseen = content.unseen(corpus.dataset.items_until(position))
        by_user = {
            FEED: ndcg_by_user(past.ranks(bundle, asked), asked),
            UNSEEN: rank_unseen(
                Part.whole(content.fusion.vectors), content.keys, unseen, likes
            ).auc(),
        }
        return quality_of(by_user)

    quality = quality_at(corpus.dataset.position)
    (folder / shelf.QUALITY_FILE).write_bytes(json.encode(quality))
    for name, score in quality.items():
        say(f"Validation: the {name} is {score.mean:.3f} ± {score.error:.3f}.")
    if not quality:
        say("Skipped validation: too few users have two likes.")
    if not baseline:
        return []
    return shortfalls(baseline.quality, quality, lambda: quality_at(baseline.position))


def quality_of(by_user: dict[str, ByUser]) -> Quality:
    return {
        name: Score.of(values) for name, values in by_user.items() if len(values) >= LEAST_USERS
    }


def shortfalls(old: Quality, new: Quality, on_old_likes: Callable[[], Quality]) -> list[str]:
    """A score must fall twice: a larger catalogue lowers it on today's likes, and a change of
    fashion lowers it on those that the old bundle was scored on."""
    if not (fallen := [name for name in old if _is_clearly_lower(name, new, old)]):
        return []
    again = on_old_likes()
    return [
        f"its {name} is {new[name].mean:.3f}, against {old[name].mean:.3f}"
        for name in fallen
        if _is_clearly_lower(name, again, old)
    ]


def _is_clearly_lower(name: str, new: Quality, old: Quality) -> bool:
    if name not in new:
        return False
    noise = _CLEAR_ERRORS * hypot(old[name].error, new[name].error)
    margin = _CLEAR_SHARE * (old[name].mean - _CHANCE[name])
    return old[name].mean - new[name].mean > max(noise, margin)


def validation_likes(corpus: Corpus, position: int, most: int = _MOST_LIKES) -> NDArray[np.intp]:
    """The latest likes, as of a log position, of the users that the ranker is not trained on."""
    likes, checked = corpus.likes, is_checked(corpus.histories.user_keys)
    places = np.flatnonzero(corpus.known_at(position) & checked[likes.users])
    _, firsts, user, counts = np.unique(
        likes.users[places], return_index=True, return_inverse=True, return_counts=True
    )
    latest = np.where(counts > 1, np.clip(counts // 10, 1, 10), 0)
    return places[np.arange(len(places)) >= (firsts + counts - latest)[user]][:most]


def ndcg_by_user(ranks: NDArray[np.float64], likes: Likes, depth: int = DEPTH) -> ByUser:
    users = np.unique(likes.users, return_inverse=True)[1]
    return np.bincount(users, (ranks <= depth) / np.log2(1 + ranks)) / np.bincount(users)
