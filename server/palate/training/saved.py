"""A bundle over its own snapshot of the catalogue, so that no server is needed."""

from pathlib import Path

from palate.bundle import shelf
from palate.bundle.bundle import SNAPSHOT_FOLDER, load_bundle
from palate.config import load_settings
from palate.errors import InputError
from palate.feed.ranking import Ranking
from palate.state.columns import Columns, copied_columns, open_columns
from palate.state.counters import ActionWeights


def saved_columns(folder: Path) -> Columns:
    return copied_columns(open_columns(folder / SNAPSHOT_FOLDER), None)


def current_folder(data: Path) -> Path:
    if not (names := shelf.bundle_names(data)):
        raise InputError(f"{data} has no bundle; run `palate train`")
    return data / shelf.BUNDLES_FOLDER / names[0]


def current_ranking(data: Path) -> Ranking:
    folder = current_folder(data)
    return Ranking(saved_columns(folder), load_bundle(folder), ActionWeights(load_settings(data)))
