"""Everything that one training run made, and its files."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from msgspec import Struct, json
from numpy.typing import NDArray

from palate._ext.features import FEATURES
from palate._ext.tables import LINK, SLOT
from palate.bundle.aspects.model import Aspects
from palate.bundle.attribution import Attribution
from palate.bundle.explainer.model import Explainer
from palate.bundle.forest import Scorer, load_forest
from palate.bundle.inference import Inference, load_inference
from palate.bundle.projection import InputLayout, Projection
from palate.bundle.schema import GROUPS, Schema
from palate.bundle.second_pass import SecondPass, load_second_pass
from palate.bundle.spaces import GraphSpace, UserModel
from palate.errors import PalateError
from palate.records import Rows, Table

SNAPSHOT_FOLDER = "snapshot"
ENCODERS_FOLDER = "encoders"
RANKER_FOLDER = "ranker"
SEQUENCE_FOLDER = "sequence"
GRAPH_FOLDER = "graph"
SECOND_PASS_FOLDER = "second_pass"
INFERENCE_FOLDER = "inference"
ASPECTS_FOLDER = "aspects"
EXPLAINER_FOLDER = "explainer"
_FACTS_FILE = "facts.json"
_LAYOUT_FILE = "item2vec.json"
_PROJECTION_FILE = "item2vec.npz"
_INDEX_FILE = "index.faiss"
_ARRAYS = ("link_starts", "links", "groups", "cues", "cue_links")
# Parts that a bundle may lack: each one's folder, its fields and their loaders.
_PARTS: dict[str, dict[str, Callable[[Path], Any]]] = {
    RANKER_FOLDER: {"scorer": load_forest, "attribution": Attribution},
    SEQUENCE_FOLDER: {"sequence": UserModel},
    GRAPH_FOLDER: {"graph": GraphSpace},
    SECOND_PASS_FOLDER: {"second_pass": load_second_pass},
    INFERENCE_FOLDER: {"inference": load_inference},
    ASPECTS_FOLDER: {"aspects": Aspects},
    EXPLAINER_FOLDER: {"explainer": Explainer},
}


class Facts(Struct):
    schema: Schema = Schema()
    features: tuple[str, ...] = FEATURES
    taste_radius: float = 0.0
    als_confidence: float = 0.0
    als_rows: int = 0  # ALS proposes from this many rows, which are in order of popularity


@dataclass
class Bundle:
    """With its defaults, it stands for no bundle at all."""

    name: str = ""
    folder: Path | None = None
    facts: Facts = field(default_factory=Facts)
    link_starts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    links: Table = field(default_factory=lambda: np.zeros(0, LINK))
    groups: Rows = field(default_factory=lambda: np.zeros((GROUPS, 0), np.int32))
    cues: Table = field(default_factory=lambda: np.zeros(2, SLOT))  # search terms and thumbs
    cue_links: Table = field(default_factory=lambda: np.zeros(0, LINK))
    index: Any = None  # FAISS, with rows as ids
    scorer: Scorer | None = None
    attribution: Attribution | None = None
    sequence: UserModel | None = None
    graph: GraphSpace | None = None
    second_pass: SecondPass | None = None
    inference: Inference | None = None
    aspects: Aspects | None = None
    explainer: Explainer | None = None
    loaded: dict[str, tuple[str, Path]] = field(default_factory=dict)  # by field: part and folder

    @property
    def learns_users(self) -> bool:
        """Whether any model makes a vector of each user."""
        return bool(self.sequence or self.graph or self.aspects)


def with_part(bundle: Bundle, part: str, folder: Path) -> Bundle:
    fields = {name: load(folder) for name, load in _PARTS[part].items()}
    loaded = bundle.loaded | dict.fromkeys(fields, (part, folder))
    return replace(bundle, **fields, loaded=loaded)


def save_bundle(bundle: Bundle, projection: Projection | None, folder: Path) -> None:
    (folder / _FACTS_FILE).write_bytes(json.encode(bundle.facts))
    for name in _ARRAYS:
        np.save(folder / name, getattr(bundle, name))
    if bundle.index is not None:
        faiss.write_index(bundle.index, str(folder / _INDEX_FILE))
    if projection:
        (folder / _LAYOUT_FILE).write_bytes(json.encode(projection.layout))
        np.savez(
            folder / _PROJECTION_FILE,
            mean=projection.mean,
            dense_weights=projection.dense_weights,
            token_weights=projection.token_weights,
            centre=projection.centre,
        )


def load_bundle(folder: Path | None) -> Bundle:
    """Maps the large parts, so that processes share them."""
    if folder is None:
        return Bundle()
    facts = json.decode((folder / _FACTS_FILE).read_bytes(), type=Facts)
    if facts.features != FEATURES:
        raise PalateError(f"bundle {folder.name} ranks by other features; run `palate train`")
    arrays: dict[str, Any] = {n: np.asarray(np.load(folder / f"{n}.npy", "r")) for n in _ARRAYS}
    bundle = Bundle(folder.name, folder, facts, **arrays)
    if (folder / _INDEX_FILE).exists():
        bundle.index = faiss.read_index(str(folder / _INDEX_FILE), faiss.IO_FLAG_MMAP_IFC)
    for part in _PARTS:
        if (folder / part).exists():
            bundle = with_part(bundle, part, folder / part)
    return bundle


def load_projection(folder: Path | None) -> Projection | None:
    """Apart from the bundle, since workers never need it."""
    if folder is None or not (folder / _LAYOUT_FILE).exists():
        return None
    layout = json.decode((folder / _LAYOUT_FILE).read_bytes(), type=InputLayout)
    with np.load(folder / _PROJECTION_FILE) as arrays:
        return Projection(layout, **arrays)
