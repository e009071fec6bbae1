"""A scenario made concrete by a seed: the world, its truth, and what Palate is told of it."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from palate.config import SETTINGS_FILE
from palate.evaluation.world.behaviour import Behaviour
from palate.evaluation.world.files import write_files
from palate.evaluation.world.generate import generate, item_id, user_id
from palate.evaluation.world.items import FORMATS
from palate.evaluation.world.scenarios import Scenario
from palate.evaluation.world.shape import Ints
from palate.evaluation.world.users import GENDERS
from palate.ingest.importer import import_files
from palate.records import DAY, SECOND, Item, User

_LAST_SECOND = 1_704_067_200  # a midnight, so that the simulated days are close to UTC's


class Stage:
    """The history ends at `start`, and the simulation at `end`: microseconds since 1970."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        world = generate(scenario.shape, seed, _LAST_SECOND)
        # Vectors and named categories, but no titles, which would need the text encoder.
        self.world = replace(world, items=replace(world.items, titles=[]))
        self.behaviour = Behaviour(self.world, scenario.habits, seed)
        self.start = int(world.users.joined.min()) * SECOND + scenario.history_days * DAY
        self.end = self.start + scenario.days * DAY
        self.created = world.items.created * SECOND
        self.joined = world.users.joined * SECOND

    def import_history(self, data: Path, settings: str = "") -> None:
        """Makes a data folder with the items, users and events from before the start."""
        data.mkdir(parents=True, exist_ok=True)
        (data / SETTINGS_FILE).write_text(settings, encoding="utf-8")
        with TemporaryDirectory(dir=data) as folder:
            files = write_files(self.world, Path(folder), before=self.start // SECOND)
            import_files(data, now=self.start, **files._asdict())

    def new_items(self) -> Ints:
        """Those that the history lacks, in order of arrival."""
        order = np.argsort(self.created, kind="stable")
        return order[self.created[order] >= self.start]

    def item_record(self, row: int) -> Item:
        world, items = self.world, self.world.items
        return Item(
            item_id(row),
            categories=(
                world.topic_names[items.topic[row]],
                world.subtopic_names[items.subtopic[row]],
            ),
            author_id=f"author-{items.author[row]}",
            created=int(self.created[row]),
            vector=b"" if world.vectors is None else world.vectors[row].tobytes(),
            attributes={"format": FORMATS[items.format[row]], "minutes": str(items.minutes[row])},
        )

    def user_record(self, row: int) -> User:
        users = self.world.users
        return User(user_id(row), int(users.age[row]), GENDERS[users.gender[row]])


def item_rows(item_ids: list[str]) -> Ints:
    return np.array([int(name.removeprefix("item-")) for name in item_ids], np.int64)
