"""The limit of the full softmax, whose every step goes over all the items."""

import numpy as np

from w2v_stream.errors import InputError
from w2v_stream.events.batch import Batch
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.vocabulary import Vocabulary
from w2v_stream.native.arrays import Keys, Longs
from w2v_stream.native.hashing import fingerprints

MOST_ITEMS = 10_000
_NONE: tuple[Keys, Longs] = np.zeros(0, np.uint64), np.zeros(0, np.int64)  # distinct items, and their events


def is_limited(settings: ModelSettings) -> bool:
    return settings.objective == "softmax" and settings.max_items > MOST_ITEMS


def check_size(settings: ModelSettings, items: int) -> None:
    if is_limited(settings) and items > MOST_ITEMS:
        raise InputError(
            f"objective 'softmax' takes at most {MOST_ITEMS:,} items, and would have {items:,} or more: use "
            f"'negative' or 'hierarchical', raise min_count, or set max_items to {MOST_ITEMS} to evict the coldest"
        )


class Waiting:
    """Batches that are kept from the model until all of them are known to fit."""

    def __init__(self, settings: ModelSettings, vocabulary: Vocabulary) -> None:
        self._settings, self._vocabulary = settings, vocabulary
        self._batches: list[Batch] = []
        self._tally = _NONE

    def add(self, batch: Batch) -> None:
        """Raises InputError if there would be too many items, and then holds no batch any more."""
        (keys, events), batches = self._tally, self.take()
        keys, places = np.unique(np.append(keys, fingerprints(batch.items)), return_inverse=True)
        events = np.bincount(places, np.append(events, np.ones(len(batch)))).astype(np.int64)
        check_size(self._settings, self._vocabulary.served_after(keys, events))
        self._batches, self._tally = [*batches, batch], (keys, events)

    def take(self) -> list[Batch]:
        batches, self._batches, self._tally = self._batches, [], _NONE
        return batches
