# mypy: disable-error-code="import-not-found"
"""RecBole's side of `bench.parity`: its models, trainers and defaults, stopped on the same AUC."""

from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.interaction import Interaction
from recbole.utils import get_model, get_trainer, init_seed

from bench.parity.data import Scores, Split, Table, auc

_NAMES = {"xdeepfm": "xDeepFM", "ripplenet": "RippleNet", "mkr": "MKR"}


def train(name: str, split: Split, seed: int, mode: str) -> Callable[[Table], Scores]:
    with TemporaryDirectory() as scratch, chdir(scratch):
        fields, settings = _write(split, on_fields=name == "xdeepfm")
        config = Config(_NAMES[name], "split", config_dict=settings)
        init_seed(seed, config["reproducibility"])
        dataset = create_dataset(config)
        batches = data_preparation(config, dataset)[0]
        model = get_model(_NAMES[name])(config, batches._dataset).to(config["device"])
        trainer = get_trainer(config["MODEL_TYPE"], _NAMES[name])(config, model)
        best: dict[str, Any] = {"auc": 0}

        @torch.no_grad()
        def score(pairs: Table) -> Scores:
            model.eval()
            columns = {
                field: dataset.token2id(field, column.astype(str))
                for field, column in zip(fields, pairs.T[1:], strict=False)
            }
            rows = Interaction(columns).to(config["device"])
            parts = (rows[first : first + 2048] for first in range(0, len(pairs), 2048))
            return torch.cat([model.predict(part) for part in parts]).cpu().numpy()

        def validate(*_: Any, **__: Any) -> tuple[float, dict[str, float]]:
            if (found := auc(split.valid, score(split.valid))) > best["auc"]:
                weights = {key: value.clone() for key, value in model.state_dict().items()}
                best.update(auc=found, weights=weights)
            return found, {"auc": found}

        trainer._valid_epoch = validate
        trainer.fit(batches, valid_data=True, verbose=False, saved=False)
        model.load_state_dict(best["weights"])
        return score


def _write(split: Split, on_fields: bool) -> tuple[list[str], dict[str, Any]]:
    """The graph models get the likes alone, and draw their own negatives."""
    Path("split").mkdir()
    count = split.train.shape[1] - 1 if on_fields else 2
    fields = ["user_id", "item_id", *(f"field{place}" for place in range(2, count))]

    def write(suffix: str, table: Table, names: list[str]) -> None:
        header = "\t".join(f"{name}:{'float' if name == 'label' else 'token'}" for name in names)
        np.savetxt(f"split/split.{suffix}", table, "%d", "\t", header=header, comments="")

    for part, pairs in zip(("train", "valid", "test"), split[:3], strict=True):
        if on_fields:
            write(f"{part}.inter", pairs, ["label", *fields])
        else:
            write(f"{part}.inter", pairs[pairs[:, 0] == 1, 1:3], fields)
    if not on_fields:
        write("kg", split.triples, ["head_id", "relation_id", "tail_id"])
        linked = np.intersect1d(split.triples[:, ::2], np.arange(len(split.titles)))
        write("link", np.stack([linked, linked], 1), ["item_id", "entity_id"])
    return fields, {
        "data_path": ".",
        "benchmark_filename": ["train", "valid", "test"],
        "load_col": None,
        "show_progress": False,
    }
