"""ExplainItem's answer: about a feed as it would be now, or about a page that was served."""

from math import isnan
from pathlib import Path

import numpy as np

from palate._ext.features import FEATURES
from palate.bundle.second_pass import HISTORY
from palate.config import SOURCES
from palate.errors import InputError, NotFoundError
from palate.feed.inquiry import Finding, inquire
from palate.feed.live import Scene
from palate.feed.ranking import Ranking
from palate.feed.reasons import reasons
from palate.feed.serving import Case
from palate.feed.wording import Wording
from palate.ingest.rules import quoted
from palate.records import Floats, key_of, keys_of
from palate.state.feed_ids import occasion_of
from palate.state.folding import was_erased
from palate.storage.served import find_page, find_sample
from palate.storage.served_records import Sample, ServedPage
from palate.storage.store import Store
from palate.v1 import feed_pb2 as api


def row_of(ranking: Ranking, item_id: str) -> int:
    if (row := int(ranking.tables.find(keys_of([item_id]))[0])) < 0:
        raise NotFoundError(f"item_id: there is no item {quoted(item_id)}; upsert it first")
    return row


def explained(
    ranking: Ranking, case: Case, item_id: str, wording: Wording, store: Store
) -> api.ExplainItemResponse:
    row, bundle = row_of(ranking, item_id), ranking.bundle
    finding, page = inquire(ranking, case, row)
    response = api.ExplainItemResponse(
        verdict=_verdict(finding),
        rules=finding.rules,
        sources=finding.sources,
        slot=finding.slot,
        rank=finding.rank,
        candidates=finding.candidates,
        bundle=bundle.name,
        scoring=_scoring(ranking, finding.features, finding.score),
    )
    for name, change in finding.changes.items():
        setattr(response.scoring, name, change)
    if finding.slot:
        field = reasons(ranking, page, case.ask.now, wording)[finding.slot - 1]
        response.reason.CopyFrom(api.FeedItem.FromString(field).reason)
    liked = ranking.viewer.latest(HISTORY)
    for ripple in bundle.second_pass.paths(liked, row) if bundle.second_pass else ():
        steps = [name for triple in ripple.triples for name in triple]
        response.ripples.add(triples=steps, weight=ripple.weight)
    if bundle.explainer:
        for text, attribute in bundle.explainer.explain(case.profile, liked, row, store.profiles):
            response.evidence.add(text=text, attribute=attribute)
    return response


def served_page(
    data: Path, store: Store, feed_id: str, user_id: str
) -> tuple[ServedPage, tuple[Sample, list[str]] | None]:
    """With its sample and the names of that one's features, if it was sampled."""
    if not (time := occasion_of(feed_id).time):
        raise InputError(f"feed_id: {quoted(feed_id)} is not one that Palate made; send it whole")
    page = find_page(data, feed_id, time)
    if not page or (page.user_id and was_erased(store, key_of(page.user_id), page.time)):
        raise NotFoundError(
            "feed_id: there is no such page. It may be older than upkeep.served_days, or its user "
            "was deleted, or has no profile while another's deletion awaits compaction"
        )
    if user_id not in ("", page.user_id):
        raise InputError(f"feed_id: the page was not served to {quoted(user_id)}")
    return page, find_sample(data, feed_id, time)


def feed_of(page: ServedPage, scene: Scene) -> str:
    """The feed to ask for, so as to be routed as the page was."""
    split = [feed for feed, running in scene.experiments.items() if running.name == page.experiment]
    # The log has an arm's own feed, and a row's with its kind. Either may have left the settings.
    names = (*split, page.feed, page.feed.rpartition("/")[0])
    return next((name for name in names if name in scene.settings.feeds), "home")


def described(
    ranking: Ranking, page: ServedPage, sampled: tuple[Sample, list[str]] | None, item_id: str
) -> api.PastPage:
    past = api.PastPage(
        user_id=page.user_id, feed=page.feed, bundle=page.bundle, experiment=page.experiment
    )
    past.time.FromMicroseconds(page.time)
    keys, propensities = np.frombuffer(page.items, "<i8"), np.frombuffer(page.propensities, "<f4")
    for row, source, propensity in zip(
        ranking.tables.find(keys), page.sources, propensities, strict=True
    ):
        name = ranking.tables.labels(np.array([row]))[0] if row >= 0 else ""
        past.items.add(item_id=name, source=SOURCES[source], propensity=propensity)
    key = key_of(item_id)
    if key in keys:
        past.slot = keys.tolist().index(key) + 1
    if not sampled:
        return past
    sample, names = sampled
    if sample.trace:
        choice = sample.trace.choice
        scores = np.frombuffer(choice.scores, "<f4")
        past.candidates = len(scores)
        for score in scores[np.frombuffer(choice.keys, "<i8") == key]:
            past.rank, past.scoring.score = 1 + int((scores > score).sum()), score
    if past.slot:
        values = np.frombuffer(sample.features, "<f4").reshape(len(keys), -1)[past.slot - 1]
        if page.bundle == ranking.bundle.name:
            past.scoring.MergeFrom(_scoring(ranking, values, 0))
        else:
            past.scoring.features.extend(map(_feature, names, values.tolist()))
    return past


def _verdict(finding: Finding) -> api.Verdict:
    if finding.slot:
        return api.VERDICT_SHOWN
    if finding.rules:
        return api.VERDICT_DROPPED
    return api.VERDICT_OUTRANKED if finding.sources else api.VERDICT_NOT_PROPOSED


def _scoring(ranking: Ranking, values: Floats, score: float) -> api.Scoring:
    base, shares = ranking.attribution.shares(values)
    order = np.argsort(-np.abs(shares), kind="stable").tolist()
    features = [_feature(FEATURES[place], values[place], shares[place]) for place in order]
    return api.Scoring(score=score, base=base, features=features)


def _feature(name: str, value: float, contribution: float = 0) -> api.Feature:
    return api.Feature(name=name, value=None if isnan(value) else value, contribution=contribution)
