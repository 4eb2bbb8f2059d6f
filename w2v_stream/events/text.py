"""Text files, compressed or not, in blocks of whole lines."""

import io
import lzma
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TextIO

import pyarrow as pa

from w2v_stream.errors import InputError
from w2v_stream.events.records import MAX_RECORD_BYTES

BLOCK = 1 << 21  # characters
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def open_text(raw: IO[bytes], path: Path, encoding: str) -> TextIO:
    """Lines end in "\\n". Bytes that are not text become surrogates, so that they matter only where they are used."""
    suffix = path.suffix.lower()
    if suffix in _CODECS:
        raw = pa.input_stream(raw, compression=_CODECS[suffix])
    elif suffix == ".xz":
        raw = lzma.LZMAFile(raw)  # noqa: SIM115 (closing `raw` is enough)
    elif suffix == ".zip":
        archive = zipfile.ZipFile(raw)
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files, not one: unpack it")
        raw = archive.open(names[0])
    return io.TextIOWrapper(raw, encoding, errors="surrogateescape")


def blocks_of(text: TextIO, quote: str = "") -> Iterator[tuple[int, str]]:
    """Each block with the number of its first line. With `quote`, a block does not end inside a quoted value."""
    line = 1
    while block := text.read(BLOCK):
        parts = [block, _rest_of_line(text)]
        quotes, room = sum(part.count(quote) for part in parts) if quote else 0, MAX_RECORD_BYTES
        while quotes % 2 and room > 0 and (more := _rest_of_line(text)):
            parts.append(more)
            quotes, room = quotes + more.count(quote), room - len(more)
        block = "".join(parts)
        yield line, block if block.endswith("\n") else block + "\n"
        line += block.count("\n")


def _rest_of_line(text: TextIO) -> str:
    """Of a line that is too long, only enough to show that."""
    line = part = text.readline(MAX_RECORD_BYTES + 1)
    while part and not part.endswith("\n"):
        part = text.readline(BLOCK)
    return line + "\n" if line and not line.endswith("\n") else line
