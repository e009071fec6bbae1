"""The manual's examples and counts are true."""

import re
from pathlib import Path

from google.protobuf import json_format
from msgspec import structs

from palate._ext.features import FEATURES
from palate.api.filters import filter_of
from palate.config import FeedSettings, ModelSettings, Quotas, parse_settings
from palate.config.reasons import ENGLISH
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


def test_the_templates_and_the_examples_of_the_other_tables_are_the_real_ones():
    text = (DOCS / "explanations.md").read_text()
    for name, template in ENGLISH.items():
        assert f"| `{name}` | {template} |" in text or f"`{name}`" in text.partition("```")[2]
    assert "de" in parse_settings(example("explanations.md", "toml").encode(), DOCS).reasons
    assert parse_settings(example("cluster.md", "toml").encode(), DOCS).cluster.kafka


def test_every_link_leads_to_a_file_and_a_heading():
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
            assert not anchor or anchor in slugs, (page, path, anchor)


def test_the_example_filter_is_valid():
    request = json_format.Parse(f'{{"filter": {example("api.md", "json")}}}', GetFeedRequest())
    assert len(filter_of(request).all_of) == 4


def test_the_quotas_and_the_feature_count_are_the_real_ones():
    text = (DOCS / "ranking.md").read_text()
    assert f"on {len(FEATURES)} features" in text
    assert all(f"| `{name}` | {quota}" in text for name, quota in structs.asdict(Quotas()).items())
