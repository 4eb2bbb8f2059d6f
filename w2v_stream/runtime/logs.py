"""The services' log: plain lines or JSON lines on stderr, at a bounded rate."""

import json
import logging
import sys
import textwrap
import threading
import time
from datetime import UTC, datetime
from typing import Any

from w2v_stream.errors import printable
from w2v_stream.runtime.settings import LogSettings

log = logging.getLogger(__name__)

_WINDOW_SECONDS = 10
_LINES_PER_WINDOW = 5


class RateLimit(logging.Filter):
    """Lets each logging call in the code through a few times per window, then says how many lines were left out."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[str, int], tuple[float, int]] = {}  # place: when its window opened, lines since

    def filter(self, record: logging.LogRecord) -> bool:
        place, now = (record.pathname, record.lineno), time.monotonic()
        opened, lines = self._windows.get(place, (now, 0))
        if now - opened >= _WINDOW_SECONDS:
            if lines > _LINES_PER_WINDOW:
                record.msg = f"{record.msg} (and {lines - _LINES_PER_WINDOW} more such lines)"
            opened, lines = now, 0
        self._windows[place] = opened, lines + 1
        return lines < _LINES_PER_WINDOW


class TextLines(logging.Formatter):
    """Only an entry's first line starts at the margin, so no text within it can pass for another entry."""

    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {record.getMessage()}"]
        if record.exc_info:
            lines += textwrap.indent(self.formatException(record.exc_info), "  ").split("\n")
        return "\n".join(map(printable, lines))


class JsonLines(logging.Formatter):
    """A call adds fields of its own with `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "pid": record.process,
            "thread": record.threadName,
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def start_logging(settings: LogSettings) -> None:
    """Libraries log only warnings and errors at any level, since their debugging lines may hold passwords."""
    handler, level = logging.StreamHandler(), logging.getLevelNamesMapping()[settings.level.upper()]
    handler.addFilter(RateLimit())
    handler.setFormatter(JsonLines() if settings.format == "json" else TextLines())
    handler.setLevel(level)
    handler.set_name(settings.format)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("w2v_stream").setLevel(level)
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda failure: _log_uncaught(*failure[:3])


def _log_uncaught(*error: Any) -> None:
    log.critical("uncaught %s", error[0].__name__, exc_info=error)
