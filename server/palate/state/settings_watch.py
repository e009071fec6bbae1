"""Notices a changed palate.toml, and hands it to the workers only if it is good."""

import logging
from contextlib import suppress
from pathlib import Path

from palate.config import SETTINGS_FILE, Settings, load_settings, parse_settings
from palate.errors import InputError
from palate.storage.room import scrape_room

_ERROR_FILE = "settings-error"
_log = logging.getLogger(__name__)


def accepted_settings(data: Path) -> Settings:
    return load_settings(data / "live")


def settings_error(data: Path) -> str:
    return _content(data / "live" / _ERROR_FILE).decode()


def accept_settings(data: Path, content: bytes | None = None) -> Settings:
    """Copy the file to where a running server reads it, or raise if it is bad."""
    content = _content(data / SETTINGS_FILE) if content is None else content
    settings = parse_settings(content, data / SETTINGS_FILE)
    scrape_room(data)
    unfinished = data / "live" / f"{SETTINGS_FILE}.tmp"
    unfinished.write_bytes(content)
    unfinished.replace(data / "live" / SETTINGS_FILE)
    (data / "live" / _ERROR_FILE).unlink(missing_ok=True)
    return settings


class SettingsWatch:
    def __init__(self, data: Path) -> None:
        self._data, self._complaint = data, ""
        self._last = _content(data / "live" / SETTINGS_FILE)
        self._handled: bytes | None = self._last

    def poll(self) -> Settings | None:
        """New settings, once the file has read the same twice: an editor may be halfway."""
        try:
            content, last = _content(self._data / SETTINGS_FILE), self._last
            self._last = content
            if content != last or content == self._handled:
                return None
            settings = accept_settings(self._data, content)
            self._handled, self._complaint = content, ""
            return settings
        except (InputError, OSError) as error:
            # A bad file is read once. After a failure of the disk, any content is tried again.
            self._handled = self._last if isinstance(error, InputError) else None
            if str(error) != self._complaint:
                self._complaint = str(error)
                _log.error("keeping the current settings: %s", error)
                with suppress(OSError):
                    (self._data / "live" / _ERROR_FILE).write_text(str(error), "utf-8")
            return None


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
