"""Items' embeddings of one modality, each made once and then kept."""

import logging
import time
from array import array
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import LifoQueue

import numpy as np

from palate.bundle.bundle import ENCODERS_FOLDER
from palate.bundle.projection import Part
from palate.encoders.reader import STOPPED, Reader, Reading
from palate.encoders.spec import read_spec
from palate.encoders.storyboard import Storyboard
from palate.errors import InputError, UnavailableError
from palate.records import MEDIA_KINDS, Halves, Item, Items, Modality, key_of
from palate.state.writes import write
from palate.storage.embeddings import EMBEDDINGS_FILE, EmbeddingCache
from palate.storage.marks import changed_problems, known_problems
from palate.storage.media import media_path
from palate.storage.opening import open_store
from palate.storage.sharing import fetch_media
from palate.storage.store import Store

# Each takes about as long as a clip, which is what a newer item may have to wait.
BATCHES: dict[Modality, int] = {"text": 32, "image": 8, "video": 1}
_CHARACTERS = 2000  # more than the encoder's tokens can hold
_MOST_PROCESSES = 8
_FETCH_PAUSES = (1, 2, 4, 8)
_log = logging.getLogger(__name__)


def source_of(item: Item, modality: Modality) -> str:
    """The text or the file's digest, or nothing."""
    if modality == "text":
        return f"{item.title}\n{item.text[:_CHARACTERS]}".strip()
    media = item.image if modality == "image" else item.video
    return media.digest if media else ""


def _cache_key(fingerprint: str, modality: str, source: str) -> int:
    return key_of(f"{fingerprint} {modality} {source}")


def remove_unused_embeddings(data: Path, store: Store, vacuum: bool) -> int:
    """Keep those of the log's items by the folder's encoders. Returns how many went."""
    if not (data / EMBEDDINGS_FILE).exists():
        return 0
    cache = EmbeddingCache(data)
    keys = cache.all_keys()  # first, so that the log that is read has the items of them all
    readers: set[tuple[str, Modality]] = set()
    for pattern in (f"bundles/*/{ENCODERS_FOLDER}/*", "encoders/*"):
        for folder in data.glob(pattern):
            with suppress(InputError):  # it is being made or removed
                spec = read_spec(folder)
                kinds = MEDIA_KINDS if spec.reads == "image" else (spec.reads,)
                readers.update((spec.fingerprint, modality) for modality in kinds)
    used = array("q")
    for _, record in store.records(store.last_position() if len(keys) else 0):
        if isinstance(record, Items):
            used.extend(
                _cache_key(fingerprint, modality, source)
                for fingerprint, modality in readers
                for item in record.items
                if (source := source_of(item, modality))
            )
    cache.remove(unused := keys[~np.isin(keys, used)])
    if vacuum:
        cache.vacuum()
    return len(unused)


class Embedder:
    """Its processes start on first use, so what is all cached needs none. Close it."""

    def __init__(
        self, data: Path, modality: Modality, folder: Path, cores: int = 1, retries: bool = False
    ) -> None:
        """A file that has stopped its decoder costs minutes, so only `retries` reads it again."""
        self._retries = retries
        self._data, self._modality, self._spec = data, modality, read_spec(folder)
        self._cache, self._store = EmbeddingCache(data), open_store(data, durable=False)
        processes = min(cores, _MOST_PROCESSES)
        self._readers = [Reader(modality, folder, cores // processes) for _ in range(processes)]
        self._idle: LifoQueue[Reader] = LifoQueue()
        for reader in self._readers:
            self._idle.put(reader)
        self.encoded = 0
        self.storyboard = Storyboard(folder) if modality == "video" else None

    def warm(self) -> None:
        with suppress(EOFError, ConnectionError):  # the first batch will try again
            self._readers[-1].start()

    def close(self) -> None:
        for reader in self._readers:
            reader.close()

    def embed(self, items: Sequence[Item], on_done: Callable[[int], object] = int) -> Part:
        sources = [source_of(item, self._modality) for item in items]
        distinct, size = list(dict.fromkeys(filter(None, sources))), BATCHES[self._modality]
        on_done(len(items) - len(distinct))
        vectors = np.zeros((len(distinct), self._spec.length), np.float16)
        batches = [distinct[start : start + size] for start in range(0, len(distinct), size)]
        places: dict[str, int] = {}
        with ThreadPoolExecutor(len(self._readers)) as threads:
            # Each thread opens the databases, which one batch is not worth.
            done = (threads.map if len(batches) > 1 else map)(self._vectors, batches)
            for batch, found in zip(batches, done, strict=True):
                for source, vector in found.items():
                    vectors[len(places)], places[source] = vector, len(places)
                on_done(len(batch))
        found_at = np.fromiter((places.get(source, -1) for source in sources), np.int32)
        return Part(vectors[: len(places)], found_at)

    def keys(self, sources: Iterable[str]) -> dict[str, int]:
        """Each source's key in the cache."""
        fingerprint = self._spec.fingerprint
        return {source: _cache_key(fingerprint, self._modality, source) for source in sources}

    def raw(self, sources: list[str]) -> dict[str, Halves]:
        """Of those that can be read: an embedding, or for a clip one for each frame."""
        keys = self.keys(sources)
        kept = self._cache.get(list(keys.values()))
        if missing := self.worth_reading([s for s, key in keys.items() if key not in kept]):
            readings = dict(zip(missing, self._read(missing), strict=True))
            made = {keys[s]: r.tobytes() for s, r in readings.items() if not isinstance(r, str)}
            kept |= made
            self.encoded += len(made)
            try:
                if self._modality != "text":
                    problems = {s: r if isinstance(r, str) else "" for s, r in readings.items()}
                    news = changed_problems(self._store.media_index(), self._modality, problems)
                    if news.reasons:
                        write(self._store, news)
                self._cache.put(made.items())
            except UnavailableError as error:  # they can be made again
                _log.warning("%s", error)
        return {
            source: np.frombuffer(kept[key], np.float16).reshape(-1, self._spec.length)
            for source, key in keys.items()
            if key in kept
        }

    def worth_reading(self, sources: list[str]) -> list[str]:
        if self._modality == "text" or self._retries or not sources:
            return sources
        problems = known_problems(self._store.media_index(), self._modality, sources)
        return [source for source in sources if problems.get(source) != STOPPED]

    def _vectors(self, sources: list[str]) -> dict[str, Halves]:
        found = self.raw(sources)
        if not self.storyboard:
            return found
        encode = self.storyboard.encode
        return {s: encode(f.astype(np.float32)).astype(np.float16) for s, f in found.items()}

    def _fetch(self, digests: list[str]) -> None:
        """Nothing would ask for a new item again, so a short outage is waited out."""
        for pause in _FETCH_PAUSES:
            with suppress(UnavailableError):
                return fetch_media(self._data, digests)
            time.sleep(pause)
        return fetch_media(self._data, digests)

    def _read(self, sources: list[str]) -> list[Reading]:
        if self._modality != "text":
            self._fetch(sources)
            sources = [str(media_path(self._data, digest)) for digest in sources]
        reader = self._idle.get()
        try:
            return reader.read(sources)
        finally:
            self._idle.put(reader)
