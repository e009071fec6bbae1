"""How often the verdict errs when it is read a hundred times, on simulated users.

python -m bench.peeking [--tests 1000] [--shares 90 10] [--lift 0.1]
"""

from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from palate.evaluation.experiments.sequential import Numbers
from palate.evaluation.experiments.users import Observations, Totals
from palate.evaluation.experiments.verdict import Report, judge
from palate.records import Keys
from palate.storage.experiments import Arm, Experiment

_DAYS, _WINDOW_DAYS, _LOOK_BACK_DAYS = 28, 7, 14
_RETURNING = 0.7


class Habits(NamedTuple):
    visits_a_day: Numbers
    items_a_visit: Numbers
    click_rate: Numbers
    dislike_rate: Numbers


def draw_habits(users: int, random: Generator) -> Habits:
    return Habits(
        random.lognormal(-1.5, 1.2, users),
        random.lognormal(2.0, 0.8, users),
        random.beta(1, 9, users),
        random.beta(0.1, 15, users),
    )


def draw_visits(habits: Habits, counts: Keys, random: Generator) -> tuple[Keys, Totals]:
    """Each visit's user, and what it adds to their totals."""
    users = np.repeat(np.arange(len(counts)), counts)
    seen = random.geometric(1 / (1 + habits.items_a_visit[users]))
    engaged = random.binomial(seen, habits.click_rate[users])
    positive = engaged + random.binomial(engaged, 0.2)
    disliked = random.binomial(seen, habits.dislike_rate[users])
    minutes = random.gamma(seen, 0.05) + random.gamma(engaged, 1.0)
    return users, Totals(1.0 * seen, 1.0 * engaged, 1.0 * positive, 1.0 * disliked, minutes)


def looks_at(
    experiment: Experiment, users: int, looks: int, lift: float, random: Generator
) -> Iterator[Observations]:
    """Users arrive over four weeks, so every look has some whose window is still open."""
    habits, arrivals = draw_habits(users, random), np.sort(random.uniform(0, _DAYS, users))
    arms = experiment.arms_of(random.integers(-(2**63), 2**63, users))
    returning = random.random(users) < _RETURNING
    counts = random.poisson(habits.visits_a_day * _LOOK_BACK_DAYS) * returning
    visitors, gains = draw_visits(habits, counts, random)
    before = Totals(*(np.bincount(visitors, column, users) for column in gains))
    # Habits drift, or the past would explain too much.
    habits = habits._replace(
        visits_a_day=habits.visits_a_day * random.lognormal(0, 0.5, users),
        click_rate=np.minimum(habits.click_rate * (1 + lift * (arms == 1)), 1),
    )
    counts = 1 + random.poisson(habits.visits_a_day * _WINDOW_DAYS)
    visitors, gains = draw_visits(habits, counts, random)
    is_return = np.diff(visitors, prepend=-1) == 0
    times = arrivals[visitors] + is_return * random.uniform(0, _WINDOW_DAYS, len(visitors))
    for day in np.linspace(0, _DAYS, looks + 1)[1:]:
        entered, due = int(np.searchsorted(arrivals, day)), np.flatnonzero(times < day)
        during = Totals(*(np.bincount(visitors[due], column[due], entered) for column in gains))
        yield Observations(arms[:entered], during, Totals(*(column[:entered] for column in before)))


def experiment_with(shares: Sequence[float], planned_users: int) -> Experiment:
    arms = (Arm(f"arm-{n}", "home", "", share / sum(shares)) for n, share in enumerate(shares))
    return Experiment("peeking", "home", tuple(arms), 0, planned_users=planned_users)


def findings(experiment: Experiment, reports: list[Report]) -> dict[str, bool]:
    """What someone who read every report would ever have seen."""
    primary = [d for report in reports for d in report.comparisons[0].differences if d]
    every = [d for report in reports for c in report.comparisons for d in c.differences if d]
    last = [d for d in reports[-1].comparisons[0].differences if d]
    outcomes = {report.verdict.outcome for report in reports}
    return {
        "a verdict other than undecided": bool(outcomes & {"winner", "trade_off"}),
        "the second arm wins": any(r.verdict.winner == experiment.arms[1].name for r in reports),
        "any interval of any metric leaves out zero": any(d.sign for d in every),
        "the primary interval leaves out zero": any(d.sign for d in primary),
        "z-tests of the primary metric, at every look": any(
            abs(d.estimate) > 1.96 * d.standard_error for d in primary
        ),
        "one z-test, at the last look": any(
            abs(d.estimate) > 1.96 * d.standard_error for d in last
        ),
        "a sample-ratio alarm": "bad_split" in outcomes,
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=1000)
    parser.add_argument("--looks", type=int, default=100)
    parser.add_argument("--planned-users", type=int, default=2000)
    parser.add_argument("--users", type=int, default=8000, help="by the last look")
    parser.add_argument("--shares", type=float, nargs="+", default=[50, 50])
    parser.add_argument("--lift", type=float, default=0, help="in the second arm's click rate")
    parser.add_argument("--no-history", action="store_true", help="leave CUPED nothing to use")
    arguments = parser.parse_args()
    experiment = experiment_with(arguments.shares, arguments.planned_users)
    results, removed = [], []
    for seed in range(arguments.tests):
        random, reports = np.random.default_rng(seed), []
        for look in looks_at(experiment, arguments.users, arguments.looks, arguments.lift, random):
            if arguments.no_history:
                look = look._replace(before=Totals(*(0 * column for column in look.before)))
            reports.append(judge(experiment, look, 0))
        results.append(findings(experiment, reports))
        last = [comparison.differences[1] for comparison in reports[-1].comparisons]
        removed.append([difference.variance_removed if difference else 0 for difference in last])
    print(f"Simulated: {vars(arguments)}")
    for name in results[0]:
        print(f"{np.mean([result[name] for result in results]):7.1%}  {name}")
    for comparison, share in zip(reports[-1].comparisons, np.mean(removed, axis=0), strict=True):
        print(f"{share:7.1%}  of the variance of {comparison.metric} removed by CUPED")


if __name__ == "__main__":
    main()
