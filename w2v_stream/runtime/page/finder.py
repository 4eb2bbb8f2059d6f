"""Items by a part of their id or title. There is no index to keep up: it reads through them, a slice at a time."""

import time
from itertools import compress, count

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.attributes import TEXT
from w2v_stream.native.arrow import EMPTY, strings
from w2v_stream.native.hashing import fingerprints_of_few
from w2v_stream.retrieval.snapshot import Snapshot
from w2v_stream.runtime.http.messages import Item
from w2v_stream.runtime.replica import Replica

TITLES = ("title", "name", "description")  # the first of these attributes that an item has is shown as its title
_SHOWN, _ENOUGH = 30, 500  # the hottest of the first matches are shown
_SLICE = 4096  # a delta waits for one slice at most, and queries for that delta
_MOST_WORDS = 8
_SPACE = strings([" "])[0]


class Found(msgspec.Struct):
    items: list[Item]
    timed_out: bool


def find(replica: Replica, text: str, deadline: float) -> Found:
    """The item with this very id, then those that have all its words, in any letter case. No words find the hottest.

    `deadline` is by `time.monotonic`.
    """
    words = text.split()[:_MOST_WORDS]
    ids, timed_out = _scan(replica, words, deadline) if words else ([], False)
    with replica as (_, snapshot):
        scored = snapshot.rank(ids, []) if words else snapshot.trending(_SHOWN)
        exact = [(item, 1.0) for item in shown_of(snapshot, [text, text.strip()])]
        scores = dict([*exact, *scored[:_SHOWN]])
        attributes = snapshot.attributes(scores)
    return Found([Item(*pair, attributes=own) for pair, own in zip(scores.items(), attributes, strict=True)], timed_out)


def shown_of(snapshot: Snapshot, ids: list[str]) -> list[str]:
    return list(compress(ids, snapshot.shows(fingerprints_of_few(ids))))


def _scan(replica: Replica, words: list[str], deadline: float) -> tuple[list[str], bool]:
    found: list[str] = []
    for start in count(0, _SLICE):
        with replica as (_, snapshot):
            ids, attributes = snapshot.browse(start, start + _SLICE)
        found += _matching(ids, attributes, words)[: _ENOUGH - len(found)].to_pylist()
        is_done = len(ids) < _SLICE or len(found) == _ENOUGH
        if is_done or time.monotonic() > deadline:
            break
    return found, not is_done


def _matching(ids: pa.LargeStringArray, attributes: pa.Table, words: list[str]) -> pa.LargeStringArray:
    titles = [attributes[name].combine_chunks().cast(TEXT) for name in TITLES if name in attributes.column_names]
    texts = pc.binary_join_element_wise(ids, pc.coalesce(*titles, EMPTY), _SPACE)
    for word in words:
        has = pc.match_substring(texts, word, ignore_case=True)
        ids, texts = ids.filter(has), texts.filter(has)
    return ids
