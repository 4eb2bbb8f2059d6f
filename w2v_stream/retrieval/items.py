"""What each row of a snapshot is: its id, its kind and its attributes."""

from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa

from w2v_stream.attributes import column_in, from_columns, table_of, to_columns, value_of
from w2v_stream.native.arrays import Arrays, Ints, Records, prefixed, under
from w2v_stream.native.arrow import buffers_of, from_stored, to_stored
from w2v_stream.native.hashing import fingerprints, fingerprints_of_few
from w2v_stream.native.keytable import find_rows, index_of
from w2v_stream.retrieval.tokens import Kind, Kinds, token_keys
from w2v_stream.retrieval.types import Grouping, codes


class Items:
    """Immutable. A free row has an empty id. Without `kinds`, every row is an item."""

    def __init__(
        self,
        ids: pa.LargeStringArray,
        kinds: Kinds | None = None,
        attributes: pa.Table | None = None,
        grouping: Grouping | None = None,
    ) -> None:
        self.ids, self.grouping = ids, grouping or Grouping()
        self.kinds = np.zeros(len(ids), np.uint8) if kinds is None else kinds
        self.attributes = table_of({}, len(ids)) if attributes is None else attributes
        self.columns = {name: column_in(self.attributes, name) for name in self.attributes.column_names}
        self._offsets, text = buffers_of(ids)
        self._text = text.data

    def texts(self, rows: Ints) -> list[str]:
        spans = zip(self._offsets[rows].tolist(), self._offsets[1:][rows].tolist(), strict=True)
        return [str(self._text[start:stop], "utf-8") for start, stop in spans]

    def token_rows(self, texts: list[str], kind: Kind) -> Ints:
        """The rows of queries or of types, or -1."""
        return find_rows(self._tokens, token_keys(fingerprints_of_few(texts), kind))

    def attributes_of(self, row: int) -> dict[str, Any]:
        values = ((name, column[row].as_py()) for name, column in self.columns.items() if row >= 0)
        return {name: value_of(value) for name, value in values if value is not None}

    @cached_property
    def markets(self) -> Ints:
        return codes(self.attributes, self.grouping.market, self.grouping.buckets)

    def arrays(self) -> Arrays:
        arrays = prefixed("ids", to_stored(self.ids)) | prefixed("attributes", to_columns(self.columns))
        if self.columns or self.kinds.any():
            arrays |= {"kinds": self.kinds, "grouping": np.frombuffer(msgspec.json.encode(self.grouping), np.uint8)}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        ids = from_stored(under("ids", arrays))
        if "kinds" not in arrays:
            return cls(ids)
        attributes = table_of(from_columns(under("attributes", arrays)), len(ids))
        return cls(
            ids, arrays["kinds"].copy(), attributes, msgspec.json.decode(bytes(arrays["grouping"]), type=Grouping)
        )

    @cached_property
    def _tokens(self) -> Records:
        rows = len(np.trim_zeros(self.kinds, "b"))
        return index_of(token_keys(fingerprints(self.ids[:rows]), self.kinds[:rows]) * (self.kinds[:rows] != Kind.ITEM))
