"""Cornac's side of bench.aspects, which runs this with another Python. Each model takes the
setting that does best on the validation ratings."""

import json
import sys
from importlib import import_module
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np

TRAIN, VALIDATION = 0, 1
GRIDS: dict[str, list[dict[str, Any]]] = {
    "MF": [
        {"k": 16, "max_iter": epochs, "learning_rate": rate, "lambda_reg": penalty}
        for rate, epochs in ((0.005, 20), (0.005, 30), (0.005, 45), (0.002, 80))
        for penalty in (0.02, 0.1, 0.3)
    ],
    "EFM": [
        {
            "num_explicit_factors": factors,
            "num_latent_factors": factors,
            "lambda_x": explicit,
            "lambda_y": explicit,
            "lambda_u": penalty,
            "lambda_h": penalty,
            "max_iter": epochs,
        }
        for factors, explicit, penalty, epochs in (
            (8, 1, 0.01, 20),
            (32, 1, 0.01, 15),
            (32, 1, 0.01, 40),
            (32, 0.1, 0.01, 15),
            (32, 0.1, 0.05, 30),
            (64, 0.1, 0.01, 25),
        )
    ],
}


def main(table: str, part: str, output: str) -> None:
    cornac, rows = import_module("cornac"), json.loads(Path(table).read_bytes())
    parts = [[row for row in rows if row[4] == number] for number in range(3)]
    said = [
        (user, item, [(word, "", sign) for word, sign in own])
        for user, item, _, own, _ in parts[TRAIN]
        if own
    ]
    known = cornac.eval_methods.BaseMethod.from_splits(
        *([tuple(row[:3]) for row in parts[number]] for number in (TRAIN, VALIDATION)),
        sentiment=cornac.data.SentimentModality(data=said),
        seed=0,
    ).train_set

    def predict(model: Any, asked: list[Any]) -> Any:
        pairs = ((known.uid_map[row[0]], known.iid_map[row[1]]) for row in asked)
        return np.clip([model.score(*pair) for pair in pairs], 1, 5)

    truth, predicted = np.array([row[2] for row in parts[VALIDATION]]), {}
    for name, grid in GRIDS.items():
        least = np.inf
        for setting in grid:
            started = process_time()
            model = getattr(cornac.models, name)(seed=0, **setting).fit(known)
            error = np.mean((predict(model, parts[VALIDATION]) - truth) ** 2) ** 0.5
            print(f"{name} {setting}: {error:.4f} in {process_time() - started:.0f} s", flush=True)
            if error < least:
                least, predicted[name] = error, predict(model, parts[int(part)])
    np.savez(output, **predicted)


if __name__ == "__main__":
    main(*sys.argv[1:])
