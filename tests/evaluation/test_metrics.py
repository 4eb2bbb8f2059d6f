import numpy as np
import pytest

from w2v_stream.evaluation.metrics import case_scores, coverage, mean


def test_scores_of_known_ranks():
    scores = case_scores(np.array([[5, 1, 2], [1, 2, 5], [1, 2, -1]]), np.array([5, 5, 5]))
    assert scores["recall"].tolist() == [1, 1, 0]
    assert scores["mrr"] == pytest.approx([1, 1 / 3, 0])
    assert scores["ndcg"] == pytest.approx([1, 0.5, 0])


@pytest.mark.parametrize("together", ["nothing", "sessions", "steps"])
def test_intervals_hold_the_truth_about_95_times_in_100(together):
    rng, cases = np.random.default_rng(0), np.arange(3000)
    sessions, steps = cases % 150, cases // 50
    groups = {"nothing": cases, "sessions": sessions, "steps": steps}[together]
    estimates = [mean((rng.random(3000) < 0.3)[groups] * 1.0, sessions, steps) for _ in range(500)]
    assert 0.92 <= np.mean([estimate.low < 0.3 < estimate.high for estimate in estimates]) <= 0.98


def test_coverage_counts_distinct_items():
    assert coverage(np.array([[0, 1], [1, 2], [2, -1]]), np.array([7, 7, 9]), catalogue=10).value == 0.3


def test_the_interval_of_coverage_holds_the_truth_without_being_much_too_wide():
    rng, sessions = np.random.default_rng(0), np.arange(300) // 3
    estimates = [coverage(rng.integers(2000, size=(300, 5)), sessions, 2000) for _ in range(300)]
    truth = 1 - (1 - 1 / 2000) ** 1500
    assert np.mean([estimate.low < truth < estimate.high for estimate in estimates]) >= 0.95
    assert estimates[0].high - estimates[0].value < 2 * 1.96 * np.std([estimate.value for estimate in estimates])
