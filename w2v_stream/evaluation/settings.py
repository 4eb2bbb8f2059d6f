"""The settings of a replay."""

from pydantic import BaseModel, ConfigDict, Field


class ReplaySettings(BaseModel):
    """How a log is replayed and scored."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    k: int = Field(default=20, ge=1, le=1000)
    """Length of each list of recommendations."""
    repeats: bool = False
    """Also predict, and recommend, items that the session has already seen."""
    cases: int = Field(default=10_000, ge=200, le=1_000_000)
    """Most events to predict."""
    steps: int = Field(default=80, ge=2, le=10_000)
    """Times that the replay stops to predict."""
