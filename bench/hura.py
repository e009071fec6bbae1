"""Traits from stand-ins for search queries, as we know of no public query log with labels.

    python -m bench.hura reviews reviews.csv.gz   # a review's sentences are its writer's queries
    python -m bench.hura films DIR                # the titles that a user rated are their queries

DIR has MovieLens as users.csv, items.csv and events.csv.
"""

import argparse
import re
import tempfile
from math import inf
from pathlib import Path
from time import process_time

import duckdb
import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import f1_score

from palate.bundle.inference import QUERY, Inference, declared_value, load_inference, open_guesses
from palate.records import END_OF_TIME, EVENT, Events, User, key_of
from palate.training.dataset import Dataset
from palate.training.models.hura.train import fit_inference
from palate.training.models.query_log import QueryLog

Searchers = list[tuple[User, list[str]]]


def reviewers(path: Path) -> Searchers:
    query = """SELECT Age, concat_ws('. ', Title, "Review Text") FROM read_csv(?)
        WHERE "Review Text" IS NOT NULL"""
    rows = duckdb.execute(query, [str(path)]).fetchall()
    return [(User(str(n), age), re.split(r"[.!?]+", text)) for n, (age, text) in enumerate(rows)]


def viewers(folder: Path) -> Searchers:
    query = """SELECT user_id::VARCHAR, age, lower(gender), list(title ORDER BY timestamp, item_id)
        FROM read_csv(?) e JOIN read_csv(?) i USING (item_id) JOIN read_csv(?) u USING (user_id)
        WHERE title IS NOT NULL GROUP BY ALL ORDER BY 1"""
    files = [str(folder / f"{name}.csv") for name in ("events", "items", "users")]
    return [(User(*row[:3]), row[3]) for row in duckdb.execute(query, files).fetchall()]


def query_log(searchers: Searchers) -> QueryLog:
    """A query's time is its place among its user's."""
    queries = [query for _, own in searchers for query in own]
    table, counts = np.zeros(len(queries), EVENT), [len(own) for _, own in searchers]
    table["user"] = np.repeat([key_of(user.user_id) for user, _ in searchers], counts)
    table["time"], table["searched"] = np.concatenate(list(map(np.arange, counts))), True
    return QueryLog(Dataset(records=[Events(table.tobytes(), [], [], [], queries)]))


def words(queries: bytes) -> list[int]:
    return [word for word in np.frombuffer(queries, QUERY)["words"].ravel().tolist() if word]


def show(name: str, truth: np.ndarray, guessed: list[str]) -> None:
    score = f1_score(truth, guessed, average="macro")
    print(f"  {name:<32} macro-F1 {score:.3f}  accuracy {np.mean(truth == guessed):.3f}")


def show_hura(
    name: str, inference: Inference, truth: np.ndarray, asked: list[bytes], majority: str
) -> None:
    values, started = inference.traits[0].values, process_time()
    guesses = [open_guesses(None, inference.infer(queries)) for queries in asked]
    micros = (process_time() - started) / len(asked) * 1e6
    shares = map(inference.probabilities, asked)
    show(name, truth, [values[own[0].argmax()] if own else majority for own in shares])
    right = [own[0].value == value for own, value in zip(guesses, truth, strict=True) if own]
    print(
        f"    answers for {len(right) / len(asked):.1%}, rightly for "
        f"{sum(right) / max(len(right), 1):.1%} of them; {micros:.0f} µs a user"
    )


def compare(trait: str, users: dict[int, User], log: QueryLog) -> None:
    tested = [key for key in users if key % 5 == 0]
    trained = {key: user for key, user in users.items() if key % 5}
    labels = [declared_value(user, trait) for user in trained.values()]
    truth = np.array([declared_value(users[key], trait) for key in tested])
    latest, first_two = ([log.at(key, now) for key in tested] for now in (END_OF_TIME, 2))
    print(f"{trait}: {len(trained):,} users to learn from, {len(tested):,} to test on")
    majority = max(set(labels), key=labels.count)
    show("majority class", truth, [majority] * len(tested))
    tfidf = TfidfVectorizer(analyzer=list, min_df=5, sublinear_tf=True)
    rows = tfidf.fit_transform([words(log.at(key, END_OF_TIME)) for key in trained])
    linear = LogisticRegressionCV(
        Cs=[0.3, 1, 3],
        max_iter=300,
        l1_ratios=(0,),
        cv=3,
        scoring="neg_log_loss",
        use_legacy_attributes=False,
    ).fit(rows, labels)
    show("TF-IDF logistic regression", truth, linear.predict(tfidf.transform(map(words, latest))))
    show(
        "  from the first two queries",
        truth,
        linear.predict(tfidf.transform(map(words, first_two))),
    )
    with tempfile.TemporaryDirectory() as folder:
        started = process_time()
        fit_inference([trait], trained, log, inf, Path(folder), lambda line: print(f"  {line}"))
        print(f"  HURA trained in {process_time() - started:.0f} s of CPU")
        if inference := load_inference(Path(folder)):
            show_hura("HURA", inference, truth, latest, majority)
            show_hura("  from the first two queries", inference, truth, first_two, majority)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=("reviews", "films"))
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    films = arguments.kind == "films"
    searchers = viewers(arguments.path) if films else reviewers(arguments.path)
    users, log = {key_of(user.user_id): user for user, _ in searchers}, query_log(searchers)
    for trait in ("age", "gender") if films else ("age",):
        compare(trait, users, log)


if __name__ == "__main__":
    main()
