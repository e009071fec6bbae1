"""Plays visits against an installation, as its users and their client would."""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from palate.evaluation.simulation.installation import Event, Installation
from palate.evaluation.simulation.measures import NO_TOPIC, Outcome
from palate.evaluation.world.behaviour import STRANGER, Reaction
from palate.evaluation.world.generate import NO_TASTE, item_id
from palate.evaluation.world.shape import Ints
from palate.evaluation.world.stage import Stage, item_rows
from palate.evaluation.world.visits import Visit
from palate.records import SECOND

PAGE_SIZE = 20
MOST_PAGES = 4
NEGLECTED_SHARE = 0.15  # a taste with less of a user's impressions may send them searching
# When things happen: the first three after an item comes on screen, the rest after a visit begins.
SCREENFUL_TIME, CLICK_DELAY, RATING_DELAY = 4 * SECOND, 2 * SECOND, 30 * SECOND
ROW_DELAY, SEARCH_DELAY, WATCH_DELAY = 20 * SECOND, 60 * SECOND, 70 * SECOND


@dataclass
class _Memory:
    topics_seen: Ints  # impressions of each topic
    interest: dict[int, float] = field(default_factory=dict)  # in an item, where it is under 1


@dataclass
class _Scroll:
    item_ids: list[str] = field(default_factory=list)
    feed_ids: list[str] = field(default_factory=list)  # of each item's page


class Audience:
    def __init__(self, stage: Stage, palate: Installation, row_feed: str) -> None:
        self._stage, self._palate, self._row_feed = stage, palate, row_feed
        self._behaviour, self._habits = stage.behaviour, stage.scenario.habits
        self._unsent: list[Event] = []
        self._memories: dict[int, _Memory] = defaultdict(self._blank_memory)
        events = stage.world.events
        past = events.time * SECOND < stage.start
        for user, item in zip(events.user[past].tolist(), events.item[past].tolist(), strict=True):
            self._memories[user].interest[item] = 0

    def send_events(self, now: int) -> None:
        """Events reach Palate only once they have happened."""
        if due := [event for event in self._unsent if event.time <= now]:
            self._unsent = [event for event in self._unsent if event.time > now]
            self._palate.record(sorted(due, key=attrgetter("time")), now)

    def visit(self, number: int, visit: Visit) -> Outcome:
        # The luck belongs to the visit, and so is the same under every policy.
        plans, feed_luck, row_luck = np.random.default_rng([self._stage.seed, number]).spawn(3)
        depth = min(self._behaviour.depth(plans), PAGE_SIZE * MOST_PAGES)
        sees_row, may_search = plans.random(2) < (self._habits.row_share, self._habits.search_share)
        is_stranger = visit.user == STRANGER
        memory = self._blank_memory() if is_stranger else self._memories[visit.user]
        if visit.from_outside:
            memory.interest[visit.wanted] = 0
            click = Event(visit.user_id, item_id(visit.wanted), "click", visit.time)
            self._palate.record([click], visit.time)

        scroll = self._scroll(visit, "home", PAGE_SIZE, depth)
        readings = [self._read(visit, memory, scroll, depth, visit.time, feed_luck)]
        if sees_row and not is_stranger:
            size = self._habits.screenful
            row = self._scroll(visit, self._row_feed, size, size)
            readings.append(self._read(visit, memory, row, size, visit.time + ROW_DELAY, row_luck))
        searches = may_search and not is_stranger
        return Outcome(
            visit=visit,
            first_page=item_rows(scroll.item_ids[:PAGE_SIZE]),
            shown=np.concatenate([items for items, _ in readings]),
            engaged=np.concatenate([items[reaction.engaged] for items, reaction in readings]),
            examined=sum(int(reaction.examined.sum()) for _, reaction in readings),
            expected=sum(float(reaction.expected.sum()) for _, reaction in readings),
            searched_topic=self._search(visit, memory, plans) if searches else NO_TOPIC,
        )

    def _blank_memory(self) -> _Memory:
        return _Memory(np.zeros(self._stage.world.shape.topics, np.int64))

    def _scroll(self, visit: Visit, feed: str, page_size: int, depth: int) -> _Scroll:
        scroll, token = _Scroll(), ""
        while len(scroll.item_ids) < depth:
            page = self._palate.feed(visit.user_id, visit.time, page_size, feed, token)
            scroll.item_ids += page.item_ids
            scroll.feed_ids += [page.feed_id] * len(page.item_ids)
            token = page.next_page_token
            if not token or len(page.item_ids) < page_size:
                break
        return scroll

    def _read(
        self,
        visit: Visit,
        memory: _Memory,
        scroll: _Scroll,
        depth: int,
        begins: int,
        rng: np.random.Generator,
    ) -> tuple[Ints, Reaction]:
        items, interest = item_rows(scroll.item_ids[:depth]), memory.interest
        chances = self._behaviour.engagement(visit.user, items, visit.time)
        chances[items == visit.wanted] = self._stage.scenario.crowds.eagerness
        chances *= [interest.get(item, 1) for item in items.tolist()]
        reaction = self._behaviour.react(visit.user, items, visit.time, rng, chances)
        for item in items[reaction.examined].tolist():
            interest[item] = interest.get(item, 1) * self._habits.weariness
        interest.update(dict.fromkeys(items[reaction.engaged | reaction.disliked].tolist(), 0))
        np.add.at(memory.topics_seen, self._stage.world.items.topic[items], 1)

        for action, happened, delay in (
            ("impression", np.ones(len(items), bool), 0),
            ("click", reaction.engaged, CLICK_DELAY),
            ("like", reaction.liked, RATING_DELAY),
            ("dislike", reaction.disliked, CLICK_DELAY),
        ):
            for position in np.flatnonzero(happened).tolist():
                time = begins + position // self._habits.screenful * SCREENFUL_TIME + delay
                name, feed_id = scroll.item_ids[position], scroll.feed_ids[position]
                self._unsent.append(Event(visit.user_id, name, action, time, feed_id))
        return items, reaction

    def _search(self, visit: Visit, memory: _Memory, rng: np.random.Generator) -> int:
        """Searches for the taste that the feed has shown least, unless all have had their share."""
        tastes, seen = self._stage.world.users.tastes[visit.user], memory.topics_seen
        topic = int(min(tastes[tastes != NO_TASTE], key=lambda taste: seen[taste]))
        if seen[topic] > NEGLECTED_SHARE * seen.sum():
            return NO_TOPIC
        query, found = self._behaviour.search(visit.user, topic, visit.time, rng)
        who, now = visit.user_id, visit.time
        self._unsent.append(Event(who, "", "search", now + SEARCH_DELAY, query=query))
        if found >= 0:
            memory.interest[found] = 0
            self._unsent.append(Event(who, item_id(found), "watch", now + WATCH_DELAY, query=query))
        return topic
