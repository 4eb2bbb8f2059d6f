"""Types of users and of items, learnt from each user's sequence of conversions and rejections.

Most users and items convert too seldom to be learnt from that alone; their types do not (Grbovic and Cheng 2018).
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from w2v_stream.events.batch import NO_TIME, Events, Role
from w2v_stream.learning.catalogue import Catalogue
from w2v_stream.learning.lessons import Lessons
from w2v_stream.learning.sessions import Sessions
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.native.arrays import Arrays, Ints, Keys, Mask, Tags, prefixed, under
from w2v_stream.native.arrow import buffers_of, to_arrow
from w2v_stream.native.hashing import fingerprints
from w2v_stream.retrieval.tokens import Kind
from w2v_stream.retrieval.types import Grouping, type_names


class Tokens(NamedTuple):
    events: Events  # whose items are the names of types, and whose sessions are users
    kinds: Tags
    items: Keys  # the item that each came from


class Types:
    def __init__(self, settings: ModelSettings, grouping: Grouping) -> None:
        self._grouping, self._window = grouping, settings.window
        self._sequences = Sessions(settings.max_users, settings.session_gap_minutes, settings.window)
        self._tokens = 0

    def tokens(self, events: Events, items: Catalogue, users: Catalogue) -> Tokens | None:
        """For each conversion or rejection of a known user: the user's type, then the item's, if they have one."""
        grouping = self._grouping
        if not grouping.item_type or events.roles is None or events.users is None:
            return None
        is_outcome = ((events.roles == Role.CONVERSION) | (events.roles == Role.REJECTION)) & _is_given(events.users)
        ids, item_keys = events.users.filter(to_arrow(is_outcome)), fingerprints(events.items)[is_outcome]
        sides = (users, fingerprints(ids), grouping.user_type), (items, item_keys, grouping.item_type)
        names = pa.concat_arrays([type_names(of.attributes(keys, by), by, grouping.buckets) for of, keys, by in sides])

        event, is_item = np.divmod(np.arange(len(names)), 2)
        roles = np.where(is_item, events.roles[is_outcome][event], Role.VIEW).astype(np.uint8)
        names = names.take(to_arrow(event + len(ids) * is_item))
        tokens, kept = Events(names, ids.take(to_arrow(event)), np.full(len(names), NO_TIME), roles), _is_given(names)
        kinds = np.where(is_item, Kind.ITEM_TYPE, Kind.USER_TYPE).astype(np.uint8)
        return Tokens(tokens[kept], kinds[kept], item_keys[event][kept]) if kept.any() else None

    def lessons(self, tokens: Events, rows: Ints, item_rows: Ints) -> Lessons:
        """Each token with its user's tokens before it, and then each converted item's type with that item.

        The last puts the types in the same space as the items.
        """
        parts, roles, done, none = [], [], 0, np.zeros(0, np.int64)
        while done < len(rows):
            visits = self._sequences.visits(tokens, done, len(rows))
            part = rows[done : done + len(visits.slots)]
            parts.append(self._sequences.advance(visits, part, none, none, self._tokens).windows)
            roles.append(visits.roles)
            done, self._tokens = done + len(part), self._tokens + len(part)
        ties = np.full((len(rows), self._window), -1, np.int32)
        ties[:, 0] = np.where(np.concatenate(roles) == Role.CONVERSION, item_rows, -1)
        rows, windows = np.tile(rows, 2), np.concatenate([*parts, ties])
        weights = np.tile(np.where(tokens.roles == Role.REJECTION, -1, 1).astype(np.float32), 2)
        return Lessons(rows, windows, weights).part((windows[:, 0] >= 0) & (windows[:, 0] != rows))

    def forget(self, rows: Ints) -> None:
        if len(rows):
            self._sequences.cut_at(rows)

    def arrays(self) -> Arrays:
        return prefixed("sequences", self._sequences.arrays()) | {"tokens": np.array([self._tokens])}

    def restore(self, arrays: Arrays) -> None:
        self._sequences.restore(under("sequences", arrays))
        self._tokens = int(arrays["tokens"][0])


def _is_given(texts: pa.LargeStringArray) -> Mask:
    return np.diff(buffers_of(texts)[0]) > 0
