from collections import Counter

import numpy as np
import pytest

from w2v_stream.evaluation.baselines import counting
from w2v_stream.evaluation.baselines.counting import SequentialRules, Trending
from w2v_stream.evaluation.vectors import NearestItems


def plain_rules(keys, items, session, half_life):
    scores = Counter()
    for back, item in enumerate(session[::-1][: counting.RULE_ITEMS]):
        weights = {at: 0.5 ** ((len(items) - at) / half_life) for at in np.flatnonzero(items == item)}
        for at, weight in weights.items():
            company = np.flatnonzero(keys == keys[at])
            for distance, other in enumerate(company, start=-company.tolist().index(at)):
                if 0 < abs(distance) <= counting.RULE_REACH:
                    share = (1 if distance > 0 else counting.RULE_BACKWARD) / abs(distance)
                    scores[items[other]] += counting.RULE_RECENCY**back * weight * share / (1 + sum(weights.values()))
    return scores


@pytest.mark.parametrize("seed", range(3))
def test_rules_agree_with_a_plain_count(log_of, seed):
    rng = np.random.default_rng(seed)
    keys, items = rng.integers(100, size=2000), rng.integers(80, size=2000).astype(str)
    log = log_of({"session_id": keys, "item_id": items})
    trending = Trending(log)
    rules = SequentialRules(log, trending)
    rules.learn(0, 1500)
    session = rng.choice(items, 4).tolist()

    expected = plain_rules(keys[:1500], items[:1500], session, counting.RULE_MEMORY * trending.half_life)
    assert rules.recommend([session], 10, repeats=True) == [[item for item, _ in expected.most_common(10)]]


def test_rules_fall_back_on_what_is_trending(log_of):
    log = log_of({"session_id": [1, 1, 2, 3, 4, 5], "item_id": ["a", "b", "hot", "hot", "new", "later"]})
    trending = Trending(log)
    rules = SequentialRules(log, trending)
    trending.learn(0, 4)
    rules.learn(0, 4)
    assert rules.recommend([["a"], ["new"]], 5, repeats=False) == [["b", "hot"], ["hot", "b", "a"]]


def test_trending_remembers_long_in_a_steady_shop_and_briefly_in_the_news(log_of):
    rng, positions = np.random.default_rng(0), np.arange(60_000)
    shop, news = (2000 * rng.random(60_000) ** 2).astype(int), positions // 50 + rng.integers(20, size=60_000)
    half_lives = []
    for items in (shop, news):
        trending = Trending(log_of({"session_id": positions, "item_id": items}))
        for start in range(0, 60_000, 500):
            trending.learn(start, start + 500)
        half_lives.append(trending.half_life)
    assert half_lives[0] >= 8000
    assert half_lives[1] == 500


def test_the_session_vector_leans_toward_the_latest_item():
    vectors = np.array([[1, 0], [0, 5], [1, 0.3], [0.3, 1]], np.float32)
    nearest = NearestItems(["x", "y", "near x", "near y"], vectors)
    lists = nearest.recommend([["x", "y"], ["y", "unknown", "x"], ["unknown"]], 1, repeats=False)
    assert lists == [["near y"], ["near x"], []]
