"""A user's life cycle: visitor, account, deletion."""

from palate.cli import main
from palate.records import key_of
from palate.storage.opening import open_store
from palate.storage.served import read_served
from palate.storage.store import Profile
from palate.training.dataset import read_dataset
from tests.server import Server


def items_trained_on(data, user):
    events = read_dataset(open_store(data)).events()
    return sorted(events["item"][events["user"] == key_of(user)].tolist())


def test_a_visitor_is_merged_into_an_account(served, world):
    writer, reader = served.clients()
    writer.act("account", "click", "item-1")
    writer.act("cookie", "like", "item-2", "item-3")
    writer.act("cookie", "impression", "item-4")
    writer.relate("cookie", "follow", "author-1")
    writer.declare("cookie", age=33)
    shown = reader.feed("cookie", feed="default")
    for _ in range(2):
        writer.merge("cookie", "account")
    writer.act("cookie", "like", "item-5")
    assert not set(reader.feed("account", feed="default")) & set(shown)
    rest = reader.everything("account")
    assert (
        len(rest) == 1996
        and "item-5" in rest
        and world.topic_of(rest[0]) in map(world.topic_of, ["item-1", "item-2", "item-3"])
    )
    assert reader.feed("account", feed="subscriptions") and not reader.feed(
        "cookie", feed="subscriptions"
    )
    assert items_trained_on(served.data, "account") == sorted(
        key_of(f"item-{n}") for n in range(1, 5)
    )
    dataset, profile = (
        read_dataset(open_store(served.data)),
        open_store(served.data).profile(key_of("account")),
    )
    assert dataset.relations[key_of("account")] == profile.relations
    assert dataset.users[key_of("account")].age == 33


def test_a_deleted_user_leaves_no_byte_behind(data, tmp_path):
    secrets = ["doomed-8841", "cookie-5527", "my private search", "imported search", "secret-trait"]
    user, visitor, query, imported, trait = secrets
    (tmp_path / "events.csv").write_text(
        f"user_id,item_id,query\n{user},item-1,{imported}\nkept,item-1,public\n{user},,bad,row\n"
    )
    assert (
        main(
            [
                "import",
                "--data",
                str(data),
                "--events",
                str(tmp_path / "events.csv"),
                "--skip-bad-rows",
            ]
        )
        == 0
    )

    def found():
        contents = [path.read_bytes() for path in data.rglob("*") if path.is_file()]
        return [secret for secret in secrets if any(secret.encode() in c for c in contents)]

    with Server(data, 2) as server:
        writer, reader = server.clients()
        writer.act(visitor, "click", "item-2", query=query, event_id="1")
        writer.feed(visitor)
        writer.declare(user, age=40, attributes={"note": trait})
        writer.merge(visitor, user)
        writer.relate(user, "friend", "kept")
        writer.record(
            {"user_id": user, "action": "search", "query": query},
            {"user_id": "kept", "item_id": "item-3", "action": "like", "query": "public"},
        )
        reader.feed(user, feed="default")
        reader.rows(user)
        kept = reader.page("kept").feed_id
        server.settle()
        assert found() == secrets
        writer.erase(user)
        assert open_store(data).profile(key_of(user)) == Profile()
        assert not items_trained_on(data, user) and not items_trained_on(data, visitor)
        assert main(["compact", "--data", str(data)]) == 0
        assert found() == []
        assert len(items_trained_on(data, "kept")) == 2
        assert [page.feed_id for page in read_served(data)] == [kept]
        assert len(reader.everything(user)) == 2000
        writer.act(user, "like", "item-7")
    assert main(["compact", "--data", str(data)]) == 0
    assert items_trained_on(data, user) == [key_of("item-7")]
