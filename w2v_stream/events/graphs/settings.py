"""The settings of a graph and its walks."""

from pydantic import BaseModel, ConfigDict, Field


class GraphSettings(BaseModel):
    """How an edge list is read and walked. A column goes by its name, or by its number from 1."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)

    source: str | None = None
    """Column with the node that an edge leaves. By default it is recognised, or the first."""
    target: str | None = None
    """Column with the node that an edge reaches. By default it is recognised, or the second."""
    weight: str | None = None
    """Column with an edge's weight, or "" for none. By default it is recognised, or the last of three."""
    directed: bool = False
    """Follow edges only from source to target."""
    walks: int = Field(default=10, ge=1, le=100_000)
    """Walks that start at each node."""
    walk_length: int = Field(default=80, ge=2, le=100_000)
    """Nodes in a walk, unless it meets a dead end."""
    p: float = Field(default=1, ge=1e-9, le=1e9)
    """node2vec's return parameter: the higher, the less often a walk steps straight back."""
    q: float = Field(default=1, ge=1e-9, le=1e9)
    """node2vec's in-out parameter: above 1 a walk stays near where it was, and below 1 it moves away."""
