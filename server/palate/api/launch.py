"""What a server settles when it starts, and hands to each of its processes."""

from msgspec import Struct

from palate.config.server import ServerSettings

LAUNCH_VARIABLE = "PALATE_LAUNCH"
DRAIN_SECONDS = 10  # for the calls in hand


class Launch(Struct, frozen=True):
    address: str
    settings: ServerSettings  # so that no later edit can give a new worker weaker ones
    notice_seconds: float  # of serving on, after health has turned to NOT_SERVING
