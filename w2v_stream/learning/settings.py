"""The model's settings."""

from pydantic import BaseModel, ConfigDict, Field


class ModelSettings(BaseModel):
    """What the model learns, and how much it may hold."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    dim: int = Field(default=64, ge=1, le=1024)
    """Numbers in each item's vector."""
    window: int = Field(default=4, ge=1, le=100)
    """How many earlier items of its session an event is paired with."""
    negatives: int = Field(default=32, ge=1, le=256)
    """Noise items that each event is pushed away from."""
    noise_exponent: float = 0.45
    """Noise items are drawn in proportion to their counts raised to this power."""
    learning_rate: float = Field(default=0.45, gt=0, le=10)
    """Size of the steps by which vectors move."""
    predict_every: int = Field(default=100, ge=1, le=2**30)
    """One event in so many is predicted before it is learnt, which trains the ranker and measures live quality."""
    min_count: int = Field(default=1, ge=1, le=2**62)
    """Events that an item needs before it is served."""
    max_items: int = Field(default=2_000_000, ge=2, le=2**30)
    """Most items held; past it, the coldest are evicted."""
    max_sessions: int = Field(default=1_000_000, ge=1, le=2**30)
    """Most sessions held; past it, those idle longest are closed."""
    session_gap_minutes: float = Field(default=30, gt=0, le=1e9)
    """Idle event time after which a session starts anew."""
    workers: int = Field(default=1, ge=1, le=256)
    """Threads that learn. Only one gives the same bits on every run."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Seed of everything random."""
