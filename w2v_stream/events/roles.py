"""The one rule that gives each event its role, from its name, its query and its dwell time."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream.errors import InputError
from w2v_stream.events.batch import Events, Role
from w2v_stream.events.ids import texts_of
from w2v_stream.events.mapping import Mapping, plain_name
from w2v_stream.events.names import IGNORED, LONGEST_NAME, ROLE_NAMES, SHORT, default_role
from w2v_stream.native.arrow import to_numpy

Roles = NDArray[np.uint8]

_SETTINGS = ("views", "conversions", "rejections", "queries", "ignored")  # in the order of the roles' values
_NUMBER = r"^\d+(\.\d*)?([eE][+-]?\d\d?)?$"


class RoleRule:
    """Raises InputError for settings that do not go together. They may come from several places, so only now."""

    def __init__(self, mapping: Mapping) -> None:
        self._named: dict[str, tuple[int, str]] = {}
        for role, setting in enumerate(_SETTINGS):
            for name in getattr(mapping, setting):
                if (other := self._named.setdefault(_key(name), (role, name))[0]) != role:
                    raise InputError(f"the event {name!r} is in both --{_SETTINGS[other]} and --{setting}")
        if mapping.min_dwell_seconds and not mapping.dwell_unit:
            raise InputError("--min-dwell-seconds needs the unit of the dwell field: give --dwell-unit s or ms")
        self._unit = mapping.dwell_unit
        self._min_dwell = mapping.min_dwell_seconds * (1000 if mapping.dwell_unit == "ms" else 1)

    def roles(self, columns: dict[str, pa.Array], only_query: NDArray[np.bool_] | None) -> Roles | None:
        """Each row's role, IGNORED and SHORT among them, or None if all are views.

        `only_query` marks the rows that have a query and no item.
        """
        roles = self._by_name(columns["event"]) if "event" in columns else None
        short = self.dwells(columns["dwell"]) < self._min_dwell if self._min_dwell and "dwell" in columns else None
        for role, rows, last_replaced in ((Role.QUERY, only_query, Role.REJECTION), (SHORT, short, Role.VIEW)):
            if rows is not None and rows.any():
                roles = np.zeros(len(rows), np.uint8) if roles is None else roles
                roles[rows & (roles <= last_replaced.value)] = role
        return roles

    def dwells(self, column: pa.Array) -> NDArray[np.float64]:
        """In the field's own unit, and NaN where there is none, or none that can be read."""
        if pa.types.is_duration(column.type):
            column = column.cast(pa.duration(self._unit or "ms"), safe=False).view(pa.int64())
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            texts = texts_of(column)
            column = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, pa.nulls(1, texts.type)[0])
        numbers = to_numpy(column.cast(pa.float64(), safe=False), -1)
        return np.where(numbers >= 0, numbers, np.nan)

    def absent(self, names: list[str]) -> list[str]:
        """A line for each configured name that is not among these."""
        found = set(map(_key, names))
        missing = (given for key, given in self._named.items() if key not in found)
        return [f"no event is named {name!r}, which --{_SETTINGS[role]} lists" for role, name in missing]

    def _by_name(self, column: pa.Array) -> Roles | None:
        if not pa.types.is_dictionary(column.type):
            column = (column if pa.types.is_integer(column.type) else texts_of(column)).dictionary_encode()
        roles = [self._role_of(name) for name in texts_of(column.dictionary).to_pylist()]
        if not any(roles):
            return None
        codes = to_numpy(column.indices.cast(pa.int32()), len(roles))
        return np.array([*roles, Role.VIEW], np.uint8).take(codes)

    def _role_of(self, name: str) -> int:
        named = self._named.get(_key(name)) if self._named else None
        return named[0] if named else default_role(name[:LONGEST_NAME])


rule_of = lru_cache(maxsize=16)(RoleRule)


def to_learn(events: Events, left_out: Counter[str]) -> Events:
    """The events without the ignored and the short ones, which are added to `left_out`."""
    if events.roles is None or events.roles.max(initial=0) < IGNORED:
        return events
    left_out.update({ROLE_NAMES[role]: int(np.count_nonzero(events.roles == role)) for role in (IGNORED, SHORT)})
    events = events[events.roles < IGNORED]
    return events if events.roles is not None and events.roles.any() else replace(events, roles=None, users=None)


def roles_or_views(events: Events) -> Roles:
    return np.zeros(len(events), np.uint8) if events.roles is None else events.roles


def shows_interest(roles: Roles) -> NDArray[np.bool_]:
    """Views and conversions."""
    return roles <= Role.CONVERSION.value


def _key(name: str) -> str:
    """Spelling does not count, but the sign of a numeric code does."""
    return plain_name(name) if any(map(str.isalpha, name)) else name.strip()
