"""A data folder to import into, and ways to read it back."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from palate.cli import main
from palate.records import Events, Item, Items, code_of, key_of
from palate.state.profiles import ENTRY
from palate.storage.opening import open_store
from palate.storage.staging import first_staged

T = 1_706_693_400  # 2024-01-31 09:30 UTC


class Event(NamedTuple):
    user: str
    item: str
    time: int
    action: str


class Folder:
    """A data folder, with files to import beside it."""

    def __init__(self, root: Path, capsys) -> None:
        self.root, self.data, self.capsys = root, root / "data", capsys

    def _run(self, options, files):
        arguments = ["import", "--data", str(self.data), *options]
        for kind, contents in files.items():
            for number, content in enumerate(contents if type(contents) is list else [contents]):
                path = self.root / f"{kind}[{number}]'*"
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
                arguments += [f"--{kind}", str(path)]
        return main(arguments), self.capsys.readouterr()

    def load(self, *options, **files) -> str:
        status, output = self._run(options, files)
        assert status == 0, output.err
        return output.out

    def refuse(self, *options, **files) -> str:
        before = open_store(self.data).last_position()
        status, output = self._run(options, files)
        assert status == 1
        assert open_store(self.data).last_position() == before
        assert first_staged(open_store(self.data).local) is None
        return output.err

    def records(self, kind):
        runs = open_store(self.data).read(0)
        return [record for _, run in runs for record in run if isinstance(record, kind)]

    @property
    def items(self) -> list[Item]:
        return [item for record in self.records(Items) for item in record.items]

    @property
    def events(self) -> list[Event]:
        found = []
        for record in self.records(Events):
            ids = {key_of(name): name for name in record.user_ids + record.item_ids} | {0: ""}
            actions = {code_of(name): name for name in record.actions}
            for user, item, time, _, action, *_ in record.table.tolist():
                found.append(Event(ids[user], ids[item], time, actions[action]))
        return found

    def history(self, user: str) -> list[int]:
        return np.frombuffer(open_store(self.data).profile(key_of(user)).history, ENTRY)[
            "item"
        ].tolist()

    def parquet(self, query: str, *parameters) -> bytes:
        path = self.root / "made.parquet"
        duckdb.sql(query, params=parameters).write_parquet(str(path))
        return path.read_bytes()


def delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()
