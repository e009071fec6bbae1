"""Two servers with nothing in common but Kafka, Valkey and the shared folder."""

import shutil

import grpc
import pytest
import redis

from palate.bundle.shelf import all_bundle_names, bundle_names
from palate.cli import main
from palate.storage.opening import open_store
from palate.storage.served import read_served
from palate.v1 import admin_pb2, feed_pb2
from tests.cluster.conftest import cluster_table
from tests.cluster.servers import HOST
from tests.conftest import SETTINGS
from tests.server import Server, eventually, ids

USERS = [f"user-{number}" for number in range(1, 9)]


def palate(*words):
    assert main(list(map(str, words))) == 0


@pytest.fixture(scope="module")
def folders(kafka, valkey_cluster, trained, tmp_path_factory):
    """The embedded installation, moved to a cluster. Each call gives an empty data folder."""
    root = tmp_path_factory.mktemp("replicas")
    settings = SETTINGS + cluster_table(kafka, valkey_cluster, root)

    def folder(name):
        (root / name).mkdir()
        (root / name / "palate.toml").write_text(settings)
        return root / name

    palate("backup", "--data", shutil.copytree(trained, root / "embedded"), root / "backup")
    palate("restore", "--data", folder("mover"), root / "backup")
    shutil.rmtree(root / "mover")
    return folder


@pytest.fixture(scope="module")
def replicas(folders):
    with Server(folders("one")) as one, Server(folders("two")) as two:
        yield one, two


def test_the_cluster_serves_what_the_embedded_installation_did(replicas):
    with Server(replicas[0].data.with_name("embedded")) as embedded:
        for server in (embedded, *replicas):
            server.settle()
        pages = [[server.feed(user) for user in USERS] for server in (embedded, *replicas)]
    assert pages[0] == pages[1] == pages[2]


def test_a_write_on_one_shows_on_the_other(replicas):
    one, two = replicas
    liked = two.feed("newcomer")[0]
    assert one.act("newcomer", "like", liked, event_id="e").recorded == 1
    assert liked not in two.feed("newcomer")
    assert two.act("newcomer", "like", liked, event_id="e").repeats == 1
    one.delete(hidden := two.feed("newcomer")[0])
    assert hidden not in one.feed("newcomer")
    eventually(lambda: hidden not in two.feed("newcomer"))
    one.erase("newcomer")
    assert two.feed("newcomer") == two.feed("never seen")


@pytest.mark.parametrize("user", ["user-20", ""])
def test_a_scroll_can_change_replica_on_every_page(replicas, user):
    seen, token = [], ""
    for number in range(1000):
        server = replicas[number % 2]
        server.page(user, 70, page_token=token, feed="default")  # a try whose answer was lost
        page = server.page(user, 70, page_token=token, feed="default")
        seen += ids(page.items)
        assert not page.degraded
        if not (token := page.next_page_token):
            break
    assert len(seen) == len(set(seen)) and set(seen) == set(replicas[0].everything(user))


def test_a_refresh_on_another_replica_is_fresh_also_after_a_login(replicas):
    one, two = replicas
    first = one.feed("visitor", feed="default")
    second = two.feed("visitor", feed="default")
    one.merge("visitor", "account")
    assert len({*first, *second, *two.feed("account", feed="default")}) == 60


def test_a_feed_makes_one_round_trip(replicas, valkey_cluster):
    nodes = [redis.Redis(HOST, port) for port in valkey_cluster.ports]

    def profile_reads():
        return sum(n.info("commandstats").get("cmdstat_mget", {"calls": 0})["calls"] for n in nodes)

    for replica in replicas:
        replica.settle()
    before = profile_reads()
    pages = list(replicas[0].scroll("user-21", 50))
    assert len(pages) <= profile_reads() - before <= len(pages) + 5


def test_a_file_that_one_took_is_judged_by_both(replicas):
    replicas[0].upsert({"item_id": "broken", "image": b"no picture" * (4 << 20)})
    request = admin_pb2.ListMarkedItemsRequest()
    eventually(lambda: replicas[1].admin.ListMarkedItems(request).marked_items)
    replicas[0].delete("broken")


def test_another_machine_trains_and_rolls_back_and_served_pages_outlive_a_replica(
    replicas, folders
):
    with Server(folders("passing")) as passing:
        page = passing.page("user-22")
    shutil.rmtree(passing.data)
    request = feed_pb2.ExplainItemRequest(feed_id=page.feed_id)
    assert ids(replicas[0].feeds.ExplainItem(request).past_page.items) == ids(page.items)
    trainer, old = folders("trainer"), replicas[0].status().bundle
    palate("train", "--data", trainer, "--force")
    assert page.feed_id in {served.feed_id for served in read_served(trainer)}
    new = bundle_names(trainer)[0]
    eventually(lambda: all(replica.status().bundle == new != old for replica in replicas))
    palate("bundle", "rollback", "--data", trainer)
    eventually(lambda: all(replica.status().bundle == old for replica in replicas))
    shutil.rmtree(trainer / "bundles")  # on one machine, which must cost the others nothing
    palate("bundle", "list", "--data", trainer)
    assert all_bundle_names(trainer) == all_bundle_names(replicas[1].data) == [new, old]
    replicas[0].erase("user-22")
    palate("compact", "--data", trainer)
    assert "user-22" not in {served.user_id for served in read_served(trainer)}
    store = open_store(trainer)
    names = (getattr(record, "user_ids", ()) for _, record in store.records(store.last_position()))
    assert not any("user-22" in some for some in names)


def test_feeds_outlast_the_broker_and_a_block_outlasts_valkey(replicas, kafka, valkey_cluster):
    one, two = replicas
    one.upsert({"item_id": "rant", "author_id": "troll"})
    one.relate("ann", "block", "troll")
    eventually(lambda: two.rank("bob", ["rant"])[0].source == "given")
    kafka.kill()
    assert len(two.feed("ann")) == 20
    kafka.start()
    valkey_cluster.kill()
    with pytest.raises(grpc.RpcError) as failure:
        two.feed("ann")
    assert failure.value.code().name == "UNAVAILABLE"
    valkey_cluster.start()

    def answers():
        try:
            assert not two.rank("ann", ["rant"])
            return one.act("ann", "like", "item-3", event_id="after")
        except grpc.RpcError as error:
            assert error.code().name == "UNAVAILABLE"

    eventually(answers, 120)
