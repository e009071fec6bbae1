"""Which optional models a bundle gets: those in the settings, and those that earn a place."""

from collections.abc import Callable
from functools import partial
from math import ceil
from time import monotonic
from typing import NamedTuple, get_args

from palate.config import ModelSettings, SecondPassModel
from palate.errors import InputError
from palate.training.histories import Likes
from palate.training.models.sequence.train import SHARE_AGAIN
from palate.training.trials import Trial, Trials
from palate.training.validation import DEPTH, LEAST_USERS, ByUser, Score, ndcg_by_user

_LEAST_SECONDS = 5.0
_SEQUENCE_SHARE = 0.7  # of the time that is left, as it gains the most
_SET_SEQUENCE_SHARE = 0.5
_GRAPH_SHARE = 0.15
_SLOWER_REPLAY = 2.0  # with a model that runs for each request


class Allowance(NamedTuple):
    """Seconds for each model that the settings name."""

    sequence: float
    other: float

    @staticmethod
    def of(models: ModelSettings, deadline: float | None = None) -> "Allowance":
        usual = 60 * models.minutes
        if deadline is None:
            return Allowance(usual, usual)
        left = max(deadline - monotonic(), _LEAST_SECONDS)
        return Allowance(_SET_SEQUENCE_SHARE * left, min(usual, _GRAPH_SHARE * left))


def as_set(trials: Trials, start: Trial, models: ModelSettings, allowance: Allowance) -> Trial:
    ranked = trials.with_ranker(with_set_sources(trials, start, models, allowance))
    return _with_set_pass(trials, ranked, models, allowance)


def with_set_sources(
    trials: Trials, trial: Trial, models: ModelSettings, allowance: Allowance
) -> Trial:
    if models.graph:  # first, as it is refused if there is no graph
        trial = trials.with_graph(trial, models.graph, allowance.other)
    if models.aspects and trials.material.reviews:
        trial = trials.with_aspects(trial, allowance.other)
    if models.sequence:
        trial = trials.with_sequence(trial, allowance.sequence)
    return trial


def _with_set_pass(
    trials: Trials, trial: Trial, models: ModelSettings, allowance: Allowance
) -> Trial:
    if not models.second_pass:
        return trial
    return trials.with_second_pass(
        trial, models.second_pass, models.graph_training, allowance.other
    )


class Chooser:
    """Adds to the settings' models one at a time, while the time lasts."""

    def __init__(
        self, trials: Trials, judged: Likes, models: ModelSettings, deadline: float
    ) -> None:
        self._trials, self._judged, self._models, self._deadline = trials, judged, models, deadline
        self._say, self._kept = trials.material.say, dict[str, str]()

    def choose(self, as_set: Trial) -> Trial:
        trials, models, self._best, set_up = self._trials, self._models, as_set, monotonic()
        self._deadline -= SHARE_AGAIN * as_set.seconds * models.sequence
        if self._left() < _LEAST_SECONDS:
            self._say("Skipped choosing: the usual training took the whole budget.")
            return as_set
        self._gains = self._judge(self._best)
        if len(self._gains) < LEAST_USERS:
            self._say(f"Skipped choosing: it needs {LEAST_USERS} validation users with two likes.")
            return self._best
        judging = _SLOWER_REPLAY * (monotonic() - set_up)
        ranking = judging + _SLOWER_REPLAY * trials.ranker_seconds
        if not models.sequence:
            self._try_sequence(_SEQUENCE_SHARE * (self._left() - ranking))
        if not models.graph:
            self._try_graph(min(_GRAPH_SHARE * self._left(), self._left() / 2 - ranking))
        if not models.second_pass:
            self._try_second_passes(judging)
        if self._kept:
            self._say("A plain `palate train` will drop these, unless palate.toml has them:")
            self._say("\n".join(f"  {line}" for line in ("[models]", *self._kept.values())))
        return self._best

    def _try_sequence(self, seconds: float) -> None:
        def fit() -> Trial | None:
            return self._ranked(self._trials.with_sequence(self._best, seconds))

        started = monotonic()
        if self._try("sequence", "true", seconds, 1, fit):
            spent = min(monotonic() - started, seconds)
            self._deadline -= SHARE_AGAIN * spent
            if spent > 60 * self._models.minutes:
                self._kept["minutes"] = f"minutes = {ceil(spent / 60)}"

    def _try_graph(self, seconds: float) -> None:
        def fit() -> Trial | None:
            return self._ranked(self._trials.with_graph(self._best, "transe", seconds))

        seconds = min(seconds, 60 * self._models.minutes)
        self._try("graph", '"transe"', seconds, 1.5, fit)

    def _try_second_passes(self, judging: float) -> None:
        """They are rivals for one place, and make a feed dearer, so each must gain more."""
        base, names = self._best, get_args(SecondPassModel)

        def fit(name: SecondPassModel, seconds: float) -> Trial | None:
            trial = self._trials.with_second_pass(base, name, self._models.graph_training, seconds)
            return None if trial is base else trial

        for place, name in enumerate(names):
            seconds = min(self._left() / (len(names) - place) - judging, 60 * self._models.minutes)
            self._try("second_pass", f'"{name}"', seconds, 2, partial(fit, name, seconds))

    def _ranked(self, trial: Trial) -> Trial | None:
        if trial is self._best:
            return None
        trial, models = self._trials.with_ranker(trial), self._models
        return _with_set_pass(self._trials, trial, models, Allowance.of(models, self._deadline))

    def _left(self) -> float:
        return self._deadline - monotonic()

    def _judge(self, trial: Trial) -> ByUser:
        return ndcg_by_user(self._trials.past.ranks(trial.bundle, self._judged), self._judged)

    def _try(
        self, key: str, value: str, seconds: float, errors: float, fit: Callable[[], Trial | None]
    ) -> bool:
        """Keep what gains so many standard errors over the best so far."""
        setting = f"{key} = {value}"
        if seconds < _LEAST_SECONDS:
            self._say(f"No time is left to try {setting}.")
            return False
        self._say(f"Trying {setting} for up to {seconds:.0f} s.")
        try:
            trial = fit()
        except InputError as error:  # such as a graph with nothing to learn
            self._say(f"Skipped it: {error}.")
            return False
        if not trial:
            return False
        gains = self._judge(trial)
        gain = Score.of(gains - self._gains)
        if kept := gain.mean > errors * gain.error:
            self._best, self._gains = trial, gains
            self._kept[key] = setting
        verdict = "Kept" if kept else "Left out"
        self._say(f"{verdict}: it changes NDCG@{DEPTH} by {gain.mean:+.4f} ± {gain.error:.4f}.")
        return kept
