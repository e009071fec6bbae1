"""Runs each world, seed and policy in a process with one thread, as many at once as cores."""

import io
import multiprocessing
import os
import shutil
import signal
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, redirect_stderr
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from palate.errors import UnavailableError
from palate.evaluation.simulation.measures import measure
from palate.evaluation.simulation.policies import Policy
from palate.evaluation.simulation.results import Results, Run
from palate.evaluation.world.scenarios import Scenario
from palate.evaluation.world.stage import Stage
from palate.progress import progress_bar
from palate.training.batch.runner import local_cores

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_shares_done: Any = None  # in a child: shared memory, with an entry for each run


def compare(scenarios: list[Scenario], policies: list[Policy], seeds: Iterable[int]) -> Results:
    seeds = list(seeds)
    jobs = list(product(scenarios, seeds, policies))
    processes = min(local_cores(), len(jobs))
    print(f"Simulating {len(jobs)} runs, {processes} at a time.", flush=True)
    context = multiprocessing.get_context("spawn")
    shares_done = context.RawArray("d", len(jobs))
    others = set(multiprocessing.active_children())
    with (
        TemporaryDirectory(prefix="palate-simulation-") as scratch,
        _children_single_threaded(),
        ProcessPoolExecutor(processes, context, _start_child, (shares_done,)) as pool,
    ):
        try:
            futures = [pool.submit(_run, n, Path(scratch), *job) for n, job in enumerate(jobs)]
            _watch(futures, shares_done)
        except BrokenProcessPool:
            raise UnavailableError(
                "a run's process died, perhaps for lack of memory; try a smaller --scale"
            ) from None
        except BaseException:
            # The pool would otherwise finish its runs first, which takes minutes.
            for child in set(multiprocessing.active_children()) - others:
                child.terminate()
            raise
    runs = [future.result() for future in futures]
    return Results(worlds=scenarios, policies=policies, seeds=seeds, runs=runs)


def _watch(futures: list[Future[Run]], shares_done: Any) -> None:
    waiting = set(futures)
    with progress_bar("simulating", len(futures), " runs") as bar:
        while waiting:
            finished, waiting = wait(waiting, 1, FIRST_COMPLETED)
            bar.update(min(sum(shares_done), len(futures)) - bar.n)
            for future in finished:
                bar.write(_headline(future.result()))


def _headline(run: Run) -> str:
    totals = run.measures.totals
    return (
        f"  {run.world}, seed {run.seed}, {run.policy}: {totals['items_with_five']:,.0f} items "
        f"with 5+ users, {totals['engagement']:.3f} engagements per visit ({run.seconds:.0f} s)"
    )


@contextmanager
def _children_single_threaded() -> Iterator[None]:
    """A child loads its libraries before any of our code runs, so it must inherit the limits."""
    before = {name: os.environ[name] for name in _THREAD_LIMITS if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    try:
        yield
    finally:
        for name in _THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(before)


def _start_child(shares_done: Any) -> None:
    global _shares_done
    _shares_done = shares_done
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle


def _run(number: int, scratch: Path, scenario: Scenario, seed: int, policy: Policy) -> Run:
    # Only children train, so the parent is spared the seconds that torch takes to load.
    from palate.evaluation.simulation.loop import simulate

    def on_progress(share: float) -> None:
        _shares_done[number] = share

    began, stage, data = time.perf_counter(), Stage(scenario, seed), scratch / str(number)
    # Importing and training draw bars of their own on a terminal.
    with redirect_stderr(io.StringIO()):
        outcomes = simulate(stage, policy, data, on_progress)
    shutil.rmtree(data)
    measures = measure(stage, outcomes)
    return Run(scenario.name, policy.name, seed, time.perf_counter() - began, measures)
