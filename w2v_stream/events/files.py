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
import pyarrow.compute as pc
import pyarrow.parquet as pq

from w2v_stream.errors import InputError
from w2v_stream.events import sql
from w2v_stream.events.batch import NO_TIME, Events
from w2v_stream.events.documents import field_names
from w2v_stream.events.formats import rows_of_file
from w2v_stream.events.ids import texts_of
from w2v_stream.events.mapping import Mapping, listed
from w2v_stream.events.rows import Checked, Rows, check
from w2v_stream.events.tables import PIECE
from w2v_stream.events.times import date_order_of, needs_date_order
from w2v_stream.native.arrow import EMPTY, strings, to_arrow, to_numpy

log = logging.getLogger(__name__)

_EXAMPLES = 3  # for each reason
_TEXT = pa.large_string()
_SCHEMA = pa.schema(
    {"session_id": _TEXT, "item_id": _TEXT, "ts": pa.int64(), "event": _TEXT, "place": pa.int64()},
)


@dataclass
class Reading:
    """What became of the files' rows."""

    events: int = 0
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
        return self._reading.events

    @property
    def skipped(self) -> int:
        return self._reading.reasons.total()

    def batches(self) -> Iterator[Events]:
        """The events in time order. Equal times keep the files' order, and a row without one follows the row before."""
        for batch in self._in_order("item_id, session_id, ts"):
            yield Events(batch["item_id"], batch["session_id"], to_numpy(batch["ts"]))

    def tables(self) -> Iterator[pa.Table]:
        """The same events with the columns session_id, item_id, ts and event. The last two may hold nulls."""
        for batch in self._in_order(f"session_id, item_id, nullif(ts, {NO_TIME}) AS ts, nullif(event, '') AS event"):
            yield pa.Table.from_batches([batch])

    def summary(self) -> dict[str, Any]:
        """Counts, the range of times in epoch milliseconds, the fields that were read and what was skipped."""
        reading, ts = self._reading, f"nullif(ts, {NO_TIME})"
        (batch,) = self._select(
            f"count(DISTINCT session_id) sessions, count(DISTINCT item_id) items, min({ts}) first_ts, max({ts}) last_ts"
        )
        return {
            "events": reading.events,
            **batch.to_pylist()[0],
            "skipped": self.skipped,
            "skipped_by_reason": dict(reading.reasons),
            "skipped_examples": reading.examples,
            "mapping": reading.fields,
        }

    def _in_order(self, columns: str) -> Iterator[pa.RecordBatch]:
        return self._select(columns, "" if self._reading.in_order else "ORDER BY place, file_row_number")

    def _select(self, columns: str, order: str = "") -> Iterator[pa.RecordBatch]:
        query = f"SELECT {columns} FROM read_parquet(?, file_row_number = true) {order}"
        with sql.plain_errors(), sql.connect(tempfile.mkdtemp(dir=self._scratch)) as database:
            database.execute("SET arrow_large_buffer_size = true")
            yield from database.sql(query, params=[str(self._scratch / "events")]).to_arrow_reader(PIECE)

    @cached_property
    def _reading(self) -> Reading:
        reading, latest, names = Reading(), NO_TIME, dict[str, None]()
        with pq.ParquetWriter(self._scratch / "events", _SCHEMA, use_dictionary=False, write_statistics=False) as copy:
            for path, rows in self._rows():
                if not self._mapping.date_order and "time" in rows.columns and needs_date_order(rows.columns["time"]):
                    order = date_order_of(r.columns["time"] for _, r in self._rows() if "time" in r.columns)
                    self._mapping = self._mapping.model_copy(update={"date_order": order})
                checked = check(rows, self._mapping)
                times = np.concatenate([[latest], checked.events.times])
                places = times[np.maximum.accumulate(np.where(times == NO_TIME, 0, np.arange(len(times))))]
                copy.write_batch(_canonical(rows, checked, places[1:], reading.events))
                latest, names = places[-1], names or dict.fromkeys(field_names(rows.example))
                reading.in_order &= bool((places[1:] >= places[:-1]).all())
                reading.events += len(checked.events)
                reading.fields = rows.fields | reading.fields
                for line, reason, detail in checked.rejects:
                    reading.reasons[reason.value] += 1
                    if reading.reasons[reason] <= _EXAMPLES:
                        reading.examples.append({"file": str(path), "line": line, "reason": reason, "detail": detail})
        if not reading.events:
            why = [f"no usable event in {', '.join(map(str, self._paths))}", *reading.skips()[:1]]
            raise InputError("; ".join(why + [f"the fields are {listed(names)}"] * bool(names)))
        for skip in reading.skips():
            log.warning("%s", skip)
        return reading

    def _rows(self) -> Iterator[tuple[Path, Rows]]:
        before = 0
        for path in self._paths:
            for rows, done in rows_of_file(path, self._mapping):
                self._on_read(before + done)
                yield path, rows
            before += path.stat().st_size


def _canonical(rows: Rows, checked: Checked, places: Any, start: int) -> pa.RecordBatch:
    events, sessions = checked.events, checked.events.sessions
    if checked.lists is not None:  # a list of ids with no session gets a number that no other has
        numbers = to_arrow(start + np.cumsum(np.diff(checked.lists, prepend=-2) != 0)).cast(_TEXT)
        named = pc.binary_join_element_wise(strings(["\x1e"])[0], numbers, EMPTY)
        sessions = pc.if_else(pc.equal(sessions, EMPTY), named, sessions)
    kinds = texts_of(rows.columns.get("event", pa.nulls(len(rows.origins), _TEXT))).filter(to_arrow(checked.kept))
    return pa.RecordBatch.from_arrays(
        [sessions, events.items, to_arrow(events.times), kinds, to_arrow(places)], schema=_SCHEMA
    )
