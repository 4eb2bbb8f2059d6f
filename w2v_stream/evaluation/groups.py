"""The figures for parts of a replay's cases: by time, by popularity, by session length and by clicks to go."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from w2v_stream.evaluation.conversions import ORDERS, ConversionRanks
from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.metrics import Estimate, mean
from w2v_stream.evaluation.plan import FEWEST_SESSIONS, Plan
from w2v_stream.events.batch import NO_TIME
from w2v_stream.native.arrays import Longs

PERIODS = 16
POPULARITY_BANDS = (0, 1, 10, 100, 1000, 10_000)
LENGTH_BANDS = (1, 2, 3, 5, 10, 20)
CLICK_BANDS = (1, 2, 3, 5, 10)
FEWEST_IN_GROUP = 10  # sessions; fewer would give a figure that is mostly noise


@dataclass(frozen=True)
class Group:
    """Some of the cases, and each recommender's recall on them."""

    label: str
    cases: int
    recall: dict[str, Estimate]


@dataclass(frozen=True)
class RankGroup:
    """The converted item's mean rank in its market under each order, at some number of clicks before the conversion."""

    label: str
    conversions: int
    rank: dict[str, Estimate]


def popularity_of(log: Log, plan: Plan) -> Longs:
    """How many events each case's target had by its stop."""
    counts, popularity = np.zeros(len(log.ids), np.int64), np.empty(len(plan.cases), np.int64)
    for step, (start, stop) in enumerate(pairwise([0, *plan.stops])):
        np.add.at(counts, log.items[start:stop], 1)
        popularity[plan.steps == step] = counts[log.items[plan.cases[plan.steps == step]]]
    return popularity


def bands(values: Longs, edges: tuple[int, ...]) -> list[tuple[str, Longs]]:
    labels = [f"{low:,}" if high == low + 1 else f"{low:,} to {high - 1:,}" for low, high in pairwise(edges)]
    bands = np.digitize(values, edges[1:])
    return [(label, np.flatnonzero(bands == n)) for n, label in enumerate([*labels, f"{edges[-1]:,} or more"])]


def periods_of(log: Log, plan: Plan) -> list[tuple[str, Longs]]:
    """Stretches of equally many stops, named by the time in their middle (UTC), or else by the position."""
    stops = np.unique(plan.steps)
    groups = np.array_split(stops, min(PERIODS, len(plan.cases) // 25, len(stops)))
    periods = [np.flatnonzero(np.isin(plan.steps, group)) for group in groups]
    middles = plan.cases[[period[len(period) // 2] for period in periods]]
    times = log.times[middles]
    labels = middles if (times == NO_TIME).any() else times.astype("datetime64[ms]").astype("datetime64[s]")
    return list(zip(map(str, labels), periods, strict=True))


def rank_groups(log: Log, ranks: ConversionRanks) -> list[RankGroup]:
    conversions = ranks.cases.conversions
    if len(np.unique(log.sessions[conversions])) < FEWEST_SESSIONS:
        return []
    return [
        RankGroup(
            label,
            len(np.unique(conversions[at])),
            {order: mean(*ranks.by_conversion(order, at), lowest=1, highest=np.inf) for order in ORDERS},
        )
        for label, at in [*bands(ranks.cases.back, CLICK_BANDS), ("all", np.arange(len(conversions)))]
        if len(np.unique(log.sessions[conversions[at]])) >= FEWEST_IN_GROUP
    ]


def recall_groups(plan: Plan, hits: dict[str, np.ndarray], members: list[tuple[str, Longs]]) -> list[Group]:
    return [
        Group(label, len(at), {name: mean(hit[at], plan.sessions[at], plan.steps[at]) for name, hit in hits.items()})
        for label, at in members
        if len(np.unique(plan.sessions[at])) >= FEWEST_IN_GROUP
    ]
