"""Trains a HURA network for each trait on the users who declared it; keeps those with skill."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from msgspec import json

from palate.bundle.inference import (
    AGE,
    GENDER,
    QUERY,
    QUERY_WORDS,
    TRAITS_FILE,
    VOCABULARY_FILE,
    Hashes,
    Trait,
    WordNumbers,
    declared_value,
    word_numbers,
)
from palate.config import nearest
from palate.errors import InputError
from palate.ingest.rules import quoted
from palate.ingest.spellings import is_absent
from palate.progress import Say
from palate.records import END_OF_TIME, User
from palate.state.queries import MAX_QUERIES
from palate.training.models.hura.lessons import Labelled, judged, train_network
from palate.training.models.query_log import LEAST_TYPISTS, QueryLog
from palate.training.tracing import traced

LEAST_LABELS = 200
_LEAST_OF_A_VALUE = 20
_MOST_VALUES = 64
_MOST_WORDS = 50_000
_MOST_USERS = 200_000
_MOST_CHECKED = 4_000
_QUERIES_READ = 4 * MAX_QUERIES
_SURE = 1 / 3  # of the way from a value's share of users to certainty
_TRAINED, _CHECKED, _HELD_OUT = range(3)


def fit_inference(
    traits: Sequence[str],
    users: Mapping[int, User],
    log: QueryLog,
    seconds: float,
    folder: Path,
    say: Say,
) -> None:
    """Writes what `bundle.inference` loads, or nothing if no trait can be inferred."""
    check_traits(traits, users)
    traits, deadline = list(dict.fromkeys(traits)), monotonic() + seconds
    packed: dict[int, bytes] = {}
    for key in sorted(users):  # keys are hashes, so the first are a fair sample
        labelled = len(packed) < _MOST_USERS and any(_label(users[key], t) for t in traits)
        if labelled and (queries := log.at(key, END_OF_TIME, _QUERIES_READ)):
            packed[key] = queries
    vocabulary = _common_words([own for key, own in packed.items() if _part(key) == _TRAINED])
    read = {key: word_numbers(own, vocabulary) for key, own in packed.items() if len(vocabulary)}
    kept = []
    for number, name in enumerate(traits):
        labels = {key: _label(users[key], name) for key, words in read.items() if len(words)}
        labels = {key: label for key, label in labels.items() if label}
        share = max((deadline - monotonic()) / (len(traits) - number), 1e-3)
        path = folder / f"inference-{number}.onnx"
        if trait := _fit_trait(name, labels, read, len(vocabulary), share, path, say):
            kept.append(trait)
    if kept:
        np.save(folder / VOCABULARY_FILE, vocabulary)
        (folder / TRAITS_FILE).write_bytes(json.encode(kept))


def check_traits(traits: Sequence[str], users: Mapping[int, User]) -> None:
    names = {AGE, GENDER}.union(*(user.attributes for user in users.values()))
    known = {name for name in names if any(declared_value(u, name) for u in users.values())}
    for trait in traits:
        if trait not in known:
            hint = f"did you mean {quoted(nearest(trait, known))}? Else " if known else ""
            raise InputError(
                f"models.infer: no user has declared {quoted(trait)}; {hint}"
                "import users who have, for the model to learn from"
            )


def _part(user_key: int) -> int:
    return {0: _CHECKED, 1: _HELD_OUT}.get(user_key % 7, _TRAINED)


def _label(user: User, trait: str) -> str:
    value = declared_value(user, trait)
    # "none" and "no" may well be answers: of a pet, say.
    return "" if is_absent(value) and value.strip().lower() != "none" else value


def _common_words(users_queries: Sequence[bytes]) -> Hashes:
    typed = [np.unique(np.frombuffer(own, QUERY)["words"]) for own in users_queries]
    words, typists = np.unique(np.concatenate([np.zeros(0, np.uint32), *typed]), return_counts=True)
    common = np.flatnonzero((typists >= LEAST_TYPISTS) & (words != 0))
    return np.sort(words[common[np.argsort(-typists[common], kind="stable")[:_MOST_WORDS]]])


def _fit_trait(
    name: str,
    labels: Mapping[int, str],
    queries: Mapping[int, WordNumbers],
    words: int,
    seconds: float,
    path: Path,
    say: Say,
) -> Trait | None:
    skipped = f"Skipped inferring {quoted(name)}"
    if len(labels) < LEAST_LABELS:
        say(
            f"{skipped}: it needs {LEAST_LABELS} users who declared it and have searched for "
            f"common words, and has {len(labels)}."
        )
        return None
    counts = Counter(labels.values()).most_common(_MOST_VALUES)
    values = sorted(value for value, count in counts if count >= _LEAST_OF_A_VALUE)
    if len(values) < 2:
        say(f"{skipped}: it needs two values with {_LEAST_OF_A_VALUE} searching users each.")
        return None
    numbers = {value: number for number, value in enumerate(values)}
    classes = np.array([numbers.get(label, len(values)) for label in labels.values()])
    everyone = Labelled([queries[key] for key in labels], classes)
    parts = np.array([_part(key) for key in labels])
    trained = everyone.some(np.flatnonzero(parts == _TRAINED))
    checked, held_out = (
        everyone.some(np.flatnonzero(parts == part)[:_MOST_CHECKED])
        for part in (_CHECKED, _HELD_OUT)
    )
    priors = np.bincount(trained.classes, minlength=classes.max() + 1) + 1.0
    priors /= priors.sum()
    served = train_network(
        f"learning {quoted(name)}", trained, checked, words, torch.from_numpy(priors), seconds
    )
    score, blind, skilled = judged(served, held_out.latest())
    figures = (
        f"macro-F1 on {len(held_out.classes):,} held-out users is {score:.2f}, "
        f"against {blind:.2f} for the majority class"
    )
    if not skilled:
        say(f"{skipped}: queries do not clearly tell it; {figures}.")
        return None
    say(f"Inferring {quoted(name)} from queries: {figures}.")
    example = {"words": torch.ones(2, QUERY_WORDS, dtype=torch.int32)}
    path.write_bytes(traced(served, example, ["probabilities"], {"words": {0: "queries"}}))
    least = np.maximum(priors + (1 - priors) * _SURE, 0.5)
    return Trait(name, path.name, (*values, "")[: len(priors)], tuple(least.tolist()))
