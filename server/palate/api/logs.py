"""A server's log, on standard error: JSON lines, or plain ones on a terminal."""

import json
import logging
import sys
import threading
from datetime import UTC, datetime

_USUAL = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_log = logging.getLogger(__name__)


class LineFormatter(logging.Formatter):
    """Whatever a message quotes, it cannot forge an entry or steer a terminal."""

    def __init__(self, role: str, as_json: bool) -> None:
        super().__init__()
        self._role, self._as_json = role, as_json

    def format(self, record: logging.LogRecord) -> str:
        time, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if not self._as_json:
            head = f"{time.astimezone():%F %T} {level} {self._role}: {record.getMessage()}"
            return "\n    ".join(map(_printable, [head, *trace.splitlines()]))
        entry = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": level,
            "role": self._role,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        entry |= {name: value for name, value in vars(record).items() if name not in _USUAL}
        return json.dumps(entry | ({"exception": trace} if trace else {}), default=str)


def start_logging(role: str) -> None:
    """Warnings and uncaught errors become entries too."""
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(role, as_json=not sys.stderr.isatty()))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("palate").setLevel(logging.INFO)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: _log.critical("the %s failed", role, exc_info=error)
    threading.excepthook = lambda crash: _log.error("a thread failed", exc_info=crash.exc_value)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
