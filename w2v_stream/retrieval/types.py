"""Types of item and of user: those whose attributes have the same values, or fall in the same buckets."""

import json
import re
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.attributes import TEXT, attribute_name, column_in, numbers_of, value_of
from w2v_stream.native.arrays import Doubles, Ints
from w2v_stream.native.arrow import EMPTY, strings, to_arrow, to_numpy

Buckets = Mapping[str, Sequence[float]]
_SMALL = 16  # whole numbers up to this, such as bedrooms, are not put in bands


class Grouping(msgspec.Struct, frozen=True):
    """The attributes that make markets and types."""

    market: str = "market"
    item_type: tuple[str, ...] = ()
    user_type: tuple[str, ...] = ()
    buckets: dict[str, tuple[float, ...]] = {}
    """Ascending edges. With no edges every value is a bucket, as for the market, whose numbers are only names."""

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "buckets", {self.market: ()} | self.buckets)


def type_names(table: pa.Table, names: Sequence[str], buckets: Buckets) -> pa.LargeStringArray:
    """Each row's type, such as `market=Paris price=100..200`, or "" if it has none of the attributes."""
    parts = [pa.nulls(len(table), TEXT).fill_null(EMPTY)]
    for name in map(attribute_name, names):
        found, labels = _labelled(table, name, buckets)
        parts.append(strings(["", *(f"{name}={label} " for label in labels)]).take(to_arrow(found + 1)))
    return pc.utf8_rtrim(pc.binary_join_element_wise(*parts, EMPTY), " ")


def codes(table: pa.Table, name: str, buckets: Buckets) -> Ints:
    """Each row's value or bucket of one attribute as a number from 0, or -1 where it has none."""
    return _labelled(table, attribute_name(name), buckets)[0]


def _labelled(table: pa.Table, name: str, buckets: Buckets) -> tuple[Ints, list[str]]:
    """A value's label depends on that value alone, so a query finds the types that the model learnt."""
    encoded = column_in(table, name).dictionary_encode()
    numbers = numbers_of(encoded.dictionary)
    is_text = np.isnan(numbers)
    edges = {attribute_name(other): edges for other, edges in buckets.items()}.get(name)
    bands, places = np.unique(_bands(numbers[~is_text], edges), return_inverse=True)
    texts = encoded.dictionary.filter(to_arrow(is_text)).cast(TEXT).to_pylist()
    found = np.full(len(numbers) + 1, -1, np.int32)
    found[:-1][~is_text], found[:-1][is_text] = places, len(bands) + np.arange(len(texts))
    labels = [_band_label(band.real, band.imag) for band in bands.tolist()] + list(map(_text_label, texts))
    return found[to_numpy(encoded.indices, null=-1)], labels


def _bands(numbers: Doubles, edges: Sequence[float] | None) -> np.ndarray:
    """Each number's two bounds, as the parts of a complex number, which NumPy can sort."""
    bands = np.empty(len(numbers), complex)
    if edges is None:
        exact, near = (
            (numbers % 1 == 0) & (abs(numbers) <= _SMALL),
            np.ldexp(np.sign(numbers), np.frexp(numbers)[1] - 1),
        )
        bands.real = np.where(exact, numbers, np.minimum(near, 2 * near))
        bands.imag = np.where(exact, numbers, np.maximum(near, 2 * near))
    elif edges:
        bounds, at = np.array([-np.inf, *edges, np.inf]), np.searchsorted(edges, numbers, side="right")
        bands.real, bands.imag = bounds[at], bounds[at + 1]
    else:
        bands.real = bands.imag = numbers
    return bands


def _band_label(low: float, high: float) -> str:
    return "..".join("" if np.isinf(bound) else str(value_of(bound)) for bound in dict.fromkeys([low, high]))


def _text_label(text: str) -> str:
    return text if re.fullmatch(r"[\w/&+-]+", text) else json.dumps(value_of(text), ensure_ascii=False)
