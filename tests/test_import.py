"""Files into the log, through the command line."""

import gzip
import json
import random
from datetime import UTC, datetime

import numpy as np
import pytest

from palate.records import SECOND, Events, Item, Items, key_of, wall_clock
from tests.import_folder import Event, Folder, T, delimited

HEADER = "user_id,item_id,timestamp\n"
ODD_IDS = [
    "007",
    "7",
    "7.0",
    "A",
    "a",
    "NA",
    "null",
    "a/b:c",
    "日本",
    'x, "y"',
    "#1",
    "it's",
    " s ",
]


@pytest.fixture
def folder(tmp_path, capsys):
    return Folder(tmp_path, capsys)


def timed(*spellings):
    return HEADER + delimited(("u", number, text) for number, text in enumerate(spellings))


@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_ids_come_back_byte_for_byte(folder, form, pack):
    rows = [("user_id", "item_id"), *zip(ODD_IDS, ODD_IDS, strict=True)]
    content = {
        "csv": delimited(rows).encode(),
        "tsv": delimited(rows, "\t").encode(),
        "jsonl": "\n".join(json.dumps({"user_id": i, "item_id": i}) for i in ODD_IDS).encode(),
        "parquet": folder.parquet("SELECT unnest($1) AS user_id, unnest($1) AS item_id", ODD_IDS),
    }[form]
    folder.load(items=pack(content), events=pack(content))
    assert [item.item_id for item in folder.items] == ODD_IDS
    assert sorted(event[:2] for event in folder.events) == sorted(rows[1:])
    assert [type(record) for record in folder.records(object)] == [Items, Events]
    assert folder.records(Items)[0].from_file


def test_json_numbers_keep_their_spelling_and_keys_may_vary(folder):
    folder.load(
        items='{"id": 7}\n\n{"ID": 7.0, "year": 1.50, "title": "NaN", "created": NaN}\n'
        '{"genres": ["a", ["b", "a"]], "id": 12345678901234567890123, "vector": [0, 0.5]}'
    )
    assert folder.items == [
        Item("7"),
        Item("7.0", "NaN", attributes={"year": "1.50"}),
        Item(
            "12345678901234567890123", categories=("a", "b"), vector=np.float32([0, 0.5]).tobytes()
        ),
    ]


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeffUser ID;ITEM_ID;Timestamp\r\nu;a;{T}\r\n",
        f"Export of 31 January\n\nuserId,movieId,ts\n\nu,a,{T}\n,,\nuserId,movieId,ts\n",
        f'user_id, item_id, timestamp,\nu, "a", {T}',
        f",user|x,item,user,time\r0,other,a,u,{T}\r",
        "user_id,item_id,time,date\nu,a,09:30,2024-01-31",
    ],
)
def test_headers_as_people_write_them(folder, content):
    folder.load(events=content)
    assert folder.events == [Event("u", "a", T * SECOND, "click")]


def test_columns_and_encodings_can_be_named(folder):
    content = "who,item_id,isbn\nZoë,wrong,b\n".encode("cp1252")
    options = ["--column", "user_id=who", "--column", "item_id=ISBN"]
    assert "--column user_id=YOUR_HEADER" in folder.refuse(events=content)
    assert "line 2: this is not utf-8 text" in folder.refuse(*options, events=content)
    assert "--encoding utf-16" in folder.refuse(events=timed(T).encode("utf-16"))
    assert "did you mean item_id" in folder.refuse("--column", "item=x", events=content)
    assert "'wen'" in folder.refuse("--column", "timestamp=wen", events=timed(T))
    assert "could each be item_id" in folder.refuse(items="id,sku\n1,2")
    assert "ignored the columns item_id" in folder.load(
        *options, "--encoding=cp1252", events=content
    )
    assert folder.events[0][:2] == ("Zoë", "b")


def test_every_spelling_gives_the_same_instant(folder):
    spellings = [
        T, f"{T}.0", f"{T}000", f"{T}000000", f"{T}000000000", "1.7066934E+09", "20240131093000",
        "2024-01-31T09:30:00Z", "2024-01-31T11:30:00+02:00", "2024-01-31 04:00:00.000-0530",
        " 2024-01-31 09:30 ", "2024-01-31 09:30:00 UTC", "2024/1/31 9:30", "31/01/2024 09:30",
        "31.01.2024, 9:30 am", "Jan 31, 2024 at 4:30 AM EST", "31st of January 2024 09:30",
        "Wed, 31 Jan 2024 10:30:00 +0100", "Wed Jan 31 09:30:00 +0000 2024", "31-Jan-24 09:30",
        "31/Jan/2024:09:30:00 +0000", "20240131T093000Z", "2024-01-31 09:30:00 +0000 UTC",
        "Wed Jan 31 2024 10:30:00 GMT+0100 (Central European Standard Time)",
    ]  # fmt: skip
    folder.load(events=timed(*spellings))
    assert folder.events == [Event("u", str(n), T * SECOND, "click") for n in range(len(spellings))]


@pytest.mark.parametrize(
    ("spelling", "settled"),
    [
        ("01/02/2024", "--date-order=dmy"),
        ("2.1.2024 12:00 AM", "--date-order=mdy"),
        ("24-02-01", "--date-order=ymd"),
        ("45323", "--time-unit=spreadsheet"),
    ],
)
def test_an_open_date_is_an_error_until_an_option_settles_it(folder, spelling, settled):
    message = folder.refuse(events=timed(spelling))
    assert "column 'timestamp'" in message
    assert settled.replace("=", " ") in message
    folder.load(settled, events=timed(spelling))
    assert folder.events[0].time == datetime(2024, 2, 1, tzinfo=UTC).timestamp() * SECOND


def test_other_rows_and_the_time_zone_settle_a_date(folder):
    spellings = ["01/02/2024 10:30", "01/31/2024 10:30", "2024-01-31 10:30", "20240131103000", T]
    folder.load("--time-zone", "Europe/Paris", events=timed(*spellings))
    assert [event.time // SECOND for event in folder.events] == [T - 29 * 86400, T, T, T, T]
    assert "--date-order" in folder.refuse(events=timed("31/01/2024", "01/31/2024"))


def test_small_numbers_keep_their_order(folder):
    assert "read as seconds" in folder.load(events=timed(3, 0, 2))
    assert [event.item for event in folder.events] == ["1", "2", "0"]


def test_without_times_the_order_of_the_files_is_the_order(folder):
    first, second = "user_id,item_id\nu,c\nv,z\nu,a\nu,c\n", "user_id,item_id\nu,b\n"
    folder.load(events=[first, second])
    assert "Left out 4 repeated events" in folder.load(events=first + "u,d\n")
    assert folder.history("u") == [key_of(name) for name in "cacbd"]
    assert max(event.time for event in folder.events) <= wall_clock()


def test_a_row_without_a_time_stays_in_its_place(folder):
    assert "2 of the rows have no time" in folder.load(events=timed("", T, "NULL", T + 5))
    assert [event.time // SECOND for event in folder.events] == [T, T, T, T + 5]
    assert folder.history("u") == [key_of(name) for name in "0123"]


def test_repeats_count_once_and_real_plays_twice(folder):
    plays = HEADER + f"u,a,{T}\nu,a,{T}\nu,a,{T + 1}\n"
    assert "Imported 3 events" in folder.load(events=[plays, plays])
    overlap = f'{{"user_id": "u", "item_id": "a", "time": {T + 1}000, "action": "Click"}}\n' * 2
    assert "Imported 1 event.\nLeft out 1 repeated event." in folder.load(events=overlap)
    named = "user_id,item_id,event_id\nv,a,e1\nv,b,e1\nv,a,e2\n"
    assert "Imported 2 events" in folder.load(events=named)
    assert folder.records(Events)[-1].table["key"].tolist() == [key_of("e1"), key_of("e2")]


def test_content_keys_never_change(folder):
    folder.load(events=timed(T))
    assert folder.records(Events)[0].table["key"].tolist() == [4460812235643850348]


def test_split_and_shuffled_files_give_the_same_profiles(folder):
    shuffle = random.Random(1)
    rows = [(f"u{n % 7}", f"i{shuffle.randrange(500)}", T + n) for n in range(45_000)]
    shuffled = shuffle.sample(rows, len(rows))
    parts = [HEADER + delimited(part) for part in (shuffled[:20_000], shuffled[15_000:])]
    for part in reversed(parts):
        folder.load(events=part)
    assert len(folder.events) == len(rows)
    for user in range(7):
        assert folder.history(f"u{user}") == [key_of(item) for _, item, _ in rows[user::7]]


def test_equal_times_keep_the_order_of_the_file(folder):
    rows = [(f"u{n % 3}", f"i{n * 7919 % 1000}", T) for n in range(25_000)]
    folder.load(events=HEADER + delimited(rows))
    for user in range(3):
        assert folder.history(f"u{user}") == [key_of(item) for _, item, _ in rows[user::3]]


@pytest.mark.parametrize(
    ("ratings", "options", "line"),
    [
        (["2.5", "3", "3,5", "4", ""], [], "out of 5: below 3 is a dislike, 4 and up"),
        ([5, 6, 7, 8, "NA"], [], "out of 10: below 6 is a dislike, 8 and up"),
        ([59, 60, 79, 80, ""], ["--rating-scale=100"], "out of 100: below 60"),
    ],
)
def test_ratings_become_actions(folder, ratings, options, line):
    rows = [("u", number, rating, "") for number, rating in enumerate(ratings)]
    content = delimited([("user", "item", "rating", "action"), *rows, ("u", "x", 1, "SHARE")])
    assert line in folder.load(*options, events=content)
    actions = [event.action for event in folder.events]
    assert actions == ["dislike", "click", "click", "like", "click", "share"]
    assert "Left out 6" in folder.load("--rating-scale=200", events=content)


def test_ratings_of_one_are_not_guessed(folder):
    assert "--rating-scale 1" in folder.refuse(events="user,item,rating\nu,a,1\nu,b,0")


def test_searches_values_and_added_actions(folder):
    folder.data.mkdir()
    (folder.data / "palate.toml").write_text("[actions]\nBuy = 5")
    folder.load(events='user,item,action,query,value\nu,,,boots,\nu,a,buy,boots,"1,250.5"')
    assert [(event.item, event.action) for event in folder.events] == [("", "search"), ("a", "buy")]
    (record,) = folder.records(Events)
    assert record.queries == ["boots", "boots"]
    np.testing.assert_array_equal(record.table["value"], [np.nan, 1250.5])


BAD_EVENTS = {
    "u,a,2099-01-01,,,": "timestamp is 2099-01-01 00:00:00 UTC, more than an hour in the future",
    "u,a,soon,,,": "timestamp 'soon' is not a time",
    "u,a,2024-02-30,,,": "timestamp '2024-02-30' is not a time",
    "u,a,0,,,": "timestamp '0' is not a time",
    "u,a,1e300,,,": "timestamp '1e300' is not a time",
    f",a,{T},,,": "user_id is empty",
    f"u,,{T},,,": "item_id is empty",
    f"u,{'x' * 513},{T},,,": "item_id has 513 bytes",
    f"u,a,{T},buy,,": "action 'buy' is unknown; use one of click, comment",
    f"u,a,{T},,inf,": "value is inf",
    f'u,a,{T},,"1,250",': "value '1,250' could be a fraction or thousands",
    f"u,a,{T},,,good": "rating 'good' is not a number",
    f"u,a,{T},,,55": "rating '55' is not between 0 and 10",
    "u,a": "the header has 6 fields and this row has 2",
    f"u,a,{T},,,,extra": "the header has 6 fields and this row has 7",
    f'u,"a"b,{T},,,': "a quoted field does not end properly",
}
BEFORE_LINE_5 = f'user_id,item_id,timestamp,action,value,rating\nu,"two\nlines",{T},,,\n\n'


@pytest.mark.parametrize("row", [f"u,a,{T},buy,,", "u,a", "u,a,2099-01-01,,,"])
def test_a_bad_row_stops_everything(folder, row):
    message = folder.refuse(items="item_id\na", events=f"{BEFORE_LINE_5}{row}\nu,z,{T},,,")
    assert f"events[0]'*, line 5: {BAD_EVENTS[row]}" in message
    assert "--skip-bad-rows" in message


def test_bad_rows_can_be_skipped_and_listed(folder):
    content = BEFORE_LINE_5 + "\n".join(BAD_EVENTS) + f"\nu,z,{T},,,"
    assert f"Skipped {len(BAD_EVENTS)} bad rows" in folder.load("--skip-bad-rows", events=content)
    assert [event.item for event in folder.events] == ["two\nlines", "z"]
    listed = (folder.data / "skipped-rows.txt").read_text()
    for line, cause in enumerate(BAD_EVENTS.values(), 5):
        assert f"line {line}: {cause}" in listed
    assert "every row is bad" in folder.refuse("--skip-bad-rows", events=timed("soon"))


def test_an_open_quote_never_swallows_rows(folder):
    content = 'item_id\ttitle\na\t"Open\nb\tShut\n'
    assert "line 2 to 3" in folder.refuse("--skip-bad-rows", items=content)
    folder.load("--plain-quotes", items=content)
    assert [item.title for item in folder.items] == ['"Open', "Shut"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"u,a,5\n", "no user_id column among 'u', 'a', '5'"),
        (b'[{"user_id": 1}]', "one JSON array"),
        (b'{"user_id": 1, "item_id": 2}\n{"user_id": 1,', "line 2"),
        (b"PK\x03\x04", "save the table as CSV"),
        (b"PAR1 cut short", "cannot be read"),
        (gzip.compress(timed(T).encode(), mtime=0)[:-6], "cannot be read"),
    ],
)
def test_unreadable_files_name_the_cause(folder, content, message):
    assert message in folder.refuse(events=content)
