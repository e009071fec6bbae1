"""Passes the page's calls on to the server. The only key that it sends is the visitor's."""

import re
from http import HTTPStatus
from typing import NamedTuple

import grpc
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass
from grpc import StatusCode
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub
from msgspec import json

from palate.v1 import admin_pb2, insight_pb2

_ADMIN = admin_pb2.DESCRIPTOR.services_by_name["AdminService"].methods_by_name
_METHODS = {
    **insight_pb2.DESCRIPTOR.services_by_name["InsightService"].methods_by_name,
    **{name: _ADMIN[name] for name in ("GetStatus", "ListBundles", "GetUser")},
}
_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.NOT_FOUND: HTTPStatus.NOT_FOUND,
}
_DEADLINE_SECONDS = 60


class Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    kind: str = "application/json"


def refusal(status: HTTPStatus, message: str, code: str = "") -> Reply:
    return Reply(status, json.encode({"code": code or status.name, "message": message}))


def demands_keys(channel: grpc.Channel) -> bool:
    """Reflection takes any key, and counts in no figure."""
    question = ServerReflectionRequest(list_services="")
    try:
        list(ServerReflectionStub(channel).ServerReflectionInfo(iter([question]), timeout=10))
    except grpc.RpcError as error:
        if error.code() != StatusCode.UNAUTHENTICATED:
            raise
        return True
    return False


class Relay:
    def __init__(self, channel: grpc.Channel, exposed: bool) -> None:
        """If strangers can reach the console, the server's keys are all that keeps them out."""
        self._channel, self._exposed = channel, exposed

    def call(self, name: str, body: bytes, authorization: str) -> Reply:
        if not (method := _METHODS.get(name)):
            return refusal(HTTPStatus.NOT_FOUND, "the console makes no such call")
        if not re.fullmatch(r"[ -~]{0,512}", authorization):
            return refusal(HTTPStatus.UNAUTHORIZED, "that is no API key", "UNAUTHENTICATED")
        try:
            request = json_format.Parse(body, GetMessageClass(method.input_type)())
        except (json_format.ParseError, ValueError, TypeError):
            return refusal(HTTPStatus.BAD_REQUEST, f"the body is no {method.input_type.name}")
        path = f"/{method.containing_service.full_name}/{name}"
        send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(path)
        headers = (("authorization", authorization),) if authorization else ()
        try:
            if self._exposed and not demands_keys(self._channel):  # it may have been restarted
                words = "the server has no API keys, so the console is shut; run `palate key add`"
                return refusal(HTTPStatus.FORBIDDEN, words)
            packed = send(request.SerializeToString(), _DEADLINE_SECONDS, headers)
        except grpc.RpcError as error:
            code, words = error.code(), error.details() or error.code().name
            if words.startswith("failed to connect"):
                words = "the server does not answer; see that `palate serve` is running"
            return refusal(_STATUSES.get(code, HTTPStatus.BAD_GATEWAY), words, code.name)
        response = GetMessageClass(method.output_type).FromString(packed)
        fields = json_format.MessageToDict(response, always_print_fields_with_no_presence=True)
        return Reply(HTTPStatus.OK, json.encode(fields))
