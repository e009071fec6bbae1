"""The paths of images and videos in an items file into stored files."""

import os
import re
import stat
import unicodedata
from contextlib import suppress
from itertools import chain
from pathlib import Path

from palate.errors import InputError, UnavailableError
from palate.ingest.columns import MEDIA_ALIASES, plain
from palate.ingest.rules import quoted
from palate.ingest.spellings import is_absent
from palate.ingest.tables import Source, Workspace
from palate.records import MEDIA_KINDS, Media, MediaKind
from palate.storage.media import Intake, check_media_size

_URL = re.compile(r"[a-z][a-z\d+.-]+://|data:", re.IGNORECASE)
_SAMPLED_CELLS = 1000


def adopt_media_columns(work: Workspace, source: Source, folder: Path) -> None:
    """Take a column such as `photo` as the image if it names files. Else it stays an attribute."""
    for kind in MEDIA_KINDS:
        if kind in source.fields:
            continue
        further, aliases = source.further, MEDIA_ALIASES[kind].split()
        names = [name for alias in aliases for name in further if plain(name) == alias]
        chosen = next((name for name in names if _names_files(work, further[name], folder)), None)
        if chosen:
            source.fields[kind] = [int(further[chosen].removeprefix("c"))]
            note = f"read {quoted(chosen)} as the {kind} (--column {kind}=HEADER changes this)."
        elif names:
            note = (
                f"kept {quoted(names[0])} as an attribute, as it names no file here. Palate "
                f"fetches no URLs; to use the {kind}s, give paths from this file's folder."
            )
        else:
            continue
        work.summary.note(f"{source.bad_rows.path}: {note}")


def stored_file(intake: Intake, kind: MediaKind, cell: str, folder: Path) -> Media | None:
    if is_absent(cell):
        return None
    try:
        path = _located(cell, folder)
        with path.open("rb") as file:
            before = os.fstat(file.fileno())
            check_media_size(kind, before.st_size)
            digest = intake.add(file)
            if os.fstat(file.fileno()).st_mtime_ns != before.st_mtime_ns:
                # This ends the import, as the copy may not match its digest.
                raise UnavailableError(f"{path} changed while it was copied; import again")
        return Media(digest)
    except InputError as error:
        cause = str(error)
    except OSError as error:
        cause = f"the file cannot be read ({error.strerror}); check its permissions"
    return Media(problem=f"{quoted(cell.strip())}: {cause}")


def _names_files(work: Workspace, column: str, folder: Path) -> bool:
    sample = work.sql.execute(
        f"SELECT DISTINCT {column} FROM source ORDER BY hash({column}) LIMIT {_SAMPLED_CELLS}"
    )
    for (cell,) in sample.fetchall():
        with suppress(InputError, OSError):
            _located(cell, folder)
            return True
    return False


def _located(cell: str, folder: Path) -> Path:
    """The regular file that a cell names, as typed or else as it was meant."""
    if _URL.match(cell.strip()):
        raise InputError("Palate fetches no URLs; download the file and give its path")
    tidied = cell.strip().strip('"').replace("\\", "/")  # Windows quotes a path that it copies
    accents = (unicodedata.normalize(form, tidied) for form in ("NFC", "NFD"))  # macOS splits them
    for spelling in chain([cell, tidied], accents):
        path = folder / os.fsdecode(spelling.encode())  # names are UTF-8 whatever the locale
        try:
            mode = path.stat().st_mode
        except PermissionError:
            raise
        except (OSError, ValueError):
            continue
        if not stat.S_ISREG(mode):
            raise InputError("this is a folder or a device; give the path of one file")
        return path
    raise InputError("no such file; give a path that is absolute or from the items file's folder")
