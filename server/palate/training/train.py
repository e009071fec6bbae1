"""Log in, bundle out."""

from pathlib import Path

import numpy as np

from palate.bundle import shelf
from palate.bundle.bundle import RANKER_FOLDER, SNAPSHOT_FOLDER, Bundle, Facts, save_bundle
from palate.bundle.projection import Projection
from palate.config import Settings, load_settings
from palate.records import NO_ITEM, wall_clock
from palate.state.catalogue import showable
from palate.state.columns import save_columns
from palate.state.counters import ActionWeights, count_events
from palate.state.profiles import IMPRESSION_CODE
from palate.state.shortlists import Shortlists
from palate.state.writes import finish_interrupted_import
from palate.storage.locks import folder_lock
from palate.storage.store import existing_store
from palate.training.attributes import Survey, choose_schema
from palate.training.audiences import Audiences
from palate.training.collaborative import LEAST_LIKES, fit_collaborative
from palate.training.content import Say, embed_text, fit_content
from palate.training.dataset import Dataset, Histories, Likes, build_catalogue, read_dataset
from palate.training.examples import hold_out, make_examples
from palate.training.forest_compiler import compile_forest
from palate.training.index import build_index, cache_neighbours, taste_radius
from palate.training.ranker import LEAST_EXAMPLES, train_ranker
from palate.training.replay import Replay

XGBOOST_FILE = "xgboost.ubj"


def train(data: Path, say: Say = print) -> str:
    """Train on the whole log, publish the bundle, and return its name."""
    settings, store = load_settings(data), existing_store(data)
    with folder_lock(data, "train"), shelf.new_bundle(data) as folder:
        finish_interrupted_import(data, store)
        dataset = read_dataset(store)
        Training(dataset, settings, data, folder, wall_clock(), say).run()
        return shelf.publish(data, folder, dataset.position)


class Training:
    """One run, which writes a bundle's files into a folder."""

    def __init__(
        self, dataset: Dataset, settings: Settings, data: Path, folder: Path, now: int, say: Say
    ) -> None:
        self._settings, self._data, self._folder = settings, data, folder
        self._now, self._say = now, say
        self._random = np.random.default_rng(0)
        self._weights = ActionWeights(settings.actions)
        self._items = list(dataset.items.values())
        self._survey = Survey(self._items)
        schema = choose_schema(self._survey, Survey(dataset.users.values()))
        self._bundle = Bundle(facts=Facts(schema))
        events = dataset.events()
        self._events = events[events["item"] != NO_ITEM]
        self._catalogue = build_catalogue(dataset, self._events, schema)
        self._columns, find = self._catalogue.columns, self._catalogue.tables.find
        self._rows = find(self._events["item"])
        self._histories = Histories(self._events, dataset.users)
        self._likes = self._histories.likes(find(self._histories.entries["item"]), self._weights)
        self._audiences = Audiences(dataset.users, self._histories)

    def run(self) -> None:
        columns, likes, events = self._columns, self._likes, self._events
        users = len(self._histories.user_keys)
        self._say(f"Read {columns.count:,} items, {users:,} users and {len(events):,} events.")
        # The ranker must see the sources do on new likes, so they are fitted twice: first without.
        held_out, asked = hold_out(likes, self._random)
        earlier = likes.where(~held_out)
        factors = self._fit_sources(earlier)
        projection = self._fit_content(earlier, factors)
        self._fit_ranker(likes.where(asked))
        self._fit_sources(likes)
        if len(likes.rows) < LEAST_LIKES:
            self._say(f"Skipped ALS: it needs {LEAST_LIKES} likes, and has {len(likes.rows)}.")
        count_events(columns, self._rows, events["time"], events["action"], self._weights)
        Shortlists().refresh(columns, self._rows[:0], self._now)
        save_bundle(self._bundle, projection, self._folder)
        save_columns(columns, self._folder / SNAPSHOT_FOLDER)

    def _fit_sources(self, likes: Likes) -> np.ndarray:
        shown = self._events["action"] == IMPRESSION_CODE
        self._audiences.describe_items(self._columns, likes)
        self._bundle.groups = self._audiences.best_items(
            self._columns, likes, self._events[shown], self._rows[shown]
        )
        return fit_collaborative(self._bundle, self._columns, likes)

    def _fit_content(self, likes: Likes, factors: np.ndarray) -> Projection | None:
        columns, random, say = self._columns, self._random, self._say
        text = embed_text(self._items, self._settings.encoder, self._data, self._folder, say)
        projection, vectors = fit_content(
            self._catalogue, self._items, self._survey, text, likes, random, say
        )
        if not projection:
            say("Skipped item2vec: items have no content, so ALS says which are alike.")
            vectors = factors / np.linalg.norm(factors, axis=1, keepdims=True).clip(1e-12)
        rows = np.arange(columns.count, dtype=np.int32)
        self._catalogue.set_content(rows, vectors)
        indexed = showable(columns, rows[vectors.any(axis=1)], self._now)
        # Any later upsert of the others then counts as a change, and makes them findable.
        columns.listings["digest"][np.setdiff1d(rows, indexed)] = 0
        self._bundle.index = build_index(vectors, indexed, random)
        self._bundle.facts.taste_radius = taste_radius(vectors, likes, random)
        cache_neighbours(columns, self._bundle.index, np.unique(self._likes.rows))
        return projection

    def _fit_ranker(self, asked: Likes) -> None:
        settings, weights = self._settings, self._weights
        replay = Replay(self._columns, self._events, self._rows, weights)
        feed = settings.feeds["home"]
        examples = make_examples(
            replay, self._bundle, self._histories, asked, feed, weights, self._random
        )
        del replay
        found = len(examples.users)
        if found < LEAST_EXAMPLES:
            self._say(
                f"Skipped the ranker: it needs {LEAST_EXAMPLES} held-out likes that a source "
                f"proposed, and has {found}. Feeds go by likeness and popularity."
            )
            return
        self._say(f"The sources proposed {found / examples.asked:.0%} of held-out likes.")
        booster, lift = train_ranker(examples, settings.ranker)
        folder = self._folder / RANKER_FOLDER
        folder.mkdir()
        booster.save_model(folder / XGBOOST_FILE)
        compile_forest(booster, folder, settings.ranker.scorer)
        self._say(
            f"The ranker has {booster.num_boosted_rounds()} trees, and finds a liked item "
            f"{lift:.1f} times as likely as chance does."
        )
