"""Times in any usual form, as epoch milliseconds. A time without a zone is UTC."""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream.errors import InputError
from w2v_stream.events import sql
from w2v_stream.events.batch import NO_TIME
from w2v_stream.events.ids import lengths_of, texts_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.native.arrow import to_arrow, to_numpy

BAD_TIME = NO_TIME + 1
DAY = 86_400_000
_YEAR_10000 = 253_402_300_800_000
_EXCEL_1970 = 25_569
_MILLISECONDS = {"excel": float(DAY), "s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
# Each unit's range starts in 1973. Smaller numbers are no dates in any unit, and are taken as they are.
_UNIT_STARTS = np.array([10**8, 10**11, 10**14, 10**17])
_UNITS = np.array([_MILLISECONDS[unit] for unit in ("ms", "s", "ms", "us", "ns")])

_NUMBER = r"^-?\d{1,19}(\.\d*)?([eE]\+?\d\d?)?$"
_DAY_AND_MONTH = r"^(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-]\d\d"
_DATES = {
    None: [
        "%d.%m.%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%b %d %Y",
        "%B %d %Y",
        "%d-%b-%y",
        "%d-%b-%Y",
        "%a %d %b %Y",
    ],
    "dmy": ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"],
    "mdy": ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"],
}
_CLOCKS = [" %H:%M", " %H:%M:%S", "", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z", " %H:%M:%S GMT"]
_PARSE = r"""
    SELECT CASE
        WHEN regexp_matches(text, '^\d{4}[-/]') THEN epoch_ms(try_cast(text AS TIMESTAMPTZ))
        WHEN regexp_matches(text, '^\d\d?:[\d:.]+$') THEN epoch_ms(try_cast(text AS TIME))
        WHEN regexp_matches(text, '\d') THEN epoch_ms(try_strptime(replace(text, ',', ''), $formats))
    END FROM texts
"""
_database = cache(sql.connect)


def times_of(column: pa.Array, mapping: Mapping) -> NDArray[np.int64]:
    """NO_TIME where there is none, and BAD_TIME where it cannot be read."""
    kind = column.type
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return to_numpy(column.cast(pa.timestamp("ms"), safe=False).view(pa.int64()), NO_TIME)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        numbers = to_numpy(column.cast(pa.int64() if pa.types.is_integer(kind) else pa.float64(), safe=False), NO_TIME)
        return _from_numbers(numbers, mapping)
    texts = texts_of(column.cast(pa.large_string()) if pa.types.is_time(kind) else column)
    present = lengths_of(texts, (*mapping.placeholders, "NaT")) > 0
    whole = to_numpy(pc.ascii_is_decimal(texts)) & (to_numpy(pc.binary_length(texts)) < 19)
    times = np.full(len(texts), NO_TIME)
    times[whole] = times_of(texts.filter(to_arrow(whole)).cast(pa.int64()), mapping)
    if (rest := present & ~whole).any():
        times[rest] = _from_texts(pc.ascii_trim_whitespace(texts.filter(to_arrow(rest))), mapping)
    return times


def with_clock(times: NDArray[np.int64], clocks: NDArray[np.int64]) -> NDArray[np.int64]:
    """Adds the time of day to those times that are only a date. A clock that holds a whole time replaces the date."""
    dates = (times % DAY == 0) & (clocks >= 0)
    return np.where(dates, np.where(clocks >= np.minimum(times, _UNIT_STARTS[1]), clocks, times + clocks), times)


def needs_date_order(column: pa.Array) -> bool:
    """Whether a column holds dates such as 12/1/2010."""
    return len(_days_and_months(column)) > 0


def date_order_of(columns: Iterable[pa.Array]) -> Literal["dmy", "mdy"]:
    """The order that a number above 12 gives away. Raises InputError if none does."""
    example = ""
    for pairs in map(_days_and_months, columns):
        first, second = (to_numpy(part.cast(pa.int64())) for part in pairs.flatten())
        if (first > 12).any() != (second > 12).any():
            return "dmy" if (first > 12).any() else "mdy"
        if len(pairs):
            example = f"{first[0]}/{second[0]}"
            if (first > 12).any():
                break
    raise InputError(f"cannot tell the day from the month in dates such as {example}: give --date-order dmy or mdy")


def _days_and_months(column: pa.Array) -> pa.StructArray:
    written = column.type in (pa.string(), pa.large_string(), pa.string_view()) or pa.types.is_dictionary(column.type)
    return pc.extract_regex(texts_of(column if written else column[:0]), _DAY_AND_MONTH).drop_null()


def _from_numbers(numbers: NDArray[Any], mapping: Mapping) -> NDArray[np.int64]:
    unit = mapping.time_unit
    if not unit and numbers.dtype == np.int64 and ((numbers >= _UNIT_STARTS[1]) & (numbers < _UNIT_STARTS[2])).all():
        return numbers
    with np.errstate(all="ignore"):
        if unit:
            times = (numbers - float(_EXCEL_1970 if unit == "excel" else 0)) * _MILLISECONDS[unit]
        else:
            times = numbers * _UNITS[_UNIT_STARTS.searchsorted(numbers, "right")]
            times[(numbers < _UNIT_STARTS[0]) & (times % 1 > 0)] = np.nan  # seconds or days: the unit must be given
        whole = np.where(np.abs(times) < _YEAR_10000, np.rint(times).astype(np.int64), BAD_TIME)
    return np.where((numbers == NO_TIME) | np.isnan(numbers), NO_TIME, whole)


def _from_texts(texts: pa.LargeStringArray, mapping: Mapping) -> NDArray[np.int64]:
    numeric = to_numpy(pc.match_substring_regex(texts, _NUMBER))
    times = np.empty(len(texts), np.int64)
    times[numeric] = times_of(texts.filter(to_arrow(numeric)).cast(pa.float64()), mapping)
    if not numeric.all():
        dates = (_DATES[mapping.date_order] if mapping.date_order else []) + _DATES[None]
        formats = [date + clock for date in dates for clock in _CLOCKS]
        written = pa.table({"text": texts.filter(to_arrow(~numeric))})
        with sql.plain_errors(), _database().cursor() as cursor:
            cursor.register("texts", written.__arrow_c_stream__())
            parsed = cursor.sql(_PARSE, params={"formats": formats}).to_arrow_table().column(0).combine_chunks()
        found = to_numpy(parsed, BAD_TIME)
        times[~numeric] = np.where(np.abs(found) < _YEAR_10000, found, BAD_TIME)
    return times
