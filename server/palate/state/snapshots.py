"""A still view of a running installation, for a backup or an export."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from palate.records import Deletions, Item, Items, Record
from palate.state.archive import copy_file
from palate.state.writes import finish_interrupted_import
from palate.storage.locks import folder_lock
from palate.storage.media import media_path
from palate.storage.sharing import fetch_media
from palate.storage.store import Store


@contextmanager
def still_log(data: Path, store: Store) -> Iterator[int]:
    """The log's end, with no import half in. Until the block ends, no record or media goes."""
    with folder_lock(data, "backup", wait=True), store.exclusively("compact", wait=True):
        finish_interrupted_import(data, store)
        with folder_lock(data, "import", wait=True):
            end = store.last_position()
        yield end


def digests_of(item: Item) -> list[str]:
    return [media.digest for media in (item.image, item.video) if media and media.digest]


class HeldMedia:
    """The files that items have, after the records that it has been shown."""

    def __init__(self) -> None:
        self._by_item: dict[str, list[str]] = {}

    def note(self, record: Record) -> None:
        if isinstance(record, Deletions):
            for item_id in record.item_ids:
                self._by_item.pop(item_id, None)
        elif isinstance(record, Items):
            for item in record.items:
                self._by_item.pop(item.item_id, None)
                if digests := digests_of(item):
                    self._by_item[item.item_id] = digests

    def __iter__(self) -> Iterator[str]:
        return iter({digest for digests in self._by_item.values() for digest in digests})


def copy_media(data: Path, digests: Iterable[str], target: Path) -> int:
    """Into another folder's media. Returns how many of them the installation has lost."""
    missing = 0
    for digest in digests:
        fetch_media(data, [digest])
        try:
            copy_file(media_path(data, digest), media_path(target, digest))
        except FileNotFoundError:
            missing += 1
    return missing
