"""Runs batch work as Ray tasks. They keep no state, so Ray can run any of them again."""

import logging
import socket
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from palate.errors import InputError, PalateError, UnavailableError, gist
from palate.ingest.rules import quoted
from palate.progress import Say, progress_bar
from palate.training.batch.cargo import code_digest, packed, unpacked
from palate.training.batch.runner import Batch, Result

_RETRIES = 3  # of a task whose process or node died
_CONNECT_SECONDS = 3
_CHECK_SECONDS = 30
_PATIENCE_SECONDS = 120  # for a lost node to be replaced
_INSTALL = "install this same Palate on every node, with its train and ray extras"


@contextmanager
def connected(address: str, say: Say) -> Iterator[Batch]:
    _knock(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError) as error:
        ray.shutdown()
        advice = (
            "check that it is the head's port, and that this machine is one of its nodes: "
            f"ray start --address {address} --num-cpus 0"
        )
        reason = gist(error) if isinstance(error, RayError) else advice  # such as a wrong token
        raise UnavailableError(f"cannot join Ray at {address}; {reason}") from error
    try:
        yield (batch := RayBatch())
        for label, nodes in batch.tally.items():
            say(f"On Ray, {label}: {nodes.total():,} task(s) on {len(nodes)} node(s).")
    finally:
        ray.shutdown()


class RayBatch(Batch):
    remote = True

    def __init__(self) -> None:
        self.tally: dict[str, Counter[str]] = defaultdict(Counter)  # of tasks, by label and node
        self._measure()
        if not self.slots:
            raise UnavailableError("no node of Ray has a CPU; start one with --num-cpus above 0")
        _check_nodes()

    def map(
        self,
        label: str,
        work: Callable[..., Result],
        common: tuple[Any, ...],
        shards: Iterable[Iterable[Any]],
    ) -> Iterator[Result]:
        # Once for all tasks; Ray then sends it once to each node.
        stored = ray.put([packed(value) for value in common])
        return self._results(label, work, stored, ([list(shard)] for shard in shards), 1)

    def call(self, label: str, work: Callable[..., Result], *arguments: Any) -> Result:
        stored = ray.put([packed(value) for value in arguments])
        (result,) = self._results(label, work, stored, [[]], self.threads)
        return result

    def _results(
        self,
        label: str,
        work: Callable[..., Result],
        stored: Any,
        tails: Iterable[list[Any]],
        cpus: int,
    ) -> Iterator[Result]:
        task = _run.options(num_cpus=cpus, max_retries=_RETRIES, scheduling_strategy="SPREAD")
        waiting: deque[Any] = deque()
        with progress_bar(f"on Ray, {label}", unit=" tasks") as bar:
            for tail in tails:
                waiting.append(task.remote(code_digest(), work, stored, tail))
                if len(waiting) >= 2 * max(self.slots, 1):  # bounds what the object store holds
                    yield self._result(label, waiting.popleft(), cpus)
                    bar.update()
            while waiting:
                yield self._result(label, waiting.popleft(), cpus)
                bar.update()

    def _result(self, label: str, task: Any, cpus: int) -> Any:
        feasible = monotonic()
        # Ray would wait for ever for a node that can run the task.
        while not ray.wait([task], timeout=_PATIENCE_SECONDS / 20, fetch_local=False)[0]:
            self._measure()
            if self.threads >= cpus:
                feasible = monotonic()
            elif monotonic() - feasible > _PATIENCE_SECONDS:
                raise UnavailableError(
                    f"Ray has no node left with the {cpus} CPU(s) for {label}; add one, and train "
                    "again"
                )
        try:
            node, result = ray.get(task)
        except RayError as error:
            _check_nodes()  # one may have joined since
            if not isinstance(error, RayTaskError):
                raise UnavailableError(
                    f"Ray gave up on {label} ({gist(error)}); check its nodes' memory and logs"
                ) from error
            if isinstance(error.cause, PalateError):
                raise error.cause from None
            if isinstance(error.cause, ImportError | OSError):
                raise UnavailableError(
                    f"a node of Ray failed at {label} ({gist(error.cause)}); check its "
                    f"temporary folder, and {_INSTALL}"
                ) from error
            raise
        self.tally[label][node] += 1
        return deepcopy(result)  # out of the object store, which is read-only and small

    def _measure(self) -> None:
        cpus = [int(node["Resources"]["CPU"]) for node in _working_nodes()]
        self.slots, self.threads = sum(cpus), max(cpus, default=0)


@ray.remote
def _run(digest: str, work: Callable[..., Any], common: list[Any], tail: list[Any]) -> Any:
    if digest != code_digest():
        raise PalateError(f"a node of Ray has another build of Palate; {_INSTALL}")
    with TemporaryDirectory(prefix="palate-") as scratch:
        result = work(*(unpacked(value, Path(scratch)) for value in common), *tail)
    return ray.get_runtime_context().get_node_id(), result


def _working_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]


def _check_nodes() -> None:
    digest = code_digest()

    @ray.remote(num_cpus=0)
    def complaint() -> str:  # nested, so that it travels whole to a node with no Palate
        from importlib.util import find_spec

        try:
            from palate.training.batch.cargo import code_digest as its_digest
        except ImportError as error:
            return f"cannot import Palate ({error})"
        if its_digest() != digest:
            return f"has another build of Palate ({its_digest()}, and this is {digest})"
        return "" if find_spec("xgboost") else "has no XGBoost"

    asked = {
        complaint.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote(): node["NodeName"]
        for node in _working_nodes()
    }
    # A node that is slow or dying is let off, as every task checks the build again.
    for task in ray.wait(list(asked), num_returns=len(asked), timeout=_CHECK_SECONDS)[0]:
        try:
            found = ray.get(task)
        except RayError as error:
            found = f"cannot run a task ({gist(error)})"
        if found:
            raise PalateError(f"Ray's node {asked[task]} {found}; {_INSTALL}")


def _knock(address: str) -> None:
    """Given some words, such as "local", ray.init would start a Ray; and it is slow to give up."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port) or parts.netloc != address:
            raise ValueError
    except ValueError:
        raise InputError(
            f"cluster.ray is {quoted(address)}; write the head node's HOST:PORT, as for "
            "`ray start --address`"
        ) from None
    try:
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise UnavailableError(
            f"no Ray answers at {address} ({error}); start it, or remove cluster.ray from the "
            "settings to train on this machine"
        ) from error
