import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import Tables

AUTHOR_MASK: int

def add_posts(tables: Tables, rows: NDArray[np.int32], created: NDArray[np.int64]) -> None: ...
def copy_authors(tables: Tables, keys: NDArray[np.int64], heads: NDArray[np.int64]) -> None: ...
