"""One run of training, which writes a bundle's files into a folder."""

import shutil
from functools import cache, partial
from pathlib import Path
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from palate.bundle.bundle import (
    EXPLAINER_FOLDER,
    INFERENCE_FOLDER,
    SNAPSHOT_FOLDER,
    Bundle,
    Facts,
    load_bundle,
    save_bundle,
    with_part,
)
from palate.bundle.projection import Part
from palate.config import Settings
from palate.feed.ranking import Ranking
from palate.ingest.rules import quoted
from palate.progress import Say
from palate.records import NO_ITEM, Floats, Item, Mask, Review, Rows, pair_keys
from palate.state.catalogue import showable
from palate.state.columns import INDEXED, LENT, save_columns
from palate.state.counters import ActionWeights, count_events
from palate.state.profiles import IMPRESSION_CODE
from palate.state.shortlists import Shortlists
from palate.training.attributes import Survey, choose_schema
from palate.training.audiences import Audiences
from palate.training.choosing import Allowance, Chooser, as_set
from palate.training.collaborative import LEAST_LIKES, fit_collaborative
from palate.training.content import Content
from palate.training.cues import Cues
from palate.training.dataset import Dataset, Histories, Likes, build_catalogue
from palate.training.embedding import Embedding
from palate.training.examples import hold_out
from palate.training.foreign_ranker import read_foreign
from palate.training.index import build_index, cache_neighbours, taste_radius
from palate.training.models.explainer.train import fit_explainer
from palate.training.models.graph.triples import build_graph
from palate.training.models.hura.train import check_traits, fit_inference
from palate.training.models.material import Material
from palate.training.models.query_log import QueryLog
from palate.training.models.sequence.train import SequenceTraining
from palate.training.past import Past
from palate.training.served_rows import served_examples
from palate.training.trials import Trial, Trials
from palate.training.unseen import rank_unseen
from palate.training.validation import (
    FEED,
    UNSEEN,
    Baseline,
    Quality,
    ndcg_by_user,
    quality_of,
    save_quality,
    shortfalls,
    validation_likes,
)

_MODELLED_ITEMS = 100_000
_MOST_VALIDATED = 1500  # likes
_MOST_JUDGED = 6000


class Training:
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

    def prepare(self, baseline: Baseline | None = None) -> tuple[Trials, Trial]:
        """The ranker must see the sources do on new likes, so they are first fitted without."""
        columns, likes, random, say = self._columns, self.likes, self._random, self._say
        check_traits(self._settings.models.infer, self._dataset.users)
        self._describe_input()
        held_out, asked = hold_out(likes, random)
        held_out[self._validating(self._dataset.position, _MOST_JUDGED)] = True
        if baseline:
            held_out[self._validating(baseline.position)] = True
        earlier, content = likes.where(~held_out), self.content
        embedding = Embedding(content.items, self._settings.encoder, self._data, self._folder, say)
        self.fusion = content.read(embedding, earlier, random, say)
        self._vectors = vectors = content.by_row(self.fusion.vectors)
        rows, liked = np.arange(columns.count, dtype=np.int32), np.unique(likes.rows)
        self._shown = shown = showable(columns, rows, self._now)
        # Where many liked items are gone, or lack content, the past needs an index of its own.
        usable = np.isin(liked, shown) & (np.linalg.norm(vectors[liked], axis=1) > 0)
        self._one_index = np.count_nonzero(usable) >= 0.95 * len(liked)
        self._index(self._fit_sources(earlier), shown if self._one_index else rows, earlier)
        self._fit_inference()
        return self._trials(held_out, likes.where(asked)), Trial(self._bundle)

    def run(self, baseline: Baseline | None = None, deadline: float | None = None) -> list[str]:
        """Returns how the bundle is clearly worse than the baseline.

        With a deadline on the monotonic clock, it uses the time to choose models.
        """
        columns, models, started = self._columns, self._settings.models, monotonic()
        if file := self._settings.ranker.file:
            read_foreign(self._data / Path(file).expanduser())  # to refuse it at once
        trials, trial = self.prepare(baseline)
        # Fitting the sources again takes less time than fitting them first did.
        deadline = deadline and deadline - (monotonic() - started)
        trial = as_set(trials, trial, models, allowance := Allowance.of(models, deadline))
        # Before choosing, so that a later run with no budget is measured against its like.
        worse = self._validate(trials.past, trial.bundle, baseline)
        if deadline:
            deadline -= allowance.other * models.explainer
            trial = Chooser(trials, self.judged_likes(), models, deadline).choose(trial)
        trial.keep(self._folder, self._shown)
        shutil.rmtree(trials.scratch)
        material = trials.material._replace(seconds=allowance.other)
        del trials, trial
        factors = self._fit_sources(self.likes)
        if not self._one_index:
            self._index(factors, self._shown, self.likes)
        count_events(columns, self._rows, self._events, self._weights)
        Shortlists().refresh(columns, self._rows[:0], self._now)
        save_bundle(self._bundle, self.fusion.projection, self._folder)
        save_columns(columns, self._folder / SNAPSHOT_FOLDER)
        if models.explainer:  # last, so that it learns the very scores that will be served
            ranking = Ranking(columns, load_bundle(self._folder), self._weights)
            folder = self._folder / EXPLAINER_FOLDER
            fit_explainer(ranking, self._histories, material, self._now, folder)
        return worse

    def judged_likes(self) -> Likes:
        return self.likes.where(self._validating(self._dataset.position, _MOST_JUDGED))

    def item_ids(self, count: int | None = None) -> list[str]:
        """By row."""
        return self._catalogue.tables.labels(np.arange(self._columns.count, dtype=np.int32)[:count])

    def _trials(self, held_out: Mask, asked: Likes) -> Trials:
        columns, histories, likes = self._columns, self._histories, self.likes
        pairs = pair_keys(histories.user_keys[asked.users], columns.items["key"][asked.rows])
        asked = asked.where(~np.isin(pairs, self._served.withheld))
        presented, home = (
            self._presented[histories.arrivals[asked.places]],
            self._settings.feeds["home"],
        )
        past = Past(
            columns, self._events, self._rows, histories, self._weights, home, asked, presented
        )
        declared = self._dataset.items
        items = [declared.get(name) or Item(name) for name in self.item_ids(_MODELLED_ITEMS)]
        graph = cache(partial(build_graph, items, self._dataset))
        known = likes.where(~held_out & (likes.rows < len(items)))

        def sequences() -> SequenceTraining:
            rows = self._catalogue.tables.find(histories.entries["item"])
            content = self._vectors[: len(items)]
            return SequenceTraining(histories, rows, likes, content, home.repeats)

        reviews = self._reviews_less(held_out), self._dataset.reviews.values()
        material = Material(items, known, graph, 0, self._say, *reviews, self._dataset.triples)
        ranker, scratch = self._settings.ranker, self._folder / "trials"
        return Trials(
            past, material, self._served, ranker, self._data, scratch, sequences, held_out
        )

    def _reviews_less(self, held_out: Mask) -> list[Review]:
        reviews = [review for own in self._dataset.reviews.values() for review in own]
        likes, keys = self.likes.where(held_out), self._columns.items["key"]
        users = self._histories.user_keys[likes.users].tolist()
        hidden = set(zip(users, keys[likes.rows].tolist(), strict=True)) if reviews else set()
        return sorted((r for r in reviews if (r.user, r.item) not in hidden), key=lambda r: r.time)

    def _fit_inference(self) -> None:
        if (models := self._settings.models).infer:
            log, folder = QueryLog(self._dataset), self._folder / INFERENCE_FOLDER
            folder.mkdir()
            fit_inference(
                models.infer, self._dataset.users, log, 60 * models.minutes, folder, self._say
            )
            self._bundle = with_part(self._bundle, INFERENCE_FOLDER, folder)
            self._histories.queries_of = log.at

    def _known_at(self, position: int) -> Mask:
        """Which likes the log had at a position."""
        count = np.count_nonzero(self._with_item[: self._dataset.events_until(position)])
        return self._histories.arrivals[self.likes.places] < count

    def _validating(self, position: int, most: int = _MOST_VALIDATED) -> NDArray[np.intp]:
        known = self._known_at(position)
        return validation_likes(self.likes, self._histories.user_keys, known)[:most]

    def _validate(self, past: Past, bundle: Bundle, baseline: Baseline | None) -> list[str]:
        quality = self._quality(past, bundle, self._dataset.position)
        save_quality(quality, self._folder)
        for name, score in quality.items():
            self._say(f"Validation: the {name} is {score.mean:.3f} ± {score.error:.3f}.")
        if not quality:
            self._say("Skipped validation: too few users have two likes.")
        if not baseline:
            return []
        again = partial(self._quality, past, bundle, baseline.position)
        return shortfalls(baseline.quality, quality, again)

    def _quality(self, past: Past, bundle: Bundle, position: int) -> Quality:
        """On the likes and the items that the log had at a position."""
        asked, content = self.likes.where(self._validating(position)), self.content
        likes = content.by_place(self.likes.where(self._known_at(position)))
        unseen = content.unseen(self._dataset.items_until(position))
        by_user = {
            FEED: ndcg_by_user(past.ranks(bundle, asked), asked),
            UNSEEN: rank_unseen(Part.whole(self.fusion.vectors), content.keys, unseen, likes).auc(),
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

    def _index(self, factors: Floats, rows: Rows, likes: Likes) -> None:
        """An item with no content is placed by ALS: near those that the same users like."""
        columns, bundle = self._columns, self._bundle
        lent = factors / np.linalg.norm(factors, axis=1, keepdims=True).clip(1e-12)
        has_content = np.linalg.norm(self._vectors, axis=1) > 0
        vectors = np.where(has_content[:, None], self._vectors, lent)
        self._catalogue.set_content(np.arange(columns.count, dtype=np.int32), vectors)
        rows = rows[np.linalg.norm(vectors, axis=1)[rows] > 0]
        flags = columns.listings["flags"]
        flags &= ~np.uint32(INDEXED)
        flags[rows] |= INDEXED
        flags[np.flatnonzero(~has_content)] |= LENT
        # Any later upsert of these then counts as a change, and has them read again.
        columns.listings["digest"][self.content.unread_rows()] = 0
        bundle.index = build_index(vectors, rows, self._random)
        bundle.facts.taste_radius = taste_radius(vectors, likes, self._random)
        columns.neighbours[: columns.count] = 0
        cache_neighbours(columns, bundle.index, np.unique(self.likes.rows))
