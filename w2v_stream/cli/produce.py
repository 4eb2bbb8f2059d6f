"""`w2v-stream produce`"""

from contextlib import closing
from pathlib import Path

from w2v_stream.cli.options import Columns, Config, given, read_events
from w2v_stream.cli.output import progress_bars
from w2v_stream.cli.services import Kafka
from w2v_stream.runtime.settings import load_settings


def produce(
    files: list[Path],
    /,
    *,
    kafka: Kafka = None,
    topic: str | None = None,
    config: Config = None,
    columns: Columns = None,
) -> None:
    """Send event files to a Kafka topic, in time order and keyed by session.

    Args:
        files: CSV, JSON Lines or Parquet files.
        topic: By default the first of kafka.topics, which is "events".
    """
    from w2v_stream.events.kafka import EventWriter

    settings = load_settings(config, kafka={"servers": kafka, "topics": topic}, columns=given(columns))
    topic = settings.kafka.topics[0]
    with closing(EventWriter(settings.kafka.client_options(), topic)) as writer, progress_bars() as bars:
        log = read_events(files, settings.columns, bars)
        events = len(log) + sum(log.left_out.values())  # the learner counts those, and its settings may want them
        task = bars.add_task("Sending", total=events)
        for table in log.tables():
            writer.write(table)
            bars.advance(task, len(table))
    print(f"Sent {events:,} events to {topic}")
