"""Trains the user model on users' histories, and exports it."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch
from msgspec import json

from palate.bundle.sequences import GAPS, LENGTH, StepReader, Vocabulary
from palate.bundle.spaces import MODEL_FILE, VOCABULARY_FILE
from palate.progress import Say
from palate.records import END_OF_TIME, Floats, Keys, Mask, Rows
from palate.training.histories import Histories, Likes
from palate.training.loop import seeded
from palate.training.models.query_log import LEAST_TYPISTS
from palate.training.models.sequence.lessons import Sequences, teach, teach_more
from palate.training.models.sequence.network import SequenceNet, Served
from palate.training.models.spaces import save_space
from palate.training.tracing import traced

LEAST_LIKES = 500
_MOST_USERS = 300_000
_SAMPLED_USERS = 200
_MOST_TERMS = 20_000
SHARE_AGAIN = 0.15  # of the time, for the likes that were held out at first


class SequenceTraining:
    """`rows` has one for each entry of the histories, and `content` one for each known item."""

    def __init__(
        self, histories: Histories, rows: Rows, likes: Likes, content: Floats, repeats: bool
    ) -> None:
        self._histories, self._rows, self._likes, self._repeats = histories, rows, likes, repeats
        searches = histories.searches[
            ~np.isin(histories.searches["key"], histories.entries["item"])
        ]
        searchers = Counter(np.unique(searches[["user", "key"]])["key"].tolist())
        terms = [key for key, count in searchers.most_common(_MOST_TERMS) if count >= LEAST_TYPISTS]
        actions = np.unique(histories.entries["action"]).tolist()
        self._vocabulary = vocabulary = Vocabulary(len(content), actions, sorted(terms))
        self._random, self._steps = np.random.default_rng(0), 0
        with seeded():
            self.net = SequenceNet(
                torch.from_numpy(content), vocabulary.token_count, vocabulary.action_count, GAPS
            )

    def fit(self, held_out: Mask, seconds: float, folder: Path, say: Say) -> bool:
        """Each history is read up to its first held-out like."""
        ends = self._histories.starts[1:].copy()
        np.minimum.at(ends, self._likes.users[held_out], self._likes.places[held_out])
        sequences = self.sequences(ends)
        if (count := np.count_nonzero(sequences.liked)) < LEAST_LIKES:
            say(
                f"Skipped the user model: it needs {LEAST_LIKES} likes that follow another "
                f"event, and has {count}."
            )
            return False
        fitted = teach(
            self.net, sequences, self._repeats, seconds * (1 - SHARE_AGAIN), self._random
        )
        self._steps = fitted.steps
        say(f"The user model trained for {fitted.steps:,} steps, to an NDCG of {-fitted.loss:.3f}.")
        self._export(sequences, folder)
        return True

    def catch_up(self, seconds: float, folder: Path) -> None:
        """Go on with every like."""
        sequences, steps = self.sequences(self._histories.starts[1:]), self._steps * SHARE_AGAIN
        teach_more(
            self.net, sequences, self._repeats, seconds * SHARE_AGAIN, self._random, 1 + int(steps)
        )
        self._export(sequences, folder)

    def sequences(self, ends: Keys) -> Sequences:
        histories, reader = self._histories, StepReader(self._vocabulary)
        is_liked = np.zeros(len(self._rows), bool)
        is_liked[self._likes.places[self._likes.rows < self._vocabulary.items]] = True
        times = np.append(histories.entries["time"], END_OF_TIME)
        steps, liked = [np.zeros((0, 3), np.int32)], [np.zeros(0, bool)]
        for user, (first, end) in enumerate(
            zip(histories.starts, ends[:_MOST_USERS], strict=False)
        ):
            until = times[end] if end < histories.starts[user + 1] else END_OF_TIME
            searches = histories.searches_of(int(histories.user_keys[user]), until)
            own = reader.read(histories.entries[first:end], self._rows[first:end], searches)
            if len(own.steps) > 1:
                steps.append(own.steps)
                liked.append(
                    np.append(is_liked[first:end], False)[own.entries.clip(0, end - first)]
                )
                liked[-1][0] = False
        bounds = np.cumsum([len(own) for own in steps])
        return Sequences(np.concatenate(steps), np.concatenate(liked), bounds[:-1], bounds[1:])

    def _export(self, sequences: Sequences, folder: Path) -> None:
        bounds = zip(sequences.starts[:_SAMPLED_USERS], sequences.ends, strict=False)
        samples = [sequences.steps[max(first, end - LENGTH) : end] for first, end in bounds]
        export(self.net, self._vocabulary, samples, folder)


def export(net: SequenceNet, vocabulary: Vocabulary, samples: list[Rows], folder: Path) -> None:
    """`samples` are some users' steps, for which the index is tuned."""
    served, example = Served(net), {"steps": torch.zeros((1, 5, 3), dtype=torch.int32)}
    (folder / MODEL_FILE).write_bytes(traced(served, example, ["user"], {"steps": {1: "n"}}))
    (folder / VOCABULARY_FILE).write_bytes(json.encode(vocabulary))
    with torch.no_grad():
        users = torch.stack([served(torch.from_numpy(steps[None]))[0] for steps in samples])
    save_space(served.table[: vocabulary.items].numpy(), folder, users.numpy())
