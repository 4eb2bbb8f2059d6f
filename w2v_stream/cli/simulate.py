"""`w2v-stream simulate`"""

import signal
import threading
from contextlib import closing

from w2v_stream.cli.options import Config
from w2v_stream.runtime.settings import load_settings


def simulate(*, kafka: str, topic: str, items_topic: str, config: Config = None) -> None:
    """Send a simulated marketplace's listings and events to Kafka, until stopped.

    The brokers and topics have no defaults and are not taken from settings, which may name those of a live model.

    Args:
        kafka: The brokers, as HOST:PORT, with commas between.
        topic: Where the events go: about 3,000 a second, after a rush.
        items_topic: Where the listings go.
    """
    from w2v_stream.events.change_records import records_of
    from w2v_stream.events.kafka.writer import EventWriter
    from w2v_stream.runtime.catalogues import Update
    from w2v_stream.runtime.simulation import simulated

    stopping = threading.Event()  # a handler that raised could do so inside one of the client's callbacks
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    settings = load_settings(config, kafka={"servers": kafka, "topics": [topic], "items_topic": items_topic})
    with closing(EventWriter(settings.kafka, topic)) as writer:
        print(f"Sending listings to {items_topic} and events to {topic}, until stopped.", flush=True)
        for chunk in simulated():
            if stopping.is_set():
                break
            if isinstance(chunk, Update):
                writer.send(items_topic, records_of(chunk.changes, chunk.key))
            else:
                writer.write(chunk)
