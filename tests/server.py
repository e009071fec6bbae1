"""A real `palate serve`, and short ways to call it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from queue import SimpleQueue

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

from palate.v1 import admin_pb2, admin_pb2_grpc, data_pb2, data_pb2_grpc, feed_pb2, feed_pb2_grpc

PALATE = (sys.executable, "-m", "palate")
# A feed's settings for the same order on every call.
STEADY = "explore_every = 0\nnewcomer_every = 0\nswap_rate = 0\n"


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def ids(items):
    return [item.item_id for item in items]


def outcome(call, *args, **kwargs):
    """The name of the status, and the message."""
    try:
        call(*args, **kwargs)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return "OK", ""


class Client:
    """One connection, and so one worker."""

    def __init__(self, address):
        self.channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        self.feeds = feed_pb2_grpc.FeedServiceStub(self.channel)
        self.writes = data_pb2_grpc.DataServiceStub(self.channel)
        self.admin = admin_pb2_grpc.AdminServiceStub(self.channel)

    def page(self, user="", size=20, **fields):
        return self.feeds.GetFeed(feed_pb2.GetFeedRequest(user_id=user, page_size=size, **fields))

    def feed(self, user="", size=20, **fields):
        return ids(self.page(user, size, **fields).items)

    def scroll(self, user="", size=20, token="", **fields):
        """Pages to the end."""
        while True:
            yield (page := self.page(user, size, page_token=token, **fields))
            if not (token := page.next_page_token):
                return

    def everything(self, user="", size=500, **fields):
        return [item for page in self.scroll(user, size, **fields) for item in ids(page.items)]

    def rows(self, user="", **fields):
        return self.feeds.GetRows(feed_pb2.GetRowsRequest(user_id=user, **fields)).rows

    def rank(self, user, items):
        return self.feeds.RankItems(feed_pb2.RankItemsRequest(user_id=user, item_ids=items)).items

    def relate(self, user, kind, *authors, remove=False):
        common = {"user_id": user, "kind": f"RELATION_KIND_{kind.upper()}", "remove": remove}
        relations = [common | {"author_id": author} for author in authors]
        self.writes.UpdateRelations(data_pb2.UpdateRelationsRequest(relations=relations))

    def merge(self, visitor, account):
        self.writes.MergeUsers(
            data_pb2.MergeUsersRequest(from_user_id=visitor, into_user_id=account)
        )

    def erase(self, user):
        self.writes.DeleteUser(data_pb2.DeleteUserRequest(user_id=user))

    def similar(self, item, size=20):
        request = feed_pb2.GetSimilarItemsRequest(item_id=item, page_size=size)
        return ids(self.feeds.GetSimilarItems(request).items)

    def upsert(self, *items):
        items = [{"item_id": item} if isinstance(item, str) else item for item in items]
        self.writes.UpsertItems(data_pb2.UpsertItemsRequest(items=items))

    def delete(self, *items):
        self.writes.DeleteItems(data_pb2.DeleteItemsRequest(item_ids=items))

    def declare(self, user, **fields):
        self.writes.UpsertUsers(data_pb2.UpsertUsersRequest(users=[{"user_id": user, **fields}]))

    def record(self, *events):
        return self.writes.RecordEvents(data_pb2.RecordEventsRequest(events=events))

    def act(self, user, action, *items, **fields):
        return self.record(
            *({"user_id": user, "item_id": i, "action": action, **fields} for i in items)
        )

    def status(self):
        return self.admin.GetStatus(admin_pb2.GetStatusRequest(), wait_for_ready=True, timeout=60)

    def health(self):
        request = health_pb2.HealthCheckRequest()
        response = health_pb2_grpc.HealthStub(self.channel).Check(request, timeout=60)
        return response.ServingStatus.Name(response.status)

    def stall(self, path):
        """A call whose headers are sent, and a function that sends its request."""
        requests = SimpleQueue()
        call = self.channel.stream_unary(path).future(iter(requests.get, None))
        call.add_done_callback(lambda _: requests.put(None))
        return call, requests.put

    def settle(self):
        eventually(lambda: self.status().settled)


class Server(Client):
    def __init__(self, data, workers=1, command=None, log=None):
        self.data, self.workers, self.log = data, workers, log
        command = command or [*PALATE, "serve", "--workers", str(workers)]
        with log.open("ab") if log else nullcontext() as errors:
            self.process = subprocess.Popen(
                [*command, "--data", data, "--listen", "127.0.0.1:0"],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        self.printed = []
        while not self.printed or not self.printed[-1].startswith("Serving"):
            self.printed.append(self.process.stdout.readline())
            assert self.printed[-1], "the server did not start"
        self.address = next(word for word in self.printed[-1].split() if word.startswith("127."))
        super().__init__(self.address)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        try:
            self.stop()
        finally:
            self.kill()

    def clients(self):
        """One for each worker."""
        found = {}
        while len(found) < self.workers:
            client = Client(self.address)
            found[client.status().worker_pid] = client
        return list(found.values())

    def configure(self, settings):
        (self.data / "palate.toml").write_text(settings)
        accepted = self.data / "live" / "palate.toml"
        eventually(lambda: accepted.read_text() == settings)
        self.delete("nothing")  # returns only after the keeper has told the workers

    def entries(self, field="message"):
        """From the log, if it was given a file."""
        entries = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [entry[field] for entry in entries if field in entry]

    def child(self, role):
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if role in child.cmdline())

    def stop(self):
        self.channel.close()
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(60) == 0

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdout.close()
