"""Promotion rewrites one feed, however the file is laid out."""

from itertools import product
from pathlib import Path

import pytest

from palate.config import Settings, parse_settings
from palate.evaluation.experiments.settings import with_feed_replaced

PATH = Path("palate.toml")
TABLES = """\
# About the file
upkeep.served_days = 60

[feeds.home]  # what most people see
author_spacing = 3  # tuned in May
pinned = [
    # the welcome post
    "a",
]

# Only fresh news
[feeds."front page"]
filter.all_of = [{ age_hours.max = 72 }, { none_of = [{ author.one_of = ["x", "y"] }] }]
boosts = [{ filter.category.equals = "", times = 2 }]
engaged_hold_back_hours = 24
fill = false

[actions]
purchase = 5

[feeds."front page".sources]
# more of the new
fresh = 60

[feeds.cheap.filter.attribute]
name = "price"
max = 20

# Lifts
[[feeds.cheap.boosts]]
times = 3
filter = { author = { equals = "z" } }

[feeds.dotted]
sources.als = 0
sources.fresh = 1
authors = "others"
"""
LAYOUTS = [
    "",
    TABLES,
    "\ufeff" + TABLES.replace("\n", "\r\n"),
    "feeds = { a = { temperature = 1, sources = { als = 3 } }, home = { fill = false } }",
    '[feeds]\na.temperature = 1\nhome.fill = false # why\nhome.filter.author.equals = "x"',
    "feeds.a.sources.als = 1\nfeeds.home.fill = false\nupkeep.served_days = 3\n[ranker]\ntrees = 5",
    "[feeds.a]\nfill = false\n[feeds.home.sources]\nals = 1",
]


@pytest.mark.parametrize("text", LAYOUTS, ids=range(len(LAYOUTS)))
def test_any_feed_can_take_the_settings_of_any_other(text):
    before = parse_settings(text.encode(), PATH)
    comments = [line.strip() for line in text.splitlines() if line.strip().startswith("#")]
    for feed, model in product(before.feeds, repeat=2):
        content = with_feed_replaced(text.encode(), PATH, feed, model)
        after = parse_settings(content, PATH)
        assert after.feeds == before.feeds | {feed: before.feeds[model]}
        assert (after.actions, after.upkeep) == (before.actions, before.upkeep)
        assert all(comment in content.decode() for comment in comments)
        assert with_feed_replaced(content, PATH, feed, model) == content


def test_only_the_keys_that_differ_change():
    text = "[feeds.home]  # main\nauthor_spacing = 3  # May\n\n# New\n[feeds.bold]\nfill = false\n"
    expected = text.replace(
        "3  # May\n", f"{Settings().feeds['home'].author_spacing}  # May\nfill = false\n"
    )
    assert with_feed_replaced(text.encode(), PATH, "home", "bold").decode() == expected
