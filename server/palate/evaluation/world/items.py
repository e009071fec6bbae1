"""A generated catalogue.

Every item has a place on a line. The whole part of the place is its topic, the fraction picks its
sub-topic, and items with near places are alike: in author, in vector and in who reads them.
"""

from dataclasses import dataclass

import numpy as np

from palate.evaluation.world.shape import DAY_SECONDS, Ints, Shape
from palate.evaluation.world.titles import write_titles
from palate.records import Floats, Reals

FORMATS = ("article", "guide", "video", "gallery")
# Flattens the very top of the Zipf curve, as no item can have more readers than there are users.
ZIPF_OFFSET = 10
VECTOR_BLOCK = 50_000


@dataclass(frozen=True)
class Items:
    """Columns. Row n is the item called item-n."""

    place: Reals
    topic: Ints
    subtopic: Ints  # numbered across topics
    author: Ints
    created: Ints  # seconds
    appeal: Reals  # sums to 1
    format: Ints  # places in FORMATS
    minutes: Ints
    titles: list[str]  # empty unless the shape is titled


def item_id(row: int) -> str:
    return f"item-{row}"


def generate_items(shape: Shape, seed: int) -> Items:
    """Creation times count from the start of the first day."""
    rng = np.random.default_rng([seed, *b"items"])
    count = shape.items
    topic_sizes = rng.lognormal(0, 0.25, shape.topics)
    topic = rng.choice(shape.topics, count, p=topic_sizes / topic_sizes.sum())
    place = topic + rng.random(count)
    subtopic = (place * shape.subtopics).astype(np.int64)
    beat = move_within_topic(place, rng.normal(0, 0.5 / shape.subtopics, count)) / shape.topics
    appeal = (rng.permutation(count) + float(ZIPF_OFFSET)) ** -shape.zipf_exponent
    return Items(
        place=place,
        topic=topic,
        subtopic=subtopic,
        author=rng.permutation(shape.authors)[(beat * shape.authors).astype(np.int64)],
        created=_creation_times(shape, rng),
        appeal=appeal / appeal.sum(),
        format=rng.choice(len(FORMATS), count, p=[0.55, 0.25, 0.15, 0.05]),
        minutes=np.ceil(rng.lognormal(1.7, 0.6, count)).astype(np.int64),
        titles=write_titles(subtopic.tolist(), shape, rng) if shape.titled else [],
    )


def move_within_topic(place: Reals, distance: Reals) -> Reals:
    """Bounces off the topic's ends, so that nothing piles up there."""
    topic = np.floor(place)
    fraction = 1 - np.abs((place - topic + distance) % 2 - 1)
    return topic + np.minimum(fraction, 1 - 1e-9)


def embed(shape: Shape, seed: int, place: Reals, rng: np.random.Generator) -> Floats:
    """Unit vectors for these places. `seed` fixes the clusters and `rng` draws the noise."""
    clusters = np.random.default_rng([seed, *b"clusters"])
    count = shape.topics * shape.subtopics
    topics = clusters.standard_normal((shape.topics, shape.dimensions), np.float32)
    subtopics = clusters.standard_normal((count + 1, shape.dimensions), np.float32)
    spread = clusters.uniform(0.5, 1.0, (count, 1)).astype(np.float32)
    # Learned embeddings vary much more along some axes than along others.
    spectrum = np.arange(1, shape.dimensions + 1, dtype=np.float32) ** -0.25

    vectors = np.empty((len(place), shape.dimensions), np.float32)
    for start in range(0, len(place), VECTOR_BLOCK):
        block = place[start : start + VECTOR_BLOCK]
        own = (block * shape.subtopics).astype(np.int64)
        towards_next = (block * shape.subtopics - own).astype(np.float32)[:, None]
        mixed = 0.55 * topics[own // shape.subtopics]
        mixed += (1 - towards_next) * subtopics[own] + towards_next * subtopics[own + 1]
        # A second subject from anywhere makes the clusters overlap.
        second = subtopics[rng.integers(count, size=len(block))]
        mixed += rng.random((len(block), 1), np.float32) * second
        mixed += spread[own] * rng.standard_normal(mixed.shape, np.float32)
        mixed *= spectrum
        vectors[start : start + len(block)] = mixed / np.linalg.norm(mixed, axis=1, keepdims=True)
    return vectors


def _creation_times(shape: Shape, rng: np.random.Generator) -> Ints:
    backlog_days = 2 * shape.half_life_days if shape.half_life_days else 365
    is_new = rng.random(shape.items) < shape.new_item_share
    is_new[0] = False  # the first visit needs something to read
    span = np.where(is_new, shape.seconds, -backlog_days * DAY_SECONDS)
    return (span * rng.random(shape.items)).astype(np.int64)
