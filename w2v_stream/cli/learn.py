"""`w2v-stream learn`"""

from pathlib import Path

from w2v_stream.cli.options import Columns, Config, ItemsFile, ModelFlags, UsersFile, given
from w2v_stream.cli.services import ItemsTopic, Kafka, Learners, Name, Ray, Redis, UsersTopic
from w2v_stream.errors import InputError
from w2v_stream.runtime.logs import start_logging
from w2v_stream.runtime.settings import load_settings


def learn(
    *files: Path,
    kafka: Kafka = None,
    topic: list[str] | None = None,
    items: ItemsFile = None,
    users: UsersFile = None,
    items_topic: ItemsTopic = None,
    users_topic: UsersTopic = None,
    folder: Path | None = None,
    redis: Redis = None,
    name: Name = None,
    take_over: bool | None = None,
    metrics_port: int | None = None,
    ray: Ray = None,
    learners: Learners = None,
    config: Config = None,
    columns: Columns = None,
    model: ModelFlags = None,
) -> None:
    """Learn from Kafka or files, and publish snapshots, until stopped.

    Args:
        files: Event files to learn in place of Kafka.
        topic: A topic to read; give it again for more. By default, "events".
        folder: Where checkpoints go, and snapshots if there is no Redis. By default, w2v-model.
        take_over: Publish even if another learner's model is there under the same name.
        metrics_port: The port of /metrics. By default, 9108.
    """
    if files and (kafka or topic or items_topic or users_topic):
        raise InputError("give either files or --kafka and --topic, not both")
    settings = load_settings(
        config,
        name=name,
        folder=folder,
        kafka={"servers": kafka, "topics": topic, "items_topic": items_topic, "users_topic": users_topic},
        redis={"url": redis},
        learner={"take_over": take_over, "metrics_port": metrics_port},
        ray={"address": ray, "learners": learners},
        columns=given(columns),
        model=given(model),
    )
    if not files:
        settings.kafka.checked_client()  # tells of a missing broker before a folder is made

    from w2v_stream.runtime.learner import run_learner

    start_logging(settings.log)
    if settings.ray.address:
        from w2v_stream.distributed.commands import ray_feed

        run_learner(settings, files, items, users, ray_feed)
    else:
        run_learner(settings, files, items, users)
