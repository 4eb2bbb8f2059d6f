"""The settings of a replay, and of scoring words."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

AMONG = 300_000  # as in gensim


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


class Questions(BaseModel):
    """What word vectors are asked."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    analogies: tuple[Path, ...] = ()
    """Files with four words a line, such as questions-words.txt."""
    similarities: tuple[Path, ...] = ()
    """Files with two words and a rating a line, such as WordSim-353 and SimLex-999."""
    among: int = Field(default=AMONG, ge=1)
    """Use only so many of the most frequent words."""
    case_sensitive: bool = False
    """Tell apart words that differ only in case."""
