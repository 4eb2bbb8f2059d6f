"""Which format a file of vectors has, and how it is written whole or not at all."""

import logging
import os
import sys
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.errors import InputError
from w2v_stream.events.text import CODECS, opened, suffix_of
from w2v_stream.native.arrow import to_numpy
from w2v_stream.storage.archive import reporting
from w2v_stream.storage.exchange import SUFFIXES, Format, parquet, word2vec
from w2v_stream.storage.exchange.vectors import Vectors, decimals, joined

log = logging.getLogger(__name__)

_Writer = Callable[[pa.NativeFile], None]


def read_vectors(path: str | PathLike[str], limit: int | None = None) -> Vectors:
    """Read word2vec text or binary, GloVe text, fastText's .vec or our Parquet; with `limit`, the first so many."""
    if limit is not None and limit < 1:
        raise InputError(f"limit must be from 1 up, not {limit}")
    with opened(path := Path(path)) as raw:
        is_parquet = raw.read(4) == b"PAR1"
    vectors = (parquet.read if is_parquet else word2vec.read)(path, limit or sys.maxsize)
    distinct = pc.dictionary_encode(vectors.ids)
    if len(distinct.dictionary) == len(vectors):
        return vectors
    _, firsts = np.unique(to_numpy(distinct.indices), return_index=True)
    again = vectors.ids[int(np.setdiff1d(np.arange(len(vectors)), firsts)[0])].as_py()
    log.warning("%s repeats ids, such as %r: each keeps its first vector", path, again)
    return vectors.take(firsts)


def write_vectors(vectors: Vectors, path: str | PathLike[str], format: Format | None = None) -> list[Path]:
    """Write the format that is given or that the name tells, and return the files: the projector takes two."""
    path = Path(path)
    format = format or SUFFIXES.get(suffix_of(path))
    if format not in SUFFIXES.values():
        formats = ", ".join(dict.fromkeys(SUFFIXES.values()))
        raise InputError(f"name the format ({formats}), or end {path} with one of {', '.join(SUFFIXES)}")
    if not len(vectors):
        raise InputError("there is no vector to export")
    codec = CODECS.get(path.suffix.lower())
    if suffix_of(path) != path.suffix.lower() and not (codec and format in ("text", "binary")):
        raise InputError(f"cannot compress {path}: only the text and binary formats are, as {', '.join(CODECS)}")

    writers: dict[Path, _Writer]
    if format == "parquet":
        writers = {path: partial(parquet.write, vectors)}
    elif format == "projector":
        vectors.refuse_ids(r"[\t\n\r]|^[\s\v\pZ]*$|^\x{feff}", "a label of the projector is one line, without tabs")
        rows = (joined(decimals(matrix, "\t"), "\n") for _, matrix in vectors.pieces())
        writers = {path: _writer(rows), path.with_suffix(".metadata.tsv"): _writer([joined(vectors.ids, "\n")])}
    else:
        word2vec.check_ids(vectors)
        writers = {path: _writer((word2vec.text_chunks if format == "text" else word2vec.binary_chunks)(vectors))}
    with reporting("write", path):
        _replace({_target(name): write for name, write in writers.items()}, codec)
    return list(writers)


def _writer(chunks: Iterable[bytes | pa.Buffer]) -> _Writer:
    return lambda file: file.writelines(chunks)


def _target(path: Path) -> Path:
    target = path.resolve()
    if any(name.suffix.lower() in (".w2v", ".partial", ".lock") for name in (path, target)):
        raise InputError(f"{path} is named like a model's own files: choose another name")
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a file: name one")
    return target


def _replace(writers: dict[Path, _Writer], codec: str | None) -> None:
    """No file is replaced until all are on the disk."""
    drafts = {path: path.with_name(f".{uuid.uuid4().hex}.partial") for path in writers}
    try:
        for path, write in writers.items():
            # A file that is replaced stays as private as it was.
            drafts[path].touch(path.stat().st_mode | 0o200 if path.exists() else 0o666, exist_ok=False)
            with pa.output_stream(drafts[path].open("wb"), compression=codec) as file:
                write(file)
            with drafts[path].open("ab") as written:
                os.fsync(written.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
