"""Packs a task's arguments for a machine that has none of this one's files, and unpacks them."""

import hashlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

import palate
from palate.bundle.bundle import Bundle, with_part
from palate.state.columns import Columns

# As an array, a node's processes share one copy.
Content = NDArray[np.uint8]


class _Folder(NamedTuple):
    files: dict[Path, Content]


class _Bundle(NamedTuple):
    arrays: Bundle
    faiss_index: Content | None
    parts: dict[str, _Folder]
    dropped: dict[str, Any]  # fields that were set to None after their part was loaded


def packed(value: Any) -> Any:
    if isinstance(value, Path):
        files = (path for path in value.rglob("*") if path.is_file())
        return _Folder({path.relative_to(value): np.fromfile(path, np.uint8) for path in files})
    if isinstance(value, Bundle):
        dropped = {name: None for name in value.loaded if getattr(value, name) is None}
        parts = dict(place for name, place in value.loaded.items() if name not in dropped)
        emptied: dict[str, Any] = dict.fromkeys(value.loaded)
        return _Bundle(
            replace(value, index=None, loaded={}, **emptied),
            None if value.index is None else faiss.serialize_index(value.index),
            {part: packed(folder) for part, folder in parts.items()},
            dropped,
        )
    if isinstance(value, Columns):  # less the room to grow, where Tables can do without it
        used = {name: part for name, part in value.used().items() if len(part) and name != "moved"}
        return replace(value, **used)
    return value


def unpacked(value: Any, scratch: Path) -> Any:
    """Its files go in the scratch folder."""
    if isinstance(value, _Folder):
        folder = Path(mkdtemp(dir=scratch))
        for name, content in value.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.data)
        return folder
    if isinstance(value, _Bundle):
        bundle = value.arrays
        if value.faiss_index is not None:
            bundle = replace(bundle, index=faiss.deserialize_index(value.faiss_index))
        for part, files in value.parts.items():
            bundle = with_part(bundle, part, unpacked(files, scratch))
        return replace(bundle, **value.dropped)
    return value


@cache
def code_digest() -> str:
    """Of the installed Python sources. Two builds can differ and have one version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(palate.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
