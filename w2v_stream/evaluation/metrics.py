"""Scores of recommendation lists, with 95% confidence intervals."""

from dataclasses import dataclass

import numpy as np

from w2v_stream.native.arrays import Ints, Longs

_Z = 1.96


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def case_scores(lists: Ints, targets: Ints) -> dict[str, np.ndarray]:
    """Each case's Recall, MRR and NDCG. A target that is not in its list scores 0, whatever the reason."""
    found = lists == targets[:, None]
    hit, rank = found.any(axis=1), found.argmax(axis=1) + 1
    return {"recall": hit * 1.0, "mrr": hit / rank, "ndcg": hit / np.log2(rank + 1)}


def mean(scores: np.ndarray, sessions: Longs, steps: Longs, lowest: float = 0, highest: float = 1) -> Estimate:
    """The mean over cases. Those of one session, or of one step, tend to hit or miss together.

    So the variance comes from each session's total, or from each step's if that gives more. Steps are evenly spaced,
    and comparing each with the next keeps a steady rise over the log from counting as noise.
    """
    value = scores.mean()
    by_session, by_step = (_totals(scores - value, groups) for groups in (sessions, steps))
    variance = max(_spread(by_session), np.square(np.diff(by_step)).sum() / 2)
    return _around(value, np.sqrt(variance) / len(scores), lowest, highest)


def coverage(lists: Ints, sessions: Longs, catalogue: int) -> Estimate:
    """The share of the catalogue in any list, with a jackknife over sessions, which errs on the wide side."""
    session_ids, groups = np.unique(sessions, return_inverse=True)
    items, groups = lists[lists >= 0], np.broadcast_to(groups[:, None], lists.shape)[lists >= 0]
    items, groups = np.divmod(np.unique(items.astype(np.int64) * len(session_ids) + groups), len(session_ids))
    sessions_shown = np.bincount(items)
    lost_without = np.bincount(groups[sessions_shown[items] == 1], minlength=len(session_ids))
    return _around(np.count_nonzero(sessions_shown) / catalogue, np.sqrt(_spread(lost_without)) / catalogue, 0)


def _totals(values: np.ndarray, groups: Longs) -> np.ndarray:
    return np.bincount(np.unique(groups, return_inverse=True)[1], values)


def _spread(totals: np.ndarray) -> float:
    """The variance of the sum of independent totals."""
    return float(len(totals) * totals.var(ddof=1))


def _around(value: float, error: float, lowest: float, highest: float = 1) -> Estimate:
    return Estimate(float(value), float(max(lowest, value - _Z * error)), float(min(highest, value + _Z * error)))
