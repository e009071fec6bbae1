"""Reviews files, read back as training and profiles read them."""

import gzip
import json
from math import isnan

import pytest

from palate.records import SECOND, Erasure, Reviews, key_of
from palate.state.compaction import compact
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.storage.reviews import reviews_in
from palate.training.dataset import read_dataset
from tests.import_folder import Event, Folder, T, delimited

HEADER = "user_id,item_id,rating,text,timestamp\n"


@pytest.fixture
def folder(tmp_path, capsys):
    return Folder(tmp_path, capsys)


def written(folder, user="ann"):
    return read_dataset(open_store(folder.data)).reviews.get(key_of(user), [])


def test_every_format_and_the_published_headers_are_read(folder):
    amazon = {
        "reviewerID": "ann",
        "asin": "007",
        "helpful": [0, 1],
        "reviewText": "Très bon 🎸",
        "overall": 5.0,
        "unixReviewTime": T,
        "reviewTime": "01 31, 2024",
    }
    said = folder.load(
        reviews=[
            gzip.compress(json.dumps(amazon).encode()),
            f'UserId;ProductId;Score;Time;Text\nann;b;3,5;{T + 1};"One; two\n""three"""\n',
            folder.parquet(
                "SELECT 'ann' AS user_id, 'c' AS business_id, 1 AS stars, 'No.' AS text, "
                "TIMESTAMP '2024-01-31 09:30:02' AS date"
            ),
        ]
    )
    expected = [
        (key_of("007"), T * SECOND, 5, "Très bon 🎸"),
        (key_of("b"), (T + 1) * SECOND, 3.5, 'One; two\n"three"'),
        (key_of("c"), (T + 2) * SECOND, 1, "No."),
    ]
    kept = reviews_in(open_store(folder.data).profile(key_of("ann")).reviews)
    for reviews in (written(folder), kept):
        assert [(r.item, r.time, r.rating, r.text) for r in reviews] == expected
    assert [event.action for event in folder.events] == ["like", "click", "dislike"]
    assert "Imported 3 reviews, 3 events." in said
    assert "ignored the columns helpful, reviewTime" in said


def test_ratings_are_put_on_five_stars_and_may_be_absent(folder):
    folder.load(reviews=f"{HEADER}ann,a,10,x,\nann,b,7,x,\nann,c,0,x,\nann,d,,x,\n")
    *ratings, absent = (review.rating for review in written(folder))
    assert ratings == [5, 3.5, 1] and isnan(absent)
    assert [review.time for review in written(folder)] == [event.time for event in folder.events]


def test_a_row_counts_once_however_it_comes_again(folder):
    row, events = f"ann,a,5,Good.,{T}\n", f"user_id,item_id,rating,timestamp\nann,a,5.0,{T}\n"
    folder.load(reviews=HEADER + row + row, events=events)
    folder.load(reviews=HEADER + row)
    folder.load(events=HEADER + row)
    assert folder.events == [Event("ann", "a", T * SECOND, "like")]
    assert len(written(folder)) == 1


def test_the_latest_review_of_an_item_is_the_one_that_counts(folder):
    folder.load(reviews=f"{HEADER}ann,a,2,Broke.,{T + 9}\nann,a,5,Good.,{T}\n")
    folder.load(reviews=f"{HEADER}ann,a,4,Fair.,{T + 5}\n")
    assert [review.text for review in written(folder)] == ["Broke."]
    folder.load(reviews=f"{HEADER}ann,a,2,It broke.,{T + 9}\n")
    assert [review.text for review in written(folder)] == ["It broke."]


def test_a_text_column_that_is_not_found_is_pointed_out(folder):
    file = "user_id,item_id,opinion\nann,a,Good.\n"
    assert "has no text column; --column text=" in folder.load(reviews=file)
    folder.load("--column", "text=opinion", reviews=file)
    assert [review.text for review in written(folder)] == ["Good."]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bob,,5,x,", "line 3: item_id is empty"),
        ("bob,a,five,x,", "line 3: rating 'five' is not a number"),
        ("bob,a,80,x,", "line 3: rating '80' is not between 0 and 10"),
        (f"bob,a,5,{'é' * 32769},", "line 3: text has 65,538 bytes; shorten it to at most 65,536"),
    ],
    ids=["item", "word", "scale", "size"],
)
def test_a_bad_row_stops_the_import_or_is_skipped(folder, row, message):
    text = f"{HEADER}ann,a,5,Good.,\n{row}\n"
    assert message in folder.refuse(reviews=text)
    assert message in folder.load("--skip-bad-rows", reviews=text)
    assert len(written(folder)) == len(folder.events) == 1 and not written(folder, "bob")


def test_long_reviews_go_in_small_records_and_an_erased_writer_leaves_none(folder):
    rows = [(user, f"i{n}", 5, f"{user}'s " * 5000, T) for user in ("ann", "bob") for n in range(9)]
    folder.load(reviews=HEADER + delimited(rows))
    assert len(folder.records(Reviews)) > 2
    write(open_store(folder.data), Erasure(key_of("ann"), 1))
    compact(folder.data, vacuum=False)
    texts = [review.text for record in folder.records(Reviews) for review in record.reviews]
    assert texts == ["bob's " * 5000] * 9
