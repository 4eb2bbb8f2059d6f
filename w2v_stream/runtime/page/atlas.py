"""The map of the hottest items. It is drawn only while somebody looks at it."""

import math
import secrets
import time
from collections import Counter
from typing import Any

import msgspec
import numpy as np

from w2v_stream.attributes import text_of_value
from w2v_stream.native.arrays import Floats
from w2v_stream.native.hashing import fingerprints_of_few
from w2v_stream.runtime.page.finder import TITLES, shown_of
from w2v_stream.runtime.page.layout import Layout
from w2v_stream.runtime.replica import Replica
from w2v_stream.storage.snapshots import Head

_POINTS = 3000
_KEPT_SECONDS = 10
_SLICE = 100  # a delta waits for one slice at most, and queries for that delta
_LONGEST_TEXT = 120
_COLOURS, _MOST_FACETS = 12, 8
_FIRST_FACETS = ("market", "category")

Texts = dict[str, str]  # an item's attributes


class Facet(msgspec.Struct):
    """An attribute to colour by."""

    name: str
    values: list[str]  # the commonest
    codes: list[int]  # for each item its place in `values`, or -1


class Map(msgspec.Struct):
    """Hottest first."""

    atlas: str  # the maps of one atlas resemble each other, and those of other workers need not
    generation: int
    ids: list[str]
    titles: list[str]
    x: list[float]
    y: list[float]
    facets: list[Facet]


class Atlas:
    """For one thread."""

    def __init__(self, replica: Replica) -> None:
        self._replica, self._layout, self._name = replica, Layout(), secrets.token_hex(4)
        self._head: Head | None = None
        self._json, self._keys, self._drawn_at = b"", fingerprints_of_few([]), -math.inf
        self._events = 0  # when it was last laid out from nothing

    def json(self) -> bytes:
        """A `Map`. One that has an item which has since been hidden or removed is never given."""
        with self._replica as (head, snapshot):
            is_recent = head == self._head or time.monotonic() < self._drawn_at + _KEPT_SECONDS
            if is_recent and snapshot.shows(self._keys).all():
                return self._json
            hottest, events = [item for item, _ in snapshot.trending(_POINTS)], snapshot.events
        ids, vectors, texts = self._read(hottest)
        afresh = not self._events / 2 <= events <= 2 * self._events  # a young model's picture is not worth keeping
        points = self._layout.update(ids, vectors, afresh).astype(complex).round(3)
        titles = [next((own[name] for name in TITLES if name in own), "") for own in texts]
        x, y = points.real.tolist(), points.imag.tolist()
        self._json = msgspec.json.encode(Map(self._name, head.generation, ids, titles, x, y, _facets(texts)))
        self._keys = fingerprints_of_few(ids)
        self._head, self._drawn_at, self._events = head, time.monotonic(), events if afresh else self._events
        return self._json

    def _read(self, hottest: list[str]) -> tuple[list[str], Floats, list[Texts]]:
        ids, vectors, texts = list[str](), list[Floats](), list[Texts]()
        for start in range(0, len(hottest), _SLICE):
            with self._replica as (_, snapshot):
                part = shown_of(snapshot, hottest[start : start + _SLICE])
                vectors += map(snapshot.vector, part)
                attributes = snapshot.attributes(part)
            ids += part
            texts += ({name: _text(value) for name, value in own.items()} for own in attributes)
        return ids, np.array(vectors, np.float32), texts


def _text(value: Any) -> str:
    """A list, such as a path of categories, goes by its first member."""
    return text_of_value(value[0] if isinstance(value, list) else value)[:_LONGEST_TEXT]


def _facets(items: list[Texts]) -> list[Facet]:
    """The market, the category, and other attributes whose commonest values cover half of the items."""
    names = {name for own in items for name in own} - {*TITLES, "hidden"}
    facets = []
    for name in sorted(names, key=lambda name: ((*_FIRST_FACETS, name).index(name), name)):
        commonest = dict(Counter(own[name] for own in items if name in own).most_common(_COLOURS))
        if len(commonest) > 1 and (name in _FIRST_FACETS or 2 * sum(commonest.values()) >= len(items)):
            places = {value: place for place, value in enumerate(sorted(commonest))}
            facets.append(Facet(name, list(places), [places.get(own.get(name, ""), -1) for own in items]))
    return facets[:_MOST_FACETS]
