"""The services' log: plain lines on stderr, at a bounded rate."""

import logging
import time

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


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RateLimit())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[handler], force=True)
    logging.getLogger("w2v_stream").setLevel(logging.INFO)
