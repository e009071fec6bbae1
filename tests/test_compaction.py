"""Compaction and retention take away only what nothing depends on."""

import shutil
from random import Random

import numpy as np
import pytest
from msgspec import json

from palate.bundle import shelf
from palate.bundle.schema import Schema
from palate.encoders.spec import SPEC_FILE, EncoderSpec
from palate.records import (
    DAY,
    EVENT,
    SECOND,
    Deletions,
    Erasure,
    Events,
    Item,
    Items,
    ItemTeasers,
    Media,
    Merge,
    Problems,
    Teasers,
    Triples,
    User,
    Users,
    code_of,
    key_of,
    wall_clock,
)
from palate.state.catalogue import Catalogue
from palate.state.columns import empty_columns
from palate.state.compaction import compact, sweep
from palate.state.embeddings import Embedder
from palate.state.folding import fold, was_erased
from palate.state.writes import write
from palate.storage.embeddings import EmbeddingCache
from palate.storage.experiments import Arm, Experiment, save_experiments
from palate.storage.marks import marked_items
from palate.storage.opening import open_store
from palate.training.dataset import read_dataset
from tests.conftest import END

ITEM_IDS, USER_IDS = [f"i{n}" for n in range(12)], [f"u{n}" for n in range(5)]


def events(*rows, **fields):
    """Each row is a user, an item, an action and a time."""
    table = np.zeros(len(rows), EVENT)
    for place, (user, item, action, time) in enumerate(rows):
        key = key_of(f"{item} {action} {time}")
        table[place] = key_of(user), key_of(item), time, key, code_of(action), np.nan, np.nan, False
    users, items, actions = (list(dict.fromkeys(row[n] for row in rows)) for n in range(3))
    return Events(table.tobytes(), users, items, actions, **fields)


def logged(data, kind=object):
    store = open_store(data)
    return [r for _, r in store.records(store.last_position()) if isinstance(r, kind)]


def random_record(random, time):
    def some(names):
        return random.choices(names, k=random.randint(1, 3))

    def item(item_id):
        return Item(
            item_id,
            f"title {random.randrange(3)}",
            author_id=random.choice("ab"),
            created=random.choice([None, None, time - DAY]),
            hidden=random.random() < 0.4,
            image=random.choice([None, Media("aa"), Media("bb")]),
        )

    first, second = map(key_of, random.sample(USER_IDS, 2))
    records = [
        (30, Items(list(map(item, some(ITEM_IDS))), received=time, offsets={"part": time})),
        (1, Items(list(map(item, some(ITEM_IDS))), True, keeps_hides=random.random() < 0.7)),
        (6, Deletions(some(ITEM_IDS))),
        (10, events(*((u, random.choice(ITEM_IDS), "like", time) for u in some(USER_IDS)))),
        (10, Users([User(user, random.randrange(20, 60)) for user in some(USER_IDS)])),
        (4, Problems("image", {random.choice(["aa", "bb"]): random.choice(["", "torn"])})),
        (3, Merge(first, second, time)),
        (1, Triples([("i1", "is", str(time))], replaces=random.random() < 0.5)),
    ]
    return random.choices([record for _, record in records], [share for share, _ in records])[0]


def consequences(data, scratch):
    """All that is folded from the log."""
    source, store = open_store(data), open_store(scratch, durable=False)
    store.load(source.records(source.last_position()), source.last_position(), fold)
    catalogue = Catalogue(empty_columns(None), Schema())
    rows = catalogue.rows_for(ITEM_IDS)
    for record in logged(data):
        if isinstance(record, Items):
            catalogue.upsert(record)
        elif isinstance(record, Deletions):
            catalogue.delete(record)
        elif isinstance(record, Events):
            catalogue.rows_of_events(record)
    columns, dataset = catalogue.columns, read_dataset(store)
    shown = rows[columns.until[rows] > 0]
    return (
        columns.total("declared"),
        columns.until[rows].tolist(),
        columns.listings[["created", "flags"]][rows].tolist(),
        columns.listings["digest"][shown].tolist(),
        (list(dataset.items), dataset.users, list(dataset.triples)),
        [store.profile(key_of(user)) for user in USER_IDS],
        list(marked_items(store.media_index())),
        store.fact("part"),
    )


def test_a_compacted_log_folds_to_the_same_state(tmp_path):
    before = after = 0
    for seed in range(40):
        random, root = Random(seed), tmp_path / str(seed)
        store = open_store(data := root / "data", durable=False)
        whole = open_store(root / "whole", durable=False)
        for stretch in range(2):
            for step in range(random.randint(3, 50)):
                record = random_record(random, END * SECOND + 1000 * stretch + step)
                write(store, record), write(whole, record)
            compact(data)
        assert any(not compact(data).records for _ in range(3)), seed
        expected, found = consequences(root / "whole", root / "a"), consequences(data, root / "b")
        # Restated problems take positions, which only order a history's equal times.
        for state in (expected, found):
            state[5][:] = [(one.declared, len(one.history)) for one in state[5]]
        assert found == expected, seed
        before, after = before + len(logged(root / "whole")), after + len(logged(data))
        shutil.rmtree(root)
    assert after < 0.8 * before


def test_sending_the_same_things_again_and_again_does_not_grow_the_log(tmp_path):
    store, sizes = open_store(tmp_path, durable=False), []
    for day in range(4):
        for hour in range(10):
            text = f"words of {day}:{hour}."
            write(store, Items([Item("a", text=text, hidden=hour % 2 == 0)], received=1 + day))
            write(store, Users([User("u", attributes={"note": text})]))
            write(store, Teasers([ItemTeasers("a", 1, [text])]))
        compact(tmp_path, vacuum=True)
        sizes.append(len(logged(tmp_path)))
    assert len(set(sizes)) == 1
    content = (tmp_path / "palate.db").read_bytes()
    assert content.count(b"words of") == content.count(b"words of 3:9.") == 4  # one is a profile


def test_a_deleted_item_keeps_its_words_only_while_an_engagement_names_it(tmp_path):
    store = open_store(tmp_path)
    write(store, Items([Item(name, f"about {name}") for name in ("liked", "unloved", "kept")]))
    write(store, events(("u", "liked", "like", 1), ("u", "unloved", "impression", 1)))
    write(store, Deletions(["liked", "unloved"]))
    compact(tmp_path)
    assert [i.title for i in logged(tmp_path, Items)[0].items] == ["about liked", "", "about kept"]
    write(store, Erasure(key_of("u"), 2))
    compact(tmp_path), compact(tmp_path)
    assert [i.title for i in logged(tmp_path, Items)[0].items] == ["", "", "about kept"]


def republish(data):
    """As if a training had counted the whole log."""
    source = shelf.bundle_folder(data, shelf.bundle_names(data)[0])
    with shelf.new_bundle(data) as folder:
        shutil.copytree(source, folder, dirs_exist_ok=True)
        (folder / "manifest.json").unlink()
        shelf.publish(data, folder, open_store(data).last_position())


@pytest.mark.parametrize(
    ("settings", "experiment", "kept"),
    [
        ("", False, ["old like", "last impression"]),
        ("[upkeep]\nimpression_days = 0", False, None),
        ("[feeds.home]\nseen_hold_back_hours = inf", False, None),
        ("", True, None),
        ("[upkeep]\nevent_days = 30", False, []),
    ],
)
def test_old_events_go_as_the_settings_say(data, settings, experiment, kept):
    (data / "palate.toml").write_text(settings)
    store, old = open_store(data), (END - 400 * 86_400) * SECOND
    rows = {
        "old impression": ("u", "item-1", "impression", old),
        "old like": ("u", "item-1", "like", old + 1),
        # Years ago by the calendar, but nothing has happened since.
        "last impression": ("u", "item-2", "impression", END * SECOND),
    }
    write(store, events(*rows.values(), ("u", "item-3", "impression", now := wall_clock())))
    if experiment:
        arms = Arm("a", "home", "", 0.5), Arm("b", "trending", "", 0.5)
        save_experiments(data, [Experiment("test", "home", arms, started=old + DAY)])
    times = [rows[name][3] for name in (rows if kept is None else kept)] + [now]
    assert compact(data).waiting_events == 4 - len(times)
    assert len(logged(data, Events)[-1].table) == 4
    republish(data)
    compact(data)
    assert logged(data, Events)[-1].table["time"].tolist() == times
    assert write(store, events(*rows.values())).repeats == len(times) - 1


def test_an_item_that_only_old_events_name_stays_in_the_catalogue(trained, tmp_path):
    store = open_store(tmp_path)
    write(store, events(*((f"u{n}", "implied", "impression", DAY) for n in range(3))))
    write(store, Items([Item("listed")]))
    write(store, events(("u", "listed", "impression", DAY), ("u", "implied", "impression", DAY)))
    shutil.copytree(trained / "bundles", tmp_path / "bundles")
    republish(tmp_path)
    assert compact(tmp_path).events == 4
    (record,) = logged(tmp_path, Events)
    assert (record.user_ids, record.item_ids) == (["u0"], ["implied"])


def test_an_erasure_is_remembered_for_as_long_as_served_pages_are(tmp_path):
    store, now = open_store(tmp_path), wall_clock()
    for user, age in ("long ago", 31 * DAY), ("lately", 29 * DAY):
        write(store, Erasure(key_of(user), now - age))
    compact(tmp_path)
    assert was_erased(store, key_of("lately"), now - 30 * DAY)
    assert not was_erased(store, key_of("long ago"), now - 32 * DAY)


def test_embeddings_that_no_item_or_encoder_needs_are_removed(tmp_path):
    store, keys = open_store(tmp_path), {}
    for name in ("used", "removed"):
        (folder := tmp_path / "encoders" / name).mkdir(parents=True)
        (folder / SPEC_FILE).write_bytes(json.encode(EncoderSpec(name, "text", 2, name)))
        keys[name] = Embedder(tmp_path, "text", folder).keys(["old", "new"])
    shutil.rmtree(folder)
    cache = EmbeddingCache(tmp_path)
    cache.put((key, b"1234") for own in keys.values() for key in own.values())
    for title in ("old", "new"):
        write(store, Items([Item("a", title)]))
    compact(tmp_path)
    assert sweep(tmp_path).embeddings == 3
    assert cache.all_keys().tolist() == [keys["used"]["new"]]
