"""Event files as one log in time order.

The files are checked once, and their usable events copied to a scratch file, which DuckDB sorts and counts.
"""

import logging
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from w2v_stream.errors import InputError
from w2v_stream.events import sql
from w2v_stream.events.batch import NO_TIME, Events, Role
from w2v_stream.events.documents import field_names
from w2v_stream.events.formats import rows_of_file
from w2v_stream.events.mapping import Mapping, dated_fields, listed
from w2v_stream.events.names import IGNORED, LONGEST_NAME, ROLE_NAMES
from w2v_stream.events.roles import rule_of, to_learn
from w2v_stream.events.rows import Rows, check
from w2v_stream.events.scratch import ITEM_OR_QUERY, SCHEMA, scratch_batch, with_plain_names
from w2v_stream.events.tables import PIECE
from w2v_stream.events.time_forms import TimeForms
from w2v_stream.native.arrow import to_numpy

log = logging.getLogger(__name__)

_EXAMPLES = 3  # for each reason
_NAMES_SHOWN = 100


@dataclass
class Reading:
    """What became of the files' rows."""

    events: int = 0
    roles: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    examples: list[dict[str, Any]] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    in_order: bool = True

    def skips(self) -> list[str]:
        """One line for each reason."""
        lines = []
        for reason, count in self.reasons.most_common():
            found = [example for example in self.examples if example["reason"] == reason]
            places = ", ".join(dict.fromkeys(f"{example['file']}:{example['line']}" for example in found))
            lines.append(f"skipped {count:,} at {places}{', ...' * (count > len(found))}: {found[0]['detail']}")
        return lines


class EventFiles:
    """The first use reads all the files, so that any InputError comes before the first event.

    Files without one usable event are an error. Skipped rows are logged as warnings.
    `on_read` is told how many of the files' bytes have been read so far.
    """

    def __init__(
        self, paths: Iterable[str | PathLike[str]], mapping: Mapping, on_read: Callable[[int], None] = lambda done: None
    ) -> None:
        self._paths, self._mapping, self._on_read = list(map(Path, paths)), mapping, on_read
        self._scratch = Path(tempfile.mkdtemp(prefix="w2v-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

    def __len__(self) -> int:
        """How many events there are to learn."""
        return self._reading.events - sum(self.left_out.values())

    @property
    def left_out(self) -> dict[str, int]:
        """How many events are ignored, and how many are short, if any are."""
        return {name: self._reading.roles[name] for name in ROLE_NAMES[IGNORED:] if self._reading.roles[name]}

    @property
    def skipped(self) -> int:
        return self._reading.reasons.total()

    def batches(self) -> Iterator[Events]:
        """The events to learn, in time order."""
        return filter(len, (to_learn(events, Counter()) for events in self.as_read()))

    def as_read(self) -> Iterator[Events]:
        """The events in time order, with the ignored and the short ones, which `to_learn` takes out.

        Equal times keep the files' order, and a row without one follows the row before.
        """
        reading = self._reading
        if not len(self):
            raise InputError("every event is ignored or short: `inspect` shows the roles, and --views changes them")
        columns = [f"{ITEM_OR_QUERY if reading.roles['query'] else 'item_id'} AS item_id", "session_id", "ts"]
        with_roles = reading.roles["view"] < reading.events
        with_users = "user" in reading.fields and reading.roles["conversion"] + reading.roles["rejection"] > 0
        columns += ["role"] * with_roles + ["coalesce(user_id, '') AS user_id"] * with_users
        for batch in self._in_order(", ".join(columns)):
            roles, users = to_numpy(batch["role"]) if with_roles else None, batch["user_id"] if with_users else None
            yield Events(batch["item_id"], batch["session_id"], to_numpy(batch["ts"]), roles, users)

    def tables(self) -> Iterator[pa.Table]:
        """All that was read, for a reader with the default mapping to give each event the role that it has here.

        The columns are session_id, item_id, ts and event, and user_id, query and dwell where they matter.
        """
        fields = self._reading.fields
        texts = ["event", *["user_id"] * ({"user", "event"} <= fields.keys()), *["query"] * ("query" in fields)]
        columns = ["session_id", "item_id", f"nullif(ts, {NO_TIME}) AS ts", "role", *["dwell"] * ("dwell" in fields)]
        for batch in self._in_order(", ".join(columns + [f"nullif({name}, '') AS {name}" for name in texts])):
            yield with_plain_names(batch)

    def summary(self) -> dict[str, Any]:
        """Counts, the range of times in epoch milliseconds, the fields that were read and what was skipped.

        The counts are of what was read, before roles apply. Those under "learnt" are of what the model gets.
        """
        reading, ts = self._reading, f"nullif(ts, {NO_TIME})"
        (batch,) = self._select(
            "count(DISTINCT nullif(session_id, '')) sessions, count(DISTINCT nullif(item_id, '')) items, "
            f"min({ts}) first_ts, max({ts}) last_ts, count(DISTINCT item_id) FILTER (role < {Role.QUERY}) learnt"
        )
        (counts,) = batch.to_pylist()
        learnt = {"events": len(self), "items": counts.pop("learnt")}
        return {
            "events": reading.events,
            **counts,
            "largest_session": self._largest_session(),
            "learnt": learnt,
            "roles": {name: reading.roles[name] for name in ROLE_NAMES},
            "event_names": self._names(),
            "skipped": self.skipped,
            "skipped_by_reason": dict(reading.reasons),
            "skipped_examples": reading.examples,
            "mapping": reading.fields,
        }

    def _largest_session(self) -> dict[str, Any] | None:
        """Where a bot or an unknown placeholder shows. The id is the user's where that stands in."""
        columns = "if(session_id[1] = chr(30), 'a list', ltrim(session_id, chr(31))) AS id, count(*) AS events"
        batches = self._select(columns, "WHERE session_id != '' GROUP BY session_id ORDER BY events DESC, id LIMIT 1")
        return next(iter([row for batch in batches for row in batch.to_pylist()]), None)

    def _names(self) -> list[dict[str, Any]]:
        """The commonest pairs of a name and a role, each with an example of its items or queries."""
        columns = f"left(coalesce(event, ''), {LONGEST_NAME}) AS name, role, count(*) AS events, "
        columns += f"arg_min({ITEM_OR_QUERY}, file_row_number) AS example"
        batches = self._select(columns, f"GROUP BY ALL ORDER BY events DESC, name, role LIMIT {_NAMES_SHOWN}")
        return [row | {"role": ROLE_NAMES[row["role"]]} for batch in batches for row in batch.to_pylist()]

    def _idle_settings(self) -> Iterator[str]:
        """Settings that match nothing in the files, as a slip of the pen would."""
        rule, mapping = rule_of(self._mapping), self._mapping
        if rule.absent([]):
            batches = self._select("DISTINCT coalesce(event, '') AS event")
            yield from rule.absent([name for batch in batches for name in batch["event"].to_pylist()])
        if mapping.min_dwell_seconds and not list(self._select("dwell", "WHERE dwell IS NOT NULL LIMIT 1")):
            yield "no event has a dwell time that is a number, so --min-dwell-seconds does nothing (see --dwell)"

    def _in_order(self, columns: str) -> Iterator[pa.RecordBatch]:
        return self._select(columns, "" if self._reading.in_order else "ORDER BY place, file_row_number")

    def _select(self, columns: str, order: str = "") -> Iterator[pa.RecordBatch]:
        query = f"SELECT {columns} FROM read_parquet(?, file_row_number = true) {order}"
        with sql.plain_errors(), sql.connect(tempfile.mkdtemp(dir=self._scratch)) as database:
            database.execute("SET arrow_large_buffer_size = true")
            yield from database.sql(query, params=[str(self._scratch / "events")]).to_arrow_reader(PIECE)

    @cached_property
    def _reading(self) -> Reading:
        reading, latest, example = Reading(), NO_TIME, None
        forms = TimeForms(self._mapping, lambda: (rows for _, rows in self._rows()))
        with pq.ParquetWriter(self._scratch / "events", SCHEMA, use_dictionary=False, write_statistics=False) as copy:
            for path, rows in self._rows():
                checked = check(rows, forms.mapping_for(rows))
                times = np.concatenate([[latest], checked.events.times])
                places = times[np.maximum.accumulate(np.where(times == NO_TIME, 0, np.arange(len(times))))]
                copy.write_batch(scratch_batch(rows, checked, places[1:], reading.events, self._mapping))
                latest, example = places[-1], example or rows.example
                reading.in_order &= bool((places[1:] >= places[:-1]).all())
                reading.events += len(checked.events)
                roles = checked.events.roles
                counts = [len(checked.events)] if roles is None else np.bincount(roles).tolist()
                reading.roles.update(dict(zip(ROLE_NAMES, counts, strict=False)))
                reading.fields = rows.fields | reading.fields
                for line, reason, detail in checked.rejects:
                    reading.reasons[reason.value] += 1
                    if reading.reasons[reason] <= _EXAMPLES:
                        reading.examples.append({"file": str(path), "line": line, "reason": reason, "detail": detail})
        names = dict.fromkeys(field_names(example))
        if not reading.events or (reading.reasons and reading.roles["ignored"] == reading.events):
            why = [f"no usable event in {', '.join(map(str, self._paths))}", *reading.skips()[:1]]
            raise InputError("; ".join(why + [f"the fields are {listed(names)}"] * bool(names)))
        if "time" not in reading.fields:
            self._mapping.check_untimed(names, dated_fields(example))
        for warning in [*reading.skips(), *self._idle_settings()]:
            log.warning("%s", warning)
        return reading

    def _rows(self) -> Iterator[tuple[Path, Rows]]:
        before = 0
        for path in self._paths:
            for rows, done in rows_of_file(path, self._mapping):
                self._on_read(before + done)
                yield path, rows
            before += path.stat().st_size
