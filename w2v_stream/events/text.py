"""Text files, compressed or not, in blocks of whole lines."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, TextIO

import pyarrow as pa

from w2v_stream.errors import InputError
from w2v_stream.events.records import MAX_RECORD_BYTES

BLOCK = 1 << 21  # characters
MAX_RATIO, _FREE_BYTES = 500, 1 << 24  # how far a file may unpack, past its first bytes; logs reach 10 to 100
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_UNREADABLE = (OSError, EOFError, UnicodeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, pa.ArrowException)


class NotTextError(InputError):
    """Bytes that are no text in the encoding that they were read in."""


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes. Whatever goes wrong while it is open becomes an InputError that names it."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("not a file: name the files in a folder one by one or with *, and save a pipe first")
        with path.open("rb") as raw:
            yield raw
    except (InputError, *_UNREADABLE) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def suffix_of(path: Path) -> str:
    """The ending that tells a file's format: ".txt" for corpus.TXT.gz."""
    packed = path.suffix.lower() in (*CODECS, ".xz", ".zip")
    return Path(path.stem if packed else path.name).suffix.lower()


def open_text(raw: IO[bytes], path: Path, encoding: str) -> TextIO:
    """Lines end in "\\n". Bytes that are not text become surrogates, so that they matter only where they are used."""
    return io.TextIOWrapper(unpacked(raw, path), encoding, errors="surrogateescape")


def unpacked(raw: IO[bytes], path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix in CODECS:
        stream = pa.input_stream(raw, compression=CODECS[suffix])
    elif suffix == ".xz":
        stream = lzma.LZMAFile(raw)  # noqa: SIM115 (closing `raw` is enough)
    elif suffix == ".zip":
        stream = _only_member(raw)
    else:
        return raw
    return io.BufferedReader(_Bounded(stream, raw), 1 << 16)


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(raw)
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) == 1 and archive.getinfo(names[0]).compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return archive.open(names[0])
    except (RuntimeError, ValueError) as error:  # a password, a later version, or damage
        raise InputError(f"{error}: unpack it") from None
    # Python unpacks the other methods with no bound on memory.
    fault = "uses a rare method" if len(names) == 1 else f"holds {len(names)} files, not one"
    raise InputError(f"the archive {fault}: unpack it, or save a workbook as CSV")


class _Bounded(io.RawIOBase):
    """An unpacking stream that refuses a small file with no end in sight."""

    def __init__(self, stream: IO[bytes], raw: IO[bytes]) -> None:
        self._stream, self._raw, self._size = stream, raw, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        self._size += len(data)
        if self._size > max(_FREE_BYTES, MAX_RATIO * self._raw.tell()):
            raise InputError(f"it unpacks to over {MAX_RATIO} times its size: if that is right, unpack it first")
        buffer[: len(data)] = data
        return len(data)


def utf8_of(block: str, first_line: int) -> bytes:
    """Refuses what `open_text` could not decode, and the NULs of binary files and of UTF-16."""
    try:
        data, bad = block.encode(), block.find("\0")
    except UnicodeEncodeError as error:
        data, bad = b"", error.start
    if bad >= 0:
        line = first_line + block.count("\n", 0, bad)
        raise NotTextError(f"line {line} is not UTF-8 text")
    return data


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
