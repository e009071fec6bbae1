"""Which optional models a bundle gets: those in the settings, and those that earn a place."""

from collections.abc import Callable
from time import monotonic
from typing import get_args

from palate.config import ModelSettings, SecondPassModel
from palate.errors import InputError
from palate.training.dataset import Likes
from palate.training.models.sequence import SHARE_AGAIN
from palate.training.trials import Trial, Trials
from palate.training.validation import DEPTH, LEAST_USERS, ByUser, Score, ndcg_by_user

_LEAST_SECONDS = 5.0
_SEQUENCE_SHARE = 0.7  # of the time that is left, as it gains the most
_GRAPH_SHARE = 0.15
_SLOWER_REPLAY = 2.0  # with a model that runs for each request


def as_set(trials: Trials, start: Trial, models: ModelSettings) -> Trial:
    return _with_set_pass(
        trials, trials.with_ranker(with_set_sources(trials, start, models)), models
    )


def with_set_sources(trials: Trials, start: Trial, models: ModelSettings) -> Trial:
    trial, seconds = start, 60 * models.minutes
    if models.sequence:
        trial = trials.with_sequence(trial, seconds)
    if models.graph:
        trial = trials.with_graph(trial, models.graph, seconds)
    return trial


def _with_set_pass(trials: Trials, trial: Trial, models: ModelSettings) -> Trial:
    if not models.second_pass:
        return trial
    name, mode = models.second_pass, models.graph_training
    return trials.with_second_pass(trial, name, mode, 60 * models.minutes)


class Chooser:
    """Adds to the settings' models one at a time, while the time lasts."""

    def __init__(
        self, trials: Trials, judged: Likes, models: ModelSettings, deadline: float
    ) -> None:
        self._trials, self._judged, self._models, self._deadline = trials, judged, models, deadline
        self._say, self._kept = trials.material.say, list[str]()

    def choose(self, start: Trial) -> Trial:
        trials, models = self._trials, self._models
        self._best = as_set(trials, start, models)
        set_up = monotonic()
        self._gains = self._judge(self._best)
        if len(self._gains) < LEAST_USERS:
            self._say(f"Skipped choosing: it needs {LEAST_USERS} validation users with two likes.")
            return self._best
        judging = _SLOWER_REPLAY * (monotonic() - set_up)
        ranking = judging + _SLOWER_REPLAY * trials.ranker_seconds

        def ranked(trial: Trial) -> Trial:
            if trial is self._best:
                return trial
            return _with_set_pass(trials, trials.with_ranker(trial), models)

        if not models.sequence:
            seconds = _SEQUENCE_SHARE * (self._left() - ranking)
            if self._try(
                "sequence = true", seconds, 1, lambda s: ranked(trials.with_sequence(self._best, s))
            ):
                self._deadline -= SHARE_AGAIN * seconds
        if not models.graph:
            seconds = min(
                _GRAPH_SHARE * self._left(), self._left() / 2 - ranking, 60 * models.minutes
            )
            self._try(
                'graph = "transe"',
                seconds,
                1.5,
                lambda s: ranked(trials.with_graph(self._best, "transe", s)),
            )
        # They are rivals for one place, and make a feed dearer, so each must gain more.
        base, names = self._best, () if models.second_pass else get_args(SecondPassModel)
        for place, name in enumerate(names):
            seconds = min(self._left() / (len(names) - place) - judging, 60 * models.minutes)
            self._try(
                f'second_pass = "{name}"',
                seconds,
                2,
                lambda s, n=name: self._skipped_or(trials.with_second_pass(base, n, "", s), base),  # type: ignore[misc]
            )
        kept = {line.partition(" ")[0]: line for line in self._kept}.values()
        if kept:
            self._say("For `palate train` to keep to this choice, put it in palate.toml:")
            self._say("\n".join(f"  {line}" for line in ("[models]", *kept)))
        return self._best

    def _skipped_or(self, trial: Trial, base: Trial) -> Trial:
        return self._best if trial is base else trial

    def _left(self) -> float:
        return self._deadline - monotonic()

    def _judge(self, trial: Trial) -> ByUser:
        return ndcg_by_user(self._trials.past.ranks(trial.bundle, self._judged), self._judged)

    def _try(
        self, setting: str, seconds: float, errors: float, fit: Callable[[float], Trial]
    ) -> bool:
        if seconds < _LEAST_SECONDS:
            self._say(f"No time is left to try {setting}.")
            return False
        self._say(f"Trying {setting} for up to {seconds:.0f} s.")
        try:
            trial = fit(seconds)
        except InputError as error:  # such as a graph with nothing to learn
            self._say(f"Skipped it: {error}.")
            return False
        if trial is self._best:
            return False
        gains = self._judge(trial)
        gain = Score.of(gains - self._gains)
        if kept := gain.mean > errors * gain.error:
            self._best, self._gains = trial, gains
            self._kept.append(setting)
        verdict = "Kept" if kept else "Left out"
        self._say(f"{verdict}: it changes NDCG@{DEPTH} by {gain.mean:+.4f} ± {gain.error:.4f}.")
        return kept
