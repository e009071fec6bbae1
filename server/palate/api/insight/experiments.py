"""The errand that reports on an experiment, from its start to now."""

from pathlib import Path

from palate.evaluation.experiments.metrics import METRICS
from palate.evaluation.experiments.report import find_experiment, history_of
from palate.v1 import insight_pb2 as api


def experiment_report(data: Path, name: str) -> bytes:
    reports = history_of(data, find_experiment(data, name))
    last = reports[-1]
    response = api.GetExperimentReportResponse(
        outcome=f"EXPERIMENT_OUTCOME_{last.verdict.outcome.upper()}",
        verdict=last.verdict.words,
        notes=last.notes,
        users=last.users,
    )
    has_metrics = sum(last.users) and last.verdict.outcome != "bad_split"
    for place, comparison in enumerate(last.comparisons if has_metrics else ()):
        metric = METRICS[comparison.metric]
        entry = response.metrics.add(label=metric.label, is_share=metric.is_share)
        for arm, value in enumerate(comparison.values):
            differences = entry.arms.add(value=value).differences
            for report in reports if comparison.differences[arm] else ():
                if found := report.comparisons[place].differences[arm]:
                    interval = differences.add(
                        estimate=found.estimate, low=found.low, high=found.high
                    )
                    interval.time.FromMicroseconds(report.as_of)
    return response.SerializeToString()
