import numpy as np
from numpy.typing import NDArray

from palate._ext.merge import Merger
from palate._ext.sampling import Picker
from palate._ext.tables import Tables

class Cutter:
    def __init__(
        self, tables: Tables, merger: Merger, scores: NDArray[np.float32], picker: Picker
    ) -> None: ...
    def cut(self, count: int) -> tuple[bytes, bytes, bytes, bytes, bytes, bytes, bytes]: ...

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
