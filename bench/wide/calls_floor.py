"""The floor of a call: a grpcio server that only takes the bytes, or also commits them to SQLite.

`python -m bench.wide.calls_floor ADDRESS DATABASE`
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import apsw
import grpc

_SERVICE = "floor.Floor"
_SIZE_BYTES = 4  # a request starts with the size of its reply
_LARGE = [("grpc.max_receive_message_length", -1)]


class Floor:
    def __init__(self, address: str) -> None:
        self._channel = grpc.insecure_channel(address, _LARGE)

    def method(self, durable: bool) -> "grpc.UnaryUnaryMultiCallable[bytes, bytes]":
        return self._channel.unary_unary(f"/{_SERVICE}/{'Commit' if durable else 'Answer'}")

    def close(self) -> None:
        self._channel.close()


def floor_request(request: bytes, reply_bytes: int) -> bytes:
    return reply_bytes.to_bytes(_SIZE_BYTES, "little") + request


def main() -> None:
    address, sql = sys.argv[1], apsw.Connection(sys.argv[2])
    sql.execute("PRAGMA journal_mode = wal; PRAGMA synchronous = full").fetchall()
    sql.execute("CREATE TABLE log (record BLOB)")

    def answer(request: bytes, context: grpc.ServicerContext) -> bytes:
        return bytes(int.from_bytes(request[:_SIZE_BYTES], "little"))

    def commit(request: bytes, context: grpc.ServicerContext) -> bytes:
        sql.execute("INSERT INTO log VALUES (?)", (request,))
        return answer(request, context)

    server = grpc.server(ThreadPoolExecutor(2), options=_LARGE)
    handler = grpc.unary_unary_rpc_method_handler
    server.add_registered_method_handlers(
        _SERVICE, {"Answer": handler(answer), "Commit": handler(commit)}
    )
    server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main()
