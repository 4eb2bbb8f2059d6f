"""What only a whole column tells about its times. Files and tables have one, and a Kafka record has not."""

import re
from collections.abc import Callable, Iterable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.errors import InputError
from w2v_stream.events.ids import texts_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.rows import Rows
from w2v_stream.native.arrow import to_numpy

_DAY_AND_MONTH = r"^\s*(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-]\d\d"
_DIGITS = r"(199|20\d)\d(0[1-9]|1[0-2])[0-3]\d"
_SAMPLE = 100


class TimeForms:
    """Fills in the `date_order` and the `time_unit` that a mapping leaves open, or asks for them."""

    def __init__(self, mapping: Mapping, everything: Callable[[], Iterable[Rows]]) -> None:
        self._mapping, self._everything = mapping, everything

    def mapping_for(self, rows: Rows) -> Mapping:
        if not self._mapping.date_order and len(_days_and_months(rows)):
            order = _order_of([rows]) or _order_of(self._everything())
            if not order:
                example = "{first}/{second}".format(**_days_and_months(rows)[0].as_py())
                raise InputError(
                    f"cannot tell the day from the month in dates such as {example}: give --date-order dmy or mdy"
                )
            self._mapping = self._mapping.model_copy(update={"date_order": order})
        if not self._mapping.time_unit and _is_ymd(rows):
            return self._mapping.model_copy(update={"time_unit": "ymd"})
        return self._mapping


def _order_of(pieces: Iterable[Rows]) -> Literal["dmy", "mdy"] | None:
    """The order that the first numbers above 12 give away."""
    for pairs in filter(len, map(_days_and_months, pieces)):
        first, second = ((to_numpy(part.cast(pa.int64())) > 12).any() for part in pairs.flatten())
        if first or second:
            return None if first and second else "dmy" if first else "mdy"
    return None


def _days_and_months(rows: Rows) -> pa.Array:
    """The first two numbers of each date such as 12/1/2010."""
    column = rows.columns.get("time")
    if column is None or pa.types.is_primitive(column.type):
        return pa.nulls(0)
    return pc.extract_regex(texts_of(column), _DAY_AND_MONTH).drop_null()


def _is_ymd(rows: Rows) -> bool:
    """Whether the numbers are dates, as 20240314 is. Short ones may be a counter, unless their field says date."""
    column = rows.columns.get("time")
    if column is None or pa.types.is_temporal(column.type):
        return False
    sample = column[:_SAMPLE].to_pylist()
    numbers = [text for value in sample if (text := str(value).removesuffix(".0")).isdecimal()]

    def mostly(pattern: str) -> bool:
        return 2 * len(list(filter(re.compile(pattern).fullmatch, numbers))) > len(numbers)

    is_date = re.search("date|day", field := rows.fields["time"], re.IGNORECASE)
    if is_date and mostly(r"[3-6]\d{4}"):
        raise InputError(
            f"{field!r} holds numbers such as {numbers[0]}: for a spreadsheet's days, give --time-unit excel"
        )
    return mostly(_DIGITS + r"(\d{4}|\d{6})" + "?" * bool(is_date))
