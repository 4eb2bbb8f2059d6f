"""The replay itself: at each stop every recommender catches up, then answers the same cases."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np

from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.plan import LONGEST_SESSION, Plan
from w2v_stream.native.arrays import Ints

Session = list[str]
Progress = Callable[[Sequence[int]], Iterable[int]]


class Recommender(Protocol):
    name: str

    def learn(self, start: int, end: int) -> None:
        """Take in the log's events between two positions. Each call starts where the last one ended."""

    def recommend(self, sessions: list[Session], k: int, repeats: bool) -> list[list[str]]:
        """At most k ids for each session, best first."""


def first_allowed(ids: Sequence[str], session: Session, k: int, repeats: bool) -> list[str]:
    hidden = set() if repeats else set(session)
    return [item for item in ids if item not in hidden][:k]


def replay(
    log: Log,
    plan: Plan,
    recommenders: Sequence[Recommender],
    progress: Progress = iter,
    at_stop: Callable[[int], None] | None = None,
) -> dict[str, Ints]:
    """Each recommender's lists: a row of item numbers a case, filled up with -1. They learn in the order given.

    An item that only the catalogue has is -1 too. `at_stop` is given each step, once all have learnt up to its stop.
    """
    k, repeats = plan.settings.k, plan.settings.repeats
    lists = {recommender.name: np.full((len(plan.cases), k), -1, np.int32) for recommender in recommenders}
    learnt = 0
    for step in progress(range(len(plan.stops))):
        stop, cases = int(plan.stops[step]), np.flatnonzero(plan.steps == step)
        sessions = [[log.ids[item] for item in log.earlier_in_session(at, LONGEST_SESSION)] for at in plan.cases[cases]]
        for recommender in recommenders:
            recommender.learn(learnt, stop)
            if sessions:
                for case, ids in zip(cases, recommender.recommend(sessions, k, repeats), strict=True):
                    lists[recommender.name][case, : len(ids)] = [log.number_of.get(item, -1) for item in ids]
        if at_stop:
            at_stop(step)
        learnt = stop
    return lists
