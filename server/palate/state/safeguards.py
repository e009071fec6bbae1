"""What a restore must not turn back: keys, certificates, [server] and the second journal."""

import os
import shutil
from pathlib import Path

from palate.config import load_settings
from palate.config.server import KEYS_FILE, ServerSettings
from palate.errors import InputError
from palate.state.archive import copy_file
from palate.state.settings_files import settings_in, write_settings


def follow_later_backup(staging: Path, later: Path) -> None:
    """Give an unpacked backup the safeguards among a later one's files."""
    try:
        names = _take_settings(staging, later)
    except InputError:  # damage may be why an earlier backup was chosen
        return
    for name in names:
        if (later / name).is_file():
            (staging / name).unlink(missing_ok=True)  # it may be read-only
            copy_file(later / name, staging / name)


def yield_to_target(staging: Path, data: Path) -> None:
    """Drop what would replace the target's own. A folder stays whole, as it may be mounted."""
    for name in _take_settings(staging, data):
        if os.path.lexists(data / name):
            if (top := staging / name.parts[0]).is_dir():
                shutil.rmtree(top)
            else:
                top.unlink(missing_ok=True)


def _take_settings(staging: Path, folder: Path) -> list[Path]:
    """Each that the folder sets wins. Returns the files in it that they then name."""
    copy = load_settings(folder).upkeep.erasures_copy
    settings, own = settings_in(staging), settings_in(folder).unwrap().get("server", {})
    if os.path.lexists(folder / KEYS_FILE) and "keys_file" in settings.get("server", {}):
        del settings["server"]["keys_file"]
    for table, values in ("server", own), ("upkeep", {"erasures_copy": copy} if copy else {}):
        if values:
            settings[table] = settings.unwrap().get(table, {}) | values
    write_settings(staging, settings)
    return _files_in(folder, load_settings(staging).server)


def _files_in(folder: Path, server: ServerSettings) -> list[Path]:
    """Links, and what they lead to."""
    names = KEYS_FILE, server.keys_file, server.certificate, server.private_key, server.client_ca
    places = [
        (Path(normal(folder / name)), normal(folder))
        for name in filter(None, names)
        for normal in (os.path.abspath, os.path.realpath)
    ]
    return [path.relative_to(root) for path, root in places if Path(root) in path.parents]
