"""The items that only events name. An items file replaces them, so an export must list them."""

from itertools import compress

from palate.bundle.schema import Schema
from palate.records import Deletions, Events, Item, Items, Record, keys_of
from palate.state.catalogue import FROM_FILE, Catalogue
from palate.state.columns import DECLARED, empty_columns


class ImpliedItems:
    """Note the log's records in order."""

    def __init__(self) -> None:
        self._catalogue = Catalogue(empty_columns(None), Schema())
        self._named: dict[str, None] = {}
        self._is_edited = self._is_replaced = False

    def note(self, record: Record) -> None:
        if self._is_replaced:
            return
        catalogue = self._catalogue
        if isinstance(record, Events) and not catalogue.columns.total("declared"):
            catalogue.rows_of_events(record)
            self._named |= dict.fromkeys(record.item_ids)
        elif isinstance(record, Items):
            bare = [Item(item.item_id, hidden=item.hidden) for item in record.items]
            catalogue.upsert(Items(bare, record.from_file, record.keeps_hides))
            self._is_replaced = catalogue.columns.total("declared") == FROM_FILE
        elif isinstance(record, Deletions):
            catalogue.delete(record)
        self._is_edited |= isinstance(record, Items | Deletions)

    def listed(self) -> Items:
        """None while the events alone give the catalogue, as they will again."""
        if self._is_replaced or not self._is_edited:
            return Items([])
        columns, rows = self._catalogue.columns, self._catalogue.tables.find(keys_of(self._named))
        is_implied = (columns.until[rows] > 0) & (columns.listings["flags"][rows] & DECLARED == 0)
        return Items(list(map(Item, compress(self._named, is_implied & (rows >= 0)))))
