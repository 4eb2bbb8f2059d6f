"""A file of lines that only grows, within a bound."""

import mmap
import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from w2v_stream.storage.archive import reporting, sync_folder


def append_lines(path: Path, lines: Sequence[bytes], most_bytes: int) -> None:
    """Add them durably, or not at all. A file that would pass `most_bytes` first takes the place of NAME.1."""
    data = b"".join(line + b"\n" for line in lines)
    with reporting("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            size = file.truncate(_end_of_last_line(file))  # a crash may have left half of one
        if size and size + len(data) > most_bytes:
            path.replace(f"{path}.1")
            size = 0
        try:
            with path.open("ab") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            os.truncate(path, size)
            raise
    sync_folder(path.parent)


def _end_of_last_line(file: BinaryIO) -> int:
    if not file.tell():
        return 0
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(b"\n") + 1
