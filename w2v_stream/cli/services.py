"""Flags of the commands that talk to Kafka or Redis."""

from typing import Annotated

from cyclopts import Parameter

Kafka = Annotated[str | None, Parameter(help="The brokers, as HOST:PORT, with commas between.")]
Redis = Annotated[str | None, Parameter(help="Redis's URL. One with a password belongs in W2V_REDIS_URL.")]
ItemsTopic = Annotated[str | None, Parameter(help="A compacted topic of items' attributes, keyed by id.")]
UsersTopic = Annotated[str | None, Parameter(help="A compacted topic of users' attributes, keyed by id.")]
Ray = Annotated[str | None, Parameter(help="Learn on a running Ray cluster: its head's HOST:PORT, or auto.")]
Learners = Annotated[int | None, Parameter(help="How many processes learn on Ray. By default, 2.")]
Name = Annotated[str | None, Parameter(help="The model's name, by which several share one Redis.")]
