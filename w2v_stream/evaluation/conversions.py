"""The measure of Grbovic and Cheng (2018): where the clicks before a conversion rank the item that was converted."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.plan import LONGEST_SESSION, Plan
from w2v_stream.evaluation.product import FullRecommender
from w2v_stream.evaluation.vectors import unit_rows
from w2v_stream.events.batch import Role
from w2v_stream.events.changes import Changes
from w2v_stream.learning.catalogue import Catalogue
from w2v_stream.native.arrays import Doubles, Floats, Ints, Longs
from w2v_stream.native.arrow import strings, to_numpy
from w2v_stream.native.hashing import fingerprints
from w2v_stream.retrieval.types import codes

CLICKS = 20  # the most that are scored before one conversion
ORDERS = ("cosine to the click", "popularity", "chance")


class Cases(NamedTuple):
    """One entry for each click that is scored. Items go by their place in `ConversionRanks.ids`."""

    conversions: Longs  # positions
    steps: Longs
    back: Longs  # 1 for the last click before its conversion
    clicked: Longs
    converted: Longs


class ConversionRanks:
    """Watches a replay. A session is scored at the last stop before it begins, so none of it has been learnt.

    Views of the converted item would put it first by themselves, so they are neither scored nor counted.
    """

    def __init__(self, log: Log, plan: Plan, full: FullRecommender, catalogue: Changes, market: str) -> None:
        self._log, self._plan, self._full = log, plan, full
        self.ids = pc.unique(pa.concat_arrays([strings(log.ids), catalogue.ids]))  # the log's keep their numbers
        listed = Catalogue(len(catalogue))
        listed.update(catalogue)
        self._markets = codes(listed.attributes(fingerprints(self.ids), [market]), market, {market: ()})
        self._by_market = np.argsort(self._markets, kind="stable")
        self._market_starts = np.searchsorted(self._markets[self._by_market], np.arange(self._markets.max() + 2))
        self._counts, self._counted = np.zeros(len(self.ids)), 0
        self.cases = self._sample()
        self.ranks = {order: np.empty(len(self.cases.back)) for order in ORDERS}  # from 1, for each of the cases

    def at_stop(self, step: int) -> None:
        stop, cases = int(self._plan.stops[step]), self.cases
        np.add.at(self._counts, self._log.items[self._counted : stop], 1)
        self._counted = stop
        if not len(now := np.flatnonzero(cases.steps == step)):
            return
        snapshot = self._full.snapshot()
        rows = to_numpy(pc.index_in(self.ids, strings(snapshot.ids)), -1)
        markets = self._markets[cases.converted[now]]
        for market in np.unique(markets):
            members = self._by_market[self._market_starts[market] : self._market_starts[market + 1]]
            units, counts = _units(snapshot.vectors, rows[members]), self._counts[members]
            unknown, here = rows[members] < 0, now[markets == market]
            for case, click in zip(here, _units(snapshot.vectors, rows[cases.clicked[here]]), strict=True):
                cosines = np.where(unknown & click.any(), -2, units @ click)
                target, rivals = members.searchsorted(cases.converted[case]), members != cases.clicked[case]
                for order, scores in zip(ORDERS, (cosines, counts, np.zeros(len(members))), strict=True):
                    self.ranks[order][case] = _rank(scores[target], scores[rivals])

    def by_conversion(self, order: str, among: Longs | slice = slice(None)) -> tuple[Doubles, Longs, Longs]:
        """Each conversion's mean rank over some of the clicks, with its session and its step."""
        positions, first, groups = np.unique(self.cases.conversions[among], return_index=True, return_inverse=True)
        means = np.bincount(groups, self.ranks[order][among]) / np.bincount(groups)
        return means, self._log.sessions[positions], self.cases.steps[among][first]

    def _sample(self) -> Cases:
        log, plan = self._log, self._plan
        positions = np.flatnonzero(log.roles == Role.CONVERSION)
        pairs = log.sessions[positions] * len(log.ids) + log.items[positions]
        positions = positions[np.unique(pairs, return_index=True)[1]]  # converting an item again says nothing new
        views = np.r_[0, np.cumsum(log.roles[log.by_session] == Role.VIEW)]
        starts = log.session_starts[log.sessions[positions]]
        steps = np.searchsorted(plan.stops, log.by_session[starts], "right") - 1
        usable = (steps >= plan.steps[0]) & (views[log.places[positions]] > views[starts])
        usable &= self._markets[log.items[positions]] >= 0
        found: list[tuple[int, ...]] = []
        for at in np.random.default_rng(0).permutation(np.flatnonzero(usable))[: plan.settings.cases]:
            clicks = self._clicks_before(position := int(positions[at]))
            found += [(position, steps[at], back, click, log.items[position]) for back, click in enumerate(clicks, 1)]
        return Cases(*np.array(found, np.int64).reshape(-1, len(Cases._fields)).T)

    def _clicks_before(self, position: int) -> Ints:
        """Views of other items, latest first. Several of one item in a row, as of its photos, are one click."""
        log = self._log
        earlier = log.positions_before(position, LONGEST_SESSION)[::-1]
        items = log.items[earlier[log.roles[earlier] == Role.VIEW]]
        items = items[items != log.items[position]]
        return items[np.diff(items, prepend=-1) != 0][:CLICKS]  # type: ignore[no-any-return]


def _units(vectors: Floats, rows: Ints) -> Floats:
    """Zeros for row -1."""
    found = np.zeros((len(rows), vectors.shape[1]), np.float32)
    found[rows >= 0] = vectors[rows[rows >= 0]]
    return unit_rows(found)


def _rank(score: float, scores: np.ndarray) -> float:
    """The place of one of the scores. Equal ones share the mean of their places."""
    return float(np.count_nonzero(scores > score) + (np.count_nonzero(scores == score) + 1) / 2)
