"""The word2vec tool's formats: a line "COUNT DIM", then each id, a space and its vector, in decimals or as float32.

fastText's .vec is the text format, and GloVe's is the same without the first line.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.errors import InputError
from w2v_stream.events.text import blocks_of, open_text, opened, unpacked, utf8_of
from w2v_stream.native.arrays import Floats
from w2v_stream.native.arrow import strings, to_arrow, to_numpy
from w2v_stream.storage.exchange.vectors import Vectors, decimals, joined

MAX_DIM = 1 << 14
_BLOCK = 1 << 20  # bytes, and more than any one vector with its id
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*(?:\r?\n|\r|$)")
_FOREIGN = {
    (b"\xba\x16\x4f\x2f",): "a fastText model: use the .vec file that came with it",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle: save it with gensim's save_word2vec_format",
}
_Piece = tuple[pa.LargeStringArray, Floats]


def check_ids(vectors: Vectors) -> None:
    vectors.refuse_ids(r"[\x00\t-\r ]", "in word2vec's formats an id ends at whitespace or NUL")


def text_chunks(vectors: Vectors) -> Iterator[bytes | pa.Buffer]:
    yield f"{len(vectors)} {vectors.dim}\n".encode()
    for ids, matrix in vectors.pieces():
        yield joined(ids, " ", decimals(matrix, " "), "\n")


def binary_chunks(vectors: Vectors) -> Iterator[bytes | pa.Buffer]:
    yield f"{len(vectors)} {vectors.dim}\n".encode()
    for ids, matrix in vectors.pieces():
        data = pa.py_buffer(np.ascontiguousarray(matrix, "<f4"))
        yield joined(ids, " ", pa.Array.from_buffers(pa.binary(4 * vectors.dim), len(ids), [None, data]), "\n")


def read(path: Path, limit: int) -> Vectors:
    """The first `limit` vectors of a file in any of these formats."""
    with opened(path) as raw:
        head = unpacked(raw, path).read(_BLOCK)
    with opened(path) as raw:
        for starts, what in _FOREIGN.items():
            if head.startswith(starts):
                raise InputError(f"this is {what}")
        header = _HEADER.match(head)
        count, dim = (int(header[1]), int(header[2])) if header else (None, 0)
        if header and not 1 <= dim <= MAX_DIM:
            raise InputError(f"line 1: a vector may have from 1 to {MAX_DIM:,} numbers, not {dim:,}")
        if header and _is_binary(head[header.end() :], dim):
            pieces = _binary_pieces(unpacked(raw, path), header.end(), dim)
        else:
            pieces = _text_pieces(blocks_of(open_text(raw, path, "utf-8-sig")), dim)
        vectors = _collected(pieces, limit)
        if count is not None and len(vectors) != min(count, limit):
            raise InputError(f"line 1 announces {count:,} vectors, but the file holds {len(vectors):,}")
        return vectors


def _is_binary(body: bytes, dim: int) -> bool:
    """Names do not tell: gensim writes either format under any. A malformed first line of text still counts as text."""
    first = re.match(rb"\s*\S*\s?([ -~\t]*)(?:[\r\n]|$)", body)
    if first and len(first[1].split()) == dim:
        return False
    return re.search(rb"[^ -~\t\r\n]", body.partition(b" ")[2][: 4 * dim]) is not None


def _collected(pieces: Iterable[_Piece], limit: int) -> Vectors:
    """Memory grows with what the file holds, whatever its header claims."""
    ids, numbers, count = [], bytearray(), 0
    for some, matrix in pieces:
        ids.append(some[: limit - count])
        numbers += matrix[: limit - count].data
        if (count := count + len(ids[-1])) == limit:
            break
    if not count:
        raise InputError("it holds no whole vector")
    return Vectors(pa.concat_arrays(ids), np.frombuffer(numbers, np.float32).reshape(count, -1))


def _binary_pieces(file: IO[bytes], header: int, dim: int) -> Iterator[_Piece]:
    # The C tool ends a vector with a newline, and gensim does not. The last group takes what is left of a block.
    entry = re.compile(rb"\n*+([^ ]*+) (.{%d})|(.*)" % (4 * dim), re.DOTALL)
    rest, done = b"", 0
    file.read(header)
    while len(rest) < _BLOCK and (more := file.read(_BLOCK)):
        ids, rows, rests = zip(*entry.findall(rest + more), strict=True)
        rest, matrix = b"".join(rests), np.frombuffer(b"".join(rows), "<f4").reshape(-1, dim)
        ids = ids[: len(matrix)]
        try:
            words = strings(list(map(bytes.decode, ids)))
        except UnicodeDecodeError as error:
            raise InputError(f"vector {done + ids.index(error.object) + 1:,} has an id that is not UTF-8") from None
        if not all(ids):
            raise InputError(f"vector {done + ids.index(b'') + 1:,} has no id")
        if not (finite := np.isfinite(matrix).all(axis=1)).all():
            raise InputError(f"vector {done + finite.argmin() + 1:,} has a number that is not finite")
        if ids:
            yield words, matrix
        done += len(ids)
    if rest.strip():
        raise InputError(f"vector {done + 1:,} is cut short, or is not an id and {dim} float32")


def _text_pieces(blocks: Iterable[tuple[int, str]], dim: int) -> Iterator[_Piece]:
    """`dim` is the header's, or 0 for a file without one."""
    headers = int(dim > 0)
    for first, block in blocks:
        data = utf8_of(block, first)
        whole = pa.LargeStringArray.from_buffers(1, to_arrow(np.array([0, len(data)])).buffers()[1], pa.py_buffer(data))
        lines = pc.ascii_trim_whitespace(pc.split_pattern(whole, "\n").flatten())
        used = np.flatnonzero(to_numpy(pc.binary_length(lines)))
        used, headers = used[headers:], headers * (not len(used))
        if len(used):
            fields = pc.ascii_split_whitespace(lines.take(to_arrow(used)))
            dim = dim or max(1, len(fields[0]) - 1)
            try:
                yield _parsed(fields, dim)
            except InputError:
                for at, line in enumerate(first + used):
                    try:
                        _parsed(fields[at : at + 1], dim)
                    except InputError as error:
                        raise InputError(f"line {line}: {error}") from None


def _parsed(fields: pa.ListArray, dim: int) -> _Piece:
    sizes, values = to_numpy(pc.list_value_length(fields)), fields.flatten()
    if (sizes != dim + 1).any():
        raise InputError(
            f"expected an id and {dim} numbers, but {sizes[0] - 1} values follow {values[0].as_py()[:40]!r}"
        )
    is_id = np.zeros(len(values), bool)
    is_id[:: dim + 1] = True
    try:
        matrix = to_numpy(values.filter(to_arrow(~is_id)).cast(pa.float32())).reshape(-1, dim)
    except pa.ArrowInvalid as error:
        raise InputError(str(error)[:200]) from None
    if not np.isfinite(matrix).all():
        raise InputError("a number is not finite")
    return values.filter(to_arrow(is_id)), matrix
