"""`w2v-stream mirror`"""

from pathlib import Path

from w2v_stream.cli.options import Config
from w2v_stream.cli.services import Name, Redis
from w2v_stream.errors import InputError
from w2v_stream.runtime.logs import start_logging
from w2v_stream.runtime.settings import load_settings


def mirror(
    folder: Path | None = None,
    /,
    *,
    redis: Redis = None,
    name: Name = None,
    items: int | None = None,
    rate: int | None = None,
    metrics_port: int | None = None,
    config: Config = None,
) -> None:
    """Keep similar items in Redis, where a backend in any language gets them with one command.

    Args:
        folder: A model folder to follow, in place of what a learner publishes to that Redis.
        items: How many of the hottest items are mirrored. By default, 100,000.
        rate: The most entries written in a second. By default, 1,000.
        metrics_port: By default, 9109.
    """
    flags = {"items": items, "rate": rate, "metrics_port": metrics_port}
    settings = load_settings(config, name=name, redis={"url": redis}, mirror=flags)
    if settings.redis.url is None:
        raise InputError("no Redis is named: give --redis URL, or set redis.url")
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a model folder")

    from w2v_stream.runtime.mirroring import run_mirror
    from w2v_stream.storage.connection import Connection
    from w2v_stream.storage.redis_store import RedisStore
    from w2v_stream.storage.snapshots import FolderStore

    start_logging(settings.log)
    place = settings.redis.url.get_secret_value(), settings.name
    run_mirror(FolderStore(folder) if folder else RedisStore(*place), Connection(*place), settings.mirror)
