"""The feeds, bundles and arms that a user names."""

from collections.abc import Collection
from pathlib import Path

from palate.bundle import shelf
from palate.config import nearest
from palate.errors import NotFoundError
from palate.storage.opening import existing_store


def require_known(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise NotFoundError(f"no {kind} is called {name}; did you mean {nearest(name, known)}?")


def bundle_called(data: Path, label: str) -> str:
    """A word stands for the bundle that it means now, whatever is trained later."""
    servable = shelf.bundle_names(data)
    words = {
        "current": (servable, "palate train"),
        "previous": (servable[1:], "palate train"),
        "held": (shelf.held_bundle_names(data), "palate train --hold"),
    }
    require_known("bundle", label, [*words, *shelf.all_bundle_names(data)])
    names, remedy = words.get(label, ([label], ""))
    if not names:
        raise NotFoundError(f"there is no {label} bundle; run `{remedy}`")
    verify_bundle(data, names[0])
    return names[0]


def verify_bundle(data: Path, bundle: str) -> None:
    if not (folder := shelf.bundle_folder(data, bundle)) or not folder.exists():
        raise NotFoundError(f"bundle {bundle} is no longer in {data}; run `palate train`")
    shelf.verify(folder, existing_store(data).last_position())
