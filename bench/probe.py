"""The user vector under a linear probe with 5% of labels. `python -m bench.probe DATA`

DATA has a bundle with the user model, and users with an age and a gender.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import json
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit

from palate.bundle.bundle import SEQUENCE_FOLDER, SNAPSHOT_FOLDER, load_bundle
from palate.bundle.inference import declared_value
from palate.bundle.sequences import GAPS, LENGTH, StepReader, Vocabulary
from palate.bundle.shelf import bundle_folder, bundle_names
from palate.bundle.spaces import VOCABULARY_FILE, user_vector
from palate.config import load_settings
from palate.feed.ranking import Ranking
from palate.records import Floats, Rows, Table, key_of
from palate.state.columns import copied_columns, open_columns
from palate.state.counters import ActionWeights
from palate.state.profiles import ENTRY
from palate.storage.store import Store
from palate.training.dataset import read_dataset
from palate.training.loop import seeded
from palate.training.models.sequence_net import SequenceNet, Served

LABELLED, SPLITS = 0.05, 20


def untrained(folder: Path, ranking: Ranking, histories: list[tuple[Table, Rows]]) -> Floats:
    """The same net before its first step. It already reads the items' content vectors."""
    words = json.decode((folder / SEQUENCE_FOLDER / VOCABULARY_FILE).read_bytes(), type=Vocabulary)
    items, reader = ranking.columns.items[: words.items], StepReader(words)
    content = torch.from_numpy(items["content"] * items["content_scale"][:, None])
    with seeded(), torch.no_grad():
        net = Served(SequenceNet(content, words.token_count, words.action_count, GAPS))
        steps = (reader.read(*history, b"").steps[None, -LENGTH:] for history in histories)
        return np.array([net(torch.from_numpy(own))[1].numpy() for own in steps])


def tf_idf(documents: list[list[str]]) -> Any:
    return TfidfVectorizer(analyzer=list, sublinear_tf=True, min_df=2).fit_transform(documents)


def probe(inputs: Any, labels: np.ndarray) -> np.ndarray:
    """The AUC of each split, as the mean of each class against the rest."""
    splits, aucs = StratifiedShuffleSplit(SPLITS, train_size=LABELLED, random_state=0), []
    classes = np.unique(labels)
    for known, tested in splits.split(labels, labels):
        with warnings.catch_warnings(action="ignore"):
            model = LogisticRegressionCV(Cs=np.logspace(-2, 2, 5), cv=3, scoring="neg_log_loss")
            chances = model.fit(inputs[known], labels[known]).predict_proba(inputs[tested])
        aucs.append(roc_auc_score(labels[tested, None] == classes, chances))
    return np.array(aucs)


def standardised(vectors: Floats) -> Floats:
    """To a length near 1, as the TF-IDF rows have, so that one range of penalties suits all."""
    return (vectors - vectors.mean(axis=0)) / vectors.std(axis=0) / vectors.shape[1] ** 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description="Probe the user vector for age and gender.")
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    store, folder = Store(data), bundle_folder(data, bundle_names(data)[0])
    assert folder
    columns = copied_columns(open_columns(folder / SNAPSHOT_FOLDER), None)
    ranking = Ranking(columns, load_bundle(folder), ActionWeights(load_settings(data)))
    dataset = read_dataset(store)
    profiles = [ranking.current(store.profile(key)) for key in dataset.users]
    entries = [np.frombuffer(profile.history, ENTRY) for profile in profiles]
    histories = [(own, ranking.tables.find(own["item"].copy())) for own in entries]
    words = {
        key_of(item.item_id): [*item.title.lower().split(), *item.categories]
        for item in dataset.items.values()
    }
    inputs = {
        "user vector": standardised(np.array([user_vector(p.learned) for p in profiles])),
        "untrained encoder": standardised(untrained(folder, ranking, histories)),
        "TF-IDF of items": tf_idf([list(map(str, rows)) for _, rows in histories]),
        "TF-IDF of words": tf_idf([[w for k in own["item"] for w in words[k]] for own in entries]),
    }
    for trait in ("gender", "age"):
        labels = np.array([declared_value(user, trait) for user in dataset.users.values()])
        aucs = {name: probe(values, labels) for name, values in inputs.items()}
        print(
            f"\n{trait}: AUC over {SPLITS} splits of {len(labels):,} users, and the vector's lead"
        )
        for name, own in aucs.items():
            lead = aucs["user vector"] - own
            error = 1.96 * lead.std(ddof=1) / SPLITS**0.5
            print(f"{name:20}{own.mean():7.3f}{lead.mean():+8.3f} ± {error:.3f}", flush=True)


if __name__ == "__main__":
    main()
