"""The attributes of items or of users, by the fingerprints of their ids, and which ones were removed."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from w2v_stream.attributes import (
    MAX_ATTRIBUTES,
    TEXT,
    TRUE,
    attribute_name,
    column_in,
    from_columns,
    says,
    table_of,
    to_columns,
    typed,
    without_empty,
)
from w2v_stream.events.changes import Changes, NoRoomError
from w2v_stream.native.arrays import Arrays, Ints, Keys, Longs, Mask, Records
from w2v_stream.native.arrow import to_arrow, to_numpy
from w2v_stream.native.hashing import fingerprints
from w2v_stream.native.keytable import find_rows, index_of

MAX_REMOVED = 1 << 22  # the latest removals, which are remembered


class Catalogue:
    """It lists at most `limit` ids. An update costs a pass over the catalogue, and a look-up does not."""

    _keys: Keys
    _index: Records
    _texts: dict[str, pa.Array]
    _typed: dict[str, pa.Array]

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.restore({})

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def names(self) -> list[str]:
        """Its attributes; none while it only hides items."""
        return [] if self._texts.keys() == {"hidden"} else list(self._texts)

    @property
    def has_removals(self) -> bool:
        return len(self._removed) > 0

    def is_listed(self, keys: Keys) -> Mask:
        return find_rows(self._index, keys) >= 0

    def is_removed(self, keys: Keys) -> Mask:
        return find_rows(self._removed_index, keys) >= 0

    def withheld(self) -> Keys:
        """The keys of what is hidden or removed."""
        hidden = self._keys[says(self._texts["hidden"], TRUE)] if "hidden" in self._texts else self._keys[:0]
        return np.concatenate([hidden, self._removed])

    def is_withheld(self, keys: Keys) -> Mask:
        if "hidden" not in self._texts:
            return self.is_removed(keys)
        return self.is_removed(keys) | says(_taken(self._texts["hidden"], find_rows(self._index, keys)), TRUE)

    def attributes(self, keys: Keys, names: Iterable[str] | None = None) -> pa.Table:
        """A row for each key, with those of the named columns that exist. They hold floats, booleans or text."""
        wanted = self._texts if names is None else [name for name in map(attribute_name, names) if name in self._texts]
        self._typed |= {name: typed(self._texts[name]) for name in wanted if name not in self._typed}
        rows = find_rows(self._index, keys)
        return table_of({name: _taken(self._typed[name], rows) for name in wanted}, len(keys))

    def update(self, changes: Changes) -> None:
        """Apply the changes in their order. Past a limit it raises NoRoomError, and applies none."""
        old, changed = len(self), fingerprints(changes.ids)
        keys = np.concatenate([self._keys, np.unique(changed[~self.is_listed(changed)])])
        index = index_of(keys) if len(keys) > old else self._index
        rows, places = find_rows(index, changed), old + np.arange(len(changed))
        before = np.where(np.arange(len(keys)) < old, np.arange(len(keys)), -1)

        def latest(among: Mask) -> Longs:
            """For each key, its last place in the old rows followed by these changes, or -1."""
            last = before.copy()
            np.maximum.at(last, rows[among], places[among])
            return last

        removal = latest(changes.removed)
        removal[removal < old] = -1
        kept = latest(~changes.removed) > removal
        if (over := kept.sum() - max(self._limit, old)) > 0:
            excess = np.isin(rows, old + np.flatnonzero(kept[old:])[-over:]) & ~changes.removed
            raise NoRoomError(f"the catalogue may list {self._limit:,} ids, and this makes {kept.sum():,}", excess)
        texts, parsed, same_rows = {}, dict[str, pa.Array](), len(keys) == old and (removal < 0).all()
        for name in self._names_with(changes.attributes):
            stored, given = self._texts.get(name, pa.nulls(old, TEXT)), column_in(changes.attributes, name)
            if same_rows and name in self._texts and given.null_count == len(given):
                texts[name] = stored
                parsed |= {name: self._typed[name]} if name in self._typed else {}
                continue
            last = latest(to_numpy(given.is_valid()))
            sources = np.where(last > removal, last, -1)[kept]
            given = without_empty(given)
            texts[name] = _taken(pa.concat_arrays([stored, given]), sources)
            if name in self._typed and self._typed[name].type == (new := typed(given)).type != TEXT:  # spares parsing
                parsed[name] = _taken(pa.concat_arrays([self._typed[name], new]), sources)

        self._keys, self._texts, self._typed = keys[kept], texts, parsed
        self._index = index if kept.all() else index_of(self._keys)
        if not kept.all() or self.is_removed(changed).any():
            self._remember(np.concatenate([self._removed[find_rows(index, self._removed) < 0], keys[~kept]]))

    def arrays(self) -> Arrays:
        return {"keys": self._keys, "removed": self._removed} | to_columns(self._texts)

    def restore(self, arrays: Arrays) -> None:
        """No arrays at all make an empty catalogue."""
        self._keys = np.array(arrays.get("keys", ()), np.uint64)
        self._index = index_of(self._keys)
        self._texts, self._typed = from_columns(arrays), dict[str, pa.Array]()
        self._remember(np.array(arrays.get("removed", ()), np.uint64))

    def _remember(self, removed: Keys) -> None:
        self._removed = removed[-MAX_REMOVED:]
        self._removed_index = index_of(self._removed)

    def _names_with(self, given: pa.Table) -> list[str]:
        new = [name for name in given.column_names if name not in self._texts]
        names = [*self._texts, *new]
        if len(names) > MAX_ATTRIBUTES:  # attributes that nothing has any more make room
            names = [name for name in names if name in given.column_names or self._texts[name].null_count < len(self)]
        if len(names) > MAX_ATTRIBUTES:
            excess = np.any([to_numpy(column_in(given, name).is_valid()) for name in names[MAX_ATTRIBUTES:]], axis=0)
            raise NoRoomError(f"a catalogue has {MAX_ATTRIBUTES} attributes at most: no room for {new[-1]!r}", excess)
        return sorted(names)


def _taken(column: pa.Array, rows: Ints | Longs) -> pa.Array:
    """Row -1 gives a null."""
    return column.take(to_arrow(rows, valid=rows >= 0))
