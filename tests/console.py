"""A real `palate console`, and traffic for it to show."""

import http.client
import json
import subprocess
from contextlib import closing
from io import BytesIO

from PIL import Image

from tests.server import PALATE, ids


class Console:
    def __init__(self, server, *options, env=None):
        command = [*PALATE, "console", "--listen", "127.0.0.1:0", "--server", server.address]
        self.process = subprocess.Popen(
            [*command, *options], stdout=subprocess.PIPE, text=True, env=env
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.address = self.url.removeprefix("http://")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self.process:
            self.process.terminate()
            assert self.process.wait(60) == 0

    def send(self, path="/", body=None, **headers):
        """A POST if there is a body. Returns the status, the content and the headers."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    def call(self, method, request=None, **headers):
        headers = {"Content_Type": "application/json"} | headers
        status, content, _ = self.send(f"/api/{method}", json.dumps(request or {}), **headers)
        return status, json.loads(content)


def png(colour, size=(640, 480)):
    Image.new("RGB", size, colour).save(content := BytesIO(), "PNG")
    return content.getvalue()


def browse(server, users, clicks, feed="", size=5):
    """Each user sees a page, and clicks the slots that `clicks` gives for them."""
    pages, events = [], []
    for user in users:
        pages.append(page := server.page(user, size, feed=feed))
        shown, common = ids(page.items), {"user_id": user, "feed_id": page.feed_id}
        events += [common | {"item_id": item, "action": "impression"} for item in shown]
        events += [common | {"item_id": shown[slot], "action": "click"} for slot in clicks(user)]
    server.record(*events)
    return pages
