"""What the two presets share: the items, the sessions, and the way a batch goes through them in stretches."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.attributes import table_of
from w2v_stream.errors import StorageError
from w2v_stream.events.batch import Batch, Role
from w2v_stream.events.changes import Changes
from w2v_stream.learning.catalogue import Catalogue
from w2v_stream.learning.crew import Crew
from w2v_stream.learning.journal import Journal
from w2v_stream.learning.loss import RecentLoss
from w2v_stream.learning.sessions import Sessions, Visits
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.vocabulary import Vocabulary
from w2v_stream.native.arrays import Arrays, Floats, Ints, Keys, Tags, prefixed, under
from w2v_stream.native.arrow import to_arrow
from w2v_stream.native.hashing import fingerprints
from w2v_stream.retrieval.items import Items
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.retrieval.tokens import Kind, plain_queries
from w2v_stream.retrieval.types import Grouping

_STRETCH = 16_384  # the most events that go through the parts together


class Part(Protocol):
    def arrays(self) -> Arrays: ...
    def restore(self, arrays: Arrays) -> None: ...


class Preset(ABC):
    """`Model` says what the public methods do."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.events = self.updates = 0
        self.grouping = Grouping(settings.market, settings.item_type, settings.user_type, settings.buckets)
        self.items, self.users = Catalogue(settings.max_items), Catalogue(settings.max_users)
        self.journal = Journal()
        self.vocabulary = Vocabulary(settings.max_items, settings.min_count, self.journal)
        self.sessions = Sessions(settings.max_sessions, settings.session_gap_minutes, settings.window, settings.ordered)
        self.loss = RecentLoss()
        self._crew = Crew(settings.workers)

    def add(self, batch: Batch) -> None:
        try:
            done = 0
            while done < len(batch):
                added = self._add_stretch(batch, done, min(len(batch), done + _STRETCH))
                done, self.events = done + added, self.events + added
        finally:
            self._crew.finish()

    def update_items(self, changes: Changes) -> None:
        """A feed that only hides and shows items does not undo a removal."""
        keys = fingerprints(changes.ids)
        is_late = changes.only_hides() & self.items.is_removed(keys)
        self.items.update(replace(changes, removed=changes.removed | is_late))
        self.journal.note_listed(keys, self.vocabulary.table.find(keys))
        self.remove(keys[self.items.is_removed(keys)])

    def remove(self, keys: Keys) -> None:
        """Free the rows of those that have one."""
        if len(rows := self.vocabulary.remove(keys)):
            self._drop(rows)

    def take_catalogues(self, later: "Preset") -> None:
        self.items.restore(later.items.arrays())
        self.users.restore(later.users.arrays())
        keys = self.vocabulary.table.keys
        self.remove(keys[self.items.is_removed(keys)])
        new = np.setdiff1d(later.vocabulary.given_keys(), self.vocabulary.given_keys())
        if len(ids := later.vocabulary.ids(later.vocabulary.table.find(new[self.items.is_listed(new)]))):
            self.update_items(Changes(ids, table_of({}, len(ids)), np.zeros(len(ids), np.bool_)))

    def flush(self) -> None:  # noqa: B027
        """Learn what `add` has put off."""

    def check_room(self, items: int) -> None:  # noqa: B027
        """Raise InputError if the preset cannot serve so many items."""

    @abstractmethod
    def start_from(self, vectors: Floats) -> None:
        """Take a vector for each row of a vocabulary that has just been filled."""

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    def view(self) -> Snapshot:
        return self.snapshot()

    @abstractmethod
    def stats(self) -> dict[str, Any]:
        """Those fields of `Stats` that are the preset's own."""

    def describe(self, rows: Ints | None = None, withheld: Keys | None = None) -> Items:
        """What a snapshot says about these rows and these withheld items, or about all."""
        vocabulary, part = self.vocabulary, slice(self.vocabulary.table.extent) if rows is None else rows
        attributes = self.items.attributes(vocabulary.table.keys[part]) if len(self.items) else None
        withheld = self.items.withheld() if withheld is None else withheld
        return Items(vocabulary.ids(rows), vocabulary.kinds[part].copy(), attributes, self.grouping, withheld)

    def arrays(self) -> Arrays:
        arrays: Arrays = {"events": np.array([self.events]), "updates": np.array([self.updates])}
        for name, part in self._parts().items():
            arrays |= prefixed(name, part.arrays())
        return arrays

    def restore(self, arrays: Arrays) -> None:
        self.events, self.updates = int(arrays["events"][0]), int(arrays["updates"][0])
        for name, part in self._parts().items():
            part.restore(under(name, arrays))

    @abstractmethod
    def _add_stretch(self, batch: Batch, start: int, stop: int) -> int:
        """Take events from `start` on, as far as `_look_up` finds room, and return how many."""

    @abstractmethod
    def _forget(self, rows: Ints) -> None:
        """Drop all that points to these rows, whose items were evicted or removed."""

    def _look_up(self, batch: Batch, start: int, stop: int) -> tuple[Visits, Ints]:
        """The sessions and the rows of as many events as there is room for. If that is none, it makes room."""
        visits = self.sessions.visits(batch, start, stop)
        ids, kinds = batch.items[start : start + len(visits.slots)], None
        if (is_query := visits.roles == Role.QUERY).any():
            mask, kinds = to_arrow(is_query), np.where(is_query, Kind.QUERY, Kind.ITEM).astype(np.uint8)
            ids = pc.replace_with_mask(ids, mask, plain_queries(ids.filter(mask)))
        rows = self._admit(ids, kinds)
        return visits._replace(roles=visits.roles[: len(rows)]), rows

    def _admit(self, ids: pa.LargeStringArray, kinds: Tags | None = None) -> Ints:
        """The rows of as many ids as there is room for. If that is none, it makes room."""
        rows = self.vocabulary.admit(ids, self.events, kinds)
        if not len(rows):
            self._crew.finish()
            self._drop(self.vocabulary.evict(self.events))
        return rows

    def _drop(self, rows: Ints) -> None:
        self._forget(rows)
        self.sessions.evicted_at = self.events

    def _parts(self) -> dict[str, Part]:
        return {name: getattr(self, name) for name in ("vocabulary", "sessions", "loss", "items", "users")}


def check_finite(*matrices: Floats) -> None:
    with np.errstate(all="ignore"):
        if not math.isfinite(sum(matrix.sum() for matrix in matrices)):
            raise StorageError("the model holds numbers that are not finite, so it is neither saved nor published")
