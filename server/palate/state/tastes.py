"""Long-term tastes: kept in the profile, with a stamp that names what they were made with."""

import os
from collections.abc import Sequence

from palate._ext.tastes import make_tastes
from palate._ext.viewer import Viewer
from palate.bundle.bundle import Bundle
from palate.records import key_of
from palate.state.columns import Columns
from palate.state.counters import ActionWeights
from palate.storage.store import Store


class TasteMaker:
    def __init__(self, columns: Columns, bundle: Bundle, weights: ActionWeights) -> None:
        popular = columns.items[: bundle.facts.als_rows]
        self._factors = popular["factors"].copy()
        self._scales = popular["factor_scale"] * popular["factor_norm"]
        self._facts = bundle.facts
        self.stamp = key_of(f"{bundle.name} {weights.fingerprint}") | 1

    def make(self, viewer: Viewer) -> bytes:
        """The tastes of the history that the viewer has read."""
        facts = self._facts
        return make_tastes(
            viewer, facts.taste_radius, facts.als_confidence, self._factors, self._scales
        )

    def refresh(self, store: Store, viewer: Viewer, users: Sequence[int]) -> None:
        made = {}
        for user, profile in store.profiles(users).items():
            if profile.tastes_stamp != self.stamp:
                viewer.read(profile.history)
                made[user] = profile._replace(tastes_stamp=self.stamp, tastes=self.make(viewer))
                os.sched_yield()  # a feed that is waiting for this core goes first
        if made:
            with store.transaction():
                store.put_tastes(made)
