"""A relay whose faults are chosen by the caller, through the user's id."""

from collections import defaultdict

import grpc

from palate.v1.data_pb2 import RecordEventsRequest
from palate.v1.feed_pb2 import GetFeedRequest
from tests.relay import Relay

UNAVAILABLE, EXHAUSTED = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED
# Of each user's attempts, how many fail, and how.
FAILURES = {
    "lost": (1, UNAVAILABLE),
    "large": (1, UNAVAILABLE),
    "shed": (2, EXHAUSTED),
    "down": (1000, UNAVAILABLE),
    "flood": (1000, EXHAUSTED),
}


class Faults(Relay):
    def __init__(self, upstream, credentials):
        super().__init__(upstream, credentials)
        self.attempts = defaultdict(list)  # by user
        self.seconds_left = {}

    def service(self, details):
        forward = super().service(details).unary_unary

        def answer(request, context):
            if details.method.endswith("/RecordEvents"):
                message = RecordEventsRequest.FromString(request)
                user = message.events[0].user_id
            else:
                message = GetFeedRequest.FromString(request)
                user = message.user_id
            self.attempts[user].append(message)
            self.seconds_left[user] = context.time_remaining()
            if user == "stalled":
                self.stopping.wait()
            reply = forward(request, context)
            count, code = FAILURES.get(user, (0, None))
            if len(self.attempts[user]) <= count:
                if user == "flood":  # shortens the waits between attempts; at 0, grpcio hangs
                    context.set_trailing_metadata([("grpc-retry-pushback-ms", "5")])
                context.abort(code, "a planted fault")
            return reply

        return grpc.unary_unary_rpc_method_handler(answer)
