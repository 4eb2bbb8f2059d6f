"""What the transition counts of a session's items say about other items, and the candidates that this gives."""

from typing import NamedTuple

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import REGISTER, blank, load, prefetch, store
from w2v_stream.retrieval.signals import BUCKET_SIZE, Signals

HISTORY = 16  # the most recent events of a session that count
SHORTLIST = 80


def _mixing() -> Floats:
    """[steps back, kind of link, sum]: how much each link adds to each of the sums that describe a candidate."""
    back = np.arange(HISTORY)
    last, second = back == 0, back == 1
    mixing = np.zeros((HISTORY, 4, REGISTER), np.float32)
    sums = [
        (last, (1, 0, 0, 0)),
        (last, (0, 1, 0, 0)),
        (last, (0, 0, 1, 0)),
        (second, (0, 1, 0.5, 0)),
        (0.6**back, (1, 0, 0, 0)),
        (0.6**back, (0, 1, 0, 0)),
        (0.6**back, (0, 0, 1, 0)),
        (0.95**back, (0, 1, 1, 0)),
        (0.75**back, (0, 1, 0.5, 0)),
        (last, (0, 1, 1, 0)),
        (0.8**back, (0, 1, 1, 0)),
        (0.95**back, (0, 0, 0, 1)),
    ]
    for lane, (by_step, by_kind) in enumerate(sums):
        mixing[:, :, lane] = np.outer(by_step, by_kind)
    return mixing.ravel()


_MIXING = _mixing()
_PROMISE = 8  # the sum that picks the shortlist
_IS_SHARE = (np.arange(REGISTER) <= _PROMISE).astype(np.float32)


class Evidence(NamedTuple):
    places: Ints  # a hash table of positions in `rows`, plus one
    rows: Ints
    sums: Floats  # 16 for each of `rows`
    count: Ints  # one number: how many rows there are


@piece
def place_of(evidence: Evidence, row: int) -> int:
    """Where a row's evidence is; a new row is added with none."""
    places, mask = evidence.places, len(evidence.places) - 1
    at = (row * 0x9E3779B1 >> 12) & mask
    while places[at] != 0:
        if evidence.rows[places[at] - 1] == row:
            return places[at] - 1  # type: ignore[no-any-return]
        at = (at + 1) & mask
    place = evidence.count[0]
    evidence.count[0] = places[at] = place + 1
    evidence.rows[place] = row
    store(evidence.sums, place * REGISTER, blank(evidence.sums, 0))
    return place  # type: ignore[no-any-return]


@piece
def _add_links(evidence: Evidence, buckets: Records, entry: Records, back: int) -> None:
    is_share = load(_IS_SHARE, 0)
    scale = is_share / (entry["mass"] + np.float32(2)) + (1 - is_share)
    start = 4 * REGISTER * back
    by_next = load(_MIXING, start) * scale
    by_after = load(_MIXING, start + REGISTER) * scale
    by_before = load(_MIXING, start + 2 * REGISTER) * scale
    by_link = load(_MIXING, start + 3 * REGISTER)
    for index in range(entry["first"], entry["first"] + entry["size"]):
        bucket = buckets[index]
        for at in range(BUCKET_SIZE):
            if bucket["rows"][at] >= 0:
                start = place_of(evidence, bucket["rows"][at]) * REGISTER
                added = by_next * bucket["next"][at] + by_after * bucket["after"][at] + by_before * bucket["before"][at]
                store(evidence.sums, start, load(evidence.sums, start) + added + by_link)


@kernel
def gather(signals: Signals, history: Ints, room: int) -> Evidence:
    """The evidence for all that the history (latest first) links to, with room for so many further rows."""
    entries = np.empty(len(history), signals.directory.dtype)
    for back in range(len(history)):
        entries[back] = signals.directory[history[back]]
        room += BUCKET_SIZE * entries[back]["size"]
        prefetch(signals.buckets, entries[back]["first"])
    size = 64
    while size < 3 * room:
        size *= 2
    evidence = Evidence(
        np.zeros(size, np.int32), np.empty(room, np.int32), np.empty(room * REGISTER, np.float32), np.zeros(1, np.int32)
    )
    back = 0
    for at in range(len(history)):
        if at == 0 or history[at] != history[at - 1]:
            _add_links(evidence, signals.buckets, entries[at], back)
            back += 1
    return evidence


@kernel
def promises(evidence: Evidence) -> Floats:
    """A rough score for each row so far."""
    scores = np.empty(evidence.count[0], np.float32)
    for place in range(len(scores)):
        scores[place] = evidence.sums[place * REGISTER + _PROMISE]
    return scores
