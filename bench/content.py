"""What the benchmarks of content share."""

import csv
import gzip
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from palate.bundle.bundle import ENCODERS_FOLDER, load_projection
from palate.bundle.shelf import bundle_folder
from palate.records import MODALITIES, Floats, Item
from palate.state.embeddings import Embedder


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_plots(path: Path) -> dict[str, str]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return dict(line.rstrip("\n").split("\t", 1) for line in file)


def vectors_of(items: list[Item], data: Path, bundle: str) -> dict[str, Floats]:
    """Each encoder's and item2vec's, for items that have every modality that the bundle reads."""
    folder = bundle_folder(data, bundle)
    projection, parts = load_projection(folder), {}
    assert folder and projection
    for modality in MODALITIES:
        if modality in projection.layout.lengths:
            with closing(Embedder(data, modality, folder / ENCODERS_FOLDER / modality)) as embedder:
                parts[str(modality)] = embedder.embed(items)
    raw = {name: part.vectors[part.places].astype(np.float32) for name, part in parts.items()}
    return raw | {"item2vec": projection.project(projection.layout.inputs(items, parts))}
