"""The baselines that only count: trending items, and sequential rules."""

from typing import NamedTuple

import numpy as np

from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.plan import HORIZON, LONGEST_SESSION
from w2v_stream.evaluation.replay import Session, first_allowed
from w2v_stream.native.arrays import Floats, Ints, Longs
from w2v_stream.native.jit import kernel
from w2v_stream.retrieval.search import best

HALF_LIVES = (500, 2000, 8000, 32_000, 128_000, 512_000)  # in events

RULE_REACH = 10  # how far apart two events of a session may be to form a rule
RULE_BACKWARD = 0.5  # the weight of an item that came before, against one that followed
RULE_RECENCY = 0.6  # the say of a session's item, relative to the item after it
RULE_ITEMS = 10  # how many of a session's latest items have a say
RULE_OCCURRENCES = 1000  # how many of an item's latest occurrences its rules are counted from
RULE_MEMORY = 16  # pairs are rarer than items, so their half-life is this many times that of the trend


class Trending:
    """The items with the highest decayed count, at whichever half-life has predicted the log best so far."""

    name = "trending"

    def __init__(self, log: Log) -> None:
        self._log = log
        self._counts = np.zeros((len(HALF_LIVES), len(log.ids)), np.float32)
        self._hits = np.zeros(len(HALF_LIVES))
        self._seen = 0  # items are numbered as they appear, so those below this number have been seen

    @property
    def half_life(self) -> int:
        return HALF_LIVES[self._hits.argmax()]

    def learn(self, start: int, end: int) -> None:
        items = self._log.items[start:end]
        for n, (half_life, counts) in enumerate(zip(HALF_LIVES, self._counts, strict=True)):
            self._hits[n] += np.isin(items[:HORIZON], best(counts[: self._seen], 20)).sum()
            counts *= 0.5 ** (len(items) / half_life)
            np.add.at(counts, items, np.exp2(np.arange(-len(items), 0) / half_life, dtype=np.float32))
        self._seen = max(self._seen, items.max(initial=-1) + 1)

    def recommend(self, sessions: list[Session], k: int, repeats: bool) -> list[list[str]]:
        counts = self._counts[self._hits.argmax(), : self._seen]
        ids = [self._log.ids[item] for item in best(counts, k + LONGEST_SESSION)]
        return [first_allowed(ids[: k + len(session)], session, k, repeats) for session in sessions]


class _Index(NamedTuple):
    places: Longs  # of every event, item after item and in time order
    firsts: Longs  # where each item's places begin
    counts: Longs  # how many of them have been learnt
    items: Ints  # these three are by place, that is, session after session
    sessions: Longs
    positions: Longs


class SequentialRules:
    """The items that came near the session's items in earlier sessions, weighted by 1 / distance.

    These are the sequential rules of Ludewig and Jannach (2018), made stronger: all of a session's latest items have a
    say, pairs count backward too, and old pairs fade. A trending baseline that comes before it in the replay fills up
    short lists. The rules are counted from the log when asked for, which spares a table of all pairs.
    """

    name = "sequential rules"

    def __init__(self, log: Log, trending: Trending) -> None:
        self._log, self._trending, self._learnt = log, trending, 0
        self._index = _Index(
            places=log.places[np.argsort(log.items, kind="stable")],
            firsts=np.r_[0, np.cumsum(np.bincount(log.items))],
            counts=np.zeros(len(log.ids), np.int64),
            items=log.items[log.by_session],
            sessions=log.sessions[log.by_session],
            positions=log.by_session,
        )
        self._scores = np.zeros(len(log.ids), np.float32)

    def learn(self, start: int, end: int) -> None:
        np.add.at(self._index.counts, self._log.items[start:end], 1)
        self._learnt = end

    def recommend(self, sessions: list[Session], k: int, repeats: bool) -> list[list[str]]:
        lists, half_life = [], RULE_MEMORY * self._trending.half_life
        for session, filler in zip(sessions, self._trending.recommend(sessions, k, repeats), strict=True):
            latest = np.array([self._log.number_of[item] for item in session[::-1][:RULE_ITEMS]], np.int32)
            items, scores = _count_rules(latest, self._index, self._learnt, half_life, self._scores)
            ids = [self._log.ids[item] for item in items[best(scores, k + len(session))].tolist()]
            lists.append(first_allowed(list(dict.fromkeys(ids + filler)), session, k, repeats))
        return lists


@kernel
def _count_rules(latest: Ints, index: _Index, learnt: int, half_life: int, scores: Floats) -> tuple[Ints, Floats]:
    """The items that the rules point to, and their scores. `scores` is scratch space, all zero before and after."""
    places, firsts, counts, items, sessions, positions = index
    found, size = np.empty(len(latest) * RULE_OCCURRENCES * 2 * RULE_REACH, np.int32), 0
    for back, item in enumerate(latest):
        occurrences = places[firsts[item] : firsts[item] + counts[item]][-RULE_OCCURRENCES:]
        weights = np.exp2((positions[occurrences] - learnt) / half_life)
        weights *= RULE_RECENCY**back / (1 + weights.sum())
        for n, place in enumerate(occurrences):
            for near in range(max(0, place - RULE_REACH), min(len(items), place + RULE_REACH + 1)):
                if near != place and sessions[near] == sessions[place] and positions[near] < learnt:
                    if scores[items[near]] == 0:
                        found[size] = items[near]
                        size += 1
                    share = weights[n] / abs(near - place) * (1 if near > place else RULE_BACKWARD)
                    scores[items[near]] += max(share, 1e-30)  # zero would mean not found yet
    found = found[:size]
    totals = scores[found]
    scores[found] = 0
    return found, totals
