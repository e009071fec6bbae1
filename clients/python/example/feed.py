"""Adds three films, scrolls a feed and likes its first item. Settings come from the environment."""

from os import environ
from pathlib import Path

from palate_client import Client, category, tls

ca, certificate, private_key = (
    Path(environ[name]) if name in environ else None
    for name in ("PALATE_CA", "PALATE_CERTIFICATE", "PALATE_PRIVATE_KEY")
)
with Client(
    environ.get("PALATE_ADDRESS", "127.0.0.1:50051"),
    key=environ.get("PALATE_KEY"),
    credentials=tls(ca, certificate, private_key) if ca else None,
) as client:
    client.upsert_items(
        {"item_id": title, "title": title, "categories": ["example"]}
        for title in ("Alien", "Dune", "Solaris")
    )

    user, action = "python-example", "like"
    scroll = client.iter_items(user, page_size=2, explain=True, filter=category("example"))
    for item, feed_id in scroll:
        print(f"{item.title}: {item.reason.text}")
        client.record_events(
            [{"user_id": user, "item_id": item.item_id, "action": action, "feed_id": feed_id}]
        )
        action = "impression"
