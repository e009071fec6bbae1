"""Traffic and the bandits' leading arms over the last hour and the last day, in two rings."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palate.records import HOUR, SECOND, Keys, Table
from palate.state.bandits.bursts import Traffic
from palate.state.bandits.ledger import Counts

_LEADERS = 48
_RING = 720
STEP_SECONDS = 5, 120
_ARM = np.dtype([("key", "<i8"), ("alpha", "<f4"), ("beta", "<f4")])  # a key of 0 is no arm
_SAMPLE = np.dtype(
    [
        ("time", "<i8"),
        ("visits", "<f4"),  # a second, as is the next
        ("calm", "<f4"),  # NaN while unknown
        ("bursting", "?"),
        ("trending", _ARM, _LEADERS),
        ("discovery", _ARM, _LEADERS),
    ]
)


class Posteriors(NamedTuple):
    keys: Keys
    alphas: Counts
    betas: Counts


class BanditHistory:
    def __init__(self, data: Path) -> None:
        self._path, self._sample = _path(data), np.zeros((), _SAMPLE)
        self._burst_time = 0

    def is_due(self, now: int) -> bool:
        step = STEP_SECONDS[0] * SECOND
        return now // step != int(self._sample["time"]) // step

    def note_burst(self, now: int) -> None:
        self._burst_time = now

    def add(self, now: int, traffic: Traffic, trending: Posteriors, discovery: Posteriors) -> None:
        """A sample replaces any earlier one of its step. A full disk only leaves a gap."""
        sample = self._sample
        sample["time"], sample["calm"] = now, traffic.calm_rate(now)
        sample["trending"], sample["discovery"] = _leaders(trending), _leaders(discovery)
        with suppress(OSError), self._path.open("r+b" if self._path.exists() else "wb") as file:
            for ring, step in enumerate(STEP_SECONDS):
                sample["visits"] = traffic.rate(now, step)
                sample["bursting"] = abs(now - self._burst_time) < step * SECOND
                file.seek((ring * _RING + now // SECOND // step % _RING) * _SAMPLE.itemsize)
                file.write(sample.tobytes())


def read_history(data: Path, hours: int, now: int) -> tuple[int, Table]:
    """The step in seconds, and the samples, oldest first."""
    ring, content = int(hours * 3600 > _RING * STEP_SECONDS[0]), b""
    with suppress(FileNotFoundError), _path(data).open("rb") as file:
        file.seek(ring * _RING * _SAMPLE.itemsize)
        content = file.read(_RING * _SAMPLE.itemsize)
    samples = np.frombuffer(content, _SAMPLE, len(content) // _SAMPLE.itemsize)
    samples = samples[(samples["time"] > now - hours * HOUR) & (samples["time"] <= now)]
    return STEP_SECONDS[ring], samples[np.argsort(samples["time"])]


def _path(data: Path) -> Path:
    return data / "live" / "bandit-history"


def _leaders(posteriors: Posteriors) -> Table:
    best = np.argsort(posteriors.betas / posteriors.alphas, kind="stable")[:_LEADERS]
    arms = np.zeros(_LEADERS, _ARM)
    for name, values in zip(("key", "alpha", "beta"), posteriors, strict=True):
        arms[name][: len(best)] = values[best]
    return arms
