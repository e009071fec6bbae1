"""Edits to the palate.toml of a backup or a restore, which keep its comments."""

from pathlib import Path

import tomlkit

from palate.config import SETTINGS_FILE


def settings_in(folder: Path) -> tomlkit.TOMLDocument:
    path = folder / SETTINGS_FILE
    return tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")


def write_settings(folder: Path, settings: tomlkit.TOMLDocument) -> None:
    (path := folder / SETTINGS_FILE).unlink(missing_ok=True)  # it may be a read-only file's copy
    path.touch(0o600)
    path.write_text(tomlkit.dumps(settings), "utf-8")


def remove_cluster(folder: Path) -> None:
    if (settings := settings_in(folder)).pop("cluster", None) is not None:
        write_settings(folder, settings)
