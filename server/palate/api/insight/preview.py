"""A feed after pretended events, which go into a copy of the profile and nowhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from msgspec import structs

from palate._ext.events import entries_by_user
from palate._ext.tables import TASTES
from palate._ext.viewer import SHORT_TERM_LENGTH
from palate.api.explanations import explained
from palate.api.insight.items import summaries
from palate.config import SOURCES
from palate.errors import InputError
from palate.feed.live import Route
from palate.feed.ranking import Ranking
from palate.feed.reasons import reasons
from palate.feed.serving import Case, Feeds, Request
from palate.ingest.rules import check_id, known_action
from palate.records import EVENT, code_of, key_of, wall_clock
from palate.state.profiles import ENTRY, IMPRESSION_CODE, merged
from palate.state.tastes import history_of
from palate.storage.store import Profile
from palate.v1 import feed_pb2
from palate.v1 import insight_pb2 as api

_DEFAULT_SIZE, _MOST_SIZE = 20, 100
_MOST_EVENTS = 200
_HISTORY_SHOWN = 50
_POSITION = 1 << 42  # after any real record's
_FIRST_ARRIVAL = _POSITION << 20


def previewed(feeds: Feeds, preview: api.Preview) -> api.PreviewFeedResponse:
    scene = feeds.live.current()
    with _pretending(feeds, preview) as (route, case, ranking):
        case.load(ranking)
        page, describe = ranking.page(case.ask), partial(summaries, ranking.columns, ranking.tables)
        why = reasons(ranking, page, case.ask.now, scene.languages.of(preview.language))
        medoids = ranking.tables.find(
            np.frombuffer(ranking.profile.tastes, TASTES)["medoids"].flatten()
        )
        response = api.PreviewFeedResponse(
            short_term_tastes=describe(ranking.viewer.latest(SHORT_TERM_LENGTH)),
            long_term_tastes=describe(medoids[medoids >= 0]),
            feeds=scene.settings.feeds,
        )
        scores = np.frombuffer(page.scores, np.float32).tolist()
        for item, score, source, field in zip(
            describe(page.rows), scores, page.sources, why, strict=True
        ):
            reason = feed_pb2.FeedItem.FromString(field).reason
            response.items.add(item=item, score=score, source=SOURCES[source], reason=reason)
        history, rows = history_of(case.profile, ranking.tables)
        response.history_length = len(history)
        latest = np.flatnonzero(rows >= 0)[::-1][:_HISTORY_SHOWN]
        actions = {code_of(name): name for name in scene.settings.actions}
        for item, entry in zip(describe(rows[latest]), history[latest], strict=True):
            response.history.add(
                item=item,
                action=actions.get(int(entry["action"]), ""),
                pretended=bool(entry["arrival"] >= _FIRST_ARRIVAL),
            ).time.FromMicroseconds(int(entry["time"]))
    for experiment in scene.experiments.values():
        if experiment.name == route.experiment:
            response.experiment, response.arm = experiment.name, experiment.arms[route.arm].name
    return response


def explained_preview(
    feeds: Feeds, preview: api.Preview, item_id: str
) -> api.ExplainPreviewResponse:
    wording = feeds.live.current().languages.of(preview.language)
    with _pretending(feeds, preview) as (_, case, ranking):
        answer = explained(ranking, case, check_id(item_id, "item_id"), wording, feeds.store)
    return api.ExplainPreviewResponse(explanation=answer)


@contextmanager
def _pretending(feeds: Feeds, preview: api.Preview) -> Iterator[tuple[Route, Case, Ranking]]:
    if not 0 <= preview.page_size <= _MOST_SIZE:
        raise InputError(f"page_size is {preview.page_size:,}; it must be from 1 to {_MOST_SIZE}")
    size, now = preview.page_size or _DEFAULT_SIZE, wall_clock()
    route, case = feeds.case(Request(preview.user_id, preview.feed or "home", now, size), "")
    profile = _with_events(case.profile, preview, feeds.live.current().settings.actions, now)
    with route.generation.lend() as ranking, ranking.uncounted():
        yield route, structs.replace(case, profile=ranking.current(profile)), ranking


def _with_events(
    profile: Profile, preview: api.Preview, actions: dict[str, float], now: int
) -> Profile:
    if (count := len(preview.events)) > _MOST_EVENTS:
        raise InputError(f"events has {count:,} entries; pretend at most {_MOST_EVENTS}")
    events = np.zeros(count, EVENT)
    events["item"] = [key_of(check_id(event.item_id, "item_id")) for event in preview.events]
    events["action"] = [code_of(known_action(event.action, actions)) for event in preview.events]
    # A real event may be dated a little ahead.
    last = np.frombuffer(profile.history, ENTRY)["time"].max(initial=now - count)
    events["time"], events["value"] = last + 1 + np.arange(count), np.nan
    for history, seen in entries_by_user(events.tobytes(), _POSITION, IMPRESSION_CODE).values():
        profile = merged(profile, history, seen)
    return profile
