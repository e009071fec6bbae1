"""Long-term tastes: kept in the profile, with a stamp that names what they were made with."""

from collections.abc import Iterable

from palate._ext.tastes import make_tastes
from palate._ext.viewer import Viewer
from palate.bundle.bundle import Bundle
from palate.records import key_of
from palate.state.counters import ActionWeights
from palate.storage.store import Store


class TasteMaker:
    def __init__(self, bundle: Bundle, weights: ActionWeights) -> None:
        self._facts = bundle.facts
        self.stamp = key_of(f"{bundle.name} {weights.by_code}") | 1

    def make(self, viewer: Viewer) -> bytes:
        """The tastes of the history that the viewer has read."""
        facts = self._facts
        return make_tastes(viewer, facts.taste_radius, facts.als_confidence, facts.als_rows)

    def refresh(self, store: Store, viewer: Viewer, users: Iterable[int]) -> None:
        made = []
        for user in users:
            profile = store.profile(user)
            if profile.tastes_stamp != self.stamp:
                viewer.read(profile.history)
                made.append((user, profile.history, self.make(viewer)))
        if made:
            with store.transaction():
                store.put_tastes(self.stamp, made)
