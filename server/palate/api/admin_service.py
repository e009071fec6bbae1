"""AdminService: facts about the running server."""

import os
from dataclasses import asdict

from palate.api.marks import page_of_marks
from palate.api.transport import Call
from palate.api.users import described
from palate.bundle.listing import described_bundles
from palate.bundle.shelf import is_rolled_back
from palate.feed.live import Live
from palate.ingest.rules import check_id
from palate.records import SECOND, key_of, wall_clock
from palate.state.control import APPLIED, BURST, SETTLED
from palate.state.settings_watch import settings_error
from palate.storage.marks import count_marked
from palate.storage.store import Store
from palate.v1 import admin_pb2


class AdminService:
    def __init__(self, live: Live, store: Store) -> None:
        self._live, self._store = live, store

    def GetStatus(
        self, request: admin_pb2.GetStatusRequest, call: Call
    ) -> admin_pb2.GetStatusResponse:
        scene, words = self._live.current(), self._live.control.words
        generation, position = scene.generation, self._store.last_position()
        return admin_pb2.GetStatusResponse(
            bundle=generation.bundle.name,
            items=generation.columns.count,
            log_position=position,
            applied_position=words[APPLIED],
            settled=words[SETTLED] >= position,
            worker_pid=os.getpid(),
            settings_error=settings_error(self._live.data),
            bursting=bool(words[BURST]),
            experiments=[experiment.name for experiment in scene.experiments.values()],
            marked_items=count_marked(self._store.media_index()),
            **asdict(self._live.tally),
        )

    def ListBundles(
        self, request: admin_pb2.ListBundlesRequest, call: Call
    ) -> admin_pb2.ListBundlesResponse:
        served = {generation.bundle.name for generation in self._live.current().generations}
        response = admin_pb2.ListBundlesResponse(rolled_back=is_rolled_back(self._live.data))
        for bundle in described_bundles(self._live.data):
            entry = response.bundles.add(
                name=bundle.name,
                role=f"BUNDLE_ROLE_{bundle.role.upper()}",
                served=bundle.name in served,
                log_position=bundle.log_position,
                quality=[{"name": name, **score} for name, score in bundle.quality.items()],
                problem=bundle.problem,
            )
            if bundle.created:
                entry.create_time.FromMicroseconds(bundle.created)
                entry.age_seconds = max(wall_clock() - bundle.created, 0) // SECOND
        return response

    def ListMarkedItems(
        self, request: admin_pb2.ListMarkedItemsRequest, call: Call
    ) -> admin_pb2.ListMarkedItemsResponse:
        return page_of_marks(self._store, request)

    def GetUser(self, request: admin_pb2.GetUserRequest, call: Call) -> admin_pb2.GetUserResponse:
        stored = self._store.profile(key_of(check_id(request.user_id, "user_id")))
        generation = self._live.current().generation
        with generation.lend() as ranking:
            return described(stored, ranking)
