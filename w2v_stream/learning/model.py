"""The model as it learns, whichever its preset."""

from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from w2v_stream.attributes import attribute_name
from w2v_stream.errors import InputError
from w2v_stream.events.batch import Batch, Events, Role, Sentences
from w2v_stream.events.changes import Changes, changes_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.learning.deltas import Series
from w2v_stream.learning.recommender import Recommender
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.stats import Stats
from w2v_stream.learning.word2vec.preset import Word2Vec
from w2v_stream.native.arrays import Arrays
from w2v_stream.native.arrow import strings
from w2v_stream.native.hashing import fingerprints
from w2v_stream.retrieval.filters import unknown_attribute
from w2v_stream.retrieval.snapshot import Snapshot

_VARIANT = ("preset", "architecture", "objective")
_LARGEST = 1e15  # of a vector's numbers, whose squares must add up in float32


class Model:
    """One thread uses it at a time."""

    def __init__(self, settings: ModelSettings) -> None:
        settings.check_together()
        self.settings = settings
        self._preset = Word2Vec(settings) if settings.preset == "word2vec" else Recommender(settings)

    @property
    def events(self) -> int:
        return self._preset.events

    @property
    def revision(self) -> int:
        """It rises whenever the model changes."""
        return self._preset.events + self._preset.updates

    @property
    def is_large(self) -> bool:
        """Whether copying it would hold up learning noticeably. Open sessions and recent events take room too."""
        preset = self._preset
        return preset.vocabulary.table.extent + len(preset.items) + len(preset.users) + preset.events // 50 > 20_000

    def learn(self, batch: Batch) -> None:
        self.add(batch)
        self.flush()

    def add(self, batch: Batch) -> None:
        """Take one of several batches that make a corpus. The recommender learns it at once; word2vec counts it."""
        if self._preset.items.has_removals:
            is_query = batch.roles == Role.QUERY if isinstance(batch, Events) else False
            batch = batch[~self._preset.items.is_removed(fingerprints(batch.items)) | is_query]
        self._preset.add(batch)

    def update_items(self, changes: Changes) -> None:
        """Change the catalogue. It may cost a pass over all items, so gather changes for a second or so."""
        if len(changes):
            self._preset.update_items(changes)
            self._preset.updates += 1

    def check_attributes(self) -> None:
        """Raise InputError if a setting names an attribute that its catalogue lacks. An empty one may still come."""
        settings, items, users = self.settings, self._preset.items, self._preset.users
        market = [settings.market] if settings.market != ModelSettings.model_fields["market"].default else []
        checks = [("market", market, items.names), ("comparable", settings.comparable or (), items.names)]
        checks += [("item_type", settings.item_type, items.names), ("user_type", settings.user_type, users.names)]
        if items.names and (users.names or not settings.user_type):
            checks.append(("buckets", list(settings.buckets), items.names + users.names))
        for setting, names, known in checks:
            for name in map(attribute_name, names):
                if known and name not in known:
                    raise InputError(f"bad setting {setting!r}: {unknown_attribute(name, known)}")

    def update_users(self, changes: Changes) -> None:
        if len(changes):
            self._preset.users.update(changes)
            self._preset.updates += 1

    def take_catalogues(self, later: "Model") -> None:
        """List, hide and remove what a later state of this model does. No series of deltas may have begun."""
        self._preset.take_catalogues(later._preset)
        self._preset.updates += 1

    def flush(self) -> None:
        """End the corpus: word2vec now runs its epochs."""
        self._preset.flush()

    def start_from(self, ids: pa.LargeStringArray, vectors: ArrayLike, counts: ArrayLike | None = None) -> None:
        """Give an empty model these items and input vectors. They are served at once, whatever `min_count` is."""
        with np.errstate(over="ignore"):
            matrix = np.asarray(vectors, np.float32)
        totals = np.zeros(len(ids)) if counts is None else np.asarray(counts, np.float64)
        if self.events or len(self._preset.vocabulary.table):
            raise InputError("only an empty model can start from given vectors")
        if matrix.ndim != 2 or len(matrix) != len(ids) or totals.shape != (len(ids),):
            raise InputError(f"{len(ids):,} ids need as many vectors, and as many counts if any")
        if matrix.shape[1] != self.settings.dim:
            raise InputError(f"dim is {self.settings.dim}, but the vectors have {matrix.shape[1]} numbers each")
        if not (is_sound := np.maximum(matrix.max(axis=1), -matrix.min(axis=1)) < _LARGEST).all():
            raise InputError(f"the vector of {ids[is_sound.argmin()].as_py()!r} is not finite, or too large")
        if not ((totals >= 0) & (totals < 2**53)).all():
            raise InputError("counts must be finite and not negative")
        self._preset.check_room(len(ids))
        if len(ids):
            self._preset.vocabulary.start_from(ids, totals.astype(np.int64))
            self._preset.start_from(matrix)

    def snapshot(self) -> Snapshot:
        return self._preset.snapshot()

    def view(self) -> Snapshot:
        """A snapshot that may share arrays with the model, and so is good only until that learns again."""
        return self._preset.view()

    @property
    def recommender(self) -> Recommender:
        """Its parts, for what only that preset can do."""
        assert isinstance(self._preset, Recommender)
        return self._preset

    def series(self) -> Series:
        """Begin a series of deltas, which ends any other."""
        return Series(self.recommender)

    def stats(self) -> Stats:
        preset = self._preset
        return Stats(
            events=preset.events,
            revision=self.revision,
            items=preset.vocabulary.count_items(),
            listed_items=len(preset.items),
            listed_users=len(preset.users),
            evicted_items=preset.vocabulary.evicted,
            open_sessions=preset.sessions.count_open(),
            loss=preset.loss.mean(),
            **preset.stats(),
        )

    def latest_time(self) -> int | None:
        """Of the events that were learnt, in epoch milliseconds, if any had one."""
        return self._preset.sessions.latest_time()

    def counts(self) -> dict[str, int]:
        """How many events of each item were learnt, undecayed."""
        return self._preset.vocabulary.totals()

    def arrays(self) -> Arrays:
        """All state as of the last `flush`. Some arrays are views, which the next `learn` changes."""
        variant = " ".join(getattr(self.settings, name) for name in _VARIANT)
        return self._preset.arrays() | {"variant": np.frombuffer(variant.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, settings: ModelSettings, arrays: Arrays) -> Self:
        for name, stored in zip(_VARIANT, bytes(arrays["variant"]).decode().split(), strict=True):
            if getattr(settings, name) != stored:
                raise InputError(f"{name} is {getattr(settings, name)!r}, but the stored model has {stored!r}")
        model = cls(settings)
        model._preset.restore(arrays)
        return model

    @classmethod
    def warm_up(cls, settings: ModelSettings) -> None:
        """Compile, or load from the disk cache, every kernel that learning and saving need with these settings."""
        model = cls(settings.model_copy(update={"max_items": 16, "min_count": 1, "epochs": 1}))
        model.learn(Sentences(strings([str(n % 20) for n in range(100)]), np.array([0, 100])))
        if settings.preset == "recommender":
            places = [{"lat": 0, "lon": 0}] * 4 + [{}]
            listed = [{"item_id": n + 16, settings.market: "here", **place} for n, place in enumerate(places * 2)]
            model.update_items(changes_of(listed, Mapping()))
            (series := model.series()).prime()
            series.delta()
        model.snapshot()
        model.arrays()
