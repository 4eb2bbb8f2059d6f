"""The model as a library: learn from tables and lists, ask snapshots, save and load."""

import threading
from collections import Counter
from collections.abc import Iterable, Sized
from os import PathLike
from pathlib import Path
from typing import Any, Never, Self

from w2v_stream.errors import InputError
from w2v_stream.events.changes import Changes, Key, changes_of, removals_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.order import in_time_order
from w2v_stream.events.tables import batches_of
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.stats import Stats
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.storage.exchange import Format
from w2v_stream.storage.exchange.vectors import Vectors
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.state import State
from w2v_stream.validation import validated


class Item2Vec:
    """Item vectors that keep learning. Threads may share one: their calls take turns.

    The keyword arguments are the fields of `ModelSettings`.

    >>> model = Item2Vec(dim=32).learn([["tent", "stove"], ["tent", "stove", "mat"]])
    >>> sorted(item for item, score in model.snapshot().similar("tent"))
    ['mat', 'stove']
    """

    def __init__(self, *events: Never, **settings: Any) -> None:
        if events:
            raise InputError("Item2Vec takes only settings, by name: give the events to its `learn`")
        self._state = State(Model(validated(ModelSettings, settings)))
        self._lock = threading.Lock()
        self.left_out = Counter[str]()  # the ignored and the short events that this object was given

    @property
    def settings(self) -> ModelSettings:
        return self._state.model.settings

    def learn(self, events: Any, **columns: Any) -> Self:
        """Learn from a Polars, pandas or Arrow table, a list of events, a list of lists of ids, or `TextFiles`.

        A table or a list is learnt in time order, whatever the order of its rows.
        Name the columns that are not recognised: `learn(table, item="sku", session="visit")`. The keywords are the
        fields of `Mapping`, so `conversions=["clickout"]` gives an event's name a role.
        To the word2vec preset, what one call is given is a corpus: it counts all of it, and then runs its epochs.
        """
        mapping, left_out = validated(Mapping, columns), Counter[str]()
        with self._lock:
            self._state.model.check_attributes()
        batches = batches_of(events, mapping, self.settings.preset == "word2vec", left_out)
        for batch in in_time_order(batches) if isinstance(events, Sized) else batches:
            with self._lock:
                self._state.model.add(batch)
        with self._lock:
            self._state.model.flush()
            self.left_out += left_out
        return self

    def update_items(self, items: Any, **columns: Any) -> Self:
        """Set attributes from a table, dicts or a file, with an id for each item. All of it is applied, or none.

        An attribute that is left out stays as it is, and a null clears it. No query returns an item that is `hidden`.
        """
        changes = _changes(items, columns, "item")
        with self._lock:
            self._state.model.update_items(changes)
        return self

    def remove_items(self, ids: Iterable[str | int]) -> Self:
        """Forget items, and drop their later events, until `update_items` lists them again."""
        return self.update_items(removals_of(ids, Mapping()))

    def update_users(self, users: Any, **columns: Any) -> Self:
        """Set the attributes that `user_type` is made of, as `update_items` does for items."""
        changes = _changes(users, columns, "user")
        with self._lock:
            self._state.model.update_users(changes)
        return self

    def snapshot(self) -> Snapshot:
        """An immutable copy to query, which later learning does not change."""
        with self._lock:
            return self._state.model.snapshot()

    def counts(self) -> dict[str, int]:
        """How many events of each item were learnt."""
        with self._lock:
            return self._state.model.counts()

    def stats(self) -> Stats:
        with self._lock:
            return self._state.model.stats()

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model folder. `path` is new, empty, or holds a saved model, which is replaced."""
        with self._lock:
            self._state.model.flush()  # a call of `learn` may have failed half-way, or be under way in another thread
            ModelFolder(Path(path)).save(self._state)

    def export(
        self, path: str | PathLike[str], format: Format | None = None, *, output_vectors: bool = False
    ) -> list[Path]:
        """Write the vectors for other tools, in the format that is given or that the name tells. Returns the files."""
        from w2v_stream.storage.exchange.files import write_vectors

        if output_vectors and self.settings.objective == "hierarchical":
            raise InputError("with the hierarchical softmax, output vectors belong to the tree's nodes, not to items")
        return write_vectors(Vectors.of(self.snapshot(), output_vectors), path, format)

    @classmethod
    def from_vectors(cls, path: str | PathLike[str], *, limit: int | None = None, **settings: Any) -> Self:
        """A model that starts from a file's vectors, or from the first `limit` of them. The file sets `dim`."""
        from w2v_stream.storage.exchange.files import read_vectors

        vectors = read_vectors(path, limit)
        started = cls(**{"dim": vectors.dim} | settings)
        started._state.model.start_from(vectors.ids, vectors.matrix, vectors.counts)
        return started

    @classmethod
    def load(cls, path: str | PathLike[str], **settings: Any) -> Self:
        """Open a saved model or a learner's folder. `settings` changes those that may change, such as `workers`."""
        loaded = cls.__new__(cls)
        loaded._state = ModelFolder(Path(path)).load(settings)
        loaded._lock, loaded.left_out = threading.Lock(), Counter()
        return loaded


def _changes(source: Any, columns: dict[str, Any], key: Key) -> Changes:
    mapping = validated(Mapping, columns)
    if isinstance(source, str | PathLike):
        from w2v_stream.events.change_files import read_changes

        return read_changes(Path(source), mapping, key)
    return changes_of(source, mapping, key)
