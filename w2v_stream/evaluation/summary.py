"""A whole evaluation, and its results as plain data."""

import importlib.util
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from w2v_stream.evaluation.conversions import ORDERS, ConversionRanks
from w2v_stream.evaluation.counting import SequentialRules, Trending
from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.metrics import Estimate, case_scores, coverage, mean
from w2v_stream.evaluation.plan import FEWEST_SESSIONS, HORIZON, Plan, plan_replay
from w2v_stream.evaluation.product import FullRecommender, VectorsAlone
from w2v_stream.evaluation.refits import REFITS, Refitted, counted
from w2v_stream.evaluation.replay import Progress, Recommender, replay
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.events.batch import NO_TIME, Role
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.native.arrays import Longs

PERIODS = 16
POPULARITY_BANDS = (0, 1, 10, 100, 1000, 10_000)
LENGTH_BANDS = (1, 2, 3, 5, 10, 20)
CLICK_BANDS = (1, 2, 3, 5, 10)
FEWEST_IN_GROUP = 10  # sessions; fewer would give a figure that is mostly noise


@dataclass(frozen=True)
class Scores:
    recall: Estimate
    mrr: Estimate
    ndcg: Estimate
    coverage: Estimate
    recall_gap: Estimate  # this one's recall less the full recommender's, case by case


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


@dataclass(frozen=True)
class Summary:
    events: int
    items: int
    cases: int
    sessions: int  # that the cases come from
    settings: dict[str, object]
    notes: list[str]
    scores: dict[str, Scores]
    over_time: list[Group]
    by_popularity: list[Group]
    by_session_length: list[Group]
    conversion_rank: list[RankGroup]  # the last is of all the clicks; empty if the log cannot give it
    loss: list[tuple[int, float]]  # after so many events


def evaluate(
    log: Log, model: ModelSettings, settings: ReplaySettings, gensim: bool = True, progress: Progress = iter
) -> Summary:
    """Replay a log to the model and the baselines, gensim among them if it is wanted and installed."""
    plan = plan_replay(log, settings)
    full, trending = FullRecommender(log, model), Trending(log)
    recommenders: list[Recommender] = [full, VectorsAlone(full), trending, SequentialRules(log, trending)]
    recommenders += counted(log, model.dim, model.seed)
    if gensim and importlib.util.find_spec("gensim"):
        from w2v_stream.evaluation.word2vec import Gensim

        recommenders.append(Gensim(log, model.dim))
    refitted = ", ".join(recommender.name for recommender in recommenders if isinstance(recommender, Refitted))
    notes = [f"Refit about every {len(log) // REFITS:,} events: {refitted}. The others learn at every stop."]
    ranks = None if log.catalogue is None else ConversionRanks(log, plan, full, log.catalogue, model.market)
    lists = replay(log, plan, recommenders, progress, ranks.at_stop if ranks else None)
    rank_groups = _rank_groups(log, ranks) if ranks else []
    if (log.roles == Role.CONVERSION).any() and log.roles.min() == Role.VIEW and not rank_groups:
        notes.append(
            f"The rank of converted items needs --items with a {model.market!r} column, and {FEWEST_SESSIONS} "
            "sessions in which an item with a market is converted after a view of another."
        )

    targets, popularity = log.items[plan.cases], _popularity(log, plan)
    scored = {name: case_scores(found, targets) for name, found in lists.items()}
    hits = {name: scores["recall"] for name, scores in scored.items()}
    catalogue = int(log.items[: plan.stops[-1]].max()) + 1
    scores = {
        name: Scores(
            **{metric: mean(values, plan.sessions, plan.steps) for metric, values in scored[name].items()},
            coverage=coverage(np.where(lists[name] < catalogue, lists[name], -1), plan.sessions, catalogue),
            recall_gap=mean(hits[name] - hits[full.name], plan.sessions, plan.steps, lowest=-1),
        )
        for name in lists
    }
    return Summary(
        events=len(log),
        items=len(log.ids),
        cases=len(plan.cases),
        sessions=len(np.unique(plan.sessions)),
        settings=settings.model_dump() | {"model": model.model_dump()},
        notes=[*_method(log, plan, unseen=float(np.mean(popularity == 0))), *notes],
        scores=scores,
        over_time=_groups(plan, hits, _periods(log, plan)),
        by_popularity=_groups(plan, hits, _bands(popularity, POPULARITY_BANDS)),
        by_session_length=_groups(plan, hits, _bands(log.depths[plan.cases], LENGTH_BANDS)),
        conversion_rank=rank_groups,
        loss=[(events, loss) for events, loss in full.losses.items() if np.isfinite(loss)],
    )


def _method(log: Log, plan: Plan, unseen: float) -> list[str]:
    target = "next item, repeats included," if plan.settings.repeats else "next new item"
    fate = "and count as misses"
    if log.catalogue is not None:
        fate = "which only the model knows, from the catalogue. One that lists just the log's own items flatters it"
    return [
        f"Each case asks for a session's {target} before that event is learnt. The cases follow "
        f"{len(np.unique(plan.steps))} stops in the log, each by at most {HORIZON:,} events.",
        f"{unseen:.1%} of the cases ask for an item that had not been seen yet, {fate}.",
    ]


def _popularity(log: Log, plan: Plan) -> Longs:
    """How many events each case's target had by its stop."""
    counts, popularity = np.zeros(len(log.ids), np.int64), np.empty(len(plan.cases), np.int64)
    for step, (start, stop) in enumerate(pairwise([0, *plan.stops])):
        np.add.at(counts, log.items[start:stop], 1)
        popularity[plan.steps == step] = counts[log.items[plan.cases[plan.steps == step]]]
    return popularity


def _bands(values: Longs, edges: tuple[int, ...]) -> list[tuple[str, Longs]]:
    labels = [f"{low:,}" if high == low + 1 else f"{low:,} to {high - 1:,}" for low, high in pairwise(edges)]
    bands = np.digitize(values, edges[1:])
    return [(label, np.flatnonzero(bands == n)) for n, label in enumerate([*labels, f"{edges[-1]:,} or more"])]


def _periods(log: Log, plan: Plan) -> list[tuple[str, Longs]]:
    """Stretches of equally many stops, named by the time in their middle (UTC), or else by the position."""
    stops = np.unique(plan.steps)
    groups = np.array_split(stops, min(PERIODS, len(plan.cases) // 25, len(stops)))
    periods = [np.flatnonzero(np.isin(plan.steps, group)) for group in groups]
    middles = plan.cases[[period[len(period) // 2] for period in periods]]
    times = log.times[middles]
    labels = middles if (times == NO_TIME).any() else times.astype("datetime64[ms]").astype("datetime64[s]")
    return list(zip(map(str, labels), periods, strict=True))


def _rank_groups(log: Log, ranks: ConversionRanks) -> list[RankGroup]:
    conversions = ranks.cases.conversions
    if len(np.unique(log.sessions[conversions])) < FEWEST_SESSIONS:
        return []
    return [
        RankGroup(
            label,
            len(np.unique(conversions[at])),
            {order: mean(*ranks.by_conversion(order, at), lowest=1, highest=np.inf) for order in ORDERS},
        )
        for label, at in [*_bands(ranks.cases.back, CLICK_BANDS), ("all", np.arange(len(conversions)))]
        if len(np.unique(log.sessions[conversions[at]])) >= FEWEST_IN_GROUP
    ]


def _groups(plan: Plan, hits: dict[str, np.ndarray], members: list[tuple[str, Longs]]) -> list[Group]:
    return [
        Group(label, len(at), {name: mean(hit[at], plan.sessions[at], plan.steps[at]) for name, hit in hits.items()})
        for label, at in members
        if len(np.unique(plan.sessions[at])) >= FEWEST_IN_GROUP
    ]
