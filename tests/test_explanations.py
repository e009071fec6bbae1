"""Reasons for viewers, and ExplainItem for engineers."""

import json
import shutil
from dataclasses import replace
from itertools import count

import grpc
import numpy as np
import pytest
import xgboost

from palate.bundle.attribution import Attribution
from palate.bundle.paths import Paths
from palate.cli import main
from palate.config import parse_settings
from palate.config.reasons import ENGLISH, Templates
from palate.errors import InputError
from palate.records import Item, User, key_of
from palate.storage.served import read_served
from palate.training.dataset import Dataset
from palate.training.forest_compiler import compile_forest
from palate.training.models.graph.paths import save_paths
from palate.training.models.graph.triples import build_graph
from palate.v1 import feed_pb2 as api
from tests.conftest import SETTINGS
from tests.server import STEADY, Server, eventually, ids

MORE = f"""
[feeds.spaced]
author_spacing = 5
served_hold_back_hours = 0
{STEADY}
[feeds.boosted]
boosts = [{{ filter.category.equals = "boosted", times = 7.389056 }}]

[feeds.narrow]
filter.category.equals = "boosted"

[feeds.crowded]
candidates = 30
author_spacing = 0
sources = {{ covisitation = 0, long_term = 0, als = 0, fresh = 0, group = 0, trending = 0 }}
served_hold_back_hours = 0
{STEADY}
[feeds.tried]

[feeds.change]
draw = "different"

[reasons.default]
new = "Just in"

[reasons.pt]
liked = "{{{{Porque}}}} gostou de {{item}}, sim, {{item}}"
row_for_you = "Para si"

[reasons.pt-BR]
row_for_you = "Para você"
"""


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    data = shutil.copytree(trained, tmp_path_factory.mktemp("explained") / "data")
    (data / "palate.toml").write_text(SETTINGS + MORE)
    with Server(data) as server:
        server.settle()
        yield server


def explain(server, user, item, **fields):
    return server.feeds.ExplainItem(api.ExplainItemRequest(user_id=user, item_id=item, **fields))


def total(scoring):
    changes = scoring.second_pass + scoring.dislike_penalty + scoring.boosts
    return scoring.base + sum(feature.contribution for feature in scoring.features) + changes


def named_likes(page):
    return [item for item in page.items if item.reason.kind == api.REASON_KIND_LIKED]


def test_every_kind_has_a_template_in_its_place():
    kinds = [name.removeprefix("REASON_KIND_").lower() for name in api.ReasonKind.keys()][1:]  # noqa: SIM118
    assert (
        list(Templates.__struct_fields__) == list(ENGLISH) and list(ENGLISH)[: len(kinds)] == kinds
    )


def test_explaining_changes_no_page_and_every_item_has_a_reason(server):
    for user, size in (("user-1", 20), ("user-2", 150), ("", 20)):
        plain, page = server.page(user, size), server.page(user, size, explain=True)
        assert [(i.item_id, i.score) for i in plain.items] == [
            (i.item_id, i.score) for i in page.items
        ]
        assert all(item.reason.kind and item.reason.text for item in page.items)
        assert not any(item.HasField("reason") for item in plain.items)
        assert user or not any(item.reason.item_id for item in page.items)


def test_the_first_row_has_the_reasons_of_the_feed(server):
    for user in (f"user-{number}" for number in range(20)):
        row, page = server.rows(user, explain=True)[0], server.page(user, 10, explain=True)
        assert [item.reason for item in row.items] == [item.reason for item in page.items]


def test_losing_the_named_like_costs_more_than_losing_another(server):
    random, falls = np.random.default_rng(0), []
    for trial in range(8):
        liked = [f"item-{number}" for number in random.choice(300, 5, replace=False)]
        histories = {name: [i for i in liked if i != name] for name in ("all", *liked)}
        for name, history in histories.items():
            server.act(f"{trial} {name}", "like", *history, event_time={"seconds": 1_500_000_000})
        for item in named_likes(server.page(f"{trial} all", explain=True))[:4]:
            other = random.choice(histories[item.reason.item_id])
            scores = [
                explain(server, f"{trial} {name}", item.item_id).scoring.score
                for name in (item.reason.item_id, other)
            ]
            falls.append(scores[0] < scores[1])
    assert len(falls) >= 15 and np.mean(falls) >= 0.75


def test_a_hidden_item_is_never_named(server):
    server.act("discreet", "like", "item-1500")
    assert "item-1500" in {i.reason.item_id for i in server.page("discreet", explain=True).items}
    server.delete("item-1500")
    assert "item-1500" not in str(server.page("discreet", explain=True))


def test_templates_go_by_language_and_titles_stay_text(server):
    title = "{item} {0.__class__} %s 𝄞"
    server.upsert({"item_id": "item-41", "title": title})
    server.act("reader", "like", "item-41")
    for language, expected in (
        ("", f"Because you liked “{title}”"),
        ("xx", f"Because you liked “{title}”"),
        ("PT_br", f"{{Porque}} gostou de {title}, sim, {title}"),
    ):
        page = server.page("reader", explain=True, language=language)
        assert {item.reason.text for item in named_likes(page)} == {expected}
    headings = [server.rows("reader", language=tag)[0].title for tag in ("", "pt-PT", "pt-BR")]
    assert headings == ["For you", "Para si", "Para você"]
    assert server.rows("reader")[1].title == f"Because you watched {title}"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('liked = "{title}"', "use {item}"),
        ('liked = "{item.__class__}"', "no placeholder"),
        ('liked = "{item:>999999}"', "no placeholder"),
        ('liked = "{"', "{"),
        ('new = "{item}"', "it has none"),
        ('likd = "x"', "did you mean reasons.de.liked"),
    ],
)
def test_a_bad_template_is_refused(line, words):
    with pytest.raises(InputError) as refusal:
        parse_settings(f"[reasons.de]\n{line}".encode(), "palate.toml")
    assert words in str(refusal.value)


def test_a_shown_item_has_its_slot_score_sources_and_contributions(server):
    server.settle()  # or the earlier tests' events move the scores meanwhile
    page, logged = server.page("user-3", explain=True), len(list(read_served(server.data)))
    counted = server.status().feeds
    for slot, item in enumerate(page.items, 1):
        answer = explain(server, "user-3", item.item_id)
        assert (answer.verdict, answer.slot, answer.rank) == (api.VERDICT_SHOWN, slot, slot)
        assert (answer.sources[0], answer.reason) == (item.source, item.reason)
        assert answer.scoring.score == pytest.approx(item.score, abs=1e-3)
        assert total(answer.scoring) == pytest.approx(item.score, abs=1e-3)
    assert len(explain(server, "user-3", page.items[0].item_id).sources) > 1
    assert len(list(read_served(server.data))) == logged and server.status().feeds == counted


def test_an_item_can_be_outranked_or_not_proposed(server):
    ranked = server.feed("user-4", 500)
    answer = explain(server, "user-4", ranked[40])
    assert (answer.verdict, answer.rank) == (api.VERDICT_OUTRANKED, 41)
    answer = explain(server, "user-4", server.everything("user-4")[-1])
    assert (answer.verdict, answer.sources) == (api.VERDICT_NOT_PROPOSED, [])
    assert answer.rank > 20 and total(answer.scoring) == pytest.approx(
        answer.scoring.score, abs=1e-3
    )


def test_an_item_whose_source_had_no_room_was_not_outranked(server):
    server.upsert(*({"item_id": f"flood {n}", "author_id": "flooder"} for n in range(40)))
    server.relate("flooded", "follow", "flooder")
    server.act("flooded", "like", "item-9")
    server.settle()
    answer = explain(server, "flooded", server.similar("item-9", 1)[0], feed="crowded")
    assert (answer.verdict, answer.rules) == (api.VERDICT_DROPPED, ["candidates"])
    assert "short_term" in answer.sources


def test_a_drawn_feed_has_no_sources_and_holds_nothing_back(server):
    for item in server.feed("user-6", 3, feed="default"):
        answer = explain(server, "user-6", item, feed="change")
        assert answer.slot or (answer.rules, answer.sources) == (["draw"], [])


def test_each_rule_that_drops_an_item_is_named(server):
    user, first = "ruled", server.page("ruled", 5)
    server.upsert(
        {"item_id": "hidden", "hidden": True},
        {"item_id": "expired", "expires": {"seconds": 1}},
        {"item_id": "own", "author_id": user},
        {"item_id": "muted", "author_id": "loud"},
        "disliked", "clicked", "seen", "plain",
    )  # fmt: skip
    server.relate(user, "mute", "loud")
    for action, item in (("dislike", "disliked"), ("click", "clicked"), ("impression", "seen")):
        server.act(user, action, item)
    server.act("other", "click", "unlisted")
    server.settle()
    shown = first.items[0].item_id
    for item, fields, rule in (
        ("hidden", {}, "hidden"),
        ("expired", {}, "expired"),
        ("unlisted", {}, "unlisted"),
        ("own", {}, "own_post"),
        ("muted", {}, "blocked_author"),
        ("disliked", {}, "disliked"),
        ("clicked", {}, "engaged_hold_back"),
        ("seen", {}, "seen_hold_back"),
        ("plain", {"feed": "subscriptions"}, "authors"),
        ("plain", {"feed": "narrow"}, "feed_filter"),
        ("plain", {"filter": {"author": {"equals": "loud"}}}, "request_filter"),
        ("plain", {"exclude_item_ids": ["plain"]}, "excluded"),
        ("plain", {"feed": "trending"}, "draw"),
        (shown, {"page_token": first.next_page_token}, "earlier_page"),
        (shown, {"feed": "default"}, "served_hold_back"),
    ):
        answer = explain(server, user, item, **fields)
        assert (answer.verdict, answer.rules) == (api.VERDICT_DROPPED, [rule])


def test_the_spacing_rule_is_named_when_it_costs_an_item_its_slot(server):
    server.upsert(*({"item_id": f"post {n}", "author_id": "prolific"} for n in range(3)))
    server.relate("fan", "follow", "prolific")
    settings = SETTINGS + MORE.replace(
        "author_spacing = 5",
        'author_spacing = 5\nboosts = [{ filter.author.equals = "prolific", times = 1e9 }]',
    )
    server.configure(settings)
    (left, *_) = {f"post {n}" for n in range(3)} - set(server.feed("fan", 4, feed="spaced"))
    assert explain(server, "fan", left, feed="spaced", page_size=4).rules == ["author_spacing"]


def test_a_boost_is_told_apart(server):
    server.upsert({"item_id": "promoted", "categories": ["boosted"]})
    scoring = explain(server, "user-5", "promoted", feed="boosted").scoring
    assert scoring.boosts == pytest.approx(2, abs=1e-4)
    assert total(scoring) == pytest.approx(scoring.score, abs=1e-3)


def test_a_past_page_is_found_until_its_user_is_deleted(server, capsys):
    server.act("then", "like", "item-7")
    page = server.page("then")
    item = page.items[2]
    server.act("then", "dislike", item.item_id)
    answer = explain(server, "", item.item_id, feed_id=page.feed_id)
    past = answer.past_page
    assert (past.user_id, past.slot, past.rank, ids(past.items)) == ("then", 3, 3, ids(page.items))
    assert total(past.scoring) == pytest.approx(item.score, abs=1e-3) and answer.rules == [
        "disliked"
    ]
    command = ["explain", "then", item.item_id, "--server", server.address]
    assert main([*command, "--feed-id", page.feed_id]) == 0
    printed = capsys.readouterr().out
    assert ">  3" in printed and "the user disliked it" in printed and "the mean score" in printed
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rules"] == ["disliked"]
    server.erase("then")
    server.act("then", "like", "item-8")
    for fields, code in (
        ({"feed_id": page.feed_id}, "NOT_FOUND"),
        ({"feed_id": page.feed_id[:20] + "0" * 20}, "NOT_FOUND"),
        ({"feed_id": "nonsense"}, "INVALID_ARGUMENT"),
        ({"feed_id": server.page("user-9").feed_id}, "INVALID_ARGUMENT"),
    ):
        with pytest.raises(grpc.RpcError) as refusal:
            explain(server, "then", "item-1", **fields)
        assert refusal.value.code().name == code


def test_a_past_page_of_an_experiment_is_routed_through_it(server):
    start = ["experiment", "start", "trial", "--feeds", "tried", "spaced"]
    assert main([*start, "--data", str(server.data)]) == 0
    users = (f"subject {number}" for number in count())

    def page_of_the_second_arm():
        server.act(user := next(users), "like", "item-3")
        page = server.page(user, 3, feed="tried")
        return explain(server, "", "", feed_id=page.feed_id).past_page.feed == "spaced" and page

    page = eventually(page_of_the_second_arm)
    scroll = {"feed_id": page.feed_id, "page_token": page.next_page_token}
    answer = explain(server, "", page.items[0].item_id, **scroll)
    assert (answer.past_page.experiment, answer.rules) == ("trial", ["earlier_page"])


def test_an_untrained_server_explains_itself_and_calls_nothing_trending_without_late_events(empty):
    empty.configure("[feeds.trends]\nsources.fresh = 0\nsources.group = 0\n" + STEADY)
    empty.upsert("a", "b", "c")
    empty.act("ann", "click", "a")
    empty.settle()
    for item in empty.page("bob", explain=True).items:
        crowded = item.reason.kind in (api.REASON_KIND_TRENDING, api.REASON_KIND_POPULAR)
        assert item.item_id == "a" or not crowded
    month = [{"seconds": 1_500_000_000 + day * 86_400} for day in range(30)]
    click = {"user_id": "cat", "action": "click"}
    empty.record(
        *(
            click | {"item_id": i, "event_time": t}
            for i, t in zip("c" + "b" * 29, month, strict=True)
        )
    )
    empty.settle()
    kinds = {
        item.item_id: item.reason.kind for item in empty.page(feed="trends", explain=True).items
    }
    assert (kinds["b"], kinds["c"]) == (api.REASON_KIND_TRENDING, api.REASON_KIND_POPULAR)
    scoring = explain(empty, "bob", "a").scoring
    assert total(scoring) == pytest.approx(scoring.score, abs=1e-4)


@pytest.mark.parametrize("categorical", [False, True])
def test_attribution_agrees_with_xgboost(tmp_path, categorical):
    random = np.random.default_rng(0)
    rows = random.integers(0, 9, (600, 5)).astype(np.float32)
    labels = rows[:, 0] % 3 * rows[:, 1] + random.normal(size=600)
    rows[random.random(rows.shape) < 0.1] = np.nan
    kinds = ["c" if categorical else "q", *"qqqq"]
    matrix = xgboost.DMatrix(rows, labels, feature_types=kinds, enable_categorical=True)
    booster = xgboost.train({"max_depth": 4, "nthread": 1}, matrix, 4)
    compile_forest(booster, tmp_path)
    expected = booster.predict(matrix, pred_contribs=True, approx_contribs=True)
    for row, shares in zip(rows[:100], expected, strict=False):
        base, found = Attribution(tmp_path).shares(row)
        np.testing.assert_allclose([*found, base], shares, atol=1e-4)


def test_a_path_goes_through_no_person_and_no_other_item(tmp_path):
    items = [Item(name, author_id="ann", categories=("jazz",) * (name < "c")) for name in "abcde"]
    triples = [(item, "tagged", "common") for item in "abe"]
    triples += [("a", "director", "rare"), ("rare", "directed", "b"), ("e", "sequel of", "a")]
    triples += [(item, "by", person) for item in "ac" for person in ("ann", "bob", "unmodelled")]
    triples += [(person, "saved", item) for item in "ac" for person in ("bob", "since deleted")]
    triples += [("d", "sequel of", "e")]
    catalogue = {item.item_id: item for item in (*items, Item("unmodelled", "Secret"))}
    dataset = Dataset(items=catalogue, users={key_of("bob"): User("bob")})
    for given, expected in (
        (triples, [["director", "rare", "directed"], None, None, ["sequel of"]]),
        ([], [["category", "jazz", "category"], None, None, None]),
    ):
        graph = build_graph(items, replace(dataset, triples=dict.fromkeys(given)))
        save_paths(graph, len(items), tmp_path)
        ways = Paths(tmp_path).between([0], [1, 2, 3, 4])
        assert [way and way.steps for way in ways] == expected
