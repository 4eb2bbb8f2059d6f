"""What a running learner says about itself, for whoever can read its store."""

import time

import msgspec

from w2v_stream.storage.blocks import VERSION

EVERY_SECONDS = 1
OVERDUE_SECONDS = 30
KEPT_SECONDS = 3600


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Times are epoch seconds. None stands for what is not known yet."""

    version: int = VERSION
    model_id: str = ""
    written_at: float
    events: int = 0  # in the model, across restarts
    items: int = 0
    records: int = 0  # read by this process
    rejects: int = 0
    lag: int | None = None  # records that are not read yet
    loss: float | None = None
    hit_rate: float | None = None
    trending_hit_rate: float | None = None
    predictions: int = 0
    paused: bool = False
    pinned: int | None = None  # the checkpoint that is served
    orders: int = 0  # the number of the orders that it has obeyed
    generation: int | None = None  # the last that this process published to this store
    snapshot_at: float | None = None
    checkpoint_at: float | None = None  # when the checkpoint last held all that was learnt
    problems: list[str] = []  # sentences, with no secrets

    @property
    def age(self) -> float:
        return max(0.0, time.time() - self.written_at)

    @property
    def is_overdue(self) -> bool:
        """The learner has stopped, or cannot write to the store."""
        return self.age > OVERDUE_SECONDS
