"""The figures as Prometheus metrics."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from palate.api.figures import BOUNDS, Figures, Latency, read_figures
from palate.records import SECOND

_BOUND_LABELS = (*map(str, BOUNDS), "+Inf")
_SOURCE_COUNTS = {
    "proposed": "Candidates that each source added",
    "served": "Items served",
    "tracked": "Items served on the pages whose events are counted",
    "impressions": "Tracked items with an impression",
    "clicks": "Tracked items with an event of positive weight",
}


class FiguresCollector(Collector):
    def __init__(self, data: Path) -> None:
        self._data = data

    def collect(self) -> Iterator[Metric]:
        figures = read_figures(self._data)
        yield from _of_calls(figures)
        yield from _of_sources(figures)
        yield from _of_state(figures)


def _of_calls(figures: Figures) -> Iterator[Metric]:
    calls = [((each.method, each.code), each.latency) for each in figures.calls]
    counts = [(labels, sum(latency.counts)) for labels, latency in calls]
    yield _numbers("calls_total", "Calls", ("method", "code"), counts)
    yield _histograms("call_seconds", "From a call's arrival to its end", ("method", "code"), calls)
    stages = [((name,), latency) for name, latency in figures.stages.items()]
    yield _histograms("stage_seconds", "In each stage of GetFeed and GetRows", ("stage",), stages)
    shed = [((name, cause), n) for name, row in figures.shed.items() for cause, n in row.items()]
    yield _numbers("shed_calls_total", "Calls that were not worked on", ("method", "cause"), shed)
    yield _number("degraded_calls_total", "Feeds that set degraded", figures.degraded)


def _of_sources(figures: Figures) -> Iterator[Metric]:
    sources = figures.sources.items()
    for field, words in _SOURCE_COUNTS.items():
        counts = [((name,), getattr(source, field)) for name, source in sources]
        yield _numbers(f"source_{field}_total", words, ("source",), counts)
    rates = [((name,), source.ctr) for name, source in sources]
    yield _numbers("source_ctr", "Clicks over impressions, since the start", ("source",), rates)


def _of_state(figures: Figures) -> Iterator[Metric]:
    yield _number("ingest_lag_seconds", "The oldest unapplied record", figures.ingest_lag_seconds)
    yield _number("log_position", "The last record in the log", figures.log_position)
    yield _number("applied_position", "The last record in effect", figures.applied_position)
    yield _number("store_up", "Whether the log can be read", figures.store_up)
    if topics := figures.topics:
        yield _number("topic_lag_records", "Not yet taken from the topics", topics.lag_records)
        yield _number("topic_lag_seconds", "The oldest of those", topics.lag_seconds)
        yield _number("topic_records_total", "Taken from the topics", topics.taken)
        yield _number("dead_letters_total", "Refused from the topics", topics.dead_letters)
        yield _number("topic_report_time_seconds", "When those were counted", topics.time / SECOND)
    age = [((figures.bundle,), figures.bundle_age_seconds)]
    yield _numbers("bundle_age_seconds", "Since the bundle was made", ("bundle",), age)
    yield _number("workers", "Worker processes", figures.workers)
    yield _number("restarts_total", "Processes that were replaced", figures.restarts)
    yield _number("start_time_seconds", "When the server started", figures.started / SECOND)


def _number(name: str, words: str, value: float | None) -> Metric:
    return _numbers(name, words, (), [((), value)])


def _numbers(
    name: str, words: str, labels: Sequence[str], rows: Iterable[tuple[Sequence[str], float | None]]
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"palate_{name}", words, labels=labels)
    for values, number in rows:
        if number is not None:
            family.add_metric(values, number)
    return family


def _histograms(
    name: str, words: str, labels: Sequence[str], rows: Iterable[tuple[Sequence[str], Latency]]
) -> Metric:
    family = HistogramMetricFamily(f"palate_{name}", words, labels=labels)
    for values, latency in rows:
        buckets = list(zip(_BOUND_LABELS, accumulate(latency.counts), strict=True))
        family.add_metric(values, buckets, latency.seconds)
    return family
