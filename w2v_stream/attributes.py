"""The names and values of attributes, as both the catalogue and a query read them.

Every value travels and is stored as text. A column's type follows from all its values, so it does not depend on the
format that they came in, or on which of them came together.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, time
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.errors import InputError
from w2v_stream.native.arrays import Arrays, Doubles, Ints, Mask, prefixed, under
from w2v_stream.native.arrow import EMPTY, from_stored, strings, to_arrow, to_numpy, to_stored

MAX_ATTRIBUTES = 128
MEMBER = "\x1f"  # starts each member of a list
TEXT = pa.large_string()
TRUE, FALSE = ("true", "yes", "y", "t", "1", "1.0"), ("false", "no", "n", "f", "0", "0.0")
GAPS = ("NA", "None")  # no value among numbers, but a country or a kind among texts

_ALIASES = {"latitude": "lat", "longitude": "lon", "lng": "lon"}
# "007", "12E3" and numbers too long for a float are codes.
NUMBER = r"^-?((0|[1-9][0-9]{0,14})(\.[0-9]+)?|\.[0-9]+)([eE][+-][0-9]{1,2})?$"


@lru_cache(maxsize=4 * MAX_ATTRIBUTES)
def attribute_name(name: object) -> str:
    """`Room Type` is room_type, and `Latitude` is lat."""
    plain = re.sub(r"\s+", "_", str(name).strip().casefold())
    return _ALIASES.get(plain, plain)


def text_of_value(value: Any, in_list: bool = False) -> str:
    """A Python value as it is stored, or "" for none."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        return str(value).removesuffix(".0") if np.isfinite(float(value)) else ""
    if value is None or str(value) in ("NaT", "<NA>"):
        return ""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if not isinstance(value, Iterable):
        return str(value)
    if in_list or isinstance(value, Mapping):
        raise InputError("a list may hold only texts, numbers and truth values")
    return "".join(MEMBER + text for member in value if (text := text_of_value(member, in_list=True)))


def value_of(stored: str | float | bool) -> Any:
    """A value of a typed column as results give it."""
    if isinstance(stored, str) and stored.startswith(MEMBER):
        return stored.split(MEMBER)[1:]
    return int(stored) if isinstance(stored, float) and stored.is_integer() and abs(stored) < 2**53 else stored


def numbers_of(column: pa.Array) -> Doubles:
    """The values that are numbers, and NaN for the rest."""
    numbers = np.full(len(column), np.nan)
    if column.type != pa.bool_():
        found = to_numpy(pc.match_substring_regex(column, NUMBER) if column.type == TEXT else column.is_valid())
        numbers[found] = to_numpy(column.filter(to_arrow(found)).cast(pa.float64()))
    return numbers


def says(column: pa.Array, words: tuple[str, ...]) -> Mask:
    """Which values are one of some lower-case words, in any letter case."""
    return to_numpy(pc.is_in(pc.ascii_lower(column.cast(TEXT)), strings(words)))


def typed(texts: pa.LargeStringArray) -> pa.Array:
    """Floats if all the values are numbers, booleans if all are true or false, and else the texts."""
    if len(texts) > 100 and typed(texts[:100]).type == TEXT and not pc.any(pc.is_in(texts, strings(GAPS))).as_py():
        return texts
    given, numbers = to_numpy(texts.is_valid()), numbers_of(texts)
    if not (others := given & np.isnan(numbers)).any():
        return to_arrow(numbers, given)
    words = given & ~to_numpy(pc.is_in(texts, strings(GAPS)))
    if words.any() and not (others & words).any():
        return to_arrow(numbers, words)
    if words.any() and says(texts, ("true", "false"))[words].all():
        return to_arrow(says(texts, TRUE), words)
    return texts


def table_of(columns: Mapping[str, pa.Array], length: int) -> pa.Table:
    """A table that has its length even without columns."""
    return pa.Table.from_arrays([pa.nulls(length), *columns.values()], ["", *columns]).remove_column(0)


def rows_of(table: pa.Table, rows: Ints) -> pa.Table:
    """Row -1 gives nulls."""
    return table.take(to_arrow(rows, valid=rows >= 0)) if table.num_columns else table_of({}, len(rows))


def column_in(table: pa.Table, name: str) -> pa.Array:
    """An attribute's column, or nulls if there is none."""
    if (name := attribute_name(name)) not in table.column_names:
        return pa.nulls(len(table), TEXT)
    column = table.column(name)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def without_empty(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """Nulls in place of empty texts."""
    return pc.if_else(pc.not_equal(texts, EMPTY), texts, pa.nulls(len(texts), TEXT))


def to_columns(columns: Mapping[str, pa.Array]) -> Arrays:
    """Typed columns as they are stored. The empty text, NaN and the truth value -1 stand for null."""
    arrays = prefixed("names", to_stored(strings(list(columns)))) if columns else {}
    for at, column in enumerate(columns.values()):
        if column.type == TEXT:
            arrays |= prefixed(str(at), to_stored(column.fill_null(EMPTY)))
        elif column.type == pa.bool_():
            arrays[f"{at}.truths"] = to_numpy(column.cast(pa.int8()), null=-1)
        else:
            arrays[f"{at}.numbers"] = numbers_of(column)
    return arrays


def from_columns(arrays: Arrays) -> dict[str, pa.Array]:
    def column(stored: Arrays) -> pa.Array:
        if "truths" in stored:
            return to_arrow(stored["truths"] > 0, valid=stored["truths"] >= 0)
        if "numbers" in stored:
            return to_arrow(stored["numbers"].copy(), valid=~np.isnan(stored["numbers"]))
        return without_empty(from_stored(stored))

    names = from_stored(under("names", arrays)).to_pylist() if "names.utf8" in arrays else []
    return {name: column(under(str(at), arrays)) for at, name in enumerate(names)}
