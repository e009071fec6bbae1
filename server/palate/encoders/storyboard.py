"""One vector for a clip, from the embeddings of its frames."""

from pathlib import Path

import numpy as np

from palate.onnx_models import open_model
from palate.records import Floats

STORYBOARD_FILE = "storyboard.onnx"


class Storyboard:
    """The transformer that was trained into a folder. Without one, frames are averaged."""

    def __init__(self, folder: Path) -> None:
        path = folder / STORYBOARD_FILE
        self._model = open_model(path, 1) if path.exists() else None

    def encode(self, frames: Floats) -> Floats:
        """From (frames, length) to a unit vector."""
        vector = frames.mean(axis=0)
        if self._model:
            vector = self._model.run(None, {"frames": frames[None]})[0][0]
        return vector / np.linalg.norm(vector).clip(1e-12)
