"""Ids are opaque text: 42, 42.0 and "42" are one id, and "042" is another."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream.errors import InputError
from w2v_stream.native.arrow import EMPTY, buffers_of, strings, to_arrow, to_numpy

MAX_ID_BYTES = 512
_GAP = -(2**63)
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def text_of(value: object) -> str:
    """One value as text, or "" if it cannot be an id or a time."""
    if type(value) is int:
        return str(value)
    if isinstance(value, str):
        return "" if _SURROGATE.search(value) else value
    if value is None or isinstance(value, bool):
        return ""
    if isinstance(value, Integral | UUID | date | np.datetime64):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal) and value.is_finite():
        return str(int(value)) if value == int(value) else str(value).rstrip("0")
    if isinstance(value, Real) and abs(number := float(value)) < 2**53:  # larger floats have lost digits
        return str(int(number)) if number.is_integer() else str(number)
    return ""


def column_of(values: list[Any], as_text: Callable[[object], str] = text_of) -> pa.Array:
    """Python values as an Arrow column of integers or of text."""
    with suppress(TypeError, UnicodeEncodeError):
        return strings(values)
    kinds = set(map(type, values))
    with suppress(OverflowError):
        if kinds == {int}:
            return to_arrow(np.fromiter(values, np.int64, len(values)))
        if kinds == {int, NoneType}:
            numbers = np.fromiter([_GAP if value is None else value for value in values], np.int64, len(values))
            return to_arrow(numbers, valid=numbers != _GAP)
    return strings([value if type(value) is str and value.isascii() else as_text(value) for value in values])


def texts_of(column: pa.Array) -> pa.LargeStringArray:
    """A column of any type as text, with "" for nulls."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        texts = texts_of(column.dictionary).take(column.indices)
    elif pa.types.is_floating(kind):
        texts = _float_texts(column)
    elif pa.types.is_integer(kind) or kind in (pa.string_view(), pa.large_string(), pa.string()):
        texts = column.cast(pa.large_string())
    else:
        texts = strings(list(map(text_of, column.to_pylist())))
    return texts.fill_null(EMPTY) if texts.null_count else texts


def _float_texts(column: pa.Array) -> pa.LargeStringArray:
    numbers = to_numpy(column)
    if (np.abs(numbers[np.isfinite(numbers)]) >= 2 ** (np.finfo(numbers.dtype).nmant + 1)).any():
        raise InputError("ids this large lose digits in a float column: read them as text or as integers")
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.int64()).cast(pa.large_string())
    return strings(list(map(text_of, column.to_pylist())))


def lengths_of(ids: pa.LargeStringArray, placeholders: tuple[str, ...]) -> NDArray[np.int64]:
    """Each id's length in bytes, and 0 for a placeholder."""
    offsets, data = buffers_of(ids)
    lengths = offsets[1:] - offsets[:-1]
    if not len(data):
        return lengths
    # Hashing every id would cost more than all the rest, so only those with a placeholder's first byte and length
    # are looked up.
    texts, shapes = _placeholder_tables(placeholders)
    suspects = shapes.take(lengths << 8 | data.take(offsets[:-1], mode="clip"), mode="clip").nonzero()[0]
    if len(suspects):
        lengths[suspects[to_numpy(pc.is_in(ids.take(to_arrow(suspects)), texts))]] = 0
    return lengths


@lru_cache(maxsize=8)
def _placeholder_tables(placeholders: tuple[str, ...]) -> tuple[pa.LargeStringArray, NDArray[np.bool_]]:
    shapes = [len(text) << 8 | text[0] for text in map(str.encode, placeholders) if text]
    return strings(placeholders), np.isin(np.arange(max(shapes, default=0) + 2), shapes)
