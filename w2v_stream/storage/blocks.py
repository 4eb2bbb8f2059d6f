"""Named arrays as checksummed blocks and a manifest: the form in which files and Redis both hold them."""

import zlib
from collections.abc import Container, Iterable, Iterator
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from w2v_stream.errors import StorageError

VERSION = 1
BLOCK_BYTES = 1 << 20

Arrays = dict[str, NDArray[Any]]
T = TypeVar("T")


class DamagedError(StorageError):
    """Stored bytes that are not what was written. An older or a later copy may be whole."""


class ArraySpec(msgspec.Struct, omit_defaults=True):
    dtype: Annotated[str, msgspec.Meta(pattern=r"^[<|][biufSU][0-9]{1,6}\Z")]
    shape: tuple[int, ...]
    crc32: list[int]  # one for each block, as it is stored
    zstd: bool = False  # whether each block is compressed

    def __post_init__(self) -> None:
        """Redis holds a manifest with no checksum, so a damaged one must not decide how much is allocated."""
        size = np.broadcast_to(np.empty((), self.dtype), self.shape).nbytes
        if -(-size // BLOCK_BYTES) != len(self.crc32):
            raise ValueError("an array's shape does not fit its blocks")


class Manifest(msgspec.Struct, Generic[T]):
    version: int
    about: T
    arrays: dict[str, ArraySpec]  # in the order of their blocks

    @property
    def count(self) -> int:
        """How many blocks there are."""
        return sum(len(spec.crc32) for spec in self.arrays.values())


class _Versioned(msgspec.Struct):
    version: int


def split(about: T, arrays: Arrays, compressed: Container[str] = ()) -> tuple[Manifest[T], list[memoryview]]:
    """The manifest of `arrays` and their blocks, which are views wherever an array is contiguous."""
    specs, blocks = {}, []
    for name, array in arrays.items():
        if array.dtype.kind not in "biufSU":
            raise TypeError(f"array {name!r} has type {array.dtype}, which the format cannot hold")
        stored = np.asarray(array, dtype=array.dtype.newbyteorder("<"), order="C")
        own = list(_blocks_of(stored))
        if name in compressed:
            compressor = zstandard.ZstdCompressor(level=1)
            # Copied, since the library's result keeps the room that it might have needed.
            own = [memoryview(bytes(memoryview(compressor.compress(block)))) for block in own]
        specs[name] = ArraySpec(stored.dtype.str, stored.shape, list(map(zlib.crc32, own)), name in compressed)
        blocks += own
    return Manifest(VERSION, about, specs), blocks


def allocate(manifest: Manifest[T]) -> tuple[Arrays, list[memoryview]]:
    """Empty arrays as the manifest describes them, and their blocks for a reader to fill."""
    arrays = {name: np.empty(spec.shape, spec.dtype) for name, spec in manifest.arrays.items()}
    return arrays, [block for array in arrays.values() for block in _blocks_of(array)]


def join(manifest: Manifest[T], stored: Iterable[bytes | None], where: object) -> Arrays:
    """The arrays that these blocks make up. Only one block at a time need be in memory."""
    arrays, blocks = allocate(manifest)
    expected = [(crc, spec.zstd) for spec in manifest.arrays.values() for crc in spec.crc32]
    try:
        for block, (crc, is_compressed), value in zip(blocks, expected, stored, strict=True):
            if value is None or zlib.crc32(value) != crc:
                raise DamagedError(f"{where} is damaged: a block is missing, or its checksum does not match")
            block[:] = zstandard.decompress(value) if is_compressed else value
    except (ValueError, zstandard.ZstdError) as error:
        raise DamagedError(f"{where} is damaged: its blocks do not fit its manifest") from error
    return arrays


def verify(manifest: Manifest[T], blocks: Iterable[memoryview], where: object) -> None:
    expected = [crc for spec in manifest.arrays.values() for crc in spec.crc32]
    if [zlib.crc32(block) for block in blocks] != expected:
        raise DamagedError(f"{where} is damaged: a checksum does not match")


def decode(data: bytes, kind: type[T], where: object) -> T:
    """Read a versioned JSON document. The version comes first, since a newer one may have any shape."""
    try:
        version = msgspec.json.decode(data, type=_Versioned).version
        if version > VERSION:
            raise StorageError(f"{where} has format {version}, and this release reads up to {VERSION}: upgrade it")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedError(f"{where} is damaged: {error}") from error


def _blocks_of(array: NDArray[Any]) -> Iterator[memoryview]:
    data = array.reshape(-1).view(np.uint8).data
    return (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))
