"""A generated catalogue, audience and history, with the truth behind them."""

import time
from dataclasses import dataclass, replace

import numpy as np

from palate.evaluation.world.events import ACTIONS, Events, generate_events
from palate.evaluation.world.items import Items, embed, generate_items, item_id
from palate.evaluation.world.shape import DEMO, Shape
from palate.evaluation.world.titles import category_names
from palate.evaluation.world.users import NO_TASTE, Users, generate_users, user_id
from palate.records import Floats

__all__ = ["ACTIONS", "DEMO", "NO_TASTE", "Shape", "World", "generate", "item_id", "user_id"]


@dataclass(frozen=True)
class World:
    """Times are seconds since 1970."""

    shape: Shape
    items: Items
    users: Users
    events: Events
    vectors: Floats | None  # (items, dimensions), of unit length
    topic_names: list[str]
    subtopic_names: list[str]

    def topic_of(self, item: str) -> str:
        return self.topic_names[self.items.topic[int(item.removeprefix("item-"))]]

    def tastes_of(self, user: str) -> list[str]:
        """The topics that the user likes, strongest first."""
        tastes = self.users.tastes[int(user.removeprefix("user-"))]
        return [self.topic_names[topic] for topic in tastes if topic != NO_TASTE]


def generate(shape: Shape, seed: int, end: int | None = None) -> World:
    """`end` is the epoch second of the last event, now by default. It only shifts the times."""
    items = generate_items(shape, seed)
    users = generate_users(shape, items, seed)
    events = generate_events(shape, items, users, seed)
    noise = np.random.default_rng([seed, *b"vectors"])
    last = int(events.time[-1])
    shift = (int(time.time()) if end is None else end) - last
    topic_names, subtopic_names = category_names(shape)
    return World(
        shape=shape,
        items=replace(items, created=np.minimum(items.created, last) + shift),
        users=replace(users, joined=users.joined + shift),
        events=replace(events, time=events.time + shift),
        vectors=embed(shape, seed, items.place, noise) if shape.dimensions else None,
        topic_names=topic_names,
        subtopic_names=subtopic_names,
    )
