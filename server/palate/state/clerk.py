"""A replica's work for the cluster: it folds the log into Valkey in its turn, and moves files."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from palate.config import cluster_of
from palate.errors import PalateError
from palate.records import wall_clock
from palate.state.folding import fold
from palate.storage.cluster.store import ClusterStore
from palate.storage.served_files import hand_over
from palate.storage.sharing import sync

_STANDBY_SECONDS = 0.1
_STUCK_SECONDS = 3
_log = logging.getLogger(__name__)


def run_clerk(data: Path, stopping: threading.Event, on_ready: Callable[[], None]) -> None:
    store = ClusterStore(data, cluster_of(data), durable=False)
    projector, lease = store.services.projector(fold), store.services.projector_lease()

    def project() -> None:
        if lease.take():
            with lease.kept():
                while lease.is_held and not stopping.is_set():
                    projector.step(0.2)

    stuck_at: int | None = None

    def relieve() -> None:
        """A clerk that is cut off from Kafka, or hangs on a file, still prolongs its turn."""
        nonlocal stuck_at
        earlier, stuck_at = stuck_at, None
        if not lease.is_held:
            stuck_at = store.services.stuck_at()
            if stuck_at is not None and stuck_at == earlier:
                _log.warning("nothing is folded after position %d; taking over", stuck_at)
                lease.seize()

    chores: list[tuple[float, Callable[[], object]]] = [
        (_STUCK_SECONDS, relieve),
        (1, lambda: sync(data)),
        (2, lambda: hand_over(data, wall_clock())),
        (0.1, lambda: store.index_media(store.last_position())),
    ]
    for seconds, chore in chores:
        threading.Thread(target=_repeat, args=(chore, seconds, stopping), daemon=True).start()
    on_ready()
    _repeat(project, _STANDBY_SECONDS, stopping)
    hand_over(data, None)


def _repeat(chore: Callable[[], object], seconds: float, stopping: threading.Event) -> None:
    complaint = ""
    while True:
        try:
            chore()
            complaint = ""
        except Exception as error:  # a thread that ended would leave the replica silently stale
            if str(error) != complaint:
                _log.error("%s", error, exc_info=not isinstance(error, PalateError | OSError))
            complaint = str(error)
        if stopping.wait(seconds):
            return
