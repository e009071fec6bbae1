"""The recipes of docs/moving.md, on small files in Gorse's and Metarank's formats."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from palate.records import SECOND, Events, Users
from tests.import_folder import Folder, T, delimited
from tests.manual import Reader, examples
from tests.server import Server

PAGE = "docs/moving.md"
SECTIONS = ("Gorse", "Older exports", "Metarank")
UNSET = "0001-01-01T00:00:00Z"


@pytest.fixture
def folder(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path, capsys)


def follow(section):
    for example in examples(PAGE, section):
        Reader().follow(example)


def json_lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def table(header, *rows):
    return json_lines(*(dict(zip(header.split(), row, strict=True)) for row in rows))


def users_of(folder):
    return {user.user_id: user for record in folder.records(Users) for user in record.users}


def events_of(folder):
    return sorted((e.user, e.item, e.time / SECOND - T, e.action) for e in folder.events)


def test_no_example_is_left_out():
    assert examples(PAGE) == [each for section in SECTIONS for each in examples(PAGE, section)]


def test_gorse(folder):
    labels = {"topics": ["space", "war"], "price": 12.5, "author": "bo", "embedding": [0.5, -1]}
    Path("items.jsonl").write_text(
        table(
            "ItemId IsHidden Categories Timestamp Labels Comment",
            ("007", False, ["film"], "2024-01-31T17:30:00+08:00", labels, "Deserts, and spice"),
            ("gone", True, ["film"], "2024-01-31T09:30:00Z", ["space"], ""),
            ("bare", False, None, UNSET, None, ""),
        )
    )
    Path("users.jsonl").write_text(
        table(
            "UserId Labels Comment",
            ("ann", {"age": 33, "gender": "female", "plan": "paid"}, ""),
            ("bob", ["night owl"], ""),
            ("cy", None, ""),
        )
    )
    Path("feedback.jsonl").write_text(
        table(
            "FeedbackType UserId ItemId Value Timestamp Comment",
            ("read", "ann", "007", 1, "2024-01-31T09:30:01Z", ""),
            ("star", "ann", "007", 0, "2024-01-31T09:30:02.500000001Z", ""),
            ("read", "ann", "bare", 0, "2024-01-31T10:30:03+01:00", ""),
            ("watch", "bob", "gone", 0, "2024-01-31T09:30:04Z", ""),
        )
    )
    follow("Gorse")

    film, gone, bare = folder.items
    assert (film.item_id, film.text, film.author_id) == ("007", "Deserts, and spice", "bo")
    assert (film.categories, gone.categories) == (("film", "space", "war"), ("film", "space"))
    assert film.attributes == {"price": "12.5"}
    assert np.frombuffer(film.vector, np.float32).tolist() == [0.5, -1]
    assert [item.created for item in (film, gone, bare)] == [T * SECOND, T * SECOND, None]
    users = users_of(folder)
    assert (users["ann"].age, users["ann"].gender) == (33, "f")
    assert users["ann"].attributes == {"plan": "paid"} and len(users) == 3
    assert events_of(folder) == [
        ("ann", "007", 1, "impression"),
        ("ann", "007", 2.5, "star"),
        ("ann", "bare", 3, "impression"),
        ("bob", "gone", 4, "watch"),
    ]
    with Server(folder.data) as server:
        assert sorted(server.everything("cy")) == ["007", "bare"]
        assert server.everything("", filter={"attribute": {"name": "price", "max": 20}}) == ["007"]
        assert server.everything("", filter={"category": {"equals": "space"}}) == ["007"]


def test_a_feedback_type_is_never_guessed(folder):
    feedback = table("FeedbackType UserId ItemId", ("Read", "ann", "a"))
    assert "action 'Read' is unknown" in folder.refuse(events=feedback)
    assert "action 'seen' is unknown" in folder.refuse("--action=read=seen", events=feedback)
    assert "1 impression" in folder.load("--action=READ=impression", events=feedback)


def test_older_gorse(folder):
    items = [
        ("item_id", "is_hidden", "categories", "time_stamp", "labels", "description"),
        ("1", "false", "x|y", "2024-01-31 17:30:00 +0800 CST", "a|b", 'Two\r\n"lines"'),
        ("2", "true", "", "0001-01-01 00:00:00 +0000 UTC", "", ""),
    ]
    feedback = [
        ("feedback_type", "user_id", "item_id", "time_stamp"),
        ("read", "ann", "1", "2024-01-31 09:30:01.000000001 +0000 UTC"),
        ("star", "ann", "2", "2024-01-31 06:30:02 -0300 -03"),
    ]
    users = [("user_id", "labels"), ("ann", "a")]
    for name, rows in (("items", items), ("feedback", feedback), ("users", users)):
        Path(f"{name}.csv").write_text(delimited(rows), newline="")
    follow("Older exports")

    shown, hidden = folder.items
    assert (shown.categories, shown.text) == (("x", "y"), 'Two\r\n"lines"')
    assert [(i.hidden, i.created) for i in (shown, hidden)] == [(False, T * SECOND), (True, None)]
    assert events_of(folder) == [("ann", "1", 1, "impression"), ("ann", "2", 2, "like")]
    folder.load("--column=categories=labels", items=delimited(items))
    assert folder.items[2].categories == ("a", "b")


def metarank(event, timestamp, fields=None, **rest):
    listed = {"fields": [{"name": n, "value": v} for n, v in fields.items()]} if fields else {}
    return {"event": event, "id": "same", "timestamp": timestamp} | listed | rest


@pytest.mark.parametrize("with_users", [True, False])
def test_metarank(folder, with_users):
    jeans = {"title": 'Blue "jeans"', "tags": ["denim", "blue"], "price": 25.5, "sale": True}
    page = [{"id": "007", "relevancy": 2.0}, {"id": "bare", "fields": []}]
    stream = [
        metarank("item", f"{T}000", jeans, item="007"),
        metarank("item", f"{T}000", item="bare"),
        metarank("item", f"{T}001", {"price": 19}, item="007"),
        *[metarank("user", f"{T}002", {"age": 33, "gender": "m"}, user="ann")] * with_users,
        metarank("ranking", f"{T + 1}000", {"query": "jeans"}, id="r", user="ann", items=page),
        metarank("interaction", (T + 2) * 1000, ranking="r", user="ann", item="007", type="click"),
        metarank("interaction", "2024-01-31T09:30:03Z", session="s", item="007", type="purchase"),
        metarank("ranking", f"{T + 4}000", id="nobody's", items=page),
    ]
    Path("events.jsonl.gz").write_bytes(gzip.compress(json_lines(*stream).encode()))
    follow("Metarank")

    item, bare = sorted(folder.items, key=lambda item: item.item_id)
    assert (item.item_id, item.title, bare.item_id) == ("007", 'Blue "jeans"', "bare")
    assert item.categories == ("denim", "blue")
    assert item.attributes == {"price": "19", "sale": "true"}
    assert [(u.age, u.gender) for u in users_of(folder).values()] == [(33, "m")] * with_users
    assert events_of(folder) == [
        ("ann", "007", 1, "impression"),
        ("ann", "007", 2, "click"),
        ("ann", "bare", 1, "impression"),
        ("s", "007", 3, "purchase"),
    ]
    (record,) = folder.records(Events)
    queries = {e.action: query for e, query in zip(folder.events, record.queries, strict=True)}
    assert queries == {"impression": "", "click": "jeans", "purchase": ""}
