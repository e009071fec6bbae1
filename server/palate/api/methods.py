"""Every method that a worker answers: what it needs of a caller, and how much it takes."""

from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor, MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2

from palate._ext.wire import count_fields
from palate.api.access import Need
from palate.errors import InputError
from palate.ingest.rules import MAX_BATCH
from palate.v1 import admin_pb2, data_pb2, feed_pb2, insight_pb2

MAX_MESSAGE_BYTES = 64 << 20
MAX_READ_BYTES = 16 << 20
MAX_FIELDS = 4_000_000
_HARMLESS_BYTES = 64 << 10
_MALFORMED = (
    "the request is not a {}: it is cut short, has text that is not UTF-8, or nests too deeply"
)


class Service(NamedTuple):
    need: Need
    lane: str
    most_bytes: int


SERVICES = {
    feed_pb2.DESCRIPTOR.services_by_name["FeedService"]: Service("read", "feeds", MAX_READ_BYTES),
    data_pb2.DESCRIPTOR.services_by_name["DataService"]: Service(
        "write", "writes", MAX_MESSAGE_BYTES
    ),
    admin_pb2.DESCRIPTOR.services_by_name["AdminService"]: Service(
        "admin", "admin", MAX_READ_BYTES
    ),
    insight_pb2.DESCRIPTOR.services_by_name["InsightService"]: Service("admin", "insight", 1 << 20),
    health_pb2.DESCRIPTOR.services_by_name["Health"]: Service("nothing", "health", 4096),
}
_EXCEPTIONS = {"palate.v1.FeedService.ExplainItem": Service("admin", "admin", MAX_READ_BYTES)}


class Method:
    def __init__(self, place: int, descriptor: MethodDescriptor) -> None:
        self.place, self.name = place, descriptor.name
        self.service = descriptor.containing_service.full_name
        self.path = f"/{self.service}/{self.name}"
        usual = SERVICES[descriptor.containing_service]
        self.need, self.lane, self._most_bytes = _EXCEPTIONS.get(descriptor.full_name, usual)
        self._harmless_bytes = min(self._most_bytes, _HARMLESS_BYTES)
        self._from_bytes = GetMessageClass(descriptor.input_type).FromString
        self._shape = _shape(descriptor.input_type, {})
        self._malformed = _MALFORMED.format(descriptor.input_type.name)

    def parse(self, packed: bytes) -> Any:
        if len(packed) > self._harmless_bytes:
            self._check_size(packed)
        try:
            return self._from_bytes(packed)
        except DecodeError:
            raise InputError(self._malformed) from None

    def _check_size(self, packed: bytes) -> None:
        if len(packed) > self._most_bytes:
            raise InputError(
                f"the request has {len(packed):,} bytes; {self.name} takes {self._most_bytes:,}"
            )
        if not (counts := count_fields(packed, self._shape)):
            raise InputError(self._malformed)
        top, total = counts
        if top > 10 * MAX_BATCH:  # nearer the limit, the method's own check names the field
            raise InputError(f"the request has {top:,} entries; send at most {MAX_BATCH:,}")
        if total > MAX_FIELDS:
            raise InputError(
                f"the request has {total:,} fields in all; send at most {MAX_FIELDS:,} in one call"
            )


def _shape(message: Descriptor, known: dict[str, dict[int, Any]]) -> dict[int, Any]:
    if (shape := known.get(message.full_name)) is None:
        shape = known[message.full_name] = {}
        for field in message.fields:
            if field.message_type:
                shape[field.number] = _shape(field.message_type, known)
    return shape


_UNARY = [each for service in SERVICES for each in service.methods if not each.server_streaming]
METHODS = [Method(place, descriptor) for place, descriptor in enumerate(_UNARY)]
