"""DEAML as it is served, against biased matrix factorisation and Cornac's EFM.

python -m bench.aspects amazon-toys [--cornac PYTHON] [--tune]

The folder has rating.csv.gz and sentiment.txt.gz, as Cornac distributes them. PYTHON has Cornac.
With --tune, variations of DEAML are scored on the validation ratings instead.
"""

import argparse
import gzip
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import NamedTuple

import numpy as np
import torch
from msgspec import json
from numpy.typing import NDArray

from palate._ext.aspects import MAX_NODES
from palate._ext.tables import LEARNED
from palate.bundle.aspects.model import Aspects
from palate.bundle.spaces import packed, unpacked
from palate.records import Reals, Review, key_of
from palate.storage.reviews import with_reviews
from palate.training.models.aspects.deaml import AGREEMENT, Deaml
from palate.training.models.aspects.evidence import Reviewed
from palate.training.models.aspects.features import Feature

TRAIN, VALIDATION, TEST = range(3)
AGREEMENTS = (AGREEMENT, 0, 10)
LOWER_BAR = 64  # steps of a byte of interest, which make 16 times
Names = list[list[str]]


class Data(NamedTuple):
    reviews: list[Review]  # oldest first. A text is just the features that it mentions
    moods: list[dict[str, int]]
    tuples: list[list[tuple[str, int]]]
    parts: NDArray[np.int64]
    rows: dict[int, int]

    def part(self, part: int) -> Iterator[tuple[Review, dict[str, int]]]:
        return ((self.reviews[at], self.moods[at]) for at in np.flatnonzero(self.parts == part))


def read(folder: Path) -> Data:
    """A random 70, 15 and 15 in a hundred; the unseen users' and items' few go to training."""
    said = {}
    with gzip.open(folder / "sentiment.txt.gz", "rt") as file:
        for user, item, *tuples in (line.strip().split(",") for line in file):
            said[user, item] = [(t.split(":")[0], int(t.split(":")[-1])) for t in tuples]
    with gzip.open(folder / "rating.csv.gz", "rt") as file:
        lines = sorted((line.split(",") for line in file), key=lambda cells: int(cells[3]))
    data = Data([], [], [], np.random.default_rng(0).choice(3, len(lines), p=[0.7, 0.15, 0.15]), {})
    for user, item, rating, time in lines:
        totals = defaultdict[str, int](int)
        for word, sign in (own := said.get((user, item), [])):
            totals[word] += sign
        text = ". ".join(totals)
        data.reviews.append(Review(key_of(user), key_of(item), int(time), float(rating), text))
        data.moods.append({word: (total > 0) - (total < 0) for word, total in totals.items()})
        data.tuples.append(own)
        data.rows.setdefault(key_of(item), len(data.rows))
    seen = {key for review, _ in data.part(TRAIN) for key in (review.user, review.item)}
    data.parts[[not {review.user, review.item} <= seen for review in data.reviews]] = TRAIN
    return data


def train(data: Data, agreement: float, folder: Path) -> Aspects:
    counts = Counter(word for _, moods in data.part(TRAIN) for word in moods)
    nodes = {word: node for node, (word, _) in enumerate(counts.most_common(MAX_NODES))}
    mentions = ({nodes[w]: sign for w, sign in own.items() if w in nodes} for own in data.moods)
    keys, known, started = np.array(list(data.rows)), data.parts == TRAIN, process_time()
    reviewed = Reviewed.of(data.reviews, mentions, len(nodes), keys)
    model = Deaml([Feature(word, (word,)) for word in nodes], {}, reviewed, known, keys)
    model.learn(agreement=agreement)
    model.save(folder, known)
    print(f"Agreement {agreement}: {process_time() - started:.0f} CPU seconds", flush=True)
    return Aspects(folder)


def serve(data: Data, aspects: Aspects, part: int) -> tuple[Reals, Names, Names]:
    """From a profile of the user's training reviews: each rating, its named features, and those
    that a far lower bar would name."""
    written, users = defaultdict(list), {}
    for review, _ in data.part(TRAIN):
        written[review.user].append(review)
    items, ratings, named, eager = unpacked(aspects.items), [], [], []
    for review, _ in data.part(part):
        if review.user not in users:
            own, learned = written[review.user], np.zeros(1, LEARNED)
            liked = np.array([data.rows[r.item] for r in own if r.rating >= 3][-50:], np.int32)
            vector, bias = aspects.rater(with_reviews(b"", own), liked, learned["interests"][0])
            profile = learned.tobytes()
            learned["interests"] = np.minimum(learned["interests"], 255 - LOWER_BAR) + LOWER_BAR
            users[review.user] = unpacked(packed(vector[None]))[0], bias, profile, learned.tobytes()
        (vector, bias, profile, keen), row = users[review.user], data.rows[review.item]
        ratings.append(bias + vector @ items[row])
        named += aspects.features(profile, np.array([row], np.int32))
        eager += aspects.features(keen, np.array([row], np.int32))
    pages, started = np.arange(len(items) // 4 * 4, dtype=np.int32).reshape(-1, 4), process_time()
    for rows in pages:
        aspects.features(keen, rows)
    print(f"  naming takes {1e6 * (process_time() - started) / pages.size:.2f} µs of CPU a row")
    return np.array(ratings), named, eager


def report_ratings(data: Data, part: int, predicted: Mapping[str, Reals]) -> None:
    truth = np.array([review.rating for review, _ in data.part(part)])
    errors = {name: (np.clip(each, 1, 5) - truth) ** 2 for name, each in predicted.items()}
    for name, squares in errors.items():
        rmse, gap = squares.mean() ** 0.5, squares - errors["DEAML"]
        spread = 1.96 * gap.std() / len(gap) ** 0.5 / (2 * rmse)
        print(
            f"  {name}: RMSE {rmse:.4f}, {rmse - errors['DEAML'].mean() ** 0.5:+.4f} ± {spread:.4f}"
        )


def report_features(data: Data, part: int, named: Sequence[list[str]]) -> None:
    """Every rival names as many as DEAML did. A node matches by its own word only."""
    everywhere = Counter(word for _, moods in data.part(TRAIN) for word in moods)
    by_item = defaultdict[int, list[dict[str, int]]](list)
    for review, moods in data.part(TRAIN):
        by_item[review.item].append(moods)

    def commonest(item: int, least_sign: int) -> list[str]:
        own = Counter(w for moods in by_item[item] for w in moods if moods[w] >= least_sign)
        return sorted(own, key=lambda word: (-own[word], -everywhere[word]))[:3]

    rivals = {item: (commonest(item, -1), commonest(item, 1)) for item in by_item}
    names = "DEAML", "the item's commonest", "its most praised", "the commonest of all"
    overall, hits, counts = [word for word, _ in everywhere.most_common(3)], [], []
    for (review, moods), ours in zip(data.part(part), named, strict=True):
        if ours:
            lists = [words[: len(ours)] for words in (ours, *rivals[review.item], overall)]
            hits.append([[sum(moods.get(w, -2) >= s for w in ws) for ws in lists] for s in (-1, 1)])
            counts.append(len(ours))
    print(f"  named {np.mean(counts):.2f} features for {len(counts):,} of {len(named):,} reviews")
    for verb, found in zip(
        ("mentioned", "praised"), np.array(hits).transpose(1, 2, 0), strict=True
    ):
        for name, own in zip(names, found, strict=True):
            share, gap = own.sum() / sum(counts), (own - found[0]) / np.mean(counts)
            spread = 1.96 * gap.std() / len(gap) ** 0.5
            print(f"  {verb}, {name}: {share:.4f}, {gap.mean():+.4f} ± {spread:.4f}")


def peers(data: Data, python: str, part: int, scratch: Path) -> dict[str, Reals]:
    table = [
        (str(review.user), str(review.item), review.rating, own, int(each))
        for review, own, each in zip(data.reviews, data.tuples, data.parts, strict=True)
    ]
    (scratch / "table.json").write_bytes(json.encode(table))
    script = Path(__file__).with_name("aspects_cornac.py")
    subprocess.run(
        [python, script, scratch / "table.json", str(part), scratch / "peers.npz"], check=True
    )
    return dict(np.load(scratch / "peers.npz"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cornac", metavar="PYTHON")
    parser.add_argument("--tune", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    data, part = read(arguments.folder), VALIDATION if arguments.tune else TEST
    for number, agreement in enumerate(AGREEMENTS if arguments.tune else AGREEMENTS[:1]):
        with TemporaryDirectory() as scratch:
            ratings, named, eager = serve(data, train(data, agreement, Path(scratch)), part)
            predicted = {"DEAML": ratings}
            if arguments.cornac and not number:
                predicted |= peers(data, arguments.cornac, part, Path(scratch))
        report_ratings(data, part, predicted)
        report_features(data, part, named)
        print("With a bar 16 times lower:")
        report_features(data, part, eager)


if __name__ == "__main__":
    main()
