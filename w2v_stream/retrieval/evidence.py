"""What the links of a session's items say about other items."""

from typing import NamedTuple

import numpy as np

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import REGISTER, bits_above, blank, load, prefetch, store
from w2v_stream.native.maths import lowest_bit
from w2v_stream.retrieval.search import best
from w2v_stream.retrieval.signals import BUCKET_SIZE, ONCE, Signals

HISTORY = 16  # the most recent events of a session that count
_RELAYS = 12  # the most promising items, whose own links are followed too
_RELAY_BUCKETS = 160  # the most that is read for them
_FAINT = np.float32(0.0006)  # a link that would add less to a candidate's promise is passed over

_back = np.arange(HISTORY + 1)  # steps back in the session; the last stands for a relay
_last, _second, _relay = _back == 0, _back == 1, _back == HISTORY


def _fading(rate: float) -> Floats:
    return np.where(_relay, 0, rate**_back)


# Each sum runs over the links to a candidate: the weight of each step back; the weights of a link's `next`,
# `after` and `before`; and whether these count as they are, or as shares of all that their item links to.
_SUMS = [
    (_fading(0.75) + _relay, (0, 1, 0.5), "share"),  # the promise, which picks the shortlist
    (_last, (1, 0, 0), "share"),
    (_last, (0, 1, 0), "share"),
    (_last, (0, 0, 1), "share"),
    (_second, (0, 1, 0.5), "share"),
    (_fading(0.6), (1, 0, 0), "share"),
    (_fading(0.6), (0, 1, 0), "share"),
    (_fading(0.6), (0, 0, 1), "share"),
    (_fading(0.95), (0, 1, 1), "share"),
    (3 * _relay, (0, 1, 0.5), "share"),
    (_last, (0, 1, 1), "count"),
    (_fading(0.85), (0, 1, 1), "count"),
]
SUMS = len(_SUMS)
IS_SHARE = np.array([unit == "share" for *_, unit in _SUMS] + [False] * (REGISTER - SUMS), np.float32)
_mixing = np.zeros((HISTORY + 1, 3, REGISTER), np.float32)
_mixing[:, :, :SUMS] = np.stack([np.outer(by_step, by_kind) for by_step, by_kind, _ in _SUMS], axis=-1)
_MIXING = _mixing.ravel() / ONCE


class Evidence(NamedTuple):
    places: Ints  # a hash table of positions in `rows`, plus one
    rows: Ints
    sums: Floats  # 16 for each of `rows`
    size: Ints  # one number: how many rows there are


@piece
def place_of(evidence: Evidence, row: int) -> int:
    """Where a row's evidence is; a new row is added with none."""
    places, mask, spare = evidence.places, len(evidence.places) - 1, evidence.size[0]
    evidence.rows[spare] = row
    store(evidence.sums, spare * REGISTER, blank(evidence.sums, 0))
    at = (row * 0x9E3779B1 >> 12) & mask
    while True:  # whether a row is new cannot be foreseen, so no branch depends on it
        is_new = np.int32(places[at] == 0)
        place = places[at] - 1 + is_new * (spare + 1)
        if evidence.rows[place] == row:
            places[at], evidence.size[0] = place + 1, spare + is_new
            return place  # type: ignore[no-any-return]
        at = (at + 1) & mask


@piece
def _follow(evidence: Evidence, buckets: Records, entry: Records, back: int, weight: float) -> None:
    """Add one item's links to the sums."""
    share, mixing = np.float32(weight / (entry["mass"] + 2)), 3 * REGISTER * back
    scale = load(IS_SHARE, 0) * (share - 1) + 1
    by_next = load(_MIXING, mixing) * scale
    by_after = load(_MIXING, mixing + REGISTER) * scale
    by_before = load(_MIXING, mixing + 2 * REGISTER) * scale
    faint = _FAINT / (share * _MIXING[mixing + REGISTER]) if back else 0
    for index in range(entry["first"], entry["first"] + entry["size"]):
        bucket = buckets[index]
        strong = bits_above(load(bucket["after"], 0) + load(bucket["before"], 0), faint)
        while strong:
            at = lowest_bit(strong)
            strong &= strong - 1
            row = bucket["rows"][at]
            if row >= 0:  # another of the learner's threads may just have emptied it
                start = place_of(evidence, row) * REGISTER
                added = by_next * bucket["next"][at] + by_after * bucket["after"][at] + by_before * bucket["before"][at]
                store(evidence.sums, start, load(evidence.sums, start) + added)


@kernel
def promises(evidence: Evidence) -> Floats:
    """A rough score for each row so far."""
    scores = np.empty(evidence.size[0], np.float32)
    for place in range(len(scores)):
        scores[place] = evidence.sums[place * REGISTER]
    return scores


@kernel
def gather(signals: Signals, history: Ints, room: int) -> Evidence:
    """The evidence for all that the history (latest first) links to, with room for so many further rows."""
    entries = np.empty(len(history) + _RELAYS, signals.directory.dtype)  # copies, which no other thread changes
    room += 1 + len(history) + BUCKET_SIZE * _RELAY_BUCKETS
    for at in range(len(history)):
        entries[at] = signals.directory[history[at]]
        room += BUCKET_SIZE * entries[at]["size"]
        prefetch(signals.buckets, entries[at]["first"])
    places = 2048
    while places <= room:
        places *= 2
    evidence = Evidence(
        np.zeros(places, np.int32),
        np.empty(room, np.int32),
        np.empty(room * REGISTER, np.float32),
        np.zeros(1, np.int32),
    )
    for row in history:
        place_of(evidence, row)
    seen, back = evidence.size[0], 0
    for at in range(len(history)):
        if at == 0 or history[at] != history[at - 1]:
            _follow(evidence, signals.buckets, entries[at], back, 1.0)
            back += 1

    scores = promises(evidence)[seen:]
    relays, budget = best(scores, _RELAYS), _RELAY_BUCKETS
    entries = entries[len(history) :]
    for at in range(len(relays)):
        entries[at] = signals.directory[evidence.rows[seen + relays[at]]]
        prefetch(signals.buckets, entries[at]["first"])
    for at in range(len(relays)):
        budget -= entries[at]["size"]
        if budget >= 0:
            _follow(evidence, signals.buckets, entries[at], HISTORY, np.float64(scores[relays[at]]))
    return evidence
