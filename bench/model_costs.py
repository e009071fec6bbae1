"""What each optional model adds to GetFeed's CPU. `python -m bench.model_costs DATA SCRATCH`

DATA holds imported events. It is copied into SCRATCH and trained briefly for each model, since how
long a model has trained does not change its cost. The trees are always 300.
"""

import argparse
import os
import shutil
from pathlib import Path
from typing import get_args
from unittest.mock import patch

from bench.explaining import cpu_of
from bench.getfeed import LOAD_CORE, SERVER_CORE, Users
from bench.palate_server import palate_server
from bench.ratios import in_turns
from palate.bundle.shelf import bundle_names
from palate.config import SETTINGS_FILE, SecondPassModel
from palate.training.models.second_pass.blend import Blend
from palate.training.train import train

MODELS = {"default": "", "sequence": "sequence = true", "graph": 'graph = "transe"'} | {
    name: f'second_pass = "{name}"' for name in get_args(SecondPassModel)
}
ROUNDS = 5


def trained(data: Path, folder: Path, setting: str) -> Path:
    if not bundle_names(folder):
        shutil.copytree(data, folder, ignore=shutil.ignore_patterns("bundles", "live", "served"))
        settings = f"[ranker]\nearly_stopping = false\n[models]\nminutes = 0.1\n{setting}\n"
        (folder / SETTINGS_FILE).write_text(settings)
        # A second pass that adds nothing would be left out. Its weight has no cost.
        with patch(
            "palate.training.models.second_pass.train.fit_blend", return_value=Blend(0.1, 0, 1)
        ):
            train(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description="Time feeds with each optional model.")
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[1:])
    parser.add_argument("--train-only", action="store_true")
    arguments = parser.parse_args()
    default, *folders = (
        trained(arguments.data, arguments.scratch / name, MODELS[name])
        for name in ("default", *arguments.models)
    )
    if arguments.train_only:
        return
    os.sched_setaffinity(0, LOAD_CORE)
    users = Users(default)
    print(f"{'':12}{'CPU µs':>9}{'default':>9}{'ratio':>9}")
    with palate_server(default, SERVER_CORE) as usual:
        usual.settle()
        for folder in folders:
            with palate_server(folder, SERVER_CORE) as server:
                server.settle()
                own, plain, ratio = in_turns(cpu_of(server, users), cpu_of(usual, users), ROUNDS)
            print(f"{folder.name:12}{own:9,.0f}{plain:9,.0f}{ratio:9.2f}")


if __name__ == "__main__":
    main()
