"""Changes to a catalogue of items or of users, from tables and from dicts."""

import sys
from collections import abc
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream import attributes
from w2v_stream.attributes import FALSE, GAPS, MAX_ATTRIBUTES, TEXT, TRUE, attribute_name, table_of, text_of_value
from w2v_stream.errors import InputError
from w2v_stream.events.ids import MAX_ID_BYTES, column_of, lengths_of, texts_of
from w2v_stream.events.mapping import Mapping, listed
from w2v_stream.native.arrow import EMPTY, strings, to_arrow, to_numpy

Key = Literal["item", "user"]
MAX_NAME, MAX_VALUE_BYTES, MAX_NESTING = 100, 1 << 14, 3
_UNSET, _NOUNS = Mapping(), {"item", "product", "listing", "article", "reference", "user", "visitor", "customer"}
DEGREES = {"lat": 90, "lon": 360}


@dataclass(frozen=True)
class Changes:
    """In order. Attributes are text: a null leaves the attribute as it is, and the empty text clears it."""

    ids: pa.LargeStringArray
    attributes: pa.Table
    removed: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.ids)

    def only_hides(self) -> NDArray[np.bool_]:
        """Which changes set `hidden` and nothing else."""
        table = self.attributes
        given = {name: to_numpy(attributes.column_in(table, name).is_valid()) for name in table.column_names}
        only: NDArray[np.bool_] = given.pop("hidden", np.zeros(len(self), np.bool_))
        return only & ~np.any(list(given.values()), axis=0) if only.any() else only

    def __getitem__(self, part: NDArray[np.bool_]) -> "Changes":
        """The changes that a mask keeps, with only the attributes that they give."""
        ids = self.ids.filter(mask := to_arrow(part))
        columns = {name: self.attributes[name].filter(mask) for name in self.attributes.column_names}
        given = {name: column for name, column in columns.items() if column.null_count < len(ids)}
        return Changes(ids, table_of(given, len(ids)), self.removed[part])


class BadChangeError(InputError):
    """One row is at fault, and it is number `index`, from 0."""

    def __init__(self, index: int, detail: str) -> None:
        super().__init__(f"at index {index}: {detail}")
        self.index, self.detail = index, detail


class NoRoomError(InputError):
    """Changes past a catalogue's limit. Without those that `excess` marks, that limit would hold."""

    def __init__(self, message: str, excess: NDArray[np.bool_]) -> None:
        super().__init__(message)
        self.excess = excess


def changes_of(source: Any, mapping: Mapping, key: Key = "item") -> Changes:
    """From a Polars, pandas or Arrow table, a dict, or an iterable of dicts. One bad row refuses them all."""
    pandas = sys.modules.get("pandas")
    if isinstance(source, Changes):
        return source
    if pandas and isinstance(source, pandas.DataFrame):  # whose columns may mix types
        frame = source.reset_index() if any(name and name not in source for name in source.index.names) else source
        return changes_of_columns([(str(name), series.tolist()) for name, series in frame.items()], mapping, key)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        table = pa.RecordBatchReader.from_stream(source).read_all()
        for _ in range(MAX_NESTING):
            table = table.flatten()
        columns = [column.combine_chunks() for column in table.columns]
        return changes_of_columns(list(zip(table.column_names, columns, strict=True)), mapping, key)
    if isinstance(source, str | bytes) or not isinstance(source, Iterable):
        raise InputError(f"cannot read attributes from a {type(source).__name__}: give a table or a list of dicts")
    return changes_of_dicts([source] if isinstance(source, abc.Mapping) else source, mapping, key)


def removals_of(ids: Iterable[Any], mapping: Mapping) -> Changes:
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InputError(f"expected a list of ids, not {ids!r}")
    values = ids.to_pylist() if hasattr(ids, "to_pylist") else list(ids)
    return Changes(_ids(values, mapping), table_of({}, len(values)), np.ones(len(values), np.bool_))


def joined(parts: Sequence[Changes]) -> Changes:
    parts = [removals_of([], Mapping()), *parts]
    names = dict.fromkeys(name for part in parts for name in part.attributes.column_names)
    columns = {n: pa.concat_arrays([attributes.column_in(part.attributes, n) for part in parts]) for n in names}
    ids = pa.concat_arrays([part.ids for part in parts])
    return Changes(ids, table_of(columns, len(ids)), np.concatenate([part.removed for part in parts]))


def id_column(names: Collection[str], mapping: Mapping, key: Key) -> str:
    if (field := _id_field(names, mapping, key)) is None:
        raise InputError(f"no {key} id among {listed(names)}: call its column {key}_id")
    return field


def _id_field(names: Collection[str], mapping: Mapping, key: Key) -> str | None:
    """The field that events have the id in, or one with a usual name for it, or `id`."""
    paths = [path for known in (mapping, _UNSET) for path in known.candidates(names).get(key, []) if len(path) == 1]
    usual = [name for (name,) in paths] + [name for name in names if attribute_name(name) == "id"]
    # Beside `id`, a plain `product` or `customer` is a name.
    return min(usual, key=lambda name: attribute_name(name) in _NOUNS and name != getattr(mapping, key), default=None)


def changes_of_dicts(records: Iterable[Any], mapping: Mapping, key: Key, ids: Sequence[Any] = ()) -> Changes:
    """Each dict is read by its own names. `ids` come before those in the dicts, and with them None is a removal."""
    found: list[Any] = []
    removed, columns, id_fields = [], dict[str, dict[int, Any]](), dict[tuple[str, ...], str | None]()
    for at, record in enumerate(records):
        removed.append(record is None and bool(ids))
        if not isinstance(record, abc.Mapping) and not removed[at]:
            raise BadChangeError(at, f"expected an id and attributes by name, not a {type(record).__name__}")
        fields = dict(_flattened(record or {}))
        if (names := tuple(fields)) not in id_fields:
            id_fields[names] = _id_field(names, mapping, key)
        own = fields.pop(id_fields[names] or "", None)
        found.append(ids[at] if ids and ids[at] else own)
        if found[at] is None:
            raise BadChangeError(at, f"no {key} id among {listed(names)}")
        for name, value in fields.items():
            if columns.setdefault(attribute_name(name), {}).setdefault(at, value) is not value:
                raise BadChangeError(at, f"two fields mean {attribute_name(name)!r}: rename one")
        if len(columns) > MAX_ATTRIBUTES:
            raise BadChangeError(at, f"there may be {MAX_ATTRIBUTES} attributes")
    texts = {}
    for name, values in columns.items():
        given = np.zeros(len(found), np.bool_)
        given[list(values)] = True
        column = _texts(name, list(map(values.get, range(len(found)))), mapping)
        texts[name] = pc.if_else(to_arrow(given), column, pa.nulls(len(found), TEXT))
    return Changes(_ids(found, mapping), table_of(texts, len(found)), np.array(removed, np.bool_))


def changes_of_columns(columns: list[tuple[str, Any]], mapping: Mapping, key: Key) -> Changes:
    """Each column is a name, and an Arrow array or a list. One without a name, such as a saved index, is not read."""
    names = [name for name, _ in columns]
    field = id_column(names, mapping, key)
    if len(columns) > MAX_ATTRIBUTES + 1:
        raise InputError(f"there may be {MAX_ATTRIBUTES} attributes, not {len(columns) - 1}")
    plain = [name for name in map(attribute_name, names) if name]
    if twice := next((name for name in plain if plain.count(name) > 1), None):
        raise InputError(f"two columns mean {twice!r}: rename one")
    ids = _ids(dict(columns)[field], mapping)
    given = {attribute_name(name): values for name, values in columns if name != field and name.strip()}
    texts = {name: _texts(name, values, mapping) for name, values in given.items() if name != "__index_level_0__"}
    return Changes(ids, table_of(texts, len(ids)), np.zeros(len(ids), np.bool_))


def _flattened(record: abc.Mapping[Any, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and depth < MAX_NESTING:
            yield from _flattened(value, f"{prefix}{name}.", depth + 1)
        else:
            yield f"{prefix}{name}", value


def _ids(values: Any, mapping: Mapping) -> pa.LargeStringArray:
    ids = texts_of(column_of(values) if isinstance(values, list) else values)
    lengths = lengths_of(ids, mapping.placeholders)
    _refuse(lengths == 0, "no id")
    _refuse(lengths > MAX_ID_BYTES, f"an id is longer than {MAX_ID_BYTES} bytes")
    return ids


def _texts(name: str, values: Any, mapping: Mapping) -> pa.LargeStringArray:
    """One attribute's values, checked, with "" for none."""
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"an attribute's name must be 1 to {MAX_NAME} printable characters, not {name[:MAX_NAME]!r}")
    try:
        texts = _as_text(values)
    except (InputError, UnicodeError) as error:
        raise InputError(f"cannot use the attribute {name!r}: {error}") from None
    has_type = name == "hidden" or name in DEGREES
    lengths = lengths_of(texts, tuple(text for text in mapping.placeholders if has_type or text not in GAPS))
    _refuse(lengths > MAX_VALUE_BYTES, f"{name!r} is longer than {MAX_VALUE_BYTES:,} bytes")
    if name == "hidden":
        _refuse((lengths > 0) & ~attributes.says(texts, TRUE + FALSE), "'hidden' must be true or false", texts)
        texts = to_arrow(attributes.says(texts, TRUE)).cast(TEXT)
    elif name in DEGREES:
        texts = pc.replace_substring(texts, ",", ".")
        is_sound = abs(attributes.numbers_of(texts)) <= DEGREES[name]
        _refuse((lengths > 0) & ~is_sound, f"{name!r} must be a number of degrees", texts)
    return pc.if_else(to_arrow(lengths > 0), texts, EMPTY)


def _as_text(values: Any) -> pa.LargeStringArray:
    if not isinstance(values, list):
        if pa.types.is_floating(values.type):
            values = pc.if_else(to_arrow(to_numpy(pc.is_finite(values))), values, pa.nulls(len(values), values.type))
        if pa.types.is_floating(values.type) or pa.types.is_integer(values.type) or values.type in (TEXT, pa.string()):
            return pc.utf8_trim_whitespace(values.cast(TEXT)).fill_null(EMPTY)
        values = values.to_pylist()
    return strings(list(map(text_of_value, values)))


def _refuse(faulty: NDArray[np.bool_], detail: str, texts: pa.LargeStringArray | None = None) -> None:
    if faulty.any():
        at = int(faulty.argmax())
        raise BadChangeError(at, detail if texts is None else f"{detail}, not {texts[at].as_py()[:40]!r}")
