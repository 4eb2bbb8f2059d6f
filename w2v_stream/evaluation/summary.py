"""A whole evaluation, and its results as plain data."""

import importlib.util
from dataclasses import dataclass

import numpy as np

from w2v_stream.evaluation.baselines.counting import SequentialRules, Trending
from w2v_stream.evaluation.baselines.refits import REFITS, Refitted, counted
from w2v_stream.evaluation.conversions import ConversionRanks
from w2v_stream.evaluation.groups import (
    LENGTH_BANDS,
    POPULARITY_BANDS,
    Group,
    RankGroup,
    bands,
    periods_of,
    popularity_of,
    rank_groups,
    recall_groups,
)
from w2v_stream.evaluation.log import MOST_EVENTS, Log
from w2v_stream.evaluation.metrics import Estimate, case_scores, coverage, mean
from w2v_stream.evaluation.plan import FEWEST_SESSIONS, HORIZON, Plan, plan_replay
from w2v_stream.evaluation.product import FullRecommender, VectorsAlone
from w2v_stream.evaluation.replay import Progress, Recommender, replay
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.events.batch import Role
from w2v_stream.learning.settings import ModelSettings


@dataclass(frozen=True)
class Scores:
    recall: Estimate
    mrr: Estimate
    ndcg: Estimate
    coverage: Estimate
    recall_gap: Estimate  # this one's recall less the full recommender's, case by case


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
        from w2v_stream.evaluation.baselines.gensim import Gensim

        recommenders.append(Gensim(log, model.dim))
    refitted = ", ".join(recommender.name for recommender in recommenders if isinstance(recommender, Refitted))
    notes = [f"Refit about every {len(log) // REFITS:,} events: {refitted}. The others learn at every stop."]
    if log.past_longest:
        notes.append(
            f"{log.past_longest:,} events come after the first {MOST_EVENTS:,} of their session, as a bot's do. "
            "Only the model learns them, and they count in no figure."
        )
    ranks = None if log.catalogue is None else ConversionRanks(log, plan, full, log.catalogue, model.market)
    lists = replay(log, plan, recommenders, progress, ranks.at_stop if ranks else None)
    conversion_rank = rank_groups(log, ranks) if ranks else []
    if (log.roles == Role.CONVERSION).any() and log.roles.min() == Role.VIEW and not conversion_rank:
        notes.append(
            f"The rank of converted items needs --items with a {model.market!r} column, and {FEWEST_SESSIONS} "
            "sessions in which an item with a market is converted after a view of another."
        )

    targets, popularity = log.items[plan.cases], popularity_of(log, plan)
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
        over_time=recall_groups(plan, hits, periods_of(log, plan)),
        by_popularity=recall_groups(plan, hits, bands(popularity, POPULARITY_BANDS)),
        by_session_length=recall_groups(plan, hits, bands(log.depths[plan.cases], LENGTH_BANDS)),
        conversion_rank=conversion_rank,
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
