"""How candidates compare with a user's history and type: the features of Grbovic and Cheng, KDD 2018, section 4.4."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from w2v_stream.attributes import attribute_name, table_of, text_of_value, typed, without_empty
from w2v_stream.errors import InputError
from w2v_stream.native.arrays import Floats, Ints
from w2v_stream.native.arrow import strings
from w2v_stream.retrieval.filters import unknown_attribute
from w2v_stream.retrieval.types import Grouping, type_names

MAX_HISTORIES = 16
LONG_CLICKED, LAST_LONG_CLICK, TYPE = "long_clicked", "last_long_click", "user_type"


def history_names(histories: object) -> list[str]:
    """`Long-clicked` is long_clicked."""
    if not isinstance(histories, Mapping) or len(histories) > MAX_HISTORIES:
        raise InputError(f"histories must be at most {MAX_HISTORIES} lists of ids, each under its name")
    names = [attribute_name(name).replace("-", "_") for name in histories]
    if clash := next((name for name in names if [*names, "id", LAST_LONG_CLICK, TYPE].count(name) > 1), None):
        raise InputError(f"a history cannot be called {clash!r}: the name is taken")
    return names


def to_history(candidates: Floats, history: Floats, markets: Ints) -> Floats:
    """Each candidate's highest cosine to the history's mean in any one market; NaN if it is empty. Rows are units."""
    found, places = np.unique(markets, return_inverse=True)
    sums = np.zeros((len(found), history.shape[1]), np.float32)
    np.add.at(sums, places, history)
    centroids = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)
    return np.fmax.reduce(candidates @ centroids.T, axis=1, initial=np.nan)  # type: ignore[no-any-return]


def user_type(user: Mapping[str, Any], grouping: Grouping) -> str:
    """Other attributes are passed over, unless one of the type's is missing, when they may be slips of the pen."""
    if not isinstance(user, Mapping):
        raise InputError(f"user must give values by the names of attributes, and not be a {type(user).__name__}")
    given, names = (
        {attribute_name(name): value for name, value in user.items()},
        [*map(attribute_name, grouping.user_type)],
    )
    if set(names) - set(given) and (others := set(given) - set(names)):
        raise unknown_attribute(min(others), names)
    columns = {name: typed(without_empty(strings([text_of_value(given.get(name))]))) for name in names}
    return str(type_names(table_of(columns, 1), names, grouping.buckets)[0].as_py())


def by_candidate(ids: list[str], columns: Mapping[str, Floats]) -> list[dict[str, Any]]:
    """Features as JSON has them: a row for each candidate, with None for NaN."""
    values = [np.where(np.isnan(column), np.array(None), column).tolist() for column in columns.values()]
    return [dict(zip(["id", *columns], row, strict=True)) for row in zip(ids, *values, strict=True)]
