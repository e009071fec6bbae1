import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import Tables

def take(
    tables: Tables,
    places: NDArray[np.int32],
    count: int,
    rows: NDArray[np.int32],
    scores: NDArray[np.float32],
    sources: NDArray[np.uint8],
    anchors: NDArray[np.int32],
) -> list[bytes]: ...
def encode_items(
    tables: Tables,
    rows: bytes,
    scores: bytes,
    sources: bytes,
    propensities: bytes,
    source_names: tuple[bytes, ...],
    more: list[bytes] | None = None,
    titled: bool = False,
) -> bytes: ...
def encode_reason(tables: Tables, kind: int, row: int, around: list[bytes]) -> bytes: ...
def encode_field(number: int, content: bytes) -> bytes: ...
