"""What must still hold when a model has run for very long."""

import numpy as np
import polars as pl
import pytest

from w2v_stream import Item2Vec
from w2v_stream.learning.loss import RecentLoss
from w2v_stream.runtime.metrics import model_metrics


def test_the_loss_follows_recent_events_after_any_number_of_them():
    loss = RecentLoss()
    loss.run(lambda: (2.0**40, 2**40))
    for _ in range(2000):
        loss.run(lambda: (25.0, 100))
    assert loss.mean() == pytest.approx(0.25)


@pytest.mark.parametrize("preset", ["recommender", "word2vec"])
def test_endless_new_items_and_sessions_stop_at_the_caps_and_the_gauges_show_it(preset):
    model = Item2Vec(preset=preset, max_items=320, max_sessions=160, min_count=1)
    for numbers in np.arange(6000).reshape(3, -1):
        model.learn(pl.DataFrame({"session": numbers // 4, "item": numbers // 2}))
    gauges = {metric.name: metric.samples[0].value for metric in model_metrics(model.stats())}
    assert 300 <= gauges["w2v_vocabulary_items"] == 3000 - gauges["w2v_evicted_items"] <= 320
    assert 150 <= gauges["w2v_open_sessions"] <= 160
