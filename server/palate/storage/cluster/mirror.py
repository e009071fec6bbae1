"""Keeps a data folder's bundles, experiments and token key the same as the cluster's."""

import os
import shutil
from pathlib import Path

from msgspec import Struct, json, structs

from palate.config import TOKEN_KEY
from palate.errors import InputError
from palate.storage.cluster.services import Services
from palate.storage.durable import replace_file, sync_paths
from palate.storage.locks import folder_lock

_CATALOGUE = "shared.json"  # in the shared folder; a data folder has those that it came from
_BUNDLES = "bundles"
_SMALL_FILES = (TOKEN_KEY, "experiments.json", "experiments/*", "bundles/*.txt", "bundles/*.json")


class _Catalogue(Struct):
    """A bundle's files are all there before it is listed, and never change."""

    identity: str
    bundles: set[str]
    files: dict[str, bytes]


def sync(data: Path, services: Services) -> None:
    """What changed here since the last time goes out, and then everything else comes in."""
    with folder_lock(data, "sync", wait=True):
        known = json.decode(_content(data / _CATALOGUE) or b"[]", type=list[_Catalogue])
        common, own = _common(data, services), _scanned(data)
        if known[-1].identity != common.identity if known else own.bundles:
            raise InputError(f"{data} belongs to another installation; use an empty data folder")
        if known:
            common = _push(data, services, known, own) or common
        if (own.bundles, own.files) != (common.bundles, common.files):
            # A pull that is cut short leaves some of each, and none of that is news to push.
            if known != [own, common]:
                _replace(data / _CATALOGUE, json.encode(known := [own, common]))
            _pull(data, services, common, own)
        if known != [common]:
            _replace(data / _CATALOGUE, json.encode([common]))


def _common(data: Path, services: Services) -> _Catalogue:
    if common := _decoded(services.shared.read(_CATALOGUE)):
        return common
    identity = services.origin.identity
    with services.turn("share", wait=True):
        if common := _decoded(services.shared.read(_CATALOGUE)):
            return common
        if _content(data / _CATALOGUE):
            raise InputError(f"the shared folder lacks the files that {data} had from it; check it")
        common = _Catalogue(identity, set(), {TOKEN_KEY: os.urandom(32)})
        services.shared.write(_CATALOGUE, json.encode(common))
    return common


def _push(
    data: Path, services: Services, known: list[_Catalogue], own: _Catalogue
) -> _Catalogue | None:
    added = own.bundles.difference(*(one.bundles for one in known))
    # Only training removes bundles, as it adds one. Any other that is missing is fetched again.
    removed = known[0].bundles - own.bundles if added else set()
    changed = {
        name: content
        for name, content in own.files.items()
        if all(content != one.files.get(name) for one in known)
    }
    if not added and not changed:
        return None
    for name in added:
        for path in (data / _BUNDLES / name).rglob("*"):
            if path.is_file():
                services.shared.put(path, path.relative_to(data).as_posix())
    with services.turn("share", wait=True):
        common = _decoded(services.shared.read(_CATALOGUE)) or known[-1]
        common = structs.replace(
            common, bundles=common.bundles - removed | added, files=common.files | changed
        )
        services.shared.write(_CATALOGUE, json.encode(common))
    for name in removed:
        services.shared.remove(f"{_BUNDLES}/{name}")
    return common


def _pull(data: Path, services: Services, common: _Catalogue, own: _Catalogue) -> None:
    scratch = data / _BUNDLES / "moving"
    for name in sorted(common.bundles - own.bundles):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(mode=0o700, parents=True)
        for file in (files := services.shared.files(f"{_BUNDLES}/{name}")):
            services.shared.get(f"{_BUNDLES}/{name}/{file}", scratch / file)
        if files:  # once in place, it is never fetched again
            sync_paths([*scratch.rglob("*"), scratch])
            scratch.rename(scratch.with_name(name))
    # Before the new order comes, as a bundle that it does not name passes for the latest.
    for name in own.bundles - common.bundles:
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.rmtree(scratch.with_name(name).rename(scratch))
    for name, content in common.files.items():
        if own.files.get(name) != content:
            (data / name).parent.mkdir(mode=0o700, exist_ok=True)
            _replace(data / name, content)


def _replace(path: Path, content: bytes) -> None:
    replace_file(path, content)
    path.chmod(0o600)


def _scanned(data: Path) -> _Catalogue:
    paths = (path for pattern in _SMALL_FILES for path in data.glob(pattern))
    return _Catalogue(
        "",
        {path.name for path in (data / _BUNDLES).glob("[0-9]*-*")},
        {p.relative_to(data).as_posix(): p.read_bytes() for p in paths if p.suffix != ".tmp"},
    )


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _decoded(content: bytes | None) -> _Catalogue | None:
    return json.decode(content, type=_Catalogue) if content else None
