"""The encoders in a data folder. Finding one imports no model library; adding one does."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from palate.encoders.spec import SPEC_FILE, read_spec
from palate.errors import InputError, NotFoundError
from palate.progress import Say
from palate.storage.durable import sync_paths
from palate.storage.locks import folder_lock
from palate.training.encoders.sources import Precision, Reads, model_folder, what_it_reads

_SHELF = "encoders"
_NAME = re.compile(r"\w[\w.-]{0,127}", re.ASCII)


def installed_encoder(data: Path, name: str, reads: Reads, say: Say) -> Path:
    """The folder for a value of the [encoder] settings. A model is added on its first use."""
    folder = _found(data, name)
    if folder is None:
        with changing_shelf(data):
            folder = _found(data, name)
            if folder is None:
                _expect(name, what_it_reads(model_folder(data, name)), reads)
                folder = _add(data, name, default_name(data, name), "auto", (), say)
    _expect(name, read_spec(folder).reads, reads)
    return folder


def add_encoder(
    data: Path, source: str, name: str, precision: Precision, samples: Sequence[Path], say: Say
) -> Path:
    """`source` is a hub model, or a folder relative to `data`. An empty name is made from it."""
    with changing_shelf(data):
        name = name or default_name(data, source)
        if place_of(data, name).exists():
            raise InputError(
                f"there is an encoder {name} already; choose another --name, or first run "
                f"`palate encoder remove {name}`"
            )
        return _add(data, source, name, precision, samples, say)


def all_encoders(data: Path) -> list[Path]:
    return sorted(spec.parent for spec in (data / _SHELF).glob(f"[!.]*/{SPEC_FILE}"))


def remove_encoder(data: Path, name: str) -> None:
    folder = place_of(data, name if _NAME.fullmatch(name) else default_name(data, name))
    if not folder.is_dir():
        raise NotFoundError(f"{data} has no encoder {name}; see `palate encoder list`")
    with changing_shelf(data):
        folder.rename(_scratch(data))


def place_of(data: Path, name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name an encoder; use letters, digits, '.', '-' and '_'")
    return data / _SHELF / name


def default_name(data: Path, source: str) -> str:
    """The last part of the model's name, with a suffix if another model has taken that."""
    source = os.path.normpath(source)
    short = plain_name(Path(source).name)
    long = f"{short}-{hashlib.sha256(source.encode()).hexdigest()[:8]}"
    holder = place_of(data, short)
    taken = holder.exists() and read_spec(holder).source != source
    return long if taken or place_of(data, long).exists() else short


def plain_name(text: str) -> str:
    return re.sub(r"[^\w.-]", "-", text, flags=re.ASCII).lstrip(".-")[:80] or "model"


@contextmanager
def changing_shelf(data: Path) -> Iterator[None]:
    """One command at a time. What this one or a killed one leaves unfinished is removed."""
    with folder_lock(data, "encoder", wait=True):
        shutil.rmtree(_scratch(data), ignore_errors=True)
        try:
            yield
        finally:
            shutil.rmtree(_scratch(data), ignore_errors=True)


@contextmanager
def new_encoder(data: Path, place: Path) -> Iterator[Path]:
    """Within `changing_shelf`: a folder to fill, which takes its place whole or not at all."""
    folder = _scratch(data)
    folder.mkdir(parents=True)
    yield folder
    sync_paths([*folder.iterdir(), folder])
    folder.rename(place)
    sync_paths([place.parent])


def _scratch(data: Path) -> Path:
    return data / _SHELF / ".unfinished"


def _found(data: Path, name: str) -> Path | None:
    if _NAME.fullmatch(name) and place_of(data, name).is_dir():
        return place_of(data, name)
    if ((folder := data / Path(name).expanduser()) / SPEC_FILE).is_file():
        return folder
    folder = place_of(data, default_name(data, name))
    return folder if folder.is_dir() else None


def _add(
    data: Path, source: str, name: str, precision: Precision, samples: Sequence[Path], say: Say
) -> Path:
    from palate.training.encoders.export import export
    from palate.training.encoders.originals import load_original
    from palate.training.encoders.samples import own_samples

    model, place = model_folder(data, source), place_of(data, name)
    own = own_samples(data, what_it_reads(model), samples)
    say(f"Adding the encoder {name}")
    with new_encoder(data, place) as folder:
        export(load_original(model), os.path.normpath(source), folder, precision, own, say)
    return place


def _expect(name: str, reads: str, wanted: Reads) -> None:
    if reads != wanted:
        raise InputError(f"the encoder {name} reads {reads}; this setting needs one for {wanted}")
