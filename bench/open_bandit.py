"""Palate's IPS, SNIPS and doubly robust beside Open Bandit Pipeline's, on the same inputs.

`obp` is no dependency of Palate. Its other needs are among the development ones:

    pip install --target obp-only --no-deps obp==0.4.1 pandas seaborn pytz tzdata
    PYTHONPATH=obp-only python -m bench.open_bandit DATA

DATA holds the Open Bandit Dataset, as POLICY/CAMPAIGN/CAMPAIGN.csv or .csv.gz. Each of its two
policies is estimated from the other's log.
"""

import csv
import gzip
from argparse import ArgumentParser
from importlib import import_module
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palate.evaluation.off_policy.estimators import ESTIMATORS, terms_of
from palate.records import Keys, Reals

CAMPAIGNS = ("all", "men", "women")
POLICIES = ("random", "bts")
POSITIONS = 3
TOLERANCE = 1e-12


class Log(NamedTuple):
    items: Keys
    positions: Keys
    clicks: Keys
    propensities: Reals
    contexts: Reals  # the users' features, one-hot


class Inputs(NamedTuple):
    """By round, item and position."""

    chances: Reals  # the target's
    rewards: Reals  # a model's, fitted on other folds


def read_log(data: Path, policy: str, campaign: str) -> Log:
    path = data / policy / campaign / f"{campaign}.csv"
    with path.open() if path.exists() else gzip.open(f"{path}.gz", "rt") as file:
        rows = list(csv.DictReader(file))

    def column(name: str, kind: type) -> Keys:
        return np.array([kind(row[name]) for row in rows])

    features = [column(name, str) for name in rows[0] if name.startswith("user_feature")]
    return Log(
        column("item_id", int),
        column("position", int) - 1,
        column("click", int),
        column("propensity_score", float).astype(float),
        np.hstack([values[:, None] == np.unique(values) for values in features]).astype(float),
    )


def inputs_for(log: Log, target: str, campaign: str) -> Inputs:
    """Made by obp, with the priors that the dataset's Thompson sampling had."""
    policies, count = import_module("obp.policy"), int(log.items.max()) + 1
    shape = {"n_actions": count, "len_list": POSITIONS, "random_state": 0}
    if target == "bts":
        policy = policies.BernoulliTS(**shape, is_zozotown_prior=True, campaign=campaign)
        chances = policy.compute_batch_action_dist(len(log.items), n_sim=20_000)
    else:
        chances = policies.Random(**shape).compute_batch_action_dist(len(log.items))
    classifier = import_module("sklearn.linear_model").LogisticRegression(max_iter=500)
    model = import_module("obp.ope").RegressionModel(classifier, count, POSITIONS)
    rewards = model.fit_predict(
        log.contexts, log.items, log.clicks, position=log.positions, n_folds=3, random_state=0
    )
    return Inputs(chances, rewards)


def palates(log: Log, inputs: Inputs) -> list[float]:
    rounds = np.arange(len(log.items))
    chances, rewards = (table[rounds, :, log.positions] for table in inputs)
    sums = terms_of(
        chances[rounds, log.items] / log.propensities,
        log.clicks.astype(float),
        rewards[rounds, log.items],
        (chances * rewards).sum(axis=1),
    ).total()
    return [float(estimator(sums)) for estimator in ESTIMATORS.values()]


def pipelines(log: Log, inputs: Inputs) -> list[float]:
    ope = import_module("obp.ope")
    return [
        estimator().estimate_policy_value(
            reward=log.clicks,
            action=log.items,
            position=log.positions,
            pscore=log.propensities,
            action_dist=inputs.chances,
            estimated_rewards_by_reg_model=inputs.rewards,
        )
        for estimator in (
            ope.InverseProbabilityWeighting,
            ope.SelfNormalizedInverseProbabilityWeighting,
            ope.DoublyRobust,
        )
    ]


def main() -> None:
    parser = ArgumentParser(description="Compare the estimators with Open Bandit Pipeline's.")
    parser.add_argument("data", type=Path, help="the folder of the Open Bandit Dataset")
    data, gaps = parser.parse_args().data, []
    print(f"{'campaign':10}{'log':8}{'target':8}{'estimator':15}{'Palate':>16}{'obp':>16}")
    for campaign, (logged, target) in product(CAMPAIGNS, permutations(POLICIES)):
        log = read_log(data, logged, campaign)
        inputs = inputs_for(log, target, campaign)
        for name, ours, theirs in zip(
            ESTIMATORS, palates(log, inputs), pipelines(log, inputs), strict=True
        ):
            print(f"{campaign:10}{logged:8}{target:8}{name:15}{ours:16.12f}{theirs:16.12f}")
            gaps.append(abs(ours - theirs))
    print(f"The largest of {len(gaps)} differences is {np.max(gaps):.1e}.")
    if not np.max(gaps) <= TOLERANCE:
        raise SystemExit("the estimates differ")


if __name__ == "__main__":
    main()
