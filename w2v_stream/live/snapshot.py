"""A snapshot that deltas carry from one generation to the next."""

from contextlib import AbstractContextManager

import numpy as np

from w2v_stream.learning.restraint import is_linked
from w2v_stream.learning.transitions import Transitions
from w2v_stream.learning.vocabulary import recount
from w2v_stream.live.items import LiveItems, LiveSieve
from w2v_stream.live.rows import Ascending
from w2v_stream.native.arrays import Arrays, Ints, Tags, from_bytes, under, with_room
from w2v_stream.native.hashing import fingerprints_of_few
from w2v_stream.native.keytable import RowIndex, find_rows
from w2v_stream.native.lanes import as_rows
from w2v_stream.retrieval.filters import Sieve
from w2v_stream.retrieval.hottest import Hottest
from w2v_stream.retrieval.items import Items
from w2v_stream.retrieval.signals import COUNTS, Signals
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.retrieval.textbook import unit_rows
from w2v_stream.retrieval.tokens import Kind, token_keys


class LiveSnapshot(Snapshot):
    """One thread applies deltas. Its arrays change under any reader that is not held off meanwhile."""

    _items: LiveItems
    _sieve: LiveSieve

    def __init__(self, base: Arrays) -> None:
        """It takes `base` over."""
        items, self._links = Items.from_arrays(base), Transitions(bool(base["ordered"][0]))
        self._links.restore({name: base.pop(name) for name in ("directory", "links")})
        self._rooms = unit_rows(base["vectors"]), base["served"], from_bytes(base["counts"], COUNTS)
        signals = self._signals_at(len(items.ids), base)
        super().__init__(LiveItems(items), base["vectors"].shape[1], signals, base["weights"])
        keys = items.keys()
        self._served_index, self._unserved_index = RowIndex(keys * signals.served), RowIndex(keys * ~signals.served)
        self._slots, self._ascending = self._served_index.slots, Ascending(signals.served)
        self._served, self._sieve = self._ascending.rows, LiveSieve(self._items.layers, signals.served)
        self._hottest = Hottest(signals.counts, self._sieve.shown, self.events)

    def warm_up(self) -> None:
        """Also the kernels of `apply`, which would otherwise be loaded while readers wait."""
        super().warm_up()
        links, rows = Transitions(), np.zeros(1, np.int32)
        links.grow(1)
        links.count(rows, np.zeros((1, 2), np.int32))
        links.forget(rows)
        recount(np.zeros(1, COUNTS), rows, np.zeros(1, np.uint8), 0)
        self._served_index.remove(np.zeros(0, np.uint64))

    def apply(self, delta: Arrays, alone: AbstractContextManager[object]) -> None:
        """Become the next generation, within `alone`. Whatever can be done beside readers is done before."""
        rows, served, moved = delta["changed.rows"], delta["changed.served"], delta["moved.rows"]
        items, old_extent = Items.from_arrays(under("changed", delta)), len(self._signals.served)
        extent, keys = max(old_extent, int(rows.max(initial=-1)) + 1), items.keys()
        old_keys = self._items.subset(rows[rows < old_extent]).keys()
        layers = self._items.layers.changed(rows, items.attributes, extent) if len(rows) else self._items.layers
        is_shown, units = Sieve(items.columns, served).is_shown, unit_rows(delta["moved.vectors"])
        visits, roles, now = delta["visits"], delta["roles"], self.events
        counted = np.ascontiguousarray(visits[:, 0])
        vectors, is_served, counts = self._rooms = tuple(with_room(array, extent) for array in self._rooms)  # type: ignore[assignment]
        self._links.grow(extent)
        self._links.make_room(visits.size)
        linking = self._links.linking_to(delta["freed"][:, 1])
        for index in (self._served_index, self._unserved_index):
            index.make_room(len(rows))

        with alone:
            self._relink(visits, roles, delta["freed"], linking)
            recount(counts, counted, roles, now)
            counts[rows], vectors[moved] = from_bytes(delta["changed.counts"], COUNTS), units
            flipped, is_served[rows] = rows[is_served[rows] != served], served
            self._signals, self._weights = self._signals_at(extent, delta), as_rows(delta["weights"])
            for index, among in ((self._served_index, served), (self._unserved_index, ~served & (keys != 0))):
                index.remove(old_keys)
                index.put(keys[among], rows[among])
            self._ascending.update(self._signals.served, flipped)
            self._slots, self._served = self._served_index.slots, self._ascending.rows
            self._items.update(rows, items, layers, delta["released"], extent)
            if len(rows):
                self._sieve.update(layers, rows, is_shown, extent)
            self._hottest.update(counts, self._sieve.is_shown, np.concatenate([counted, rows]), self.events)
            self._index.update(self._signals.vectors, moved)
            for name in ("ids", "vectors", "counts", "_shown_signals"):
                vars(self).pop(name, None)
        if self._hottest.is_worn:
            self._hottest = Hottest(counts, self._sieve.shown, self.events)

    def _relink(self, visits: Ints, roles: Tags, freed: Ints, linking: Ints) -> None:
        """Count the events and free the rows in the learner's order. `linking` had links to freed rows before."""
        done = 0
        for stop in [*np.unique(freed[:, 0]), len(visits)]:
            part = visits[done:stop][is_linked(roles[done:stop])]
            self._links.count(np.ascontiguousarray(part[:, 0]), np.ascontiguousarray(part[:, 1:]))
            if len(gone := freed[freed[:, 0] == stop, 1]):
                self._links.forget(gone, np.union1d(linking, visits[:stop][visits[:stop] >= 0]))
            done = stop

    def _signals_at(self, extent: int, arrays: Arrays) -> Signals:
        (vectors, served, counts), (directory, buckets) = self._rooms, self._links.links
        rows = vectors[:extent], served[:extent], counts[:extent], directory[:extent]
        return Signals(*rows, buckets, arrays["trending"], int(arrays["events"][0]))

    def _held(self, texts: list[str], kind: Kind = Kind.ITEM) -> Ints:
        keys = token_keys(fingerprints_of_few(texts), kind)
        return np.maximum(find_rows(self._slots, keys), find_rows(self._unserved_index.slots, keys))
