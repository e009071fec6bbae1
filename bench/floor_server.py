"""A server whose GetFeed does nothing, to show what grpcio alone costs.

`python -m bench.floor_server ADDRESS`
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

import grpc

# Under load, one thread costs a quarter more CPU per call than two. Four cost the same as two.
THREADS = 2


def serve(address: str, threads: int) -> None:
    server = grpc.server(ThreadPoolExecutor(threads), options=[("grpc.so_reuseport", 0)])
    get_feed: grpc.RpcMethodHandler[bytes, bytes] = grpc.unary_unary_rpc_method_handler(_empty_feed)
    server.add_registered_method_handlers("palate.v1.FeedService", {"GetFeed": get_feed})
    server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()


def _empty_feed(request: bytes, context: grpc.ServicerContext) -> bytes:
    return b""


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer GetFeed with an empty message.")
    parser.add_argument("address", help="host:port to listen on")
    parser.add_argument("--threads", type=int, default=THREADS)
    arguments = parser.parse_args()
    serve(arguments.address, arguments.threads)


if __name__ == "__main__":
    main()
