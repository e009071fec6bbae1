"""The user vector under a linear probe with 5% of labels. `python -m bench.probe DATA`

DATA has a bundle with the user model, and users with an age and a gender.
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from msgspec import json
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit

from palate.bundle.bundle import SEQUENCE_FOLDER
from palate.bundle.inference import declared_value
from palate.bundle.sequences import GAPS, Vocabulary
from palate.bundle.spaces import VOCABULARY_FILE, UserModel
from palate.feed.ranking import Ranking
from palate.records import Floats, key_of
from palate.state.tastes import history_of
from palate.storage.opening import open_store
from palate.training.dataset import read_dataset
from palate.training.loop import seeded
from palate.training.models.sequence.network import SequenceNet
from palate.training.models.sequence.train import export
from palate.training.saved import current_folder, current_ranking

LABELLED, SPLITS = 0.05, 20


def untrained(folder: Path, ranking: Ranking) -> UserModel:
    """The same net before its first step. It already reads the items' content vectors."""
    words = json.decode((folder / SEQUENCE_FOLDER / VOCABULARY_FILE).read_bytes(), type=Vocabulary)
    items = ranking.columns.items[: words.items]
    content = torch.from_numpy(items["content"] * items["content_scale"][:, None])
    with seeded(), TemporaryDirectory() as scratch:
        net = SequenceNet(content, words.token_count, words.action_count, GAPS)
        export(net, words, [np.zeros((1, 3), np.int32)], Path(scratch))
        return UserModel(Path(scratch))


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
    store, folder, ranking = open_store(data), current_folder(data), current_ranking(data)
    dataset = read_dataset(store)
    histories = [history_of(store.profile(key), ranking.tables) for key in dataset.users]
    assert ranking.bundle.sequence
    models = {
        "user vector": ranking.bundle.sequence,
        "untrained encoder": untrained(folder, ranking),
    }
    words = {
        key_of(item.item_id): [*item.title.lower().split(), *item.categories]
        for item in dataset.items.values()
    }
    inputs = {
        name: standardised(np.array([model.summary(*own, b"") for own in histories]))
        for name, model in models.items()
    } | {
        "TF-IDF of items": tf_idf([list(map(str, rows)) for _, rows in histories]),
        "TF-IDF of words": tf_idf(
            [[w for k in own["item"] for w in words[k]] for own, _ in histories]
        ),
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
