"""Experiments and their reports, for a terminal."""

from collections.abc import Iterator
from datetime import UTC, datetime
from math import floor, log10
from textwrap import fill

from palate.evaluation.experiments.metrics import METRICS, Comparison
from palate.evaluation.experiments.verdict import Report
from palate.printing import aligned
from palate.records import SECOND
from palate.storage.experiments import Experiment

_WIDTH = 96


def summary(experiment: Experiment) -> str:
    arms = ", ".join(
        f"{arm.name} {arm.share * 100:.3g}%"
        + (f" ({arm.bundle})" if arm.bundle not in ("", arm.name) else "")
        for arm in experiment.arms
    )
    state = f"running since {_date(experiment.started)}"
    if experiment.stopped:
        state = f"ran from {_date(experiment.started)} to {_date(experiment.stopped)}"
    promoted = f"; promoted {experiment.promoted}" if experiment.promoted else ""
    return f"{experiment.name} on {experiment.feed}: {arms}; {state} UTC{promoted}"


def report_text(report: Report) -> str:
    names = [arm.name for arm in report.experiment.arms]
    users = ", ".join(f"{n:,} in {name}" for n, name in zip(report.users, names, strict=True))
    parts = [f"{summary(report.experiment)}\nUsers as of {_date(report.as_of)}: {users}"]
    if sum(report.users) and report.verdict.outcome != "bad_split":
        rows = [["", "arm", "value", "difference", "95% interval", ""]]
        rows += [row for comparison in report.comparisons for row in _rows(comparison, names)]
        parts.append(aligned(rows, "<<>>><"))
    parts += [fill(text, _WIDTH) for text in (report.verdict.words, *report.notes)]
    return "\n\n".join(parts)


def _rows(comparison: Comparison, names: list[str]) -> Iterator[list[str]]:
    metric = METRICS[comparison.metric]
    scale, unit = (100, "%") if metric.is_share else (1, "")
    largest = max(value or 0 for value in comparison.values) * scale
    digits = min(max(3 - floor(log10(largest)), 0), 4) if largest else 0
    for arm, (name, value) in enumerate(zip(names, comparison.values, strict=True)):
        shown = "-" if value is None else f"{value * scale:.{digits}f}{unit}"
        row = ["" if arm else metric.label, name, shown, "", "", ""]
        if difference := comparison.differences[arm]:
            numbers = difference.estimate, difference.low, difference.high
            estimate, low, high = (f"{number * scale:+.{digits}f}" for number in numbers)
            row[3:] = estimate, f"{low} to {high}", ("", "higher", "lower")[difference.sign]
        yield row


def _date(time: int) -> str:
    return f"{datetime.fromtimestamp(time / SECOND, UTC):%Y-%m-%d %H:%M}"
