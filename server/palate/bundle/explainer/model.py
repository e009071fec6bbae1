"""Runs the agents that pick the review sentences or attributes that explain a score."""

from pathlib import Path

from palate.bundle.explainer.reader import Evidence, Profiles, Reader
from palate.onnx_models import open_model
from palate.storage.store import Profile

MODEL_FILE = "model.onnx"


class Explainer:
    """Threads may share one."""

    def __init__(self, folder: Path) -> None:
        self._reader, self._model = Reader(folder), open_model(folder / MODEL_FILE, 1)

    def explain(
        self, profile: Profile, liked: list[int], row: int, profiles: Profiles
    ) -> list[Evidence]:
        """`liked` has the latest row first. Sentences come from their writers' `profiles`."""
        reader = self._reader
        if not 0 <= row < len(reader.items):
            return []
        evidence, components = reader.components(row, profiles, profile.reviews)
        if not evidence:
            return []
        inputs = {
            "user": reader.user(profile.reviews, liked)[None],
            "item": reader.item(row)[None],
            "components": components[None],
        }
        picks = self._model.run(None, inputs)[0][0]
        return [evidence[place] for place in picks.nonzero()[1]]
