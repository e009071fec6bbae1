"""The manual's links, tables and counts are true."""

import json
import re

from google.protobuf import json_format
from msgspec import structs

from palate._ext.features import FEATURES
from palate.api.filters import filter_of
from palate.config import (
    ACTION_WEIGHTS,
    EncoderSettings,
    FeedSettings,
    ModelSettings,
    Quotas,
    RankerSettings,
)
from palate.config.reasons import ENGLISH
from palate.config.server import ServerSettings
from palate.config.upkeep import UpkeepSettings
from palate.v1.feed_pb2 import GetFeedRequest
from tests.manual import PAGES, ROOT, examples

DOCS = ROOT / "docs"


def test_the_settings_page_has_every_key_with_its_default():
    rows = re.findall(r"(?m)^\| (`.*?) \|(.*?)\|", (DOCS / "settings.md").read_text())
    described = {key: default for keys, default in rows for key in re.findall(r"`(.*?)`", keys)}
    defaults = {"sources.NAME": None, **ACTION_WEIGHTS}
    for table in (FeedSettings, ModelSettings, ServerSettings, UpkeepSettings):
        defaults |= {k: v for k, v in structs.asdict(table()).items() if k != "sources"}
    for name, table in (("encoder", EncoderSettings), ("ranker", RankerSettings)):
        defaults |= {f"{name}.{key}": value for key, value in structs.asdict(table()).items()}
    assert described.keys() == defaults.keys()
    for key, default in defaults.items():
        if type(default) in (int, float):
            assert f"{default:g}" in re.findall(r"-?[\d.]+|inf", described[key]), key
        elif default is False or (default and type(default) in (bool, str)):
            assert json.dumps(default) in described[key], key


def test_the_templates_are_the_real_ones():
    text = (DOCS / "explanations.md").read_text()
    for name, template in ENGLISH.items():
        assert f"| `{name}` | {template} |" in text or f"`{name}`" in text.partition("```")[2]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in (*(ROOT / name for name in PAGES), *ROOT.glob("clients/*/README.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
            assert not anchor or anchor in slugs, (page, path, anchor)


def test_the_example_filter_is_valid():
    (example,) = examples("docs/api.md", "Filters")
    request = json_format.Parse(f'{{"filter": {example.code}}}', GetFeedRequest())
    assert len(filter_of(request).all_of) == 4


def test_the_quotas_and_the_feature_count_are_the_real_ones():
    text = (DOCS / "ranking.md").read_text()
    assert f"on {len(FEATURES)} features" in text
    assert all(f"| `{name}` | {quota}" in text for name, quota in structs.asdict(Quotas()).items())


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []


def test_each_published_method_has_its_modules_and_a_result():
    table = (DOCS / "ranking.md").read_text().partition("## Published methods")[2]
    rows = re.findall(r"(?m)^\| .*\|(.*)\|(.*)\|$", table)[1:]
    assert len(rows) > 20
    for modules, result in rows:
        assert re.search(r"\]\((benchmarks|methods)\.md#|Not measured", result), result
        for module in modules.replace("`", "").split(","):
            home = "ext/palate/_ext" if ".pyx" in module else "server/palate"
            assert (ROOT / home / module.strip()).exists(), module
