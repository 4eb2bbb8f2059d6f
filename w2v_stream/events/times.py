"""Times in any usual form, as epoch milliseconds. A time without a zone is UTC."""

from functools import cache
from typing import Any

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
_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d"]
_NAMED = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y", "%a %d %b %Y"]
_DATES = {
    None: ["%d.%m.%y", "%d.%m.%Y"],
    "dmy": [mark.join(["%d", "%m", year]) for mark in "/-." for year in ("%y", "%Y")],
    "mdy": [mark.join(["%m", "%d", year]) for mark in "/-." for year in ("%y", "%Y")],
}
_TWELVE_HOURS = [" %I:%M %p", " %I:%M:%S %p", " %I:%M:%S.%f %p"]
_CLOCKS = [" %H:%M", " %H:%M:%S", "", " %H:%M:%S.%f", *_TWELVE_HOURS, " %H:%M:%S %z"]
_PARSE = r"""
    SELECT CASE
        WHEN regexp_matches(text, '^\d{4}[-/].* [AaPp][Mm]$') THEN epoch_ms(try_strptime(text, $year_first))
        WHEN regexp_matches(text, '^\d{4}[-/]') THEN epoch_ms(try_cast(text AS TIMESTAMPTZ))
        WHEN regexp_matches(text, '^\d\d?:[\d:.]+$') THEN epoch_ms(try_cast(text AS TIME))
        WHEN regexp_matches(text, '^\d\d?:') THEN epoch_ms(try_strptime(text, $twelve_hours)::TIME)
        WHEN regexp_matches(text, '\d') THEN epoch_ms(try_strptime(replace(text, ',', ''), $formats))
    END FROM texts
"""
# Rarer spellings, each with a way to write it that is read.
_RESPELLINGS = {
    r"[\xa0\x{202f}]": " ",
    r"^(\d{5,}),(\d+)$": r"\1.\2",  # 1710408605,5
    r"(:\d\d)[.,](\d{1,3})\d*": r"\1.\2",  # 09:30:05,123456789
    r"\[.+\]$": "",  # +01:00[Europe/Paris]
    r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)": r"\1-\2-\3T\4:\5:\6",  # 20240314T093005Z
    r"^(\d{4})\.(\d\d?)\.(\d\d?)": r"\1-\2-\3",  # 2024.03.14
    r"^(\d{4}[-/].*\d) ([+-]\d\d:?\d\d)( \w+)?$": r"\1\2",  # 2024-03-14 10:30:05 +0100 CET
    r"^(\d+)/(\pL{3})/(\d{4}):": r"\1 \2 \3 ",  # 14/Mar/2024:09:30:05 +0000
    r"^\pL{3} (\pL{3}) +(\d+) (.+) (\d{4})$": r"\1 \2 \4 \3",  # Thu Mar 14 09:30:05 UTC 2024
    r" (UTC|GMT)$": " +00",
}
_database = cache(sql.connect)


def times_of(column: pa.Array, mapping: Mapping) -> NDArray[np.int64]:
    """NO_TIME where there is none, and BAD_TIME where it cannot be read."""
    kind = column.type
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return to_numpy(column.cast(pa.timestamp("ms"), safe=False).view(pa.int64()), NO_TIME)
    if pa.types.is_nested(kind):
        raise InputError("the time column holds fields or lists: name one field, as in --time ts.seconds")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        numbers = to_numpy(column.cast(pa.int64() if pa.types.is_integer(kind) else pa.float64(), safe=False), NO_TIME)
        return _from_numbers(numbers, mapping)
    texts = texts_of(column.cast(pa.large_string()) if pa.types.is_time(kind) else column)
    present = lengths_of(texts, (*mapping.placeholders, "NaT")) > 0
    whole = to_numpy(pc.ascii_is_decimal(texts)) & (to_numpy(pc.binary_length(texts)) < 19)
    times = np.full(len(texts), NO_TIME)
    times[whole] = times_of(texts.filter(to_arrow(whole)).cast(pa.int64()), mapping)
    if (rest := present & ~whole).any():
        distinct = pc.ascii_trim_whitespace(texts.filter(to_arrow(rest))).dictionary_encode()
        times[rest] = _from_any_spelling(distinct.dictionary, mapping)[to_numpy(distinct.indices)]
    return times


def with_clock(times: NDArray[np.int64], column: pa.Array, mapping: Mapping) -> NDArray[np.int64]:
    """Adds the time of day to those times that are only a date. A clock that holds a whole time replaces the date."""
    if not (dates := times % DAY == 0).any():
        return times
    counts_days = mapping.time_unit in ("excel", "ymd")
    clocks = times_of(column, mapping.model_copy(update={"time_unit": None}) if counts_days else mapping)
    joined = np.where(clocks >= np.minimum(times, _UNIT_STARTS[1]), clocks, times + clocks)
    times = np.where(dates & (clocks >= 0), joined, times)
    if (unread := dates & (clocks == BAD_TIME)).any():  # a word such as "evening" is no mistake
        times[unread & to_numpy(pc.match_substring_regex(column.cast(pa.large_string()), r"\d"))] = BAD_TIME
    return times


def _from_numbers(numbers: NDArray[Any], mapping: Mapping) -> NDArray[np.int64]:
    unit = mapping.time_unit
    if not unit and numbers.dtype == np.int64 and ((numbers >= _UNIT_STARTS[1]) & (numbers < _UNIT_STARTS[2])).all():
        return numbers
    with np.errstate(all="ignore"):
        if unit == "ymd":
            times = _from_digits(numbers)
        elif unit:
            times = (numbers - float(_EXCEL_1970 if unit == "excel" else 0)) * _MILLISECONDS[unit]
        else:
            times = numbers * _UNITS[_UNIT_STARTS.searchsorted(numbers, "right")]
            times[(numbers < _UNIT_STARTS[0]) & (times % 1 > 0)] = np.nan  # seconds or days: the unit must be given
        whole = np.where(np.abs(times) < _YEAR_10000, np.rint(times).astype(np.int64), BAD_TIME)
    return np.where((numbers == NO_TIME) | np.isnan(numbers), NO_TIME, whole)


def _from_digits(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """20240314, 202403140930 or 20240314093000, and NaN for any other number."""
    digits = pc.ascii_rpad(to_arrow(numbers.astype(np.int64)).cast(pa.string()), 14, "0")
    times = to_numpy(pc.strptime(digits, "%Y%m%d%H%M%S", "ms", error_is_null=True).view(pa.int64()), BAD_TIME)
    return np.where((numbers >= 10**7) & (times != BAD_TIME), times, np.nan)


def _from_any_spelling(texts: pa.LargeStringArray, mapping: Mapping) -> NDArray[np.int64]:
    times = _from_texts(texts, mapping)
    if (unread := times == BAD_TIME).any():
        texts = texts.filter(to_arrow(unread))
        for pattern, replacement in _RESPELLINGS.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        times[unread] = _from_texts(texts, mapping)
    return times


def _from_texts(texts: pa.LargeStringArray, mapping: Mapping) -> NDArray[np.int64]:
    numeric = to_numpy(pc.match_substring_regex(texts, _NUMBER))
    times = np.empty(len(texts), np.int64)
    times[numeric] = times_of(texts.filter(to_arrow(numeric)).cast(pa.float64()), mapping)
    if not numeric.all():
        formats = {
            "formats": [date + clock for date in _DATES[mapping.date_order] + _NAMED for clock in _CLOCKS],
            "year_first": [date + clock for date in _YEAR_FIRST for clock in _TWELVE_HOURS],
            "twelve_hours": list(map(str.strip, _TWELVE_HOURS)),
        }
        written = pa.table({"text": texts.filter(to_arrow(~numeric))})
        with sql.plain_errors(), _database().cursor() as cursor:
            cursor.register("texts", written.__arrow_c_stream__())
            parsed = cursor.sql(_PARSE, params=formats).to_arrow_table().column(0).combine_chunks()
        found = to_numpy(parsed, BAD_TIME)
        times[~numeric] = np.where(np.abs(found) < _YEAR_10000, found, BAD_TIME)
    return times
