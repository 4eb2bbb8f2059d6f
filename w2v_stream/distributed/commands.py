"""What `learn` and `train` do when they are given a Ray cluster."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from w2v_stream.errors import InputError

if not find_spec("ray"):
    raise InputError("Ray is not installed: in a clone, run pip install '.[ray]'")

from w2v_stream.distributed.file_rounds import Dealer, FileRounds
from w2v_stream.distributed.kafka_rounds import KafkaRounds
from w2v_stream.distributed.team import Team
from w2v_stream.events.batch import Events
from w2v_stream.learning.model import Model
from w2v_stream.runtime.feeds import Feed, FileFeed
from w2v_stream.runtime.settings import Settings
from w2v_stream.storage.state import Progress, State


def ray_feed(settings: Settings, state: State, files: Sequence[Path]) -> Feed:
    if files:
        feed = FileFeed(list(files), settings.columns, state.progress)
        return FileRounds(Team(settings, state.model), feed)
    return KafkaRounds(Team(settings, state.model), settings.kafka, state.progress)


def train_on_ray(settings: Settings, model: Model, batches: Iterable[Events]) -> None:
    with closing(Team(settings, model)) as team:
        dealer = Dealer(team, (([events], None) for events in batches), Progress())
        while not dealer.is_done:
            for turn in dealer.poll():
                turn()
