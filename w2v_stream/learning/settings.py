"""The model's settings."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from w2v_stream.errors import InputError

# The defaults of the word2vec preset, which are gensim's. Those of the fields below are the recommender's.
_WORD2VEC = {
    "dim": 100,
    "window": 5,
    "negatives": 5,
    "noise_exponent": 0.75,
    "learning_rate": 0.025,
    "min_count": 5,
    "sample": 1e-3,
    "epochs": 5,
}
_RECOMMENDER_ONLY = (
    *("predict_every", "ordered", "conversion_weight", "global_context", "market_negatives"),
    *("cold_start", "comparable", "item_type", "user_type"),
)


class ModelSettings(BaseModel):
    """What the model learns, and how much it may hold."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    preset: Literal["recommender", "word2vec"] = "recommender"
    """The model for sessions, or textbook word2vec, with gensim's defaults in place of those shown here."""
    architecture: Literal["skipgram", "cbow"] = "skipgram"
    """Predict an item from each item near it, or from their mean. cbow implies the word2vec preset."""
    objective: Literal["negative", "hierarchical", "softmax"] = "negative"
    """Negative sampling, a Huffman tree or the full softmax. The last two imply the word2vec preset."""
    dim: int = Field(default=64, ge=1, le=1024)
    """Numbers in each item's vector."""
    window: int = Field(default=4, ge=1, le=100)
    """How many earlier items of its session an event is paired with."""
    negatives: int = Field(default=32, ge=0, le=256)
    """Noise items that each event is pushed away from."""
    noise_exponent: float = 0.45
    """Noise items are drawn in proportion to their counts raised to this power."""
    learning_rate: float = Field(default=0.45, gt=0, le=10)
    """Size of the steps by which vectors move."""
    predict_every: int = Field(default=64, ge=1, le=2**30)
    """One event in so many is predicted before it is learnt, which trains the ranker and measures live quality."""
    min_count: int = Field(default=1, ge=1, le=2**62)
    """Events that an item needs before it is served."""
    sample: float = Field(default=0.0, ge=0, lt=1)
    """word2vec only: share of all events above which an item's are thinned out; 0 keeps them all."""
    epochs: int = Field(default=1, ge=1, le=10_000)
    """word2vec only: passes over each corpus, or over each batch of a stream."""
    ordered: bool = True
    """Whether the order of a session's events means anything. Turn it off for baskets."""
    conversion_weight: float = Field(default=2, ge=1, le=100)
    """Weight of a session in which views led to a conversion."""
    global_context: bool = True
    """Pair a converted item with every view of its session."""
    market: str = "market"
    """The attribute that names an item's market."""
    market_negatives: int = Field(default=4, ge=0, le=256)
    """Further noise items from the item's own market."""
    cold_start: bool = True
    """Give an item with attributes and no events the mean vector of comparable items."""
    comparable: tuple[str, ...] | None = None
    """The attributes that make items comparable, the most telling first. By default they are recognised."""
    item_type: tuple[str, ...] = ()
    """The attributes that make up an item's type, which is learnt from each user's conversions."""
    user_type: tuple[str, ...] = ()
    """The attributes that make up a user's type."""
    buckets: dict[str, tuple[float, ...]] = {}
    """For numeric attributes, the edges between their buckets."""
    max_items: int = Field(default=2_000_000, ge=2, le=2**30)
    """Most items held; past it, the coldest are evicted."""
    max_users: int = Field(default=2_000_000, ge=1, le=2**30)
    """Most users whose attributes are held, and whose sequences of conversions are."""
    max_sessions: int = Field(default=1_000_000, ge=1, le=2**30)
    """Most sessions held; past it, those idle longest are closed."""
    session_gap_minutes: float = Field(default=30, gt=0, le=1e9)
    """Idle event time after which a session starts anew."""
    workers: int = Field(default=1, ge=1, le=256)
    """Threads that learn. Only one gives the same bits on every run."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Seed of everything random."""

    @field_validator("buckets")
    @classmethod
    def _sort_edges(cls, buckets: dict[str, tuple[float, ...]]) -> dict[str, tuple[float, ...]]:
        return {name: tuple(sorted(set(edges))) for name, edges in buckets.items()}

    @model_validator(mode="after")
    def _resolve_defaults(self) -> Self:
        """They stay out of `model_fields_set`, so that they override nothing when sources of settings are joined."""
        self.__dict__.update({k: v for k, v in self._defaults().items() if k not in self.model_fields_set})
        return self

    def check_together(self) -> None:
        """Refuse a setting that the others leave no meaning. Flags or a file alone may lack the one that gives it."""
        if self.preset == "recommender":
            unused = dict.fromkeys(("architecture", "objective", "sample", "epochs"), "needs preset 'word2vec'")
        else:
            unused = dict.fromkeys(_RECOMMENDER_ONLY, "needs preset 'recommender'")
            if self.objective != "negative":
                unused |= dict.fromkeys(
                    ("negatives", "noise_exponent"), f"has no use with objective {self.objective!r}"
                )
        defaults = {name: field.default for name, field in type(self).model_fields.items()} | self._defaults()
        for name, why in unused.items():
            if getattr(self, name) != defaults[name]:
                raise InputError(f"bad setting {name!r}: {getattr(self, name)!r} {why}")
        if self.user_type and not self.item_type:
            raise InputError(
                "bad setting 'user_type': users' types are learnt with items' types, so set 'item_type' too"
            )
        if self.objective == "negative" and not self.negatives:
            raise InputError("bad setting 'negatives': objective 'negative' needs at least 1")

    def _defaults(self) -> dict[str, object]:
        """Those that differ from the fields' own."""
        is_implied = (self.architecture, self.objective) != ("skipgram", "negative")
        if self.preset == "word2vec" or (is_implied and "preset" not in self.model_fields_set):
            return {"preset": "word2vec", **_WORD2VEC} | ({} if self.objective == "negative" else {"negatives": 0})
        return {}
