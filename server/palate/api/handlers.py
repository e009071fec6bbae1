"""Puts a service's methods on a gRPC server, with Palate's errors as status codes."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message_factory import GetMessageClass

from palate.errors import InputError, NotFoundError, PalateError

Method = Callable[[Any, grpc.ServicerContext], Any]
_log = logging.getLogger(__name__)


def add_service(
    server: grpc.Server,
    descriptor: ServiceDescriptor,
    service: object,
    pool: ThreadPoolExecutor | None = None,
) -> None:
    """Methods return a message, or its bytes. With a pool, they run apart from the others."""
    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        method.name: grpc.unary_unary_rpc_method_handler(
            _answering(getattr(service, method.name), pool),
            request_deserializer=GetMessageClass(method.input_type).FromString,
        )
        for method in descriptor.methods
    }
    server.add_registered_method_handlers(descriptor.full_name, handlers)


def _answering(method: Method, pool: ThreadPoolExecutor | None) -> Method:
    def answer(request: Any, context: grpc.ServicerContext) -> bytes:
        try:
            response = method(request, context)
        except InputError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except NotFoundError as error:
            context.abort(grpc.StatusCode.NOT_FOUND, str(error))
        except PalateError as error:
            context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
        except Exception:
            _log.exception("%s failed", method.__name__)
            context.abort(grpc.StatusCode.INTERNAL, "the call failed; the server's log says why")
        return response if isinstance(response, bytes) else response.SerializeToString()

    if pool:
        answer.experimental_thread_pool = pool  # type: ignore[attr-defined]
    return answer
