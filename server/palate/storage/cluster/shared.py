"""A cluster's shared folder or object store."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from msgspec import json

from palate.config import cluster_of
from palate.config.cluster import ClusterSettings
from palate.errors import InputError, UnavailableError
from palate.storage.durable import sync_paths

_INCOMING = "incoming"
_ABANDONED_SECONDS = 3600


class Shared:
    """Names are relative, with slashes. A reader sees a file whole or not at all."""

    def __init__(self, cluster: ClusterSettings) -> None:
        from fsspec import url_to_fs
        from fsspec.implementations.local import LocalFileSystem

        try:
            options = {"use_listings_cache": False, **cluster.shared_options}
            self._files, root = url_to_fs(cluster.shared, **options)
        except (ValueError, ImportError) as error:
            raise InputError(f"cluster.shared: {error}") from None
        self._root, self._is_folder = (
            f"{root}/{cluster.name}",
            isinstance(self._files, LocalFileSystem),
        )

    def create(self) -> None:
        """For a new cluster. Later, a folder that is missing is one that is not mounted."""
        if self._is_folder:
            with _reachable():
                Path(self._root).mkdir(mode=0o770, parents=True, exist_ok=True)

    def files(self, folder: str) -> list[str]:
        """At any depth, relative to the folder."""
        root = f"{self._root}/{folder}"
        with _reachable():
            if self._is_folder:  # fsspec takes a folder that it cannot read for an empty one
                self._require_mounted()
                walk = os.walk(root, onerror=_raise_unless_removed)
                paths = [f"{parent}/{name}" for parent, _, names in walk for name in names]
            else:
                paths = self._files.find(root)
        return sorted(path[len(root) + 1 :] for path in paths if path != root)

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), self.open(name) as file:
            return file.read()
        return None

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with _reachable(), self._files.open(f"{self._root}/{name}", "rb") as file:
            yield file

    def write(self, name: str, content: bytes) -> None:
        with self._arriving(name) as path:
            self._files.pipe_file(path, content)

    @contextmanager
    def editing(self, name: str) -> Iterator[BinaryIO]:
        yield (file := BytesIO(self.read(name) or b""))
        self.write(name, file.getvalue())

    def put(self, source: Path, name: str) -> None:
        with self._arriving(name) as path:
            self._files.put_file(str(source), path)

    def get(self, name: str, target: Path) -> None:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _reachable():
            self._require_mounted()
            self._files.get_file(f"{self._root}/{name}", str(target))

    def modified(self, name: str) -> float:
        with _reachable():
            return self._files.modified(f"{self._root}/{name}").timestamp()

    def remove(self, name: str) -> None:
        """A file or a folder, if it is there."""
        path = f"{self._root}/{name}"
        with suppress(FileNotFoundError), _reachable():
            self._files.rm(path, recursive=True)
        if self._is_folder and name.count("/") > 1:
            with suppress(OSError):
                Path(path).parent.rmdir()

    def remove_abandoned(self) -> None:
        """What a killed writer left, which may hold a user who has since been deleted."""
        for name in (f"{_INCOMING}/{name}" for name in self.files(_INCOMING)):
            with suppress(FileNotFoundError):
                if self.modified(name) < time.time() - _ABANDONED_SECONDS:
                    self.remove(name)

    def _require_mounted(self) -> None:
        if self._is_folder and not Path(self._root).is_dir():
            raise UnavailableError(f"the shared folder {self._root} is missing; mount it")

    @contextmanager
    def _arriving(self, name: str) -> Iterator[str]:
        """An object store shows nothing until an upload ends; a folder needs a rename."""
        target = Path(self._root, name)
        with _reachable():
            if not self._is_folder:
                yield f"{self._root}/{name}"
                return
            self._require_mounted()
            unfinished = Path(self._root, _INCOMING, os.urandom(8).hex())
            unfinished.parent.mkdir(exist_ok=True)
            try:
                yield str(unfinished)
                sync_paths([unfinished])
                target.parent.mkdir(parents=True, exist_ok=True)
                unfinished.replace(target)
                sync_paths([target.parent])
            finally:
                unfinished.unlink(missing_ok=True)


def shared_of(data: Path) -> Shared | None:
    cluster = cluster_of(data)
    return _opened(json.encode(cluster)) if cluster.shared else None


@cache
def _opened(cluster: bytes) -> Shared:
    return Shared(json.decode(cluster, type=ClusterSettings))


def _raise_unless_removed(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, UnavailableError):
        raise
    except Exception as error:  # each object store's library has errors of its own
        raise UnavailableError(
            f"the shared folder failed ({error}); check cluster.shared"
        ) from error
