"""Picture vectors from an ONNX vision model."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from palate.encoders.runtime import ItemModel
from palate.records import Floats


class ImageEncoder:
    def __init__(self, folder: Path, threads: int) -> None:
        self._model = ItemModel(folder, threads)

    def encode(self, pixels: NDArray[np.uint8]) -> Floats:
        """Unit vectors of RGB pictures [n, size, size, 3], cut to the encoder's crop."""
        return self._model.vectors(list(pixels))
