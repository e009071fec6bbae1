import time

import grpc
import numpy as np
import pytest

from palate.feed.filters import Filters
from palate.filtering import Condition, Filter
from palate.records import HOUR, Item, Items
from palate.state.facts import order_facts
from tests.random_state import NOW, RandomState
from tests.server import STEADY, ids


def random_filter(rng, depth=0):
    kind = rng.integers(3 * (depth > 2), 8)
    texts = tuple(map(str, rng.integers(12, size=rng.integers(1, 4))))
    if kind < 3:
        children = tuple(random_filter(rng, depth + 1) for _ in range(rng.integers(1, 4)))
        return Filter(**{("all_of", "any_of", "none_of")[kind]: children})
    return [
        Filter(category=Condition(one_of=texts)),
        Filter(author=Condition(equals=texts[0])),
        Filter(age_hours=Condition(min=rng.choice([None, 99.5001]), max=700.0001)),
        Filter(attribute=Condition("colour", one_of=texts)),
        Filter(
            attribute=Condition("size", min=float(rng.integers(-5, 60)), max=rng.choice([None, 60]))
        ),
    ][kind - 3]


def matches(node, item, created):
    if node.children:
        found = [matches(child, item, created) for child in node.children]
        return all(found) if node.all_of else any(found) if node.any_of else not any(found)
    condition = node.condition
    if node.age_hours:
        values = [] if created is None else [(NOW - created) / HOUR]
    elif node.attribute:
        values = [value for name, value in item.attributes.items() if name == condition.name]
    else:
        values = item.categories if node.category else [item.author_id]
    if condition.is_range:
        return any(condition.bounds[0] <= float(value) <= condition.bounds[1] for value in values)
    return any(value in condition.texts for value in values)


@pytest.mark.parametrize("ordered", [False, True])
def test_random_trees_match_plain_python_while_items_change(ordered):
    state, rng = RandomState(0), np.random.default_rng(0)
    if ordered:
        order_facts(state.columns)
    filters, trees = Filters(state.columns), [random_filter(rng) for _ in range(25)]
    for _ in range(3):
        for tree in trees:
            bits = np.unpackbits(filters.match(tree, NOW).bits.view(np.uint8), bitorder="little")
            assert bits[: state.count].tolist() == [
                matches(tree, i, i.created) for i in state.items
            ]
        for number in rng.integers(state.count, size=200).tolist():
            state.items[number] = state.item(number)
        state.catalogue.upsert(Items(state.items))


def test_wide_ranges_match_plain_python_over_many_blocks_of_facts():
    state, rng = RandomState(1), np.random.default_rng(1)
    sizes = rng.integers(100, size=3000)
    items = [Item(f"sized-{n}", attributes={"weight": str(size)}) for n, size in enumerate(sizes)]
    state.catalogue.upsert(Items(items))
    columns = state.catalogue.columns
    order_facts(columns)
    filters = Filters(columns)
    for low, high in np.sort(rng.integers(-5, 105, size=(40, 2))).tolist():
        bits = filters.match(Filter(attribute=Condition("weight", min=low, max=high)), NOW).bits
        rows = np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little"))
        assert np.array_equal(rows - state.count, np.flatnonzero((sizes >= low) & (sizes <= high)))


def category(name):
    return {"category": {"equals": name}}


def test_and_or_and_not_over_categories(empty):
    empty.upsert(*({"item_id": name, "categories": list(name)} for name in ("a", "b", "ab", "c")))
    pair = {"filters": [category("a"), category("b")]}
    found = {
        kind: sorted(empty.feed(filter={kind: pair})) for kind in ("all_of", "any_of", "none_of")
    }
    assert found == {"all_of": ["ab"], "any_of": ["a", "ab", "b"], "none_of": ["c"]}
    empty.upsert(
        {"item_id": "c", "categories": ["a"], "created": {"seconds": int(time.time()) - 7200}}
    )
    assert sorted(empty.feed(filter=category("a"))) == ["a", "ab", "c"]
    assert empty.feed(filter={"age_hours": {"min": 1, "max": 3}}) == ["c"]
    assert empty.feed(filter=category("none has it")) == []


def test_a_narrow_filter_gives_a_full_personal_page(served, world):
    minutes = {"attribute": {"name": "minutes", "min": 12}}
    wanted = {f"item-{number}" for number in np.flatnonzero(world.items.minutes >= 12)}
    assert set(served.everything("", 50, filter=minutes)) == wanted
    writers = [f"author-{number}" for number in range(world.shape.authors)][::3]
    tasteful, sources = [], set()
    for user in (f"user-{number}" for number in range(30)):
        page = served.page(user, 5, filter={"author": {"one_of": writers}})
        numbers = [int(item.removeprefix("item-")) for item in ids(page.items)]
        assert len(numbers) == 5 and not (world.items.author[numbers] % 3).any()
        tasteful += [world.topic_of(item) in world.tastes_of(user) for item in ids(page.items)]
        sources |= {
            i.source for i in served.page(user, 500, filter={"author": {"one_of": writers}}).items
        }
    assert np.mean(tasteful) > 0.6 and "matching" in sources


@pytest.mark.parametrize(
    ("tree", "words"),
    [
        ({"attribute": {"name": "minuets", "equals": "3"}}, "no item has the attribute 'minuets'"),
        ({"attribute": {"name": "format", "min": 3}}, "a number in the attribute 'format'"),
        ({"attribute": {"equals": "3"}}, "needs a name"),
        ({"category": {}}, "one of equals"),
        ({"category": {"min": 1}}, "equals or one_of"),
        ({"age_hours": {"min": float("nan")}}, "must be numbers"),
        ({"all_of": {}}, "no empty list"),
        ({"any_of": {"filters": [category("a")] * 100}}, "at most 100 nodes"),
    ],
)
def test_bad_filters_name_the_cause(served, tree, words):
    with pytest.raises(grpc.RpcError) as raised:
        served.feed(filter=tree)
    assert (
        raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT and words in raised.value.details()
    )


def test_in_the_settings_an_unknown_attribute_matches_nothing(empty):
    adult = '{ attribute = { name = "adult", equals = "yes" } }'
    empty.configure(
        f"[feeds.home]\n{STEADY}filter.none_of = [{adult}]\n"
        f'boosts = [{{ times = 99, filter.any_of = [{adult}, {{ category.equals = "x" }}] }}]'
    )
    empty.upsert("a", {"item_id": "b", "categories": ["x"]}, "c")
    assert empty.feed()[0] == "b" and empty.feed(filter=category("x")) == ["b"]
