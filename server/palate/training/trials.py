"""Fits the ranker and the optional models on the same held-out likes, in any combination."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from time import monotonic

import numpy as np

from palate.bundle import bundle as parts
from palate.bundle.bundle import Bundle, with_part
from palate.bundle.forest import Scorer
from palate.config import GraphModel, RankerSettings, SecondPassModel
from palate.progress import Say
from palate.records import Floats, Item, Mask, Rows
from palate.training.content import Content
from palate.training.corpus import Corpus
from palate.training.examples import GROUP_SIZE, Examples
from palate.training.models.aspects.train import fit_aspects
from palate.training.models.graph.train import fit_graph_space
from palate.training.models.graph.triples import build_graph
from palate.training.models.material import Material
from palate.training.models.second_pass.train import fit_second_pass
from palate.training.models.sequence.train import SequenceTraining
from palate.training.models.spaces import narrow_index
from palate.training.past import Past
from palate.training.ranker import fit_ranker
from palate.training.served_rows import Served

_MODELLED_ITEMS = 100_000


@dataclass(frozen=True)
class Trial:
    """A bundle in the making. Each step gives a new one, or the same if it had to be skipped."""

    bundle: Bundle
    folders: dict[str, Path] = field(default_factory=dict)  # by their names in a bundle
    seconds: float = 0.0  # that the steps took
    examples: Examples | None = None  # those that its ranker learned from
    finishes: tuple[Callable[[], None], ...] = ()  # bring in the held-out likes

    def keep(self, folder: Path, shown: Rows) -> None:
        for finish in self.finishes:
            finish()
        for name, source in self.folders.items():
            if name in (parts.SEQUENCE_FOLDER, parts.GRAPH_FOLDER):
                narrow_index(source, shown)
            shutil.move(source, folder / name)


@dataclass
class Trials:
    past: Past
    material: Material
    content: Content
    served: Served
    settings: RankerSettings
    data: Path
    scratch: Path
    held_out: Mask
    ranker_seconds: float = 0.0  # that the latest one took
    _numbers: "count[int]" = field(default_factory=count)

    def with_sequence(self, trial: Trial, seconds: float) -> Trial:
        corpus, say = self.past.corpus, self.material.say
        vectors = self.content.by_row(corpus.all_rows()[:_MODELLED_ITEMS])
        training = SequenceTraining(
            corpus.histories, corpus.entry_rows, corpus.likes, vectors, self.past.home.repeats
        )
        tried = self._step(
            trial, parts.SEQUENCE_FOLDER, lambda at: training.fit(self.held_out, seconds, at, say)
        )
        if tried is trial:
            return trial
        folder = tried.folders[parts.SEQUENCE_FOLDER]
        return replace(
            tried, finishes=(*tried.finishes, lambda: training.catch_up(seconds, folder))
        )

    def with_graph(self, trial: Trial, name: GraphModel, seconds: float) -> Trial:
        material = self.material._replace(seconds=seconds)
        return self._step(trial, parts.GRAPH_FOLDER, lambda at: fit_graph_space(name, material, at))

    def with_aspects(self, trial: Trial, seconds: float) -> Trial:
        material, finishes = self.material._replace(seconds=seconds), list(trial.finishes)

        def fit(folder: Path) -> bool:
            if finish := fit_aspects(material, folder):
                finishes.append(finish)
            return bool(finish)

        tried = self._step(trial, parts.ASPECTS_FOLDER, fit)
        return trial if tried is trial else replace(tried, finishes=tuple(finishes))

    def with_ranker(self, trial: Trial) -> Trial:
        """After the sources, in place of any ranker and second pass that the trial had."""
        later, started = (parts.RANKER_FOLDER, parts.SECOND_PASS_FOLDER), monotonic()
        bundle = replace(trial.bundle, scorer=None, second_pass=None)
        examples, say = self.past.examples(bundle), self.material.say
        folders = {name: folder for name, folder in trial.folders.items() if name not in later}
        ranked = self._step(
            Trial(bundle, folders, trial.seconds + monotonic() - started, examples, trial.finishes),
            parts.RANKER_FOLDER,
            lambda at: fit_ranker(examples, self.served, self.settings, self.data, at, say),
        )
        self.ranker_seconds = monotonic() - started
        return ranked

    def with_second_pass(
        self, trial: Trial, name: SecondPassModel, mode: str, seconds: float
    ) -> Trial:
        examples, material = trial.examples, self.material._replace(seconds=seconds)
        if not (trial.bundle.scorer and examples):
            material.say(f"Skipped {name}: a second pass needs a ranker.")
            return trial
        margins = _margins(trial.bundle.scorer, examples)
        return self._step(
            trial,
            parts.SECOND_PASS_FOLDER,
            lambda at: fit_second_pass(name, mode, material, examples, margins, at),
        )

    def _step(self, trial: Trial, part: str, fit: Callable[[Path], bool]) -> Trial:
        started, folder = monotonic(), self.scratch / str(next(self._numbers))
        folder.mkdir(parents=True)
        if not fit(folder):
            return trial
        return replace(
            trial,
            bundle=with_part(trial.bundle, part, folder),
            folders=trial.folders | {part: folder},
            seconds=trial.seconds + monotonic() - started,
        )


def material_of(corpus: Corpus, held_out: Mask, say: Say) -> Material:
    dataset, likes = corpus.dataset, corpus.likes
    items = [dataset.items.get(name) or Item(name) for name in corpus.item_ids(_MODELLED_ITEMS)]
    known = likes.where(~held_out & (likes.rows < len(items)))
    if reviews := [review for own in dataset.reviews.values() for review in own]:
        users = corpus.histories.user_keys[likes.users[held_out]].tolist()
        keys = corpus.columns.items["key"][likes.rows[held_out]].tolist()
        hidden = set(zip(users, keys, strict=True))
        reviews = sorted(
            (r for r in reviews if (r.user, r.item) not in hidden), key=lambda r: r.time
        )
    graph = cache(partial(build_graph, items, dataset))
    return Material(items, known, graph, 0, say, reviews, dataset.reviews.values(), dataset.triples)


def _margins(scorer: Scorer, examples: Examples) -> Floats:
    margins, block = np.zeros(examples.offsets.shape, np.float32), 32
    features = np.zeros((examples.features.shape[2], block * GROUP_SIZE), np.float32)
    scores = np.zeros(block * GROUP_SIZE, np.float32)
    for first in range(0, len(margins), block):
        rows = examples.features[first : first + block].reshape(-1, len(features))
        features[:, : len(rows)] = rows.T
        scorer.score(features, len(rows), scores)
        margins[first : first + block] = scores[: len(rows)].reshape(-1, GROUP_SIZE)
    return margins
