"""How a call that is not answered ends: Palate's errors as status codes."""

import logging

from grpc import StatusCode

from palate.api.access import Refusal
from palate.errors import InputError, NotFoundError, PalateError
from palate.state.meters import DEADLINE, DRAINING, OVERLOAD

LATE = Refusal(StatusCode.DEADLINE_EXCEEDED, "the deadline passed before the call's turn came")
OVERLOADED = Refusal(StatusCode.RESOURCE_EXHAUSTED, "the server is overloaded; try again later")
STOPPING = Refusal(StatusCode.UNAVAILABLE, "this server is stopping; try another")
ABANDONED = Refusal(StatusCode.CANCELLED, "the call was cancelled, or came without a request")
SHED_CAUSES = {LATE: DEADLINE, OVERLOADED: OVERLOAD, STOPPING: DRAINING}
_MOST_MESSAGE_BYTES = 2000  # escaped, this still fits in the 8 KiB of headers that callers take
_log = logging.getLogger(__name__)


def refusal_for(error: Exception, method: str) -> Refusal:
    if not isinstance(error, PalateError):
        _log.error("%s failed", method, exc_info=error, extra={"method": method})
        return Refusal(StatusCode.INTERNAL, "the call failed; the server's log says why")
    message = str(error).encode(errors="replace")[:_MOST_MESSAGE_BYTES].decode(errors="ignore")
    if isinstance(error, InputError):
        return Refusal(StatusCode.INVALID_ARGUMENT, message)
    missing = isinstance(error, NotFoundError)
    return Refusal(StatusCode.NOT_FOUND if missing else StatusCode.UNAVAILABLE, message)
