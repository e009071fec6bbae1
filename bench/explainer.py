"""How faithful the explainer's sentences are to the ranker's scores, by independent judges.

    python -m bench.explainer reviews.jsonl.gz DATA

The reviews are imported into the new folder DATA and trained on, by a ranker that reads none of
their text. The explainer and the judges then learn its scores for three quarters of the users.
"""

import argparse
import tempfile
from contextlib import closing
from functools import partial
from math import inf
from pathlib import Path
from time import process_time

import numpy as np
import torch

from bench.explainer_judge import Judge
from palate._ext.tables import DIMENSIONS
from palate.bundle.explainer import reader as looks
from palate.bundle.explainer.model import Explainer
from palate.bundle.explainer.reader import Reader
from palate.bundle.projection import unit
from palate.bundle.shelf import bundle_names
from palate.config import SETTINGS_FILE, EncoderSettings
from palate.ingest.importer import import_files
from palate.records import Floats, Item, Mask, wall_clock
from palate.state.embeddings import Embedder
from palate.storage.reviews import with_reviews
from palate.storage.store import Profile
from palate.training.encoders.shelf import installed_encoder
from palate.training.histories import Histories
from palate.training.loop import seeded
from palate.training.models.explainer.lessons import Lessons
from palate.training.models.explainer.requests import Scorer
from palate.training.models.explainer.tables import save_tables
from palate.training.models.explainer.train import MOST_REQUESTS, profiles_of, teach
from palate.training.saved import current_ranking
from palate.training.train import current_dataset, train
from palate.training.validation import Score

TESTED_ITEMS = 12  # for each user
SAMPLES = 8
Selections = list[list[int]]


class Study:
    """A case is a request and an item. Only those of held-out users are `tested`."""

    def __init__(self, data: Path, fold: int, folder: Path) -> None:
        dataset, ranking = current_dataset(data), current_ranking(data)
        columns = ranking.columns
        histories = Histories(dataset.events(), dataset)
        scorer, started = Scorer(ranking, histories, wall_clock()), process_time()
        written = {user: with_reviews(b"", own) for user, own in dataset.reviews.items()}
        items = list(map(Item, ranking.tables.labels(np.arange(columns.count, dtype=np.int32))))
        records = columns.items[: len(items)]
        save_tables(items, records, scorer.for_newcomer(len(items)), written, folder)
        taught = [one for one in scorer.some(MOST_REQUESTS) if one.user % 4 != fold]
        self.profiles = profiles_of(written)
        if problem := teach(taught, self.profiles, inf, folder, print):
            raise SystemExit(problem)
        print(f"It trained in {process_time() - started:.0f} s of CPU.")
        users = np.flatnonzero(histories.user_keys % 4 == fold)
        held_out = [
            one._replace(rows=one.rows[:TESTED_ITEMS], scores=one.scores[:TESTED_ITEMS])
            for one in scorer.of(users, histories.starts[users + 1])
        ]
        self.scored, self.reader = taught + held_out, Reader(folder)
        self.lessons = lessons = Lessons(self.reader, self.scored, self.profiles)
        lessons.scores /= lessons.scores.std()
        self.tested = torch.tensor(np.flatnonzero(lessons.user_keys % 4 == fold))
        self.users = np.unique(lessons.user_keys[self.tested], return_inverse=True)[1]
        self.places = lessons.places[self.tested].numpy()
        self.requests = lessons.requests[self.tested].numpy()
        self.texts = [
            [one.text for one in self.reader.components(row, self.profiles)[0]]
            for row in lessons.rows.tolist()
        ]

    def explained(self, explainer: Explainer) -> Selections:
        selections, seconds = [], []
        for request, place in zip(self.requests, self.places, strict=True):
            one, row, started = self.scored[request], self.lessons.rows[place], process_time()
            found = explainer.explain(Profile(reviews=one.reviews), one.liked, row, self.profiles)
            seconds.append(process_time() - started)
            selections.append([self.texts[place].index(evidence.text) for evidence in found])
        median, high = np.quantile(seconds, [0.5, 0.99]) * 1000
        print(f"A call takes {median:.1f} ms of CPU, and {high:.1f} at the 99th percentile.")
        return selections

    def embedded(self, data: Path) -> Floats:
        """The sentences by the default text encoder, on their principal axes."""
        folder = installed_encoder(data, EncoderSettings().text, "text", print)
        with closing(Embedder(data, "text", folder)) as embedder:
            part = embedder.embed([Item("", text) for own in self.texts for text in own])
        vectors = part.vectors[part.places].astype(np.float32)
        vectors -= vectors.mean(axis=0)
        axes = np.linalg.eigh(vectors.T @ vectors)[1][:, -2 * DIMENSIONS :]
        there = self.lessons.components[..., looks.LENGTH].numpy() > 0
        sentences = np.zeros((*there.shape, axes.shape[1]), np.float32)
        sentences[there] = unit(vectors @ axes)
        return sentences

    def tastes(self, sentences: Floats) -> Floats:
        """For each request, the mean sentence of its latest liked item, five, and all of them."""
        items = np.zeros((len(self.reader.items), sentences.shape[-1]), np.float32)
        items[self.lessons.rows] = unit(sentences.sum(axis=1))
        sums = [[items[one.liked[:n]].sum(axis=0) for n in looks.WINDOWS] for one in self.scored]
        return np.array([unit(np.array(own)) for own in sums])

    def judge(self, sentences: Floats, allowed: Mask, stopping: Mask) -> Judge:
        """It learns from the `allowed` cases that are not tested, less those that stop it."""
        taught = np.setdiff1d(np.flatnonzero(allowed), self.tested)
        stops = stopping[taught]
        with seeded(1):
            judge = Judge(self.lessons, sentences, self.tastes(sentences))
        judge.learn(torch.tensor(taught[~stops]), torch.tensor(taught[stops]))
        return judge

    def rivals(self, picked: Selections, sentences: Floats) -> dict[str, Selections]:
        """Each has as many sentences as the explainer's, and some also about as many words."""
        own, tastes = sentences[self.places], self.tastes(sentences)[self.requests, -1]
        merits = {
            "random": np.random.default_rng(0).random(own.shape[:2]),
            "most like the user's likes": np.einsum("cnd,cd->cn", own, tastes),
            "most like the item": np.einsum("cnd,cd->cn", own, own.sum(axis=1)),
        }
        words = self.lessons.components[self.places, :, looks.LENGTH].numpy() * looks.USUAL_WORDS
        return {
            name + suffix: list(map(partial(best, slack), merit, words, picked))
            for name, merit in merits.items()
            for suffix, slack in (("", inf), (", words ± 3", 3.5))
        }

    def by_user(self, values: Floats, kept: Mask) -> Score:
        users = np.unique(self.users[kept], return_inverse=True)[1]
        return Score.of(np.bincount(users, values[kept]) / np.bincount(users))

    def show_fidelity(self, judge: Judge, methods: dict[str, Selections], cases: Mask) -> None:
        kept, methods = cases[self.tested], methods | {"no sentence": [[] for _ in self.tested]}
        variance = float(self.lessons.scores[self.tested][kept].var())
        shares = {name: 1 - judge.judge(self.tested, s) / variance for name, s in methods.items()}
        for name, share in shares.items():
            own, lead = self.by_user(share, kept), self.by_user(shares["explainer"] - share, kept)
            print(
                f"  {name:42}R² {own.mean:.3f} ± {1.96 * own.error:.3f}   "
                f"the explainer leads by {lead.mean:+.3f} ± {1.96 * lead.error:.3f}"
            )

    def show_presentation(self, name: str, selections: Selections) -> None:
        components = self.lessons.components.numpy()
        chosen = [components[p, own] for p, own in zip(self.places, selections, strict=True)]
        means = np.array([rows.mean(axis=0) for rows in chosen])
        words = np.mean([rows[:, looks.LENGTH].sum() for rows in chosen]) * looks.USUAL_WORDS
        agreement = np.corrcoef(means[:, looks.SENTIMENT], self.lessons.scores[self.tested])[0, 1]
        print(
            f"  {name:42}{np.mean([len(rows) for rows in chosen]):.2f} sentences, {words:.1f} "
            f"words, reading ease {100 * means[:, looks.READABILITY].mean():.0f}, "
            f"sentiment's correlation with the score {agreement:+.2f}"
        )

    def show_samples(self, picked: Selections) -> None:
        for case in np.random.default_rng(0).choice(len(picked), SAMPLES, replace=False):
            print(f"  score {self.lessons.scores[self.tested[case]]:+.1f}")
            for place in picked[case]:
                print(f"    {self.texts[self.places[case]][place]}")


def best(slack: float, merits: Floats, words: Floats, picked: list[int]) -> list[int]:
    """For each picked sentence, the best of those that are within so many words of it."""
    chosen: list[int] = []
    for place in picked:
        excess = np.where(words > 0, (np.abs(words - words[place]) - slack).clip(0), inf)
        excess[chosen] = inf
        chosen.append(int(np.lexsort((-merits, excess))[0]))
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("reviews", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--fold", type=int, choices=(1, 2, 3), default=1, help="of users to test on"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if not bundle_names(data := arguments.data):
        import_files(data, reviews=arguments.reviews)
        (data / SETTINGS_FILE).write_text("[models]\naspects = false\n")
        train(data)
    with tempfile.TemporaryDirectory() as folder:
        study = Study(data, arguments.fold, Path(folder))
        picked = study.explained(Explainer(Path(folder)))
    encoded = study.embedded(data)
    methods = {"explainer": picked} | study.rivals(picked, encoded)
    print(f"{len(picked):,} cases of {study.users.max() + 1} held-out users, with 95% intervals")
    rows, users = study.lessons.rows[study.lessons.places], study.lessons.user_keys
    odd, every = rows % 2 == 1, np.ones(len(rows), bool)
    print("Fidelity, by a judge that learned from every item")
    study.show_fidelity(study.judge(encoded, every, users // 4 % 10 == 0), methods, every)
    print("On half of the items, by a judge that learned from the other half")
    study.show_fidelity(study.judge(encoded, ~odd, rows % 10 == 8), methods, odd)
    print("Presentation")
    for name, selections in methods.items():
        study.show_presentation(name, selections)
    print("Samples")
    study.show_samples(picked)


if __name__ == "__main__":
    main()
