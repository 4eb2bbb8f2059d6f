"""A series of a recommender's generations: a base, then what changed. docs/formats.md lists the arrays.

Counts and links change too much to be sent. They follow from each event's row and window, so those are sent instead.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from w2v_stream.learning.catalogue import MAX_REMOVED
from w2v_stream.learning.drift import Drift
from w2v_stream.learning.recommender import Recommender
from w2v_stream.native.arrays import Arrays, Ints, prefixed, to_bytes

_NO_ROWS = np.zeros(0, np.int32)


class SeriesEndedError(Exception):
    """No delta can say what has changed. A new series is needed."""


class Series:
    """A model has one at a time. It must not learn during any call but `prime`, which comes first."""

    def __init__(self, preset: Recommender) -> None:
        self._preset, self._drift = preset, Drift(preset.settings.dim)
        self._schema = preset.describe(_NO_ROWS).attributes.schema
        self._matrix = preset.signals().vectors["lanes"][: preset.vocabulary.table.extent]
        self._removals = 0
        preset.journal.open()

    def prime(self) -> None:
        """Round all vectors. Whatever learning does to them meanwhile is drift, which later deltas make good."""
        self._drift.send(self._matrix, np.arange(len(self._matrix), dtype=np.int32))
        del self._matrix

    def base(self) -> Arrays:
        """All that the deltas so far add up to; call it right after `delta`. Some arrays are views."""
        preset = self._preset
        vectors = self._drift.sent[: preset.vocabulary.table.extent]
        return preset.view().arrays() | {"vectors": vectors, "ordered": np.array([preset.settings.ordered])}

    def delta(self) -> Arrays | None:
        """What has changed since the last one, if anything."""
        preset, journal, vocabulary = self._preset, self._preset.journal, self._preset.vocabulary
        extent, matrix = vocabulary.table.extent, preset.signals().vectors["lanes"]
        # Replicas remember every removal, so a series ends before they would hold many more than the learner.
        if not journal.is_open or self._removals > MAX_REMOVED:
            raise SeriesEndedError
        is_changed = bool(journal.events or journal.changed or journal.listed)
        if not is_changed and self._drift.is_settled(extent):
            return None
        changed, listed = np.unique(_joined(journal.changed, np.int32)), np.unique(_joined(journal.listed, np.uint64))
        is_withheld = preset.items.is_withheld(listed)
        items = preset.describe(changed, listed[is_withheld])
        if items.attributes.schema != self._schema:
            raise SeriesEndedError
        visits = _joined(journal.visits, np.int32, 1 + preset.settings.window)
        self._drift.send(matrix, changed)
        drifted = self._drift.choose(matrix, extent, visits[:, 0], is_changed)
        if not is_changed and not len(drifted):
            return None
        self._drift.send(matrix, drifted)
        moved: Ints = np.union1d(changed, drifted)
        delta = prefixed("changed", items.arrays()) | {
            "changed.rows": changed,
            "changed.served": vocabulary.served[changed],
            "changed.counts": to_bytes(vocabulary.counts[changed]),
            "moved.rows": moved,
            "moved.vectors": self._drift.sent[moved],
            "released": listed[~is_withheld],
            "visits": visits,
            "roles": _joined(journal.roles, np.uint8),
            "freed": _joined(journal.freed, np.int32, 2),
            "events": np.array([preset.events]),
            "trending": vocabulary.trending.copy(),
            "weights": preset.weights(),
        }
        self._removals += int(is_withheld.sum())
        journal.open()
        return delta


def _joined(parts: list[NDArray[Any]], dtype: DTypeLike, *width: int) -> NDArray[Any]:
    return np.concatenate([np.zeros((0, *width), dtype), *parts], dtype=dtype)
