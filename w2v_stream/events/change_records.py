"""Changes to a catalogue as a compacted topic holds them: the key is the id, and a tombstone removes."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from w2v_stream.attributes import value_of
from w2v_stream.errors import InputError
from w2v_stream.events.changes import Changes, Key, changes_of_dicts, joined
from w2v_stream.events.ids import text_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.records import MAX_RECORD_BYTES

_PIECE = 10_000


def decode_changes(
    keys: Sequence[bytes | None], values: Sequence[bytes | None], mapping: Mapping, key: Key
) -> tuple[Changes, dict[int, str]]:
    """The usable records' changes, and why each of the others was skipped, by its place."""
    records, skipped = [], {}
    for at, (raw_key, value) in enumerate(zip(keys, values, strict=True)):
        try:
            records.append((at, _id_of(raw_key), _attributes_of(value)))
        except (ValueError, RecursionError) as error:
            skipped[at] = str(error)

    def usable(part: list[tuple[int, str, Any]]) -> Iterator[Changes]:
        """Halves what is refused until the fault is alone."""
        try:
            yield changes_of_dicts([record for *_, record in part], mapping, key, [id_ for _, id_, _ in part])
        except InputError as error:
            if len(part) == 1:
                skipped[part[0][0]] = getattr(error, "detail", str(error))
            else:
                yield from usable(part[: len(part) // 2])
                yield from usable(part[len(part) // 2 :])

    return joined(list(usable(records))), skipped


def records_of(changes: Changes, key: Key) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each id with its attributes, as text, so that the topic gives the same catalogue as the file."""
    for start in range(0, len(changes), _PIECE):
        ids = changes.ids[start : start + _PIECE].to_pylist()
        rows = changes.attributes.slice(start, _PIECE).to_pylist() or [{}] * len(ids)
        for id_, row in zip(ids, rows, strict=True):
            given = {name: value_of(text) or None for name, text in row.items() if text is not None}
            yield id_, {f"{key}_id": id_} | given


def _id_of(raw: bytes | None) -> str:
    """Plain text, or JSON as connectors write it: "42" or {"id": 42}."""
    text = (raw or b"").decode()
    if "\0" in text:
        raise InputError("the key is not text")
    if not (text.startswith(('"', '{"')) and text.endswith(('"', "}"))):
        return text
    decoded = msgspec.json.decode(text)
    parts = list(decoded.values()) if isinstance(decoded, dict) else [decoded]
    if len(parts) != 1 or not text_of(parts[0]):
        raise InputError("the key is not one id")
    return text_of(parts[0])


def _attributes_of(value: bytes | None) -> dict[str, Any] | None:
    if value is not None and len(value) > MAX_RECORD_BYTES:
        raise InputError(f"the record is longer than {MAX_RECORD_BYTES:,} bytes")
    return None if value is None else msgspec.json.decode(value, type=dict[str, Any])
