"""Trains the agents that pick what explains a finished bundle's scores."""

import shutil
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from time import monotonic

import torch

from palate.bundle.explainer.model import MODEL_FILE
from palate.bundle.explainer.reader import COMPONENT_WIDTH, COMPONENTS, Profiles, Reader
from palate.feed.ranking import Ranking
from palate.progress import Say
from palate.storage.reviews import with_reviews
from palate.storage.store import Profile
from palate.training.histories import Histories
from palate.training.loop import seeded
from palate.training.models.explainer.course import Course
from palate.training.models.explainer.lessons import Lessons
from palate.training.models.explainer.requests import Scored, Scorer
from palate.training.models.explainer.tables import save_tables
from palate.training.models.material import Material
from palate.training.tracing import traced

MOST_REQUESTS = 8000
_LEAST_USERS = 10  # of those held out
_LEAST_CASES = 1000


def fit_explainer(
    ranking: Ranking, histories: Histories, material: Material, now: int, folder: Path
) -> None:
    """It makes the folder, unless it says why not."""
    items, seconds, say = material.items, material.seconds, material.say
    scorer = Scorer(ranking, histories, now)
    written = {own[0].user: with_reviews(b"", own) for own in material.reviews_by_user}
    records, newcomers = ranking.columns.items[: len(items)], scorer.for_newcomer(len(items))
    folder.mkdir()
    problem = "no item has a review, a category or an attribute to pick"
    if save_tables(items, records, newcomers, written, folder):
        started, requests = monotonic(), scorer.some(MOST_REQUESTS)
        scored = takewhile(lambda _: monotonic() < started + seconds / 4, requests)
        problem = teach(scored, profiles_of(written), started + seconds, folder, say)
    if problem:
        shutil.rmtree(folder)
        say(f"Skipped the explainer: {problem}.")


def profiles_of(written: dict[int, bytes]) -> Profiles:
    return lambda users: {user: Profile(reviews=written[user]) for user in users}


def teach(
    requests: Iterable[Scored], profiles: Profiles, deadline: float, folder: Path, say: Say
) -> str:
    """Add the agents to a folder that has the tables, or return why they cannot be trained."""
    if not (scored := list(requests)):
        return "there are no feeds to learn from"
    lessons = Lessons(Reader(folder), scored, profiles)
    held_out = lessons.user_keys % 8 == 0
    if len(held_out) < _LEAST_CASES or len(set(lessons.user_keys[held_out])) < _LEAST_USERS:
        return "it scored too few users; it needs about 100, within a quarter of models.minutes"
    if (spread := lessons.scores.std()) < 1e-6:
        return "all items have the same score"
    lessons.scores /= spread
    with seeded():
        course = Course(lessons, held_out)
        course.warm_up(max((deadline - monotonic()) / 3, 0.5))
        if (gain := course.gain_from_components()).mean <= 2 * gain.error:
            return "within models.minutes, sentences and attributes told nothing about the scores"
        chance, picked = course.couple(max(deadline - monotonic(), 0.5))
    user, item, _, _ = lessons.batch(torch.arange(1), torch.device("cpu"))
    example = {"user": user, "item": item, "components": torch.ones(1, COMPONENTS, COMPONENT_WIDTH)}
    (folder / MODEL_FILE).write_bytes(traced(course.agents, example, ["picks"]))
    say(
        f"The explainer's picks account for {picked:.0%} of the variance of held-out users' "
        f"scores, and random picks for {chance:.0%}."
    )
    return ""
