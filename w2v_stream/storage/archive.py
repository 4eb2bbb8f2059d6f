"""One file of named arrays, which appears whole or not at all."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from w2v_stream.errors import StorageError
from w2v_stream.storage import blocks
from w2v_stream.storage.blocks import Arrays, DamagedError, Manifest

T = TypeVar("T")

_MAGIC = b"W2VSTRM\n"
_PREFIX = struct.Struct("<8sII")  # the magic, then the manifest's length and CRC-32


def write(path: Path, about: object, arrays: Arrays) -> None:
    """Replace `path`, durably. The caller is its only writer."""
    manifest, parts = blocks.split(about, arrays)
    encoded = msgspec.json.encode(manifest)
    write_durably(path, [_PREFIX.pack(_MAGIC, len(encoded), zlib.crc32(encoded)) + encoded, *parts])


def write_durably(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """Replace a file whole, and return once that is on the disk."""
    with replacing(path) as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    partial = path.with_suffix(".partial")
    with reporting("write", path):
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)  # a full disk gets its space back


def read(path: Path, kind: type[Manifest[T]]) -> tuple[T, Arrays]:
    with reporting("read", path), path.open("rb") as file:
        manifest = _read_manifest(file, kind)
        arrays, parts = blocks.allocate(manifest)
        if sum(map(file.readinto, parts)) != sum(map(len, parts)):
            raise DamagedError(f"{path} is damaged: it is cut short")
    blocks.verify(manifest, parts, path)
    return manifest.about, arrays


def check(path: Path, kind: type[Manifest[T]]) -> None:
    """Raise unless `read` would succeed, without its memory."""
    with reporting("read", path), path.open("rb") as file:
        manifest = _read_manifest(file, kind)
        sizes = map(len, blocks.allocate(manifest)[1])  # arrays that are never written to take no memory
        blocks.verify(manifest, (memoryview(file.read(size)) for size in sizes), path)


def read_about(path: Path, kind: type[Manifest[T]]) -> T:
    """What the file says about itself, without the cost of its arrays."""
    with reporting("read", path), path.open("rb") as file:
        return _read_manifest(file, kind).about


@contextmanager
def reporting(action: str, path: Path) -> Iterator[None]:
    """Turn what the operating system refuses into a one-line error."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {action} {path}: {error.strerror}") from error


def _read_manifest(file: BinaryIO, kind: type[Manifest[T]]) -> Manifest[T]:
    magic, length, crc = _PREFIX.unpack(file.read(_PREFIX.size).ljust(_PREFIX.size))
    encoded = file.read(min(length, os.fstat(file.fileno()).st_size))
    if magic != _MAGIC or zlib.crc32(encoded) != crc:
        raise DamagedError(f"{file.name} is damaged: its manifest does not match its checksum")
    return blocks.decode(encoded, kind, file.name)


def sync_folder(folder: Path) -> None:
    """A rename survives a power cut only once its folder is on the disk too."""
    if os.name == "posix":
        with reporting("write", folder):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
