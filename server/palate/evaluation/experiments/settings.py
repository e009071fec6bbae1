"""Gives one feed in palate.toml the settings of another, and leaves the rest of the file alone."""

from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import Struct, structs
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table

from palate.config import FeedSettings, parse_settings
from palate.errors import InputError
from palate.filtering import Condition, Filter

# A key can displace a built-in feed's defaults for its neighbours, which the next pass restores.
_PASSES = 4


def with_feed_replaced(content: bytes, path: Path, feed: str, model: str) -> bytes:
    """The file's content, with `feed` set to behave as `model` does."""
    settings = parse_settings(content, path)
    if model not in settings.feeds:
        raise InputError(f"feed {model} is no longer in {path}; put it back first")
    wanted = settings.feeds[model]
    expected = structs.replace(settings, feeds=settings.feeds | {feed: wanted})
    text = original = content.decode("utf-8-sig")
    try:
        for _ in range(_PASSES):
            if (found := parse_settings(text.encode(), path)) == expected:
                return content if text == original else text.encode()
            edited = _edited(text, feed, found.feeds.get(feed), wanted)
            text = _with_lost_comments(original, edited)
    except (InputError, TOMLKitError, ValueError):
        pass
    raise InputError(
        f"{path} is laid out in a way that Palate cannot rewrite; give feeds.{feed} the settings "
        f"of feeds.{model} yourself, and stop the experiment"
    )


def _edited(text: str, feed: str, found: FeedSettings | None, wanted: FeedSettings) -> str:
    document = tomlkit.parse(text)
    if feed in document.get("feeds", ()):
        _update(document["feeds"][feed], found or FeedSettings(), wanted)
        return tomlkit.dumps(document)
    if isinstance(document.get("feeds"), InlineTable):
        document["feeds"][feed] = tomlkit.inline_table()
        return tomlkit.dumps(document)
    return f"{text.rstrip()}\n\n[feeds.{tomlkit.key(feed).as_string()}]\n".lstrip()


def _update(table: MutableMapping[str, Any], found: Struct, wanted: Struct) -> None:
    for key, value in structs.asdict(wanted).items():
        if value == (old := getattr(found, key)):
            continue
        if value is None:
            table.pop(key, None)
        elif isinstance(value, Struct) and not isinstance(value, Filter) and old is not None:
            if key not in table:
                _add(table, key, tomlkit.inline_table())
            _update(table[key], old, value)
        elif key in table and not isinstance(value, Struct | tuple):
            table[key] = value
        else:
            table.pop(key, None)
            _add(table, key, _inline(value))


def _add(table: MutableMapping[str, Any], key: str, value: object) -> None:
    """Above the comments that end a table, since they describe the next one."""
    body = table.value.body if isinstance(table, Table) else []
    ending = []
    while body and body[-1][0] is None:
        ending.append(body.pop())
    table[key] = value
    body.extend(reversed(ending))


def _inline(value: object) -> Any:
    if isinstance(value, Struct):
        table, is_sparse = tomlkit.inline_table(), isinstance(value, Filter | Condition)
        for field in structs.fields(value):
            inner = getattr(value, field.name)
            if inner is not None and not (is_sparse and inner == field.default):
                table[field.name] = _inline(inner)
        return table
    if isinstance(value, tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value


def _with_lost_comments(original: str, edited: str) -> str:
    """Removing a table takes its lines of comment along."""
    kept = {line.strip() for line in edited.splitlines()}
    lines = map(str.strip, original.splitlines())
    lost = [line for line in lines if line.startswith("#") and line not in kept]
    return "\n".join([edited.rstrip(), "", *lost, ""]) if lost else edited
