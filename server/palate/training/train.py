"""Log in, bundle out."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from palate.bundle import shelf
from palate.bundle.bundle import GRAPH_FOLDER, SECOND_PASS_FOLDER, SEQUENCE_FOLDER
from palate.config import load_settings
from palate.errors import PalateError
from palate.ingest.rules import quoted
from palate.progress import Say
from palate.records import wall_clock
from palate.state.writes import finish_interrupted_import
from palate.storage.marks import count_marked, marked_items
from palate.storage.media import remove_unused_media
from palate.storage.opening import existing_store
from palate.storage.sharing import sync
from palate.storage.store import Store
from palate.training.batch.runner import batch_of, current_batch
from palate.training.batch.tastes import make_all_tastes
from palate.training.choosing import Allowance, with_set_sources
from palate.training.dataset import Dataset, read_dataset
from palate.training.examples import Examples
from palate.training.run import Training
from palate.training.validation import current_baseline

_SHOWN_MARKS = 5


class WorseBundleError(PalateError):
    pass


def train(
    data: Path,
    say: Say = print,
    hold: bool = False,
    now: int = 0,
    force: bool = False,
    budget: float | None = None,
) -> str:
    """Train on the whole log, publish the bundle, and return its name.

    A held one is not served. Unless forced, one that is clearly worse than the current is held.
    A budget, in seconds, is spent on choosing models.
    """
    deadline = budget and monotonic() + budget
    settings, store = load_settings(data), existing_store(data)
    with store.exclusively("train"), batch_of(data, say), shelf.new_bundle(data) as folder:
        dataset = current_dataset(data)
        baseline = None if force else current_baseline(data, dataset.position)
        worse = Training(dataset, settings, data, folder, now or wall_clock(), say).run(
            baseline, deadline
        )
        name = shelf.publish(data, folder, dataset.position, hold, bool(worse))
        sync(data)
        if current_batch().remote and not (hold or worse):
            _make_tastes(data, name, say)
    _report_marks(store, say)
    if baseline:
        _report_dropped(data, baseline.name, name, say)
    remove_unused_media(data, store)
    if worse and baseline:
        verdict = f"bundle {name} is clearly worse than {baseline.name}: {' and '.join(worse)}"
        if not hold:
            raise WorseBundleError(
                f"{verdict}. It is held, and the old one stays; check the latest imports and "
                "settings, or train with --force"
            )
        say(f"Note that {verdict}.")
    return name


def current_dataset(data: Path) -> Dataset:
    finish_interrupted_import(data, store := existing_store(data))
    return read_dataset(store)


def training_rows(data: Path, say: Say) -> tuple[Examples, list[str]]:
    """What the ranker would learn from under the settings, and each catalogue row's id."""
    settings, dataset = load_settings(data), current_dataset(data)
    with TemporaryDirectory(prefix="evaluate-", dir=data) as scratch, batch_of(data, say):
        training = Training(dataset, settings, data, Path(scratch), wall_clock(), say)
        trials, start = training.prepare()
        trial = with_set_sources(trials, start, settings.models, Allowance.of(settings.models))
        examples = trials.past.examples(trial.bundle)
        return examples.joined(trials.served.examples), training.corpus.item_ids()


def _make_tastes(data: Path, name: str, say: Say) -> None:
    try:
        say(f"Made the tastes of {make_all_tastes(data, name):,} users.")
    except PalateError as error:  # the bundle is published, and serves without them
        say(f"Left the remaining tastes to the server: {error}.")


def _report_dropped(data: Path, old: str, new: str, say: Say) -> None:
    before, after = (shelf.bundle_folder(data, name) for name in (old, new))
    for part in (SEQUENCE_FOLDER, GRAPH_FOLDER, SECOND_PASS_FOLDER):
        if before and after and (before / part).exists() and not (after / part).exists():
            say(
                f"Unlike {old}, this bundle has no {part} model; see models.{part} in the settings."
            )


def _report_marks(store: Store, say: Say) -> None:
    if count := count_marked(store.media_index()):
        say(f"Items with a file that cannot be read: {count:,}. ListMarkedItems lists them all.")
        for item_id, kind, reason in islice(marked_items(store.media_index()), _SHOWN_MARKS):
            say(f"  {quoted(item_id)}, {kind}: {reason}")
