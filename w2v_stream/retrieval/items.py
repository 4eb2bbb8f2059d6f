"""What each row of a snapshot is: its id, its kind and its attributes."""

from functools import cached_property
from itertools import compress
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa

from w2v_stream.attributes import column_in, from_columns, rows_of, table_of, to_columns, value_of
from w2v_stream.native.arrays import Arrays, Ints, Keys, Mask, prefixed, under
from w2v_stream.native.arrow import buffers_of, from_stored, to_arrow, to_stored
from w2v_stream.native.hashing import fingerprints, fingerprints_of_few
from w2v_stream.native.keytable import RowIndex, find_rows
from w2v_stream.retrieval.tokens import Kinds, token_keys
from w2v_stream.retrieval.types import Grouping, codes


class Items:
    """Immutable. A free row has an empty id. Without `kinds`, every row is an item.

    `withheld` holds the fingerprints of the hidden and the removed items, which need not have a row.
    """

    def __init__(
        self,
        ids: pa.LargeStringArray,
        kinds: Kinds | None = None,
        attributes: pa.Table | None = None,
        grouping: Grouping | None = None,
        withheld: Keys | None = None,
    ) -> None:
        self.ids, self.grouping = ids, grouping or Grouping()
        self.kinds = np.zeros(len(ids), np.uint8) if kinds is None else kinds
        self.attributes = table_of({}, len(ids)) if attributes is None else attributes
        self.columns = {name: column_in(self.attributes, name) for name in self.attributes.column_names}
        self.withheld = np.zeros(0, np.uint64) if withheld is None else withheld
        self._offsets, text = buffers_of(ids)
        self._text = text.data

    def texts(self, rows: Ints) -> list[str]:
        spans = zip(self._offsets[rows].tolist(), self._offsets[1:][rows].tolist(), strict=True)
        return [str(self._text[start:stop], "utf-8") for start, stop in spans]

    def subset(self, rows: Ints) -> "Items":
        """These rows' ids and kinds."""
        return Items(self.ids.take(to_arrow(rows)), self.kinds[rows])

    def table(self, rows: Ints) -> pa.Table:
        """These rows' attributes. Row -1 has none."""
        return rows_of(self.attributes, rows)

    def attributes_of(self, rows: Ints) -> list[dict[str, Any]]:
        found = self.table(rows).to_pylist() or [{}] * len(rows)
        return [{name: value_of(value) for name, value in row.items() if value is not None} for row in found]

    def not_withheld(self, ids: list[str]) -> list[str]:
        if not len(self._withheld_keys):
            return ids
        return list(compress(ids, find_rows(self._withheld_keys.slots, fingerprints_of_few(ids)) < 0))

    def keys(self) -> Keys:
        """The key under which each row is found; 0 for a free row."""
        return token_keys(fingerprints(self.ids), self.kinds) * ~self.is_free

    @property
    def is_free(self) -> Mask:
        return np.diff(buffers_of(self.ids)[0]) == 0  # type: ignore[no-any-return]

    def markets(self, rows: Ints) -> Ints:
        """Numbers that are equal for rows in one market, or -1."""
        return self._markets[rows]

    @cached_property
    def _withheld_keys(self) -> RowIndex:
        return RowIndex(self.withheld)

    @cached_property
    def _markets(self) -> Ints:
        return codes(self.attributes, self.grouping.market, self.grouping.buckets)

    def arrays(self) -> Arrays:
        arrays = prefixed("ids", to_stored(self.ids)) | prefixed("attributes", to_columns(self.columns))
        if self.columns or self.kinds.any() or len(self.withheld) or self.grouping != Grouping():
            arrays["withheld"] = self.withheld
            arrays |= {"kinds": self.kinds, "grouping": np.frombuffer(msgspec.json.encode(self.grouping), np.uint8)}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        ids = from_stored(under("ids", arrays))
        if "kinds" not in arrays:
            return cls(ids)
        attributes = table_of(from_columns(under("attributes", arrays)), len(ids))
        return cls(
            ids,
            arrays["kinds"].copy(),
            attributes,
            msgspec.json.decode(bytes(arrays["grouping"]), type=Grouping),
            arrays["withheld"].copy(),
        )
