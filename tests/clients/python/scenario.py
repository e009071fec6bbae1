"""The scenario that test_languages.py checks."""

from os import environ
from pathlib import Path

import grpc

from palate_client import Client, category, stamp, tls

NAME, ADDRESS, KEY = environ["NAME"], environ["PALATE_ADDRESS"], environ["PALATE_KEY"]
CA, *PAIR = (Path(environ[f"PALATE_{name}"]) for name in ("CA", "CERTIFICATE", "PRIVATE_KEY"))


def code(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def clicks(user):
    return [{"user_id": user, "item_id": "unknown", "action": "click"}]


def feeds(client):
    client.upsert_items({"item_id": f"{NAME}-{n}", "categories": [NAME]} for n in range(7))
    request = {"page_size": 3, "filter": category(NAME)}
    for number, page in enumerate(client.iter_pages(NAME, **request)):
        print("page", page.feed_id, *(item.item_id for item in page.items))
        if number == 0:
            like = {"item_id": page.items[0].item_id, "action": "like", "feed_id": page.feed_id}
            print("recorded", client.record_events([{"user_id": NAME, **like}]).recorded)
    for item, feed_id in client.iter_items(NAME, **request):
        print("item", feed_id, item.item_id)
    try:
        client.get_feed(page_size=501)
    except grpc.RpcError as error:
        print("refused", error.code().name, error.details())
    for label, events in (("unstamped", clicks("twice")), ("stamped", stamp(clicks("twice")))):
        for _ in range(2):
            print(label, client.record_events(events).recorded)
    for _ in range(64):
        print("worker", client.get_status().worker_pid)


def strangers():
    for label, key, credentials in (
        ("no-key", None, tls(CA, *PAIR)),
        ("no-certificate", KEY, tls(CA)),
        ("unknown-authority", KEY, tls(None, *PAIR)),
    ):
        with Client(ADDRESS, key=key, credentials=credentials, timeout=200) as client:
            print(label, code(client.get_feed))
    try:
        Client(ADDRESS, key="secret\nwords")
    except ValueError as error:
        print("bad-key", error)
    beyond = ADDRESS.replace("127.0.0.1", "0.0.0.0")
    Client(ADDRESS, key=KEY).close()
    Client(beyond, key=KEY, key_without_tls=True).close()
    try:
        Client(beyond, key=KEY)
    except ValueError as error:
        print("plain-key", error)


def faults(client):
    client.get_feed("client")
    client.get_feed("call", timeout=400)
    next(client.iter_items("lazy", page_size=1))
    print("refused-scroll", code(list, client.iter_items("refused", page_size=501)))
    reply = client.record_events(clicks("lost"))
    print("lost", reply.recorded, reply.repeats)
    print("large", code(client.get_feed, "large", exclude_item_ids=["x" * 500] * 4000))
    try:
        client.upsert_items([{"item_id": "huge", "image": bytes(65 << 20)}])
    except ValueError:
        print("huge", "ValueError")
    for user in ("shed", "down"):
        print(user, code(client.get_feed, user))
    print("stalled", code(client.get_feed, "stalled", timeout=0.2))
    for _ in range(40):
        print("flood", code(client.get_feed, "flood"))


with Client(ADDRESS, key=f"{KEY}\n", credentials=tls(CA, *PAIR), timeout=200, connections=32) as c:
    feeds(c)
strangers()
with Client(environ["PALATE_FAULTS"], credentials=tls(CA)) as c:
    c.get_feed("default")
with Client(environ["PALATE_FAULTS"], credentials=tls(CA), timeout=200, connections=1) as c:
    faults(c)
