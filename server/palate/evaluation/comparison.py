"""Trains each optional model on the user's data, to set them side by side."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time
from typing import NamedTuple, get_args

import numpy as np

from palate.config import GraphModel, SecondPassModel, load_settings, nearest
from palate.errors import InputError
from palate.feed.ranking import Ask
from palate.progress import Say
from palate.records import wall_clock
from palate.training.histories import Likes
from palate.training.past import Past
from palate.training.run import Training
from palate.training.train import current_dataset
from palate.training.trials import Trial
from palate.training.validation import LEAST_USERS, Score, ndcg_by_user

CANDIDATES = ("sequence", *get_args(GraphModel), *get_args(SecondPassModel))
_TIMED_USERS = 200


class Result(NamedTuple):
    name: str
    ndcg: Score
    gain: Score  # over the default, user by user
    training_seconds: float
    feed_seconds: float  # of CPU, in the ranking alone
    refresh_seconds: float  # likewise, when a history has changed


def compare(data: Path, names: Collection[str], k: int, say: Say) -> Iterator[Result]:
    """The default first, then the default with each candidate. One that is skipped says why."""
    for name in set(names) - set(CANDIDATES):
        raise InputError(
            f"--compare: no model is named {name!r}; did you mean {nearest(name, CANDIDATES)}?"
        )
    settings, dataset = load_settings(data), current_dataset(data)
    seconds, mode = 60 * settings.models.minutes, settings.models.graph_training
    with TemporaryDirectory(prefix="evaluate-", dir=data) as scratch:
        training = Training(dataset, settings, data, Path(scratch), wall_clock(), say)
        (trials, start), judged = training.prepare(), training.judged_likes()
        if (users := len(np.unique(judged.users))) < LEAST_USERS:
            raise InputError(
                f"--compare judges on a twelfth of the users with two likes, and needs "
                f"{LEAST_USERS} of those; {data} has {users}"
            )
        say(f"Judging on the latest {len(judged.rows):,} likes of {users:,} users.")
        default, usual = trials.with_ranker(start), None
        steps: dict[str, Callable[[], Trial]] = {"default": lambda: default}
        steps["sequence"] = partial(trials.with_sequence, start, seconds)
        steps |= {n: partial(trials.with_graph, start, n, seconds) for n in get_args(GraphModel)}
        for name in get_args(SecondPassModel):
            steps[name] = partial(trials.with_second_pass, default, name, mode, seconds)
        for name in dict.fromkeys(("default", *(names or CANDIDATES))):
            try:
                trial = steps[name]()
            except InputError as error:
                say(f"Skipped {name}: {error}.")
                continue
            if trial is start or (trial is default and usual is not None):
                continue
            trial = trial if trial.examples else trials.with_ranker(trial)
            gains = ndcg_by_user(trials.past.ranks(trial.bundle, judged), judged, k)
            usual = gains if usual is None else usual
            say(f"{name}: NDCG@{k} is {gains.mean():.4f}.")
            costs = _costs(trials.past, trial, judged)
            yield Result(name, Score.of(gains), Score.of(gains - usual), trial.seconds, *costs)


def _costs(past: Past, trial: Trial, judged: Likes) -> tuple[float, float]:
    (replay, ranking), plan = past.start(trial.bundle), past.usual_plan
    replay.advance(now := int(judged.times.max()))
    feeds, refreshes = [], []
    for user in np.unique(judged.users)[:_TIMED_USERS].tolist():
        stale = past.corpus.histories.profile(user, past.corpus.histories.starts[user + 1], now)
        started = thread_time()
        profile = ranking.current(stale)
        refreshes.append(thread_time() - started)
        ranking.load(int(past.corpus.histories.user_keys[user]), profile, plan, now)
        ranking.page(Ask(plan, 20, now, user))
        feeds.append(thread_time() - started - refreshes[-1])
    return float(np.median(feeds)), float(np.median(refreshes))
