"""Follows files, read back from the log."""

import pytest

from palate.records import BLOCK, FOLLOW, FRIEND, MUTE, Relations, key_of
from tests.import_folder import Folder, delimited


@pytest.fixture
def folder(tmp_path, capsys):
    return Folder(tmp_path, capsys)


def logged(folder):
    return [row for record in folder.records(Relations) for row in record.table.tolist()]


def expected(*rows):
    keyed = [(key_of(user), key_of(author), kind, False) for user, author, kind in rows]
    return sorted(keyed, key=lambda row: row[0])


def test_kinds_are_read_in_any_case_and_default_to_follow(folder):
    said = folder.load(
        follows=[
            "user_id,author_id,kind,since\nann,007,,1\nbob,7,FRIEND,2\nann,cat, Block,3\n",
            '{"user_id": "ann", "author_id": "dan", "kind": "mute"}\n',
            folder.parquet("SELECT 1 AS user_id, 2 AS author_id"),
        ]
    )
    assert logged(folder) == expected(
        ("ann", "007", FOLLOW),
        ("bob", "7", FRIEND),
        ("ann", "cat", BLOCK),
        ("ann", "dan", MUTE),
        ("1", "2", FOLLOW),
    )
    assert "Imported 5 relations." in said
    assert "ignored the columns since" in said


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Followee;Follower\nbob;ann\n", ()),
        ("follower_id,following_id\nann,bob\n", ()),
        ("userID\tfriendID\nann\tbob\n", ()),
        ("user_id,follower_id\nbob,ann\n", ("--column", "author_id=user_id")),
    ],
)
def test_other_headers_keep_the_direction(folder, text, options):
    said = folder.load(*options, follows=text)
    assert logged(folder) == expected(("ann", "bob", FOLLOW))
    assert ("one-way follow" in said) == ("friend" in text)


def test_repeats_and_relations_to_oneself_are_passed_over(folder):
    said = folder.load(follows="user_id,author_id\nann,ann\nann,bob\nbob,bob\nann,bob\n")
    assert logged(folder) == expected(("ann", "bob", FOLLOW))
    assert "passed over 2 of the rows, which relate a user to themself" in said


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",bob,follow", "line 3: follower is empty"),
        (f"ann,{'x' * 513},", "line 3: followee has 513 bytes"),
        ("ann,cat,unfollow", "line 3: kind 'unfollow' is unknown; use one of follow, friend"),
    ],
)
def test_a_bad_row_stops_the_import_or_is_skipped(folder, row, message):
    files = {"items": "item_id\na\n", "follows": f"follower,followee,kind\nann,bob,\n{row}\n"}
    assert message in folder.refuse(**files)
    assert message in folder.load("--skip-bad-rows", **files)
    assert logged(folder) == expected(("ann", "bob", FOLLOW))


def test_a_large_file_becomes_records_sorted_by_user(folder):
    rows = [(f"u{row % 300}", f"a{row // 300}") for row in range(45_000)]
    folder.load(
        follows=delimited([("user_id", "author_id"), *rows]), events="user_id,item_id\nu1,a\n"
    )
    assert [len(record.table) for record in folder.records(Relations)] == [20_000, 20_000, 5000]
    assert logged(folder) == expected(*((*row, FOLLOW) for row in rows))
    assert len(folder.events) == 1
