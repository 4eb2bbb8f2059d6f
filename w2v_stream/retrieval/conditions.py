"""What `where` asks of an attribute, and which values meet it."""

import json
import operator
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_stream.attributes import FALSE, MEMBER, NUMBER, TEXT, TRUE, attribute_name, numbers_of, says, text_of_value
from w2v_stream.errors import InputError
from w2v_stream.native.arrays import Doubles, Ints, Mask
from w2v_stream.native.arrow import strings, to_numpy

Where = Mapping[str, Any]
Range = tuple[tuple[str, str], ...]  # the names of bounds, with their values

MAX_RANGES = 32
_BOUNDS = {"min": operator.ge, "max": operator.le, "gte": operator.ge, "lte": operator.le}
_BOUNDS |= {"gt": operator.gt, "lt": operator.lt}
_DAY = r"([0-9]{4})-([0-9]{2})-([0-9]{2})"
_BOUND = rf"{NUMBER}|{_DAY}"


class Condition(NamedTuple):
    """It holds for a value that is one of `values`, or in one of `ranges`. Conditions without ranges sort first."""

    ranges: tuple[Range, ...]
    name: str
    values: tuple[str, ...]


def conditions_of(where: Where) -> tuple[Condition, ...]:
    if not isinstance(where, Mapping):
        raise InputError(f"where must give values by the names of attributes, and not be a {type(where).__name__}")
    conditions = []
    for name, wanted in where.items():
        if isinstance(wanted, tuple) and len(wanted) == 2 and not any(isinstance(of, str | Mapping) for of in wanted):
            raise InputError(f"for {name!r}, give a range as {{'min': ..., 'max': ...}}, or two values as a list")
        options = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str | Mapping) else [wanted]
        ranges = tuple(_range(name, option) for option in options if isinstance(option, Mapping))
        values = tuple(text_of_value(option) for option in options if not isinstance(option, Mapping))
        if len(ranges) > MAX_RANGES:
            raise InputError(f"{name!r} may be given {MAX_RANGES} ranges at most")
        if not all(values) or re.search(f"[{MEMBER}\ud800-\udfff]", "".join(values)):
            raise InputError(f"{name!r} must be given a value, a list of values or a range")
        conditions.append(Condition(ranges, attribute_name(name), values))
    return tuple(sorted(conditions))


def where_of(terms: Iterable[str] | None) -> Where | None:
    """From a command line or a URL: `market=Paris`, `price=50..200`, or JSON. A name given again may meet either."""
    where: dict[str, list[Any]] = {}
    for term in terms or ():
        name, is_pair, value = term.partition("=")
        if term.startswith("{"):
            try:
                given = json.loads(term)
            except (ValueError, RecursionError) as error:
                raise InputError(f"the filter {term[:60]!r} is not JSON: {error}") from None
        elif not is_pair or name.endswith(("<", ">", "!")):
            raise InputError(f"a filter is NAME=VALUE or NAME=MIN..MAX, not {term[:60]!r}")
        else:
            low, dots, high = value.partition("..")
            given = {name: {"min": low, "max": high} if dots and re.fullmatch(_BOUND, low or high) else value}
        for name, wanted in given.items():
            where.setdefault(attribute_name(name), []).extend(wanted if isinstance(wanted, list) else [wanted])
    return where or None


def _range(name: str, given: Mapping[str, Any]) -> Range:
    bounds = tuple((bound, text) for bound, value in given.items() if (text := text_of_value(value)))
    if given.keys() - _BOUNDS.keys() or not all(re.fullmatch(_BOUND, text) for _, text in bounds):
        raise InputError(f"a range of {name!r} has min, max, gt or lt, each a number or a day such as 2026-01-31")
    return bounds


class Column:
    """One attribute's values, ready for conditions. Each distinct text is judged once, and a list by its members."""

    def __init__(self, values: pa.Array) -> None:
        self._is_truth, self._codes = values.type == pa.bool_(), None
        if values.type != pa.float64():
            encoded = values.cast(TEXT).dictionary_encode()
            lists = pc.split_pattern(encoded.dictionary, MEMBER)
            self._codes, self._owners = to_numpy(encoded.indices, null=-1), to_numpy(pc.list_parent_indices(lists))
            values = lists.flatten()
        self._values = values

    def meets(self, condition: Condition, rows: Ints) -> Mask:
        among = rows if self._codes is None else slice(None)
        numbers, wanted = self._numbers[among], strings(condition.values)
        met = np.isin(numbers, numbers_of(wanted)) if len(wanted) else np.zeros(len(numbers), np.bool_)
        for bounds in condition.ranges:
            within = np.ones(len(numbers), np.bool_)
            for bound, text in bounds:
                scale, limit = self._scale(text)
                within &= _BOUNDS[bound](scale[among], limit)
            met |= within
        for truth in (TRUE, FALSE):
            if any(value.lower() in (truth if self._is_truth else truth[:1]) for value in condition.values):
                met |= numbers == (truth is TRUE) if self._codes is None else says(self._values, truth)
        if self._codes is None:
            return met
        met |= to_numpy(pc.is_in(self._values, wanted))
        distinct = np.zeros(len(self._owners) + 1, np.bool_)  # the last place stands for a missing value
        distinct[self._owners[met]] = True
        return distinct.take(self._codes[rows])

    def check(self, condition: Condition) -> None:
        """A range that no value could be in is a mistake, not an empty answer."""
        for _, text in (bound for bounds in condition.ranges for bound in bounds):
            if self._values.null_count < len(self._values) and not self._has[is_day := bool(re.fullmatch(_DAY, text))]:
                kind, example = "days such as 2026-01-31" if is_day else "numbers", self._values.drop_null()[-1].as_py()
                raise InputError(f"{condition.name!r} holds no {kind} for a range, but {str(example)[:40]!r}")

    def _scale(self, bound: str) -> tuple[Doubles, float]:
        return (
            (self._days, float(bound.replace("-", ""))) if re.fullmatch(_DAY, bound) else (self._numbers, float(bound))
        )

    @cached_property
    def _numbers(self) -> Doubles:
        return numbers_of(self._values)

    @cached_property
    def _days(self) -> Doubles:
        """2026-01-31, with any time of day, is 20260131."""
        if self._codes is None:
            return np.full(len(self._values), np.nan)
        return numbers_of(pc.replace_substring_regex(self._values, rf"^{_DAY}([T ].*)?$|^.*$", r"\1\2\3"))

    @cached_property
    def _has(self) -> tuple[bool, bool]:
        return not np.isnan(self._numbers).all(), self._codes is not None and not np.isnan(self._days).all()
