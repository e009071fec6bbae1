"""Items files and users files."""

import numpy as np
import pytest

from palate.records import SECOND, Item, Media, User, Users, key_of
from palate.state.profiles import decode_declared
from palate.storage.opening import open_store
from tests.import_folder import Folder, T


@pytest.fixture
def folder(tmp_path, capsys):
    return Folder(tmp_path, capsys)


def test_every_item_column_is_read(folder):
    output = folder.load(
        items="movieId,Title,text,genres,Author ID,created,expires,hidden,vector,image,it's; --\n"
        f'a,T,body,x| y|x,ann,{T},2099-01-01,TRUE,"[0, 0.5]",a.png,007\n'
        'b,,,"[\'p\', ""it\'s""]",,1995-01-01,NA,no,1 2,,\n'
        "c,,,(no genres listed),,,,,,,\n"
    )
    assert "Marked 1 item" in output
    assert folder.items == [
        Item(
            "a",
            "T",
            "body",
            ("x", "y"),
            "ann",
            created=T * SECOND,
            expires=4_070_908_800 * SECOND,
            hidden=True,
            vector=np.float32([0, 0.5]).tobytes(),
            attributes={"it's; --": "007"},
            image=Media(problem=folder.items[0].image.problem),
        ),
        Item(
            "b",
            categories=("p", "it's"),
            created=788_918_400 * SECOND,
            vector=np.float32([1, 2]).tobytes(),
        ),
        Item("c", categories=("(no genres listed)",)),
    ]


def test_a_bare_year_is_a_date(folder):
    folder.load(items="item_id,created\na,1995\nb,1960")
    assert [item.created // SECOND for item in folder.items] == [788_918_400, -315_619_200]


@pytest.mark.parametrize("kind", ["FLOAT[]", "DOUBLE[2]", "INTEGER[]"])
def test_parquet_types(folder, kind):
    folder.load(
        items=folder.parquet(
            f"""SELECT * FROM (VALUES
                (1, [0, 2]::{kind}, ['x', 'y'], to_timestamp({T}), false, 2.5::DOUBLE),
                (2, NULL, NULL, NULL, NULL, 'nan'::DOUBLE)
            ) AS items(item_id, embedding, categories, created, hidden, "a ""price"" ")"""
        )
    )
    assert folder.items == [
        Item(
            "1",
            categories=("x", "y"),
            created=T * SECOND,
            vector=np.float32([0, 2]).tobytes(),
            attributes={'a "price" ': "2.5"},
        ),
        Item("2"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 2 3,,", "vector has 3 numbers and earlier ones have 2"),
        ("1 NaN,,", "vector holds nan at index 1"),
        ("1 1e39,,", "vector holds inf at index 1"),
        ("1 two,,", "vector: could not convert"),
        (",2099-01-01,", "created is 2099-01-01"),
        (",yesterday,", "created 'yesterday' is not a time"),
        (",,maybe", "hidden is 'maybe'"),
    ],
)
def test_a_bad_item_is_named(folder, row, message):
    content = f"item_id,vector,created,hidden\na,1 2,,\nb,{row}"
    assert f"line 3: item 'b': {message}" in folder.refuse(items=content)


def test_vectors_are_checked_in_every_format_and_against_the_folder(folder):
    gap = folder.parquet("SELECT 'a' AS item_id, [1, NULL]::FLOAT[] AS vector")
    assert "row 1: item 'a': vector holds nan" in folder.refuse(items=gap)
    assert "item 'a': vector" in folder.refuse(items='{"item_id": "a", "vector": [1, NaN]}')
    folder.load(items="item_id,vector\na,1 2 3")
    assert "item 'b': vector has 2 numbers" in folder.refuse(items="item_id,vector\nb,1 2")


def test_many_items_keep_their_order(folder):
    ids = [f"i{number * 7919 % 25_000}" for number in range(25_001)]
    assert "1 of the rows repeat" in folder.load(items="\n".join(["item_id", *ids]))
    assert [item.item_id for item in folder.items] == ids


def test_users_reach_their_profiles(folder):
    content = "User,Age,Sex,city\nann,34.0,Female,Zürich\nbob,NA,,\nold,200,m,\n"
    assert "line 4: user 'old': age is 200" in folder.refuse(users=content)
    folder.load("--skip-bad-rows", users=content)
    ann = User("ann", 34, "f", {"city": "Zürich"})
    assert folder.records(Users) == [Users([ann, User("bob")])]
    assert decode_declared(open_store(folder.data).profile(key_of("ann")).declared) == ann
