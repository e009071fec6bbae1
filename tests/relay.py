"""A gRPC proxy that can lose or hold back a server's replies."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc


class Relay(grpc.GenericRpcHandler):
    def __init__(self, upstream, credentials=None):
        self.upstream = upstream
        self.requests = []
        self.replies_to_lose = 0
        self.delay = 0
        self.stopping = threading.Event()
        self.server = grpc.server(ThreadPoolExecutor(4), [self])
        if credentials:
            port = self.server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = self.server.add_insecure_port("127.0.0.1:0")
        self.address = f"127.0.0.1:{port}"

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self.server.stop(0).wait()

    def service(self, details):
        def forward(request, context):
            self.requests.append(request)
            try:
                reply = self.upstream.unary_unary(details.method)(request)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            if self.replies_to_lose:
                self.replies_to_lose -= 1
                context.abort(grpc.StatusCode.UNAVAILABLE, "the reply was lost")
            self.stopping.wait(self.delay)
            return reply

        return grpc.unary_unary_rpc_method_handler(forward)
