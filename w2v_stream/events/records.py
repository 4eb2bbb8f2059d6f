"""JSON records, as Kafka holds them: one event, a list of events or a whole session each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from w2v_stream.events.batch import Batch
from w2v_stream.events.documents import rows_of_documents
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.roles import rule_of
from w2v_stream.events.rows import Reason, Reject, Rows, check

__all__ = ["MAX_RECORD_BYTES", "Decoded", "Reason", "RecordDecoder", "Reject", "rows_of_records"]

MAX_RECORD_BYTES = 1 << 20
_decode = msgspec.json.Decoder().decode


@dataclass(frozen=True)
class Decoded:
    """The usable events in their order, and one reject for each record that was not used whole."""

    batches: list[Batch]
    rejects: list[Reject]
    left_out: Counter[str]  # events that are ignored or short


class RecordDecoder:
    """Decodes each record by itself: the result does not depend on which records arrive together."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        rule_of(mapping)  # tells of bad settings before the first record

    def decode(self, values: Sequence[bytes | None]) -> Decoded:
        checked = check(rows_of_records(values, self.mapping), self.mapping)
        firsts = {reject.index: reject for reject in reversed(checked.rejects)}
        left_out = Counter[str]()
        return Decoded(checked.batches(left_out), sorted(firsts.values()), left_out)


def rows_of_records(values: Sequence[bytes | None], mapping: Mapping) -> Rows:
    """Origins are places in `values`."""
    readable = values
    if max(map(len, filter(None, values)), default=0) > MAX_RECORD_BYTES:
        readable = [None if value and len(value) > MAX_RECORD_BYTES else value for value in values]
    documents: list[Any] = []
    rejects: list[Reject] = []
    places = np.ones(len(values), bool)
    decoding = map(_decode, readable)  # type: ignore[arg-type]
    while len(documents) + len(rejects) < len(values):
        try:
            documents.extend(decoding)  # keeps what came before an error, and goes on after it
        except (TypeError, ValueError, RecursionError) as error:
            index = len(documents) + len(rejects)
            rejects.append(Reject(index, *_explain(values[index], error)))
            places[index] = False
    rows = rows_of_documents(documents, mapping).renumbered(np.flatnonzero(places))
    rows.rejects += rejects
    return rows


def _explain(value: bytes | None, error: Exception) -> tuple[Reason, str]:
    if not value:
        return Reason.NULL_RECORD, "the record is empty"
    if len(value) > MAX_RECORD_BYTES:
        return Reason.TOO_LARGE, f"the record is longer than {MAX_RECORD_BYTES:,} bytes"
    if isinstance(error, RecursionError):
        return Reason.TOO_DEEP, "the record is nested too deeply"
    if value.decode(errors="replace").encode() != value:
        return Reason.INVALID_UTF8, "the record is not UTF-8"
    return Reason.MALFORMED, str(error)
