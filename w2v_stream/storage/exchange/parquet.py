"""A table with the columns item_id, vector and, where it is known, count."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from w2v_stream.errors import InputError
from w2v_stream.events.ids import texts_of
from w2v_stream.events.mapping import listed
from w2v_stream.events.text import opened
from w2v_stream.native.arrow import to_arrow, to_numpy
from w2v_stream.storage.exchange.vectors import Vectors

_VERSION_KEY, _VERSION = b"w2v_stream.version", b"1"


def write(vectors: Vectors, file: pa.NativeFile) -> None:
    rows = pa.FixedSizeListArray.from_arrays(to_arrow(vectors.matrix.ravel()), vectors.dim)
    counts = {} if vectors.counts is None else {"count": to_arrow(vectors.counts)}
    table = pa.table({"item_id": vectors.ids, "vector": rows, **counts}, metadata={_VERSION_KEY: _VERSION})
    pq.write_table(table, file, row_group_size=1 << 16, use_dictionary=False, write_page_checksum=True)


def read(path: Path, limit: int) -> Vectors:
    with opened(path) as raw:
        file = pq.ParquetFile(raw, page_checksum_verification=True)
        schema = file.schema_arrow
        if (schema.metadata or {}).get(_VERSION_KEY, _VERSION) != _VERSION:
            raise InputError("a later release wrote it: upgrade w2v-stream")
        if not {"item_id", "vector"} <= set(schema.names) or not hasattr(schema.field("vector").type, "value_type"):
            raise InputError(f"expected item_id and a column of lists named vector, among {listed(schema.names)}")
        table = file.read([name for name in ("item_id", "vector", "count") if name in schema.names], use_threads=False)
        if not len(table):
            raise InputError("it holds no vector")
        ids, rows = texts_of(table["item_id"].combine_chunks()), table["vector"].combine_chunks()
        sizes, numbers = to_numpy(pc.list_value_length(rows)), rows.flatten()
        _refuse(to_numpy(pc.binary_length(ids)) == 0, "no id")
        _refuse(sizes != max(1, sizes[0]), "no vector, or one of another length than the first")
        numbers = numbers.cast(pa.float32())
        matrix = to_numpy(numbers, null=np.nan).reshape(len(ids), -1)  # type: ignore[arg-type]
        _refuse(~np.isfinite(matrix).all(axis=1), "a number that is missing or not finite")
        counts = None
        if "count" in schema.names:
            counts = to_numpy(table["count"].combine_chunks().cast(pa.int64()), null=-1)
            _refuse(counts < 0, "a count that is missing or negative")
    vectors = Vectors(ids, matrix, counts).by_count()
    return vectors if len(vectors) <= limit else vectors.take(np.arange(limit))


def _refuse(bad: np.typing.NDArray[np.bool_], what: str) -> None:
    if bad.any():
        raise InputError(f"row {bad.argmax() + 1:,} has {what}")
