"""Items as InsightService describes them, and an aide's way to the catalogue and the store."""

from collections.abc import Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from palate._ext.tables import Tables
from palate.errors import UnavailableError
from palate.records import SECOND, Rows, wall_clock
from palate.state.catalogue import categories_of
from palate.state.columns import Columns, open_columns
from palate.state.control import Control, generation_folder
from palate.storage.opening import open_store
from palate.v1.insight_pb2 import ItemSummary

shared_store = cache(open_store)  # between an aide's errands


def summaries(columns: Columns, tables: Tables, rows: Rows | Sequence[int]) -> list[ItemSummary]:
    listed, second = np.ascontiguousarray(rows, np.int32), wall_clock() // SECOND
    labels = zip(listed.tolist(), tables.labels(listed), tables.labels(listed, True), strict=True)
    return [
        ItemSummary(
            item_id=item_id,
            title=title,
            categories=categories_of(columns, [row]),
            unavailable=bool(columns.until[row] <= second),
        )
        for row, item_id, title in labels
    ]


def live_catalogue(data: Path) -> tuple[Columns, Tables]:
    """For a process that has no bundle loaded."""
    with closing(Control(data)) as control:
        orders = control.orders()
    try:
        columns = open_columns(generation_folder(data, orders.generations[orders.current]))
    except FileNotFoundError:
        raise UnavailableError("the catalogue is being rebuilt; try again") from None
    return columns, Tables(columns)
