"""What the keeper makes of its learners' rounds. No cluster is needed."""

from contextlib import closing
from unittest.mock import Mock

from w2v_stream.distributed.kafka_rounds import KafkaRounds
from w2v_stream.distributed.partitions import Read
from w2v_stream.runtime.feeds import Reading
from w2v_stream.runtime.settings import KafkaSettings
from w2v_stream.storage.state import Progress


def test_the_lag_is_unknown_while_a_learner_is_lost():
    team = Mock(size=2, problems=list, **{"keeper.model.events": 0})
    work = Mock(read=Read([], [], [], Progress(), Reading(records=5, lag=3), caught_up=True))
    with closing(KafkaRounds(team, KafkaSettings(), Progress())) as rounds:
        for working, lag in (([0, 1], 6), ([0], None), ([0, 1], 6)):
            team.receive.return_value = dict.fromkeys(working, work)
            rounds.poll()
            assert rounds.reading() == Reading(records=10, lag=lag, problems=[])
