"""An embedder that has Ray's nodes encode what the cache lacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import tee
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

from palate.bundle.projection import Part
from palate.encoders.reader import Reader, Reading
from palate.records import Item, Modality
from palate.state.embeddings import BATCHES, Embedder, source_of
from palate.storage.media import media_path
from palate.storage.sharing import fetch_media
from palate.training.batch.runner import current_batch

_BATCHES_A_SHARD = 64  # enough to be worth loading the encoder for
_SHARD_BYTES = 64 << 20
_LOOKUPS = 512
Cargo = str | bytes | None  # a text, a file's content, or nothing for a file that is gone


class BatchEmbedder(Embedder):
    def __init__(self, data: Path, modality: Modality, folder: Path) -> None:
        super().__init__(data, modality, folder)
        self._folder = folder
        self._arrived: dict[str, Reading] = {}

    def embed(self, items: Sequence[Item], on_done: Callable[[int], object] = int) -> Part:
        modality = self._modality
        sources = dict.fromkeys(filter(None, (source_of(item, modality) for item in items)))
        if missing := self._uncached([source for source in sources if source not in self._arrived]):
            shards, sent = tee(self._shards(missing))
            cargo = (map(self._cargo, shard) for shard in sent)
            done = current_batch().map(
                f"encoding {modality}", _encode, (modality, self._folder), cargo
            )
            for readings, shard in zip(done, shards, strict=True):
                self._arrived |= zip(shard, readings, strict=True)
                # That caches them and marks the unreadable ones, whose reasons stay here.
                for source in self.raw(shard):
                    del self._arrived[source]
        return super().embed(items, on_done)

    def _read(self, sources: list[str]) -> list[Reading]:
        # What the cache could not keep is read again here.
        lost = [source for source in sources if source not in self._arrived]
        again = iter(super()._read(lost) if lost else ())
        return [self._arrived[s] if s in self._arrived else next(again) for s in sources]

    def _uncached(self, sources: list[str]) -> list[str]:
        missing = []
        for first in range(0, len(sources), _LOOKUPS):
            keys = self.keys(sources[first : first + _LOOKUPS])
            kept = self._cache.get(list(keys.values()))
            missing += [source for source, key in keys.items() if key not in kept]
        return self.worth_reading(missing)

    def _shards(self, sources: list[str]) -> Iterator[list[str]]:
        even = ceil(len(sources) / max(current_batch().slots, 1))
        batch = BATCHES[self._modality]
        most, size = min(max(even, batch), batch * _BATCHES_A_SHARD), 0
        shard: list[str] = []
        for source in sources:
            shard.append(source)
            if self._modality != "text":
                fetch_media(self._data, [source])
                path = media_path(self._data, source)
                size += path.stat().st_size if path.exists() else 0
            if len(shard) == most or size >= _SHARD_BYTES:
                yield shard
                shard, size = [], 0
        if shard:
            yield shard

    def _cargo(self, source: str) -> Cargo:
        if self._modality == "text":
            return source
        try:
            return media_path(self._data, source).read_bytes()
        except OSError:  # the reader will say so
            return None


def _encode(modality: Modality, folder: Path, shard: Iterable[Cargo]) -> list[Reading]:
    with TemporaryDirectory(prefix="palate-") as scratch:
        sources = []
        for number, cargo in enumerate(shard):
            path = Path(scratch, str(number))
            if isinstance(cargo, bytes):
                path.write_bytes(cargo)
            sources.append(cargo if isinstance(cargo, str) else str(path))
        size = BATCHES[modality]
        with closing(Reader(modality, folder, 1)) as reader:
            batches = (sources[first : first + size] for first in range(0, len(sources), size))
            return [reading for batch in batches for reading in reader.read(batch)]
