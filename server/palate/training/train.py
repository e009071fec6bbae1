"""Log in, bundle out."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from palate.bundle import shelf
from palate.bundle.bundle import RANKER_FOLDER, SNAPSHOT_FOLDER, Bundle, Facts, save_bundle
from palate.bundle.forest import load_forest
from palate.bundle.projection import Part
from palate.config import FeedSettings, Settings, load_settings
from palate.errors import PalateError
from palate.feed.plan import Plan
from palate.feed.ranking import Ranking
from palate.ingest.rules import quoted
from palate.progress import Say
from palate.records import NO_ITEM, Floats, Rows, pair_keys, wall_clock
from palate.state.catalogue import showable
from palate.state.columns import INDEXED, save_columns
from palate.state.counters import ActionWeights, count_events
from palate.state.profiles import IMPRESSION_CODE
from palate.state.shortlists import Shortlists
from palate.state.writes import finish_interrupted_import
from palate.storage.locks import folder_lock
from palate.storage.media import count_marked, marked_items, remove_unused_media
from palate.storage.store import Store, existing_store
from palate.training.attributes import Survey, choose_schema
from palate.training.audiences import Audiences
from palate.training.collaborative import LEAST_LIKES, fit_collaborative
from palate.training.content import Content
from palate.training.cues import Cues
from palate.training.dataset import Dataset, Histories, Likes, Mask, build_catalogue, read_dataset
from palate.training.embedding import Embedding
from palate.training.examples import hold_out, make_examples
from palate.training.forest_compiler import compile_forest
from palate.training.index import build_index, cache_neighbours, taste_radius
from palate.training.ranker import LEAST_EXAMPLES, pair_accuracy, train_ranker
from palate.training.replay import Replay
from palate.training.served_rows import served_examples
from palate.training.unseen import rank_unseen
from palate.training.validation import (
    FEED,
    UNSEEN,
    Baseline,
    Quality,
    current_baseline,
    feed_gains,
    quality_of,
    save_quality,
    shortfalls,
    validation_likes,
)

XGBOOST_FILE = "xgboost.ubj"
_SHOWN_MARKS = 5


class WorseBundleError(PalateError):
    pass


def train(
    data: Path, say: Say = print, hold: bool = False, now: int = 0, force: bool = False
) -> str:
    """Train on the whole log, publish the bundle, and return its name.

    A held one is not served. Unless forced, one that is clearly worse than the current is held.
    """
    settings, store = load_settings(data), existing_store(data)
    with folder_lock(data, "train"), shelf.new_bundle(data) as folder:
        finish_interrupted_import(data, store)
        dataset = read_dataset(store)
        baseline = None if force else current_baseline(data, dataset.position)
        worse = Training(dataset, settings, data, folder, now or wall_clock(), say).run(baseline)
        name = shelf.publish(data, folder, dataset.position, hold or bool(worse))
    _report_marks(store, say)
    remove_unused_media(data, store)
    if worse and baseline:
        verdict = f"bundle {name} is clearly worse than {baseline.name}: {' and '.join(worse)}"
        if not hold:
            raise WorseBundleError(
                f"{verdict}. It is held, and the old one stays; check the latest imports and "
                "settings, or train with --force"
            )
        say(f"Note that {verdict}.")
    return name


def _report_marks(store: Store, say: Say) -> None:
    if count := count_marked(store):
        say(f"{count:,} items have a file that cannot be read; ListMarkedItems lists them all:")
        for item_id, kind, reason in islice(marked_items(store), _SHOWN_MARKS):
            say(f"  {quoted(item_id)}, {kind}: {reason}")


class Training:
    """One run, which writes a bundle's files into a folder."""

    def __init__(
        self, dataset: Dataset, settings: Settings, data: Path, folder: Path, now: int, say: Say
    ) -> None:
        self._settings, self._data, self._folder = settings, data, folder
        self._now, self._say = now, say
        self._random = np.random.default_rng(0)
        self._weights = ActionWeights(settings)
        self._dataset, items = dataset, list(dataset.items.values())
        survey = Survey(items)
        schema = choose_schema(survey, Survey(dataset.users.values()))
        self._bundle = Bundle(facts=Facts(schema))
        correct = settings.ranker.correct
        self._served = served_examples(data, dataset, self._weights, correct != "nothing")
        events = dataset.events()
        self._with_item = with_item = events["item"] != NO_ITEM
        self._events = events[with_item]
        self._presented = ~self._events["searched"] & (
            dataset.feed_ids()[with_item] != 0 if correct == "served" else correct == "everything"
        )
        self._catalogue = build_catalogue(dataset, self._events, schema)
        self._columns, find = self._catalogue.columns, self._catalogue.tables.find
        self._rows = find(self._events["item"])
        self._histories = Histories(self._events, dataset)
        self.likes = self._histories.likes(
            find(self._histories.entries["item"]), self._weights, settings.feeds["home"].repeats
        )
        self._audiences = Audiences(dataset.users, self._histories)
        self._cues = Cues(
            self._columns, self._catalogue.tables, self._histories, items, self._weights
        )
        self.content = Content(self._catalogue, items, survey)

    def run(self, baseline: Baseline | None = None) -> list[str]:
        """Returns how the bundle is clearly worse than the baseline."""
        columns, likes, events, random = self._columns, self.likes, self._events, self._random
        self._describe_input()
        # The ranker must see the sources do on new likes, so they are fitted twice: first without.
        held_out, asked = hold_out(likes, random)
        known_now = np.ones(len(held_out), bool)
        known_then = self._known_at(baseline.position) if baseline else known_now
        for known in (known_now, known_then):
            held_out[validation_likes(likes, self._histories.user_keys, known)] = True
        earlier, content, say = likes.where(~held_out), self.content, self._say
        embedding = Embedding(content.items, self._settings.encoder, self._data, self._folder, say)
        self.fusion = content.read(embedding, earlier, random, say)
        vectors = content.by_row(self.fusion.vectors)
        rows = np.arange(columns.count, dtype=np.int32)
        shown, liked = showable(columns, rows, self._now), np.unique(likes.rows)
        # Where many liked items are gone, or lack content, the past needs an index of its own.
        usable = np.isin(liked, shown) & (np.linalg.norm(vectors[liked], axis=1) > 0)
        one_index = np.count_nonzero(usable) >= 0.95 * len(liked)
        self._index(vectors, self._fit_sources(earlier), shown if one_index else rows, earlier)
        self._fit_ranker(likes.where(asked))
        quality = self._quality(known_now)
        save_quality(quality, self._folder)
        for name, score in quality.items():
            say(f"Validation: the {name} is {score.mean:.3f} ± {score.error:.3f}.")
        old = baseline.quality if baseline else {}
        worse = shortfalls(old, quality, lambda: self._quality(known_then))
        factors = self._fit_sources(likes)
        if not one_index:
            self._index(vectors, factors, shown, likes)
        count_events(columns, self._rows, events, self._weights)
        Shortlists().refresh(columns, self._rows[:0], self._now)
        save_bundle(self._bundle, self.fusion.projection, self._folder)
        save_columns(columns, self._folder / SNAPSHOT_FOLDER)
        return worse

    def _known_at(self, position: int) -> Mask:
        """Which likes the log had at a position."""
        count = np.count_nonzero(self._with_item[: self._dataset.events_until(position)])
        return self._histories.arrivals[self.likes.places] < count

    def _quality(self, known: Mask) -> Quality:
        """While the sources have not seen the held-out likes."""
        likes, content, ranker = self.likes, self.content, self._folder / RANKER_FOLDER
        asked = likes.where(validation_likes(likes, self._histories.user_keys, known))
        replay = Replay(self._columns, self._events, self._rows, self._weights)
        bundle = replace(self._bundle, scorer=load_forest(ranker) if ranker.exists() else None)
        ranking = Ranking(replay.columns, bundle, self._weights)
        # The usual feed, since a change to `home` would bear on the old bundle just as much.
        hold_back = self._settings.feeds["home"].engaged_hold_back_hours
        plan = Plan(FeedSettings(engaged_hold_back_hours=hold_back))
        fused, likes = Part.whole(self.fusion.vectors), content.by_place(likes.where(known))
        by_user = {
            FEED: feed_gains(replay, ranking, plan, self._histories, asked),
            UNSEEN: rank_unseen(fused, content.keys, content.aside, likes).auc(),
        }
        return quality_of(by_user)

    def _describe_input(self) -> None:
        columns, say, schema = self._columns, self._say, self._bundle.facts.schema
        users, likes = len(self._histories.user_keys), len(self.likes.rows)
        say(f"Read {columns.count:,} items, {users:,} users and {len(self._events):,} events.")
        unlisted = (columns.listings["flags"] == 0) & (columns.until == 0)
        if count := np.count_nonzero(unlisted[np.unique(self._rows)]):
            say(f"{count:,} items have events but are not in the catalogue, so no feed has them.")
        if names := (*schema.item_tags, *schema.item_numbers, *schema.user_traits):
            say(f"The ranker reads these attributes: {', '.join(map(quoted, names))}.")
        if likes < LEAST_LIKES:
            say(f"Skipped ALS: it needs {LEAST_LIKES} likes, and has {likes}.")

    def _fit_sources(self, likes: Likes) -> Floats:
        shown = self._events["action"] == IMPRESSION_CODE
        self._audiences.describe_items(self._columns, likes)
        self._bundle.groups = self._audiences.best_items(
            self._columns, likes, self._events[shown], self._rows[shown]
        )
        self._cues.fit(self._bundle, likes)
        return fit_collaborative(self._bundle, self._columns, likes)

    def _index(self, vectors: Floats, factors: Floats, rows: Rows, likes: Likes) -> None:
        """An item with no content is placed by ALS: near those that the same users like."""
        columns, bundle = self._columns, self._bundle
        lent = factors / np.linalg.norm(factors, axis=1, keepdims=True).clip(1e-12)
        vectors = np.where(vectors.any(axis=1, keepdims=True), vectors, lent)
        self._catalogue.set_content(np.arange(columns.count, dtype=np.int32), vectors)
        rows = rows[np.linalg.norm(vectors, axis=1)[rows] > 0]
        flags = columns.listings["flags"]
        flags &= ~np.uint32(INDEXED)
        flags[rows] |= INDEXED
        # Any later upsert of the others then counts as a change, and makes them findable.
        columns.listings["digest"][flags & INDEXED == 0] = 0
        bundle.index = build_index(vectors, rows, self._random)
        bundle.facts.taste_radius = taste_radius(vectors, likes, self._random)
        columns.neighbours[: columns.count] = 0
        cache_neighbours(columns, bundle.index, np.unique(self.likes.rows))

    def _fit_ranker(self, asked: Likes) -> None:
        settings, weights = self._settings, self._weights
        replay = Replay(self._columns, self._events, self._rows, weights)
        served, unbiased, attention, withheld = self._served
        items = self._columns.items["key"][asked.rows]
        asked = asked.where(
            ~np.isin(pair_keys(self._histories.user_keys[asked.users], items), withheld)
        )
        presented = self._presented[self._histories.arrivals[asked.places]]
        ranking, feed = Ranking(replay.columns, self._bundle, weights), settings.feeds["home"]
        examples = make_examples(
            replay, ranking, feed, self._histories, asked, presented, self._random
        )
        del replay, ranking
        found = len(examples.users)
        if found + served.asked < LEAST_EXAMPLES:
            self._say(
                f"Skipped the ranker: it needs {LEAST_EXAMPLES} held-out likes that a source "
                f"proposed, and has {found}. Feeds go by likeness and popularity."
            )
            return
        self._say(f"The sources proposed {found / max(examples.asked, 1):.0%} of held-out likes.")
        if served.asked:
            self._say(f"The ranker also learns from {served.asked:,} likes on served pages.")
            examples = examples.joined(served)
        if attention.shares[-1] < 1:
            second, tenth = attention.shares[[1, 9]]
            self._say(
                f"By {attention.swaps:,} swaps, the second slot gets {second:.0%} of the first's "
                f"attention, and the tenth {tenth:.0%}."
            )
        booster, lift = train_ranker(examples, settings.ranker)
        folder = self._folder / RANKER_FOLDER
        folder.mkdir()
        booster.save_model(folder / XGBOOST_FILE)
        compile_forest(booster, folder, settings.ranker.scorer)
        self._say(
            f"The ranker has {booster.num_boosted_rounds()} trees, and finds a liked item "
            f"{lift:.1f} times as likely as chance does."
        )
        if unbiased.asked:
            self._say(
                f"On {unbiased.asked:,} likes of items drawn at random, which it did not train on, "
                f"it puts the liked item first in {pair_accuracy(booster, unbiased):.0%} of pairs."
            )
