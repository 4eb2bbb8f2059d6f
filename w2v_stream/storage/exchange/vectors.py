"""Ids with their vectors, apart from any model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.errors import InputError
from w2v_stream.native.arrays import Floats, Longs
from w2v_stream.native.arrow import strings, to_arrow

if TYPE_CHECKING:
    from w2v_stream.retrieval.snapshot import Snapshot

_PIECE = 1 << 18  # numbers written at a time


@dataclass(frozen=True)
class Vectors:
    """A row of `matrix` for each of `ids`. The most frequent come first, even where their counts are not known."""

    ids: pa.LargeStringArray
    matrix: Floats
    counts: Longs | None = None

    @classmethod
    def of(cls, snapshot: "Snapshot", output_vectors: bool = False) -> Self:
        matrix = snapshot.output_vectors if output_vectors else snapshot.vectors
        return cls(strings(snapshot.ids), matrix, snapshot.counts).by_count()

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def dim(self) -> int:
        return int(self.matrix.shape[1])

    def take(self, rows: Longs) -> Self:
        counts = None if self.counts is None else self.counts[rows]
        return type(self)(self.ids.take(to_arrow(rows)), self.matrix[rows], counts)

    def by_count(self) -> Self:
        if self.counts is None or (np.diff(self.counts) <= 0).all():
            return self
        return self.take(np.argsort(-self.counts, kind="stable"))

    def pieces(self) -> Iterator[tuple[pa.LargeStringArray, Floats]]:
        step = max(1, _PIECE // self.dim)
        for start in range(0, len(self), step):
            yield self.ids[start : start + step], self.matrix[start : start + step]

    def refuse_ids(self, pattern: str, why: str) -> None:
        """Name the first id that a format would not give back."""
        if len(bad := self.ids.filter(pc.match_substring_regex(self.ids, pattern))):
            others = f" and {len(bad) - 1:,} more" * (len(bad) > 1)
            raise InputError(f"cannot export the id {bad[0].as_py()!r}{others}: {why}; Parquet holds any id")


def decimals(matrix: Floats, separator: str) -> pa.LargeStringArray:
    """Each row as text, in the fewest digits that give the same float32 back."""
    numbers = to_arrow(matrix.ravel()).cast(pa.large_string())
    rows = pa.LargeListArray.from_arrays(to_arrow(np.arange(len(matrix) + 1) * matrix.shape[1]), numbers)
    return pc.binary_join(rows, strings([separator])[0])


def joined(*parts: pa.Array | str) -> pa.Buffer:
    """The bytes of each row's parts, one row after another. A `str` is the same in every row."""
    texts = (strings([part])[0] if isinstance(part, str) else part for part in (*parts, ""))
    rows = pc.binary_join_element_wise(*(text.cast(pa.large_binary()) for text in texts))
    return rows.buffers()[2][: rows.total_values_length]
