"""Parse, call, show. Commands import their libraries only when run, so --help is instant."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from palate.errors import PalateError

_COMMANDS = {
    "import": "read items, users and events from files",
    "train": "train a bundle on everything stored; a running server swaps it in",
    "encoder": "add, list and remove the models that read text and pictures",
    "evaluate": "measure the feed on held-out events, or estimate another from the log",
    "export": "write all that is stored, the ranker's rows or users' vectors, as Parquet",
    "experiment": "compare feeds or bundles on live users",
    "simulate": "run generated users against the real pipeline, and write a report",
    "serve": "answer gRPC calls",
    "feed": "show a user's feed from a running server",
    "explain": "show why a user's feed has an item, or why not",
    "console": "see a running server's feeds, health, bias and experiments in a browser",
    "teasers": "write and list other headlines for items",
    "key": "make, list and revoke API keys",
    "bundle": "list the bundles, or go back to an earlier one",
    "backup": "copy everything to a folder, also while serving",
    "restore": "bring a backup into a data folder or a cluster",
    "compact": "take deleted users, old versions and old events off the disk",
    "demo": "generate a catalogue, train on it, serve it and show a feed",
}
_WITHOUT_DATA = {"feed", "explain", "console", "simulate"}
_WITH_ACTIONS = {"encoder", "experiment", "teasers", "key", "bundle"}  # they add --data themselves
_LOCAL = {"key"}  # a key can be revoked while the cluster is down
_TRAINING_LIBRARIES = {
    "duckdb", "huggingface_hub", "implicit", "matplotlib", "onnx", "onnxscript", "scipy",
    "threadpoolctl", "timm", "torch", "torchvision", "tqdm", "transformers", "treelite", "xgboost",
}  # fmt: skip
_EXTRAS = dict.fromkeys(_TRAINING_LIBRARIES, "train") | {"ray": "ray"}
_EXTRAS |= dict.fromkeys(("confluent_kafka", "fsspec", "hiredis", "redis"), "cluster")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="palate", description="A feed-ranking server.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        module = import_module(f"palate.cli.{name}_command")
        command = commands.add_parser(name, help=summary, description=summary)
        if name not in _WITHOUT_DATA | _WITH_ACTIONS:
            command.add_argument(
                "--data", type=Path, required=True, metavar="DIR", help="Palate's data folder"
            )
        module.add_arguments(command)
        command.set_defaults(run=module.run, command=name)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    if arguments.command in _WITH_ACTIONS and "data" not in arguments:
        return _fail("name Palate's data folder with --data DIR")
    try:
        with _in_step(arguments.command, getattr(arguments, "data", None)):
            arguments.run(arguments)
    except ModuleNotFoundError as error:
        if not (extra := _EXTRAS.get(error.name or "")):
            raise
        return _fail(f'this needs {error.name}; install Palate with pip install ".[{extra}]"')
    except (PalateError, OSError) as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130
    return 0


@contextmanager
def _in_step(command: str, data: Path | None) -> Iterator[None]:
    """In a cluster, a command starts from what the others have, and shares what it changes."""
    if command in _LOCAL or not (data and _is_clustered(data)):
        yield
        return
    from palate.state.folding import fold
    from palate.storage.opening import open_store
    from palate.storage.sharing import sync

    open_store(data).catch_up(fold)
    sync(data)
    try:
        yield
    finally:
        if command != "serve":  # which shares as it goes, and must stop well in any case
            sync(data)


def _is_clustered(data: Path) -> bool:
    from palate.config import cluster_of

    return data.is_dir() and bool(cluster_of(data).kafka)


def _fail(message: str) -> int:
    print(f"palate: {message}", file=sys.stderr)
    return 1
