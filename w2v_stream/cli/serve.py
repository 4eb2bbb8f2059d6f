"""`w2v-stream serve`"""

from pathlib import Path

from w2v_stream.cli.options import Config
from w2v_stream.cli.services import Kafka, Name, Redis
from w2v_stream.errors import InputError
from w2v_stream.runtime.logs import start_logging
from w2v_stream.runtime.settings import RedisSettings, load_settings


def serve(
    folder: Path | None = None,
    /,
    *,
    redis: Redis = None,
    name: Name = None,
    host: str | None = None,
    port: int | None = None,
    workers: int | None = None,
    kafka: Kafka = None,
    topic: str | None = None,
    config: Config = None,
) -> None:
    """Answer over HTTP from the newest snapshot in Redis or a model folder.

    Args:
        folder: A model folder to follow, even if a Redis is configured.
        host: The address to listen on. Any but the default, 127.0.0.1, needs W2V_API_KEY.
        port: By default, 8000.
        workers: Processes that answer, each with its own copy of the snapshot. By default, 1.
        topic: Where POST /v1/events writes, given W2V_API_WRITE_KEY. By default, "events".
    """
    if folder and redis:
        raise InputError("give either a folder or --redis, not both")
    api, writing = {"host": host, "port": port, "workers": workers}, {"servers": kafka, "topics": topic}
    settings = load_settings(config, name=name, folder=folder, redis={"url": redis}, api=api, kafka=writing)

    from w2v_stream.runtime.http.server import run_api

    start_logging(settings.log)
    run_api(settings.model_copy(update={"redis": RedisSettings()}) if folder else settings)
