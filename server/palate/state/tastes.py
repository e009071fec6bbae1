"""What is slow to work out from a profile: kept in it, with a stamp that names what made it."""

import os
from collections.abc import Sequence

import numpy as np

from palate._ext.tables import DIMENSIONS, LEARNED, Tables
from palate._ext.tastes import make_tastes
from palate._ext.viewer import Viewer
from palate.bundle.bundle import Bundle
from palate.bundle.spaces import packed
from palate.records import Floats, Rows, Table, key_of
from palate.state.columns import Columns
from palate.state.counters import ActionWeights
from palate.state.profiles import ENTRY
from palate.storage.store import Profile, Store

_LIKES_READ = 50


def history_of(profile: Profile, tables: Tables) -> tuple[Table, Rows]:
    history = np.frombuffer(profile.history, ENTRY)
    return history, tables.find(np.ascontiguousarray(history["item"]))


def user_vector(profile: Profile, bundle: Bundle, tables: Tables) -> Floats | None:
    """The one for other tasks. No feed reads it, so it is made when asked for."""
    model = bundle.sequence
    return model.summary(*history_of(profile, tables), profile.searches) if model else None


class TasteMaker:
    def __init__(self, columns: Columns, bundle: Bundle, weights: ActionWeights) -> None:
        popular = columns.items[: bundle.facts.als_rows]
        self._factors = popular["factors"].copy()
        self._scales = popular["factor_scale"] * popular["factor_norm"]
        self._bundle = bundle
        self.stamp = key_of(f"{bundle.name} {weights.fingerprint}") | 1

    def make(self, viewer: Viewer) -> bytes:
        """The tastes of the history that the viewer has read."""
        facts = self._bundle.facts
        return make_tastes(
            viewer, facts.taste_radius, facts.als_confidence, self._factors, self._scales
        )

    def remade(self, viewer: Viewer, profile: Profile) -> Profile:
        """With all that is under the stamp made anew. The viewer must have read its history."""
        bundle, learned, inferred = self._bundle, b"", b""
        if bundle.learns_users and any(profile.origins):
            learned = self._learn(viewer, profile)
        if bundle.inference and profile.queries:
            inferred = bundle.inference.infer(profile.queries)
        return Profile(self.stamp, self.make(viewer), learned, inferred, *profile.folded)

    def refresh(self, store: Store, viewer: Viewer, users: Sequence[int]) -> None:
        made = {}
        for user, profile in store.profiles(users).items():
            if profile.tastes_stamp != self.stamp:
                viewer.read(profile.history)
                made[user] = self.remade(viewer, profile)
                os.sched_yield()  # a feed that is waiting for this core goes first
        if made:
            store.put_tastes(made)

    def _learn(self, viewer: Viewer, profile: Profile) -> bytes:
        sequence, graph = self._bundle.sequence, self._bundle.graph
        history, rows = history_of(profile, viewer.tables)
        learned, vectors = np.zeros(1, LEARNED), np.zeros((4, DIMENSIONS), np.float32)
        picks = learned["picks"][0]
        picks[:] = -1
        if sequence:
            vectors[:2] = sequence.vectors(history, rows, profile.searches)
            if vectors[0].any() and len(logits := sequence.pick(vectors[0], rows, picks[0])):
                learned["normaliser"] = np.logaddexp.reduce(logits)
        if graph:
            vectors[2] = graph.mean(np.array(viewer.latest(_LIKES_READ), np.int32))
            if vectors[2].any():
                graph.pick(vectors[2], rows, picks[1])
        if aspects := self._bundle.aspects:
            liked = np.array(viewer.latest(_LIKES_READ), np.int32)
            vectors[3] = aspects.user(profile.reviews, liked, learned["interests"][0])
        learned["upcoming"], learned["lasting"], learned["graph"], learned["aspects"] = packed(
            vectors
        )
        return learned.tobytes()
