"""One input's data folder, and the timing of `palate` commands on it."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from bench.palate_server import PALATE
from bench.wide.inputs import INPUTS, files_of
from bench.wide.stopwatch import Command, Cost, best_of_several, to_end
from bench.wide.table import Row


class Floor(NamedTuple):
    name: str
    command: Command


PYTHON = Floor("`python -c pass`", (sys.executable, "-c", "pass"))


def floor(name: str, function: Callable[..., None], *arguments: object) -> Floor:
    """By a function of commands_floors."""
    command = sys.executable, "-m", function.__module__, function.__name__, *map(str, arguments)
    return Floor(name, command)


class Bench:
    def __init__(
        self, folder: Path, name: str, scratch: Path, wanted: Callable[[str], bool]
    ) -> None:
        self.folder, self.name, self.scratch, self._wanted = folder, name, scratch, wanted
        self.input, self.files, self.data = INPUTS[name], files_of(folder, name), scratch / "data"
        self._floor_seconds = {PYTHON: best_of_several(PYTHON.command).seconds}

    def wants(self, *commands: str) -> bool:
        return any(self._wanted(f"palate {command}") for command in commands)

    def run(self, what: str, *arguments: str | Path) -> Cost:
        """`what` is the words that name a command on the data folder."""
        return to_end([*PALATE, *what.split(), *arguments, "--data", self.data])

    def timed(self, what: str, least: Floor, *arguments: str | Path) -> Iterator[Row]:
        """It runs even if its row is not wanted, as the next command may build on it."""
        yield from self.row(what, self.run(what, *arguments), least)

    def row(self, what: str, cost: Cost, least: Floor, seconds: float = 0) -> Iterator[Row]:
        """`seconds` is the floor's time, if that is not of its command to the end."""
        if self.wants(what):
            if seconds or least not in self._floor_seconds:
                self._floor_seconds[least] = seconds or to_end(least.command).seconds
            yield Row(f"palate {what}", self.name, *cost, least.name, self._floor_seconds[least])
