"""What a model reports about itself."""

from dataclasses import dataclass
from math import nan


@dataclass(frozen=True)
class Stats:
    """Counts since the model was created, and recent means. A mean is NaN until there is something to average."""

    events: int
    revision: int
    """Rises whenever the model changes, by events or by attributes."""
    items: int
    listed_items: int
    """Items in the catalogue."""
    listed_users: int
    evicted_items: int
    open_sessions: int
    loss: float
    excess_events: int = 0
    """Events that taught nothing, since their session had repeated the item too often."""
    link_bytes: int = 0
    """The memory of the transitions, which unlike the rest differs from item to item."""
    noise_rebuilds: int = 0
    tree_rebuilds: int = 0
    mean_code_length: float = nan
    """Inner nodes of the Huffman tree above an event's item."""
    predictions: int = 0
    """Sampled events that were predicted before they were learnt. The figures below are over the recent ones."""
    hit_rate: float = nan
    reciprocal_rank: float = nan
    trending_hit_rate: float = nan
    trending_reciprocal_rank: float = nan
    coverage: float = nan
    """Share of the items that those predictions recommended."""
