"""From observations to a report with a verdict in plain words."""

from math import ceil, log, log10
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from palate.evaluation.experiments.metrics import GUARD, LEAST_USERS, METRICS, Comparison, compare
from palate.evaluation.experiments.sequential import split_evidence
from palate.evaluation.experiments.users import Observations
from palate.storage.experiments import Experiment

_SPLIT_ALPHA = 0.001

Outcome = Literal["bad_split", "too_early", "undecided", "trade_off", "winner"]


class Verdict(Struct, frozen=True):
    outcome: Outcome
    words: str
    winner: str = ""  # an arm's name
    more_users: int | None = None  # roughly, over all arms, until there is a verdict


class Report(Struct, frozen=True):
    """Only aggregates, so that it can outlive the users' records."""

    experiment: Experiment
    as_of: int
    users: list[int]  # for each arm
    comparisons: list[Comparison]
    verdict: Verdict
    notes: list[str]


def judge(experiment: Experiment, observed: Observations, as_of: int) -> Report:
    users = np.bincount(observed.arms, minlength=len(experiment.arms)).tolist()
    comparisons, notes = compare(experiment, observed), []
    if observed.crossed:
        notes.append(
            f"Merges showed more than one arm to {observed.crossed:,} of the users. They count "
            "in their first, which makes differences look smaller."
        )
    if not sum(users):
        notes.append(
            f"Users enter by asking for feed {experiment.feed} with a user_id. If some have, see "
            "whether GetStatus lists the experiment, and the server's log if it does not."
        )
    elif not observed.has_impressions:
        notes.append("Few or no impressions were recorded, so every served item counts as seen.")
    verdict = _withheld(experiment, users) or _decide(experiment, sum(users), comparisons)
    return Report(experiment, as_of, users, comparisons, verdict, notes)


def _withheld(experiment: Experiment, users: list[int]) -> Verdict | None:
    shares = [arm.share for arm in experiment.arms]
    if split_evidence(users, shares) > -log(_SPLIT_ALPHA):
        found = " / ".join(f"{count / sum(users):.1%}" for count in users)
        planned = " / ".join(f"{share:.1%}" for share in shares)
        return Verdict(
            "bad_split",
            f"No verdict: users are split {found}, too far from the planned {planned} to be "
            "chance. Look for an arm whose calls fail, or whose users are erased or merged more "
            "often, and start a new experiment.",
        )
    if min(users) >= LEAST_USERS:
        return None
    more = _rounded(max((LEAST_USERS - n) / share for n, share in zip(users, shares, strict=True)))
    words = f"Too early: each arm needs {LEAST_USERS} users, which takes about {more:,} more."
    return Verdict("too_early", words, more_users=more)


class _Standing(NamedTuple):
    """Of an arm against the control."""

    name: str
    sign: int
    gain: float
    growth: float | None
    is_disliked: bool
    words: str


def _decide(experiment: Experiment, users: int, comparisons: list[Comparison]) -> Verdict:
    standings = [_standing(experiment, arm, comparisons) for arm in range(1, len(experiment.arms))]
    found = " ".join(standing.words for standing in standings)
    clean = [standing for standing in standings if not standing.is_disliked]
    if better := [standing for standing in clean if standing.sign > 0]:
        best = max(better, key=lambda standing: standing.gain).name
        caveat = " It has the best estimate, but arms are tested only against the control."
        return Verdict("winner", f"{best} wins. {found}{caveat * (len(standings) > 1)}", best)
    if unsettled := [standing for standing in clean if standing.sign == 0]:
        return _undecided(unsettled, users, found)
    if any(standing.sign > 0 for standing in standings):
        return Verdict("trade_off", f"No clear winner. {found} Weigh the gain against them.")
    control = experiment.arms[0].name
    return Verdict("winner", f"Keep {control}. {found}", control)


def _undecided(unsettled: list[_Standing], users: int, found: str) -> Verdict:
    # One better arm settles it; failing that, all must prove worse.
    hopeful = [s.growth for s in unsettled if s.gain > 0 and s.growth]
    growths = [s.growth for s in unsettled if s.growth]
    if not hopeful and len(growths) < len(unsettled):
        outlook = "If the estimates hold, a hundred times the users would not settle it."
        return Verdict("undecided", f"No winner yet. {found} {outlook}")
    more = _rounded(users * ((min(hopeful) if hopeful else max(growths)) - 1))
    outlook = f"If the estimates hold, about {more:,} more users would settle it."
    return Verdict("undecided", f"No winner yet. {found} {outlook}", more_users=more)


def _standing(experiment: Experiment, arm: int, comparisons: list[Comparison]) -> _Standing:
    name, control = experiment.arms[arm].name, experiment.arms[0].name
    primary, label = comparisons[0], METRICS[experiment.metric].label
    guard = next(each for each in comparisons if each.metric == GUARD).differences[arm]
    is_disliked = bool(guard and guard.sign > 0)
    ending = ", and it draws more dislikes." if is_disliked else "."
    if not (difference := primary.differences[arm]):
        words = f"Nothing tells {name} from {control} on {label}; check that events are recorded"
        return _Standing(name, 0, 0, None, is_disliked, words + ending)
    relation = ("cannot yet be told from", "beats", "loses to")[difference.sign]
    change = f" ({difference.estimate / base:+.1%})" if (base := primary.values[0]) else ""
    words = f"{name} {relation} {control} on {label}{change}{ending}"
    growth = difference.growth_to_settle
    return _Standing(name, difference.sign, difference.estimate, growth, is_disliked, words)


def _rounded(users: float) -> int:
    """Up, to two digits."""
    step = 10 ** max(int(log10(max(users, 1))) - 1, 0)
    return ceil(users / step) * step
