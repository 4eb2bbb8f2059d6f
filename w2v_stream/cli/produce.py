"""`w2v-stream produce`"""

from contextlib import closing
from pathlib import Path

from w2v_stream.cli.options import Columns, Config, ItemsFile, UsersFile, given, read_catalogues, read_events
from w2v_stream.cli.output import progress_bars
from w2v_stream.cli.services import ItemsTopic, Kafka, UsersTopic
from w2v_stream.errors import InputError
from w2v_stream.runtime.settings import load_settings


def produce(
    *files: Path,
    items: ItemsFile = None,
    users: UsersFile = None,
    kafka: Kafka = None,
    topic: str | None = None,
    items_topic: ItemsTopic = None,
    users_topic: UsersTopic = None,
    config: Config = None,
    columns: Columns = None,
) -> None:
    """Send event files to a Kafka topic, in time order and keyed by session, and catalogues to theirs.

    Args:
        files: CSV, JSON Lines or Parquet files.
        topic: By default the first of kafka.topics, which is "events".
        items_topic: By default kafka.items_topic, or "items".
        users_topic: By default kafka.users_topic, or "users".
    """
    from w2v_stream.events.change_records import records_of
    from w2v_stream.events.kafka.writer import EventWriter

    if not (files or items or users):
        raise InputError("name the event files to send, or a catalogue with --items or --users")
    if topic and not files:
        raise InputError("--topic is for events: a catalogue goes to --items-topic or --users-topic")
    topics = {"topics": topic, "items_topic": items_topic, "users_topic": users_topic}
    settings = load_settings(config, kafka={"servers": kafka, **topics}, columns=given(columns))
    topic, topic_of = settings.kafka.topics[0], {key: name for name, key in settings.kafka.catalogues.items()}
    with closing(EventWriter(settings.kafka, topic)) as writer, progress_bars() as bars:
        catalogues = read_catalogues(items, users, settings.columns)
        log = read_events(files, settings.columns, bars) if files else None  # a bad file stops it before any is sent
        for key, changes in catalogues.items():
            writer.send(name := topic_of.get(key, f"{key}s"), records_of(changes, key))
            print(f"Sent {len(changes):,} {key}s to {name}")
        if log is None:
            return
        events = len(log) + sum(log.left_out.values())  # the learner counts those, and its settings may want them
        task = bars.add_task("Sending", total=events)
        for table in log.tables():
            writer.write(table)
            bars.advance(task, len(table))
    print(f"Sent {events:,} events to {topic}")
