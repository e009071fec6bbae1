"""A replica whose store has stopped answering."""

import signal
import time

from palate.v1 import feed_pb2
from tests.cluster.conftest import cluster_table
from tests.server import eventually, outcome
from tests.watched import Watched


def test_feeds_are_shed_at_once_while_valkey_hangs(kafka, valkey, tmp_path):
    settings = "backlog = 16\n" + cluster_table(kafka, valkey, tmp_path)
    with Watched(tmp_path / "data", settings) as server:
        request, calls = feed_pb2.GetFeedRequest(user_id="ann"), []
        server.page("ann")
        valkey.processes[0].send_signal(signal.SIGSTOP)
        try:
            while not (ended := [call for call in calls if call.done()]):
                calls.append(server.feeds.GetFeed.future(request))
                time.sleep(0.01)
        finally:
            valkey.processes[0].send_signal(signal.SIGCONT)
        assert {call.code().name for call in ended} == {"RESOURCE_EXHAUSTED"}
        eventually(lambda: outcome(server.page, "ann")[0] == "OK")
