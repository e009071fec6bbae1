"""Where training's batch work runs: in this process, or on Ray."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from palate.config import cluster_of
from palate.errors import InputError
from palate.progress import Say

Result = TypeVar("Result")

# Ray reads these when it is first imported.
_RAY_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would upload the current folder
    "RAY_task_oom_retries": "3",  # or a task that fits on no node is retried for ever
    # Otherwise a wrong address takes minutes to fail.
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": "5",
    "RAY_gcs_server_request_timeout_seconds": "15",
}


class Batch:
    """Runs the work here.

    On Ray, work may run twice and sees no data folder. Its arrays are read-only, and an argument
    that is a Path, a Bundle or Columns arrives as a copy: see `cargo`.
    """

    remote = False
    slots = 1  # shards that can run at once
    threads = 0  # that `call` may use; 0 for all

    def map(
        self,
        label: str,
        work: Callable[..., Result],
        common: tuple[Any, ...],
        shards: Iterable[Iterable[Any]],
    ) -> Iterator[Result]:
        """`work(*common, shard)` for each, in order. Shards are read only as they are needed."""
        return (work(*common, shard) for shard in shards)

    def call(self, label: str, work: Callable[..., Result], *arguments: Any) -> Result:
        """For work that takes a whole machine."""
        return work(*arguments)


_HERE = Batch()
_current = ContextVar("batch", default=_HERE)
current_batch = _current.get


@contextmanager
def batch_of(data: Path, say: Say) -> Iterator[None]:
    """Within this, batch work goes to the Ray that the settings name, if they name one."""
    if not (address := cluster_of(data).ray):
        yield
        return
    for name, value in _RAY_DEFAULTS.items():
        os.environ.setdefault(name, value)
    try:
        from palate.training.batch.on_ray import connected
    except ModuleNotFoundError as error:
        raise InputError(f"cluster.ray is set, but {error}; install palate[ray]") from error
    with connected(address, say) as batch:
        token = _current.set(batch)
        try:
            yield
        finally:
            _current.reset(token)


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
