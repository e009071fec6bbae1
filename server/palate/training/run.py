"""One run of training: its steps in order, which write a bundle's files into a folder."""

import shutil
from dataclasses import replace
from pathlib import Path
from time import monotonic

import numpy as np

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
from palate.config import Settings
from palate.feed.ranking import Ranking
from palate.progress import Say
from palate.records import Mask, pair_keys
from palate.state.catalogue import showable
from palate.state.columns import save_columns
from palate.state.counters import count_events
from palate.state.shortlists import Shortlists
from palate.training.choosing import Allowance, Chooser, as_set
from palate.training.collaborative import LEAST_LIKES
from palate.training.content import Content
from palate.training.corpus import Corpus
from palate.training.dataset import Dataset
from palate.training.embedding import Embedding
from palate.training.examples import hold_out
from palate.training.foreign_ranker import read_foreign
from palate.training.histories import Likes
from palate.training.models.explainer.train import fit_explainer
from palate.training.models.hura.train import check_traits, fit_inference
from palate.training.models.query_log import QueryLog
from palate.training.past import Past
from palate.training.served_rows import served_examples
from palate.training.sources import Sources
from palate.training.trials import Trial, Trials, material_of
from palate.training.validation import Baseline, validate, validation_likes

_MOST_JUDGED = 6000  # likes


class Training:
    def __init__(
        self, dataset: Dataset, settings: Settings, data: Path, folder: Path, now: int, say: Say
    ) -> None:
        self._settings, self._data, self._folder = settings, data, folder
        self._now, self._say = now, say
        self._random = np.random.default_rng(0)
        self.corpus = corpus = Corpus(dataset, settings)
        self.content = Content(corpus)
        self._sources = Sources(corpus, self.content, self._random)
        self._bundle = Bundle(facts=Facts(corpus.schema))
        self._judged = validation_likes(corpus, dataset.position, _MOST_JUDGED)
        self._shown = showable(corpus.columns, corpus.all_rows(), now)

    def prepare(self, baseline: Baseline | None = None) -> tuple[Trials, Trial]:
        """The ranker must see the sources do on new likes, so they are first fitted without."""
        corpus, content, likes, say = self.corpus, self.content, self.corpus.likes, self._say
        corpus.describe(say)
        if len(likes.rows) < LEAST_LIKES:
            say(f"Skipped ALS: it needs {LEAST_LIKES} likes, and has {len(likes.rows)}.")
        if self._settings.models.infer:  # first, as it is refused if no user has the traits
            self._fit_inference()
        held_out, asked = hold_out(likes, self._random)
        held_out[self._judged] = True
        if baseline:
            held_out[validation_likes(corpus, baseline.position)] = True
        earlier = likes.where(~held_out)
        embedding = Embedding(corpus.items, self._settings.encoder, self._data, self._folder, say)
        content.read(embedding, earlier, self._random, say)
        # Where many liked items are gone, or lack content, the past needs an index of its own.
        liked = np.unique(likes.rows)
        usable = np.isin(liked, self._shown) & content.by_row(liked).any(axis=1)
        self._one_index = np.count_nonzero(usable) >= 0.95 * len(liked)
        rows = self._shown if self._one_index else corpus.all_rows()
        self._sources.index(self._bundle, self._sources.fit(self._bundle, earlier), rows, earlier)
        return self._trials(held_out, likes.where(asked)), Trial(self._bundle)

    def run(self, baseline: Baseline | None = None, deadline: float | None = None) -> list[str]:
        """Returns how the bundle is clearly worse than the baseline.

        With a deadline on the monotonic clock, it uses the time to choose models.
        """
        corpus, models, started = self.corpus, self._settings.models, monotonic()
        if file := self._settings.ranker.file:
            read_foreign(self._data / Path(file).expanduser())  # to refuse it at once
        trials, trial = self.prepare(baseline)
        # Fitting the sources again takes less time than fitting them first did.
        deadline = deadline and deadline - (monotonic() - started)
        trial = as_set(trials, trial, models, allowance := Allowance.of(models, deadline))
        if not deadline:  # only choosing needs the ranker's rows again, and they are large
            trial = replace(trial, examples=None)
        # Before choosing, so that a later run with no budget is measured against its like.
        worse = validate(trials.past, self.content, trial.bundle, baseline, self._folder, self._say)
        if deadline:
            deadline -= allowance.other * models.explainer
            trial = Chooser(trials, self.judged_likes(), models, deadline).choose(trial)
        trial.keep(self._folder, self._shown)
        shutil.rmtree(trials.scratch)
        material = trials.material._replace(seconds=allowance.other)
        del trials, trial
        self._finish()
        if models.explainer:  # last, so that it learns the very scores that will be served
            ranking = Ranking(corpus.columns, load_bundle(self._folder), corpus.weights)
            folder = self._folder / EXPLAINER_FOLDER
            fit_explainer(ranking, corpus.histories, material, self._now, folder)
        return worse

    def judged_likes(self) -> Likes:
        return self.corpus.likes.where(self._judged)

    def _trials(self, held_out: Mask, asked: Likes) -> Trials:
        corpus, ranker, data = self.corpus, self._settings.ranker, self._data
        served = served_examples(data, corpus.dataset, corpus.weights, ranker.correct != "nothing")
        users, items = corpus.histories.user_keys, corpus.columns.items["key"]
        withheld = np.isin(pair_keys(users[asked.users], items[asked.rows]), served.withheld)
        past = Past(corpus, self._settings.feeds["home"], asked.where(~withheld))
        material, scratch = material_of(corpus, held_out, self._say), self._folder / "trials"
        return Trials(past, material, self.content, served, ranker, data, scratch, held_out)

    def _fit_inference(self) -> None:
        dataset, models = self.corpus.dataset, self._settings.models
        check_traits(models.infer, dataset.users)
        log, folder = QueryLog(dataset), self._folder / INFERENCE_FOLDER
        folder.mkdir()
        fit_inference(models.infer, dataset.users, log, 60 * models.minutes, folder, self._say)
        self._bundle = with_part(self._bundle, INFERENCE_FOLDER, folder)
        self.corpus.histories.queries_of = log.at

    def _finish(self) -> None:
        """Fit the sources to all the likes, count the events, and save."""
        corpus, columns, bundle = self.corpus, self.corpus.columns, self._bundle
        factors = self._sources.fit(bundle, corpus.likes)
        if not self._one_index:
            self._sources.index(bundle, factors, self._shown, corpus.likes)
        count_events(columns, corpus.rows, corpus.events, corpus.weights)
        Shortlists().refresh(columns, corpus.rows[:0], self._now)
        save_bundle(bundle, self.content.fusion.projection, self._folder)
        save_columns(columns, self._folder / SNAPSHOT_FOLDER)
