"""What the HTTP routes take and give."""

from typing import Annotated, Any

import msgspec
from litestar.params import Parameter

Ids = list[str | int]  # 42 and "42" are one id
ItemParameter = Annotated[str, Parameter(description="An item's id")]
WhereParameter = Annotated[list[str] | None, Parameter(description="NAME=VALUE or NAME=MIN..MAX; or JSON")]
AllowParameter = Annotated[list[str] | None, Parameter(description="The only items that may be returned")]
DenyParameter = Annotated[list[str] | None, Parameter(description="Items that may not be returned")]
_EXACT = "Whether to scan all vectors even where there is an index"
ExactParameter = Annotated[bool, Parameter(description=_EXACT)]
AttributesParameter = Annotated[bool, Parameter(description="Whether to give each item's attributes")]


class Filtered(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    where: Annotated[
        dict[str, Any] | None, msgspec.Meta(description='By attribute: a value, a list, or {"min": 1, "max": 2}')
    ] = None
    allow: Ids | None = None
    deny: Ids | None = None
    attributes: Annotated[bool, msgspec.Meta(description="Whether to give each item's attributes")] = False


class SimilarBatchRequest(Filtered):
    items: Ids
    k: int = 10


class RecommendBatchRequest(Filtered):
    sessions: list[Ids]
    k: int = 20
    repeats: bool = False


class RecommendRequest(Filtered):
    session: Annotated[Ids, msgspec.Meta(description="The session's items, oldest first")]
    k: int = 20
    exact: Annotated[bool, msgspec.Meta(description=_EXACT)] = False
    repeats: Annotated[bool, msgspec.Meta(description="Whether the session's own items may return")] = False
    explain: Annotated[bool, msgspec.Meta(description="Whether to give what each score owes to each signal")] = False


class RankRequest(Filtered):
    candidates: Ids
    session: Ids
    explain: bool = False


class FeaturesRequest(msgspec.Struct, forbid_unknown_fields=True):
    candidates: Ids
    histories: Annotated[dict[str, Ids], msgspec.Meta(description="By name, such as clicked; oldest first")] = {}
    user: Annotated[dict[str, Any] | None, msgspec.Meta(description="The attributes of the user's type")] = None


class Features(msgspec.Struct):
    items: Annotated[list[dict[str, str | float | None]], msgspec.Meta(description="Each id, with its features")]
    generation: int


class Item(msgspec.Struct, omit_defaults=True):
    id: str
    score: float
    signals: dict[str, float] | None = None
    attributes: dict[str, Any] | None = None


class Items(msgspec.Struct):
    items: list[Item]
    generation: int


class Batch(msgspec.Struct):
    results: Annotated[list[list[Item] | None], msgspec.Meta(description="In the order asked; null if unknown")]
    generation: int


class Similarity(msgspec.Struct):
    similarity: float
    generation: int


class Vector(msgspec.Struct):
    id: str
    vector: list[float]
    generation: int


class Readiness(msgspec.Struct):
    generation: int
    items: int
    events: int
    following: Annotated[bool, msgspec.Meta(description="False while the store cannot be read")]
    problems: Annotated[list[str], msgspec.Meta(description="This replica's and the learner's, as sentences")]


class Refusal(msgspec.Struct, omit_defaults=True):
    error: Annotated[str, msgspec.Meta(description="One line")]
    generation: Annotated[int | None, msgspec.Meta(description="The one served now, if there is one")] = None
    problems: Annotated[list[str] | None, msgspec.Meta(description="From /readyz alone")] = None
