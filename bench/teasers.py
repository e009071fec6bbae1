"""The teaser writer on Upworthy's headline tests: python -m bench.teasers exploratory.csv.gz

The product's own code trains on one part of the stories, a judge of another architecture on a
second, and all figures come from the third. Every CTR here is a model's estimate.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.linear_model import RidgeCV

from bench.ratios import ratio_of_sums
from bench.teasers_data import read_parts
from palate.records import Floats, Item
from palate.training.encoders.originals import TextOriginal
from palate.training.encoders.sources import model_folder
from palate.training.loop import Fitted
from palate.training.teasers.network import Network
from palate.training.teasers.reward import Comparison
from palate.training.teasers.reward_fitting import fit_reward
from palate.training.teasers.run import DEFAULT_MODEL, DRAFTS_FOR_EACH
from palate.training.teasers.teaching import POLICY_RATE, Teacher
from palate.training.teasers.writer import Draft, Writer, best_distinct, overlap, save_writer

Scorer = Callable[[Sequence[str]], Floats]
_JUDGE = "sentence-transformers/all-MiniLM-L6-v2"
_COUNT = 3


class Judge:
    """Ridge regression of log CTR, less its test's mean, on sentence vectors."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._encoder = TextOriginal(model_folder(Path(), _JUDGE)).eval()
        arms = [arm for comparison in comparisons for arm in comparison]
        logs = [np.log((arm.clicks + 0.5) / arm.shown) for arm in arms]
        table = np.column_stack([self._vectors([arm.text for arm in arms]), logs])
        groups = np.split(table, np.cumsum([len(each) for each in comparisons])[:-1])
        table = np.concatenate([group - group.mean(0) for group in groups])
        # Leaving a row out leaves its test in, so whole tests are left out to choose the penalty.
        folds = np.repeat(np.arange(len(groups)) % 5, [len(group) for group in groups])
        splits = [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in range(5)]
        self._ridge = RidgeCV([1, 3, 10, 30], cv=splits).fit(table[:, :-1], table[:, -1])

    def __call__(self, texts: Sequence[str]) -> Floats:
        return self._ridge.predict(self._vectors(texts))

    @torch.no_grad()
    def _vectors(self, texts: Sequence[str]) -> Floats:
        order = np.argsort([len(text) for text in texts])
        parts = np.array_split(order, len(order) // 64 + 1)
        vectors = torch.cat([self._encoder.vectors([texts[n] for n in part]) for part in parts])
        return vectors.numpy()[np.argsort(order)]


def show_accuracy(name: str, scorer: Scorer, comparisons: Sequence[Comparison]) -> None:
    scores = iter(scorer([arm.text for comparison in comparisons for arm in comparison]))
    pairs = []
    for test, comparison in enumerate(comparisons):
        for (a, first), (b, second) in combinations([(arm, next(scores)) for arm in comparison], 2):
            pooled = (a.clicks + b.clicks) / (a.shown + b.shown)
            gap = a.clicks / a.shown - b.clicks / b.shown
            if gap:
                z = abs(gap) / (pooled * (1 - pooled) * (1 / a.shown + 1 / b.shown)) ** 0.5
                pairs.append((test, z, (1 + np.sign(gap * (first - second))) / 2))
    tests, clarity, right = np.array(pairs).T
    for label, kept in (
        ("all pairs", clarity > 0),
        ("pairs that differ at p < 0.05", clarity > 1.96),
    ):
        sums, counts = (np.bincount(tests.astype(int), w) for w in (right * kept, kept))
        mean, low, high = ratio_of_sums(sums, counts)
        print(f"{name}, {label}: {mean:.1%} ({low:.1%} to {high:.1%}) of {kept.sum():,}")


def show_lift(label: str, scorer: Scorer, new: list[list[str]], old: list[list[str]]) -> None:
    """Over the stories for which both have something."""
    both = [(a, b) for a, b in zip(new, old, strict=True) if a and b]
    scores = iter(scorer([text for pair in both for side in pair for text in side]))
    means = np.array([[np.mean([next(scores) for _ in side]) for side in pair] for pair in both])
    mean, low, high = np.expm1(ratio_of_sums(means[:, 0] - means[:, 1]))
    print(f"  {label}: {mean:+.1%} ({low:+.1%} to {high:+.1%}), {len(both)} stories")


def describe(name: str, drafts: list[list[Draft]], teasers: list[list[str]]) -> None:
    faults = Counter(draft.fault or "passed" for each in drafts for draft in each)
    print(name, *(f"{fault} {n / faults.total():.1%}," for fault, n in faults.most_common()))
    words = [text.lower().split() for each in teasers for text in each]
    pairs = [pair for each in words for pair in pairwise(each)]
    alike = [overlap(*pair) for each in teasers for pair in combinations(each, 2)]
    opening, uses = Counter(" ".join(each[:2]) for each in words).most_common(1)[0]
    print(
        f"  {len(words) / len(teasers):.2f} teasers a story, none for "
        f"{teasers.count([]) / len(teasers):.1%}; {sum(map(len, words)) / len(words):.1f} words; "
        f"overlap within a story {np.mean(alike):.2f}; distinct word pairs "
        f"{len(set(pairs)) / len(pairs):.0%}; {uses / len(words):.0%} open with {opening!r}"
    )


def trained(network: Network, file: Path, train: Callable[[], Fitted]) -> None:
    if not file.exists():
        started = time.process_time()
        print(f"{file.stem}: {train()}, {time.process_time() - started:.0f} CPU s", flush=True)
        save_file(network.continuer.state_dict(), file)
    network.continuer.load_state_dict(load_file(file))


def measure(path: Path, keep: Path, stories: int | None) -> None:
    own, other, test = read_parts(path)
    print("Stories and comparisons:", [(len(a), len(b)) for a, b in (own, other, test)])
    network = Network(model_folder(Path(), DEFAULT_MODEL))
    teacher = Teacher(network, [item for story in own.stories for item in story])
    weights, judge = fit_reward(own.comparisons, teacher.gists).weights, Judge(other.comparisons)

    def rewarder(texts: Sequence[str]) -> Floats:
        return teacher.gists(texts) @ weights

    show_accuracy("Reward model", rewarder, test.comparisons)
    show_accuracy("Judge", judge, test.comparisons)
    items: list[Item] = [story[0] for story in test.stories[:stories]]
    items.sort(key=lambda item: len(item.text))
    drafts, teasers, steps = {}, {}, teacher.policy_steps
    for name, train in (
        ("likelihood-only", partial(teacher.imitate, steps, rate=POLICY_RATE)),
        ("policy-gradient", partial(teacher.reinforce, weights, steps)),
    ):
        first = partial(teacher.imitate, teacher.imitation_steps)
        trained(network, keep / "likelihood.safetensors", first)
        trained(network, keep / f"{name}.safetensors", train)
        save_writer(keep / name, network.exported(), network.tokenizer, teacher.knowledge(weights))
        writer, random, started = Writer(keep / name), np.random.default_rng(0), time.process_time()
        drafts[name] = list(writer.drafts(items, DRAFTS_FOR_EACH * _COUNT, random))
        print(f"Writing took {(time.process_time() - started) / len(items):.2f} CPU s an item")
        pairs = zip(items, drafts[name], strict=True)
        teasers[name] = [best_distinct(each, [item.title], _COUNT) for item, each in pairs]
        describe(f"{name} drafts:", drafts[name], teasers[name])
    old, new = (
        [[d.text for d in own if not d.fault][:3] for own in each] for each in drafts.values()
    )
    written = teasers["policy-gradient"]
    for name, scorer in ("judge", judge), ("reward model", rewarder):
        print(f"Predicted CTR under the {name}, policy gradient against")
        show_lift("likelihood only, first drafts that pass", scorer, new, old)
        show_lift("likelihood only, teasers", scorer, written, teasers["likelihood-only"])
        show_lift("an editor's headline, teasers", scorer, written, [[i.title] for i in items])
    for place in range(0, len(items), max(len(items) // 12, 1)):
        print(f"\n{items[place].text}\n  editor: {items[place].title}")
        for name, each in teasers.items():
            print(*(f"  {name}: {text}" for text in each[place]), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", type=Path, help="the archive as gzipped CSV")
    parser.add_argument("--stories", type=int, help="to write for (default: all)")
    parser.add_argument("--keep", type=Path, help="a folder for the weights, to resume from")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        keep = arguments.keep or Path(scratch)
        keep.mkdir(parents=True, exist_ok=True)
        measure(arguments.tests, keep, arguments.stories)


if __name__ == "__main__":
    main()
