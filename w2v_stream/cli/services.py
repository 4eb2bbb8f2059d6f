"""Flags of the commands that talk to Kafka or Redis."""

from typing import Annotated

from cyclopts import Parameter

Kafka = Annotated[str | None, Parameter(help="The brokers, as HOST:PORT, with commas between.")]
Redis = Annotated[str | None, Parameter(help="Redis's URL. One with a password belongs in W2V_REDIS_URL.")]
ItemsTopic = Annotated[str | None, Parameter(help="A compacted topic of items' attributes, keyed by id.")]
UsersTopic = Annotated[str | None, Parameter(help="A compacted topic of users' attributes, keyed by id.")]
Name = Annotated[str | None, Parameter(help="The model's name, by which several share one Redis.")]
