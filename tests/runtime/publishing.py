import threading

from w2v_stream.events.mapping import Mapping
from w2v_stream.events.tables import batches_of
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.runtime.publisher import publisher_for
from w2v_stream.storage.state import State


class Side:
    """A model with its publisher."""

    def __init__(self, store, name, take_over=False, **settings):
        self.model = Model(ModelSettings(**settings))
        self.publisher = publisher_for(store, State(self.model, name), threading.Lock(), take_over=take_over)

    def learn(self, events):
        for batch in batches_of(events, Mapping()):
            self.model.learn(batch)

    def publish(self, *sessions):
        if sessions:
            self.learn(list(sessions))
        self.publisher.refresh()
        return self.publisher.publishes
