import pytest

from w2v_stream.storage.checkpoints import listed


@pytest.mark.faults
def test_a_learner_obeys_and_stops_when_the_brokers_have_gone(broker, shop, learn, operate, folder):
    shop.sell(100)
    learner = learn(learner_checkpoint_seconds=3600)
    learner.reach("events_total", shop.events)
    broker.stop()
    assert "has obeyed" in operate("pin", "--wait", 120)
    assert learner.stop() == 0
    assert listed(folder)[0].about.events == shop.events
