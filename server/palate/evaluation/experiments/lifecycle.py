"""Starts, stops and promotes experiments."""

import os
import re
from collections.abc import Sequence
from math import isfinite
from pathlib import Path

from msgspec import structs

from palate.bundle import shelf
from palate.config import SETTINGS_FILE, load_settings
from palate.errors import InputError
from palate.evaluation.experiments.metrics import GUARD, METRICS
from palate.evaluation.experiments.report import (
    find_experiment,
    freeze,
    history_of,
    settings_digest,
)
from palate.evaluation.experiments.settings import with_feed_replaced
from palate.evaluation.experiments.verdict import Report
from palate.evaluation.names import bundle_called, require_known, verify_bundle
from palate.records import DAY, wall_clock
from palate.storage.durable import replace_file
from palate.storage.experiments import (
    Arm,
    Experiment,
    all_experiments,
    experiments_lock,
    running_experiments,
    save_experiments,
)
from palate.storage.opening import existing_store

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def start(
    data: Path,
    name: str,
    *,
    feeds: Sequence[str] = (),
    bundles: Sequence[str] = (),
    on: str = "",
    shares: Sequence[float] = (),
    metric: str = "positive",
    planned_users: int = 5000,
    window_days: float = 7,
) -> Experiment:
    """The arms are either feeds or bundles, and the first is the control."""
    existing_store(data)
    settings, labels = load_settings(data), feeds or bundles
    if not _NAME.fullmatch(name):
        raise InputError("a name is up to 64 letters, digits and _.- and starts with none of _.-")
    if len(labels) < 2 or (feeds and bundles):
        raise InputError("give two or more feeds, or two or more bundles, the control first")
    if planned_users < 1 or planned_users > 10**10 or not 0 < window_days <= 3650:
        raise InputError("the planned users must be 1 to 10^10, and the window up to 3,650 days")
    on = on or (feeds[0] if feeds else "home")
    for feed in (*feeds, on):
        require_known("feed", feed, settings.feeds)
    require_known("primary metric", metric, [known for known in METRICS if known != GUARD])
    parts = _fractions(shares or [1] * len(labels), len(labels))
    with experiments_lock(data):  # which also keeps training from pruning a bundle
        earlier, arms = all_experiments(data), list[Arm]()
        if any(experiment.name == name for experiment in earlier):
            raise InputError(f"the name {name} is taken; served pages carry it, so choose another")
        for label, share in zip(labels, parts, strict=True):
            feed, bundle = (label, "") if feeds else (on, bundle_called(data, label))
            while any(arm.name == label for arm in arms):
                label += f"-{len(arms) + 1}"
            arms.append(Arm(label, feed, bundle, share, settings_digest(settings.feeds[feed])))
        experiment = Experiment(
            name,
            on,
            tuple(arms),
            wall_clock(),
            salt=int.from_bytes(os.urandom(6)),  # exact in any reader of JSON
            metric=metric,
            planned_users=planned_users,
            window=round(window_days * DAY),
        )
        save_experiments(data, [*earlier, experiment])
    return experiment


def stop(data: Path, name: str) -> Report:
    """Stopping comes first, so that a slow or failing report keeps no bad arm in service."""
    with experiments_lock(data):
        experiment = find_experiment(data, name)
        experiment = structs.replace(experiment, stopped=experiment.stopped or wall_clock())
        _save(data, experiment)
        freeze(data, reports := history_of(data, experiment))
    return reports[-1]


def promote(data: Path, name: str, arm_name: str = "") -> Report:
    """Stop, and give everyone the named arm or the winner. After a crash it can be run again."""
    with experiments_lock(data):
        experiment = find_experiment(data, name)
        arms = {arm.name: arm for arm in experiment.arms}
        if arm_name:
            require_known("arm", arm_name, arms)
        reports = history_of(data, experiment)
        verdict = reports[-1].verdict
        if not (arm_name := arm_name or verdict.winner):
            choices = " or ".join(f"--arm {known}" for known in arms)
            raise InputError(f"{name} has no winner, so choose with {choices}. {verdict.words}")
        _give_everyone(data, experiment, arms[arm_name])
        stopped = experiment.stopped or reports[-1].as_of
        experiment = structs.replace(experiment, stopped=stopped, promoted=arm_name)
        freeze(data, reports)
        _save(data, experiment)
    return structs.replace(reports[-1], experiment=experiment)


def _give_everyone(data: Path, experiment: Experiment, arm: Arm) -> None:
    if arm.bundle:
        verify_bundle(data, arm.bundle)
        shelf.make_current(data, arm.bundle)
        return
    feed = load_settings(data).feeds.get(arm.feed)
    if feed and arm.settings_digest not in (0, settings_digest(feed)):
        raise InputError(
            f"feed {arm.feed} has changed since {experiment.name} started, so it is not what was "
            f"tested; edit {SETTINGS_FILE} yourself, or start a new experiment"
        )
    path = data / SETTINGS_FILE
    content = path.read_bytes() if path.exists() else b""
    if (changed := with_feed_replaced(content, path, experiment.feed, arm.feed)) == content:
        return
    for other in running_experiments(data):
        if other.name != experiment.name and experiment.feed in [arm.feed for arm in other.arms]:
            raise InputError(f"this would change an arm of {other.name}; stop that first")
    replace_file(path, changed)


def _save(data: Path, changed: Experiment) -> None:
    save_experiments(
        data, [changed if e.name == changed.name else e for e in all_experiments(data)]
    )


def _fractions(shares: Sequence[float], arms: int) -> list[float]:
    if len(shares) != arms:
        raise InputError(f"give one share for each of the {arms} arms")
    if not isfinite(total := sum(shares)) or min(shares) <= 0 or min(shares) / total < 1e-4:
        raise InputError("each share must be a number of at least 0.01% of their sum")
    return [share / total for share in shares]
