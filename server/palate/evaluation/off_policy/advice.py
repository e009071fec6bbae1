"""The temperature, and the number of pages, at which a log would carry an estimate."""

from typing import NamedTuple

from msgspec import structs

from palate.evaluation.off_policy.estimate import (
    LEAST_EFFECTIVE_LIKES,
    LEAST_USERS,
    MOST_UNSUPPORTED,
    Support,
    support_of,
)
from palate.evaluation.off_policy.model import RewardModel
from palate.evaluation.off_policy.slots import Comparison, joined
from palate.evaluation.off_policy.weighing import Evidence
from palate.storage.served_records import Trace

_TEMPERATURES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 4.0)
# Advice rests on a few pages and on a model, so it keeps clear of both limits.
_PAGE_MARGIN = 1.5
_SUPPORT_SLACK = 0.02  # over the least that any temperature leaves unsupported
_PATIENCE = 1.3  # so many times the fewest pages are worth a lower temperature


class Remedy(NamedTuple):
    temperature: float
    pages: float
    cost: float  # the share of likes that is lost while it is on, by the reward model
    unsupported: float


def pages_needed(log: Support, effective_likes_a_page: float) -> float:
    for_users = LEAST_USERS * log.pages / log.users
    return _PAGE_MARGIN * max(LEAST_EFFECTIVE_LIKES / effective_likes_a_page, for_users)


def remedy_for(evidence: Evidence, log: Support) -> Remedy | None:
    """None if no temperature helps. The log must have a like."""
    slots, trials = evidence.slots, evidence.trials
    model = RewardModel(slots.positions, slots.grades, slots.liked)

    def likes_a_slot(logged: list[Comparison]) -> float:
        own = joined([trial._replace(target=trial.logged).slots() for trial in logged])
        return float(model.expected(own.positions, own.offered).mean())

    present, remedies = likes_a_slot(trials), []
    for temperature in _TEMPERATURES:
        tried = [trial._replace(logged=_at(trial.logged, temperature)) for trial in trials]
        if evidence.target.keeps_settings:
            tried = [trial._replace(target=_at(trial.target, temperature)) for trial in tried]
        support = support_of(joined([trial.slots() for trial in tried]))
        if support.effective_slots and support.unsupported <= MOST_UNSUPPORTED:
            rate = likes_a_slot(tried)
            pages = pages_needed(log, support.effective_slots * rate / len(trials))
            remedies.append(Remedy(temperature, pages, 1 - rate / present, support.unsupported))
    least = min((remedy.unsupported for remedy in remedies), default=0)
    most = least + min(_SUPPORT_SLACK, (MOST_UNSUPPORTED - least) / 3)
    remedies = [remedy for remedy in remedies if remedy.unsupported <= most]
    fewest = min((remedy.pages for remedy in remedies), default=0)
    return next((remedy for remedy in remedies if remedy.pages <= _PATIENCE * fewest), None)


def _at(trace: Trace, temperature: float) -> Trace:
    return structs.replace(trace, feed=structs.replace(trace.feed, temperature=temperature))
