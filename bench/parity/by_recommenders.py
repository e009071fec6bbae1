# mypy: disable-error-code="import-not-found"
"""Microsoft Recommenders' DKN for `bench.parity`. It needs TensorFlow 2.15 and NumPy 1.

Like Palate's, it has no pre-trained words. Its entity vectors start at random and are trained.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from recommenders.models.deeprec.deeprec_utils import create_hparams
from recommenders.models.deeprec.io.dkn_iterator import DKNTextIterator
from recommenders.models.deeprec.models.dkn import DKN

from bench.parity.data import Scores, Split, Table, auc, histories
from palate.bundle.second_pass import HISTORY
from palate.training.models.second_pass.entity_linking import Linker, words_of

_WORDS, _DIMENSIONS, _EPOCHS, _PATIENCE = 10, 100, 10, 2
_SETTINGS = {
    "doc_size": _WORDS, "history_size": HISTORY, "dim": _DIMENSIONS, "entity_dim": _DIMENSIONS,
    "use_entity": True, "use_context": False, "filter_sizes": [1, 2, 3], "num_filters": 100,
    "attention_layer_sizes": 100, "attention_activation": "relu", "layer_sizes": [300],
    "activation": ["sigmoid"], "enable_BN": True, "init_method": "uniform", "init_value": 0.1,
    "learning_rate": 0.0005, "batch_size": 100, "method": "classification", "loss": "log_loss",
}  # fmt: skip


def train(name: str, split: Split, seed: int, mode: str) -> Callable[[Table], Scores]:
    random = np.random.default_rng(seed)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sizes = {"word": _write_titles(split, folder / "news"), "entity": len(split.entities) + 1}
        settings = _SETTINGS | {
            "news_feature_file": f"{folder}/news",
            "user_history_file": f"{folder}/users",
        }
        for kind, size in sizes.items():
            np.save(folder / kind, random.normal(0, 0.1, (size, _DIMENSIONS)).astype(np.float32))
            settings |= {f"{kind}_size": size, f"{kind}Emb_file": f"{folder}/{kind}.npy"}
        _write_pairs(split, random.permutation(split.train), folder)
        model = DKN(create_hparams(settings), DKNTextIterator)

        def predict(part: str) -> Scores:
            model.predict(f"{folder}/{part}", f"{folder}/scores")
            return np.loadtxt(folder / "scores", np.float32)

        best, kept, waited = 0.0, {}, 0
        for _ in range(_EPOCHS):
            for batch, *_ in model.iterator.load_data_from_file(f"{folder}/train"):
                model.train(model.sess, batch)
            valid, waited = predict("valid"), waited + 1
            if (found := auc(split.valid, valid)) > best:
                best, waited = found, 0
                kept = {split.valid.tobytes(): valid, split.test.tobytes(): predict("test")}
            if waited == _PATIENCE:
                break
    return lambda pairs: kept[pairs.tobytes()]


def _write_titles(split: Split, path: Path) -> int:
    """Returns the size of the vocabulary."""
    numbers, linker, lines = {"": 0}, Linker(split.entities, len(split.titles)), []
    for row, title in enumerate(split.titles):
        words = words_of(title)[:_WORDS]
        columns = (
            [numbers.setdefault(word, len(numbers)) for word in words],
            [entity + 1 for entity in linker.link(words)],
        )
        padded = (",".join(map(str, column + [0] * (_WORDS - len(words)))) for column in columns)
        lines.append(f"{row} {' '.join(padded)}\n")
    path.write_text("".join(lines))
    return len(numbers)


def _write_pairs(split: Split, shuffled: Table, folder: Path) -> None:
    """Each pair has a user of its own, so that no history holds its candidate."""
    users: list[str] = []
    for part, pairs in {"train": shuffled, "valid": split.valid, "test": split.test}.items():
        lines = []
        for pair, liked in zip(pairs, histories(split, pairs, HISTORY), strict=True):
            lines.append(f"{pair[0]} {len(users)} {pair[2]}\n")
            users.append(f"{len(users)} {','.join(map(str, liked[liked < len(split.titles)]))}\n")
        (folder / part).write_text("".join(lines))
    (folder / "users").write_text("".join(users))
