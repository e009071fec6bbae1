"""An experiment's report: from the logs while it runs, and frozen once it stops."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct, json, structs

from palate.bundle.shelf import all_bundle_names
from palate.config import FeedSettings, Settings, load_settings, nearest
from palate.errors import InputError, NotFoundError
from palate.evaluation.experiments.logs import read_logs
from palate.evaluation.experiments.users import Population
from palate.evaluation.experiments.verdict import Report, judge
from palate.records import DAY, digest_of, wall_clock
from palate.state.counters import ActionWeights
from palate.storage.durable import replace_file
from palate.storage.experiments import FORMAT_VERSION, Experiment, all_experiments

_FOLDER = "experiments"
_LOOKS = 40


class _Frozen(Struct):
    format_version: int
    reports: list[Report]


def find_experiment(data: Path, name: str) -> Experiment:
    known = {experiment.name: experiment for experiment in all_experiments(data)}
    if name not in known:
        hint = f"did you mean {nearest(name, known)}?" if known else f"{data} has none"
        raise NotFoundError(f"no experiment is called {name}; {hint}")
    return known[name]


def report_of(data: Path, experiment: Experiment, as_of: int | None = None) -> Report:
    """For a stopped experiment, the latest of its frozen reports that is not after `as_of`."""
    if frozen := _thaw(data, experiment):
        due = [report for report in frozen if as_of is None or report.as_of <= as_of]
        return due[-1] if due else frozen[0]
    end = experiment.stopped or wall_clock()
    return reports_at(data, experiment, [end if as_of is None else min(as_of, end)])[0]


def history_of(data: Path, experiment: Experiment) -> list[Report]:
    """Reports at even steps from the start to the stop, or to now."""
    span = (experiment.stopped or wall_clock()) - experiment.started
    times = experiment.started + np.linspace(0, span, _LOOKS + 1).astype(np.int64)
    return _thaw(data, experiment) or reports_at(data, experiment, times.tolist())


def reports_at(data: Path, experiment: Experiment, times: Sequence[int]) -> list[Report]:
    """From one reading of the logs. Merges and erasures apply even to times before them."""
    settings = load_settings(data)
    logs = read_logs(data, experiment, max(times))
    population = Population(logs, experiment, ActionWeights(settings))
    reports = [judge(experiment, population.observe(time), time) for time in times]
    warnings = _warnings(data, experiment, settings)
    return [structs.replace(report, notes=report.notes + warnings) for report in reports]


def freeze(data: Path, reports: list[Report]) -> None:
    """Hold experiments_lock."""
    (data / _FOLDER).mkdir(mode=0o700, exist_ok=True)
    replace_file(_path(data, reports[-1].experiment), json.encode(_Frozen(FORMAT_VERSION, reports)))


def settings_digest(feed: FeedSettings) -> int:
    return digest_of(repr(feed).encode())


def _path(data: Path, experiment: Experiment) -> Path:
    # With the start, since a name is free again once experiments.json is removed.
    return data / _FOLDER / f"{experiment.name}-{experiment.started}.json"


def _thaw(data: Path, experiment: Experiment) -> list[Report]:
    if not experiment.stopped or not (path := _path(data, experiment)).exists():
        return []
    try:
        frozen = json.decode(path.read_bytes(), type=_Frozen)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}; restore it or remove it") from None
    if frozen.format_version > FORMAT_VERSION:
        raise InputError(f"{path} has a newer format; upgrade Palate")
    return [structs.replace(report, experiment=experiment) for report in frozen.reports]


def _warnings(data: Path, experiment: Experiment, settings: Settings) -> list[str]:
    warnings = []
    days, now = settings.upkeep.served_days, wall_clock()
    if not experiment.keeps_pages(now) and experiment.started < now - days * DAY:
        warnings.append(
            f"Served pages are kept for {days} days (served_days), and the "
            "experiment is older. Users count from their first page that is left."
        )
    for name, digest in {arm.feed: arm.settings_digest for arm in experiment.arms}.items():
        if name not in settings.feeds:
            warnings.append(f"Feed {name} has left the settings, so no arm can be served.")
        elif digest and digest != settings_digest(settings.feeds[name]):
            warnings.append(f"The settings of feed {name} have changed since the start.")
    for name in sorted(experiment.bundles.difference(all_bundle_names(data))):
        warnings.append(f"Bundle {name} is gone, so no arm can be served.")
    return warnings
