"""The manual's examples and counts are true."""

import re
from pathlib import Path

from google.protobuf import json_format
from msgspec import structs

from palate._ext.features import FEATURES
from palate.api.filters import filter_of
from palate.config import FeedSettings, ModelSettings, Quotas, parse_settings
from palate.v1.feed_pb2 import GetFeedRequest

DOCS = Path(__file__).parent.parent / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_example_settings_load_and_every_feed_key_is_described():
    settings = parse_settings(example("settings.md", "toml").encode(), DOCS)
    assert settings.feeds["front_page"].sources.fresh == 60 and settings.actions["purchase"] == 5
    text = (DOCS / "settings.md").read_text()
    keys = (*FeedSettings.__struct_fields__, *ModelSettings.__struct_fields__)
    assert all(f"| `{key}" in text for key in keys)


def test_the_example_filter_is_valid():
    request = json_format.Parse(f'{{"filter": {example("api.md", "json")}}}', GetFeedRequest())
    assert len(filter_of(request).all_of) == 4


def test_the_quotas_and_the_feature_count_are_the_real_ones():
    text = (DOCS / "ranking.md").read_text()
    assert f"on {len(FEATURES)} features" in text
    assert all(f"| `{name}` | {quota}" in text for name, quota in structs.asdict(Quotas()).items())
