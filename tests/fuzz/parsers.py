"""Each parser as a function of bytes, with sound inputs to start from. Only a W2VError may come out of one.

test_parsers.py runs them briefly, and `python -m tests.fuzz` for as long as it is told.
"""

import gzip
import io
import lzma
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from tests.events.reading import plain
from w2v_stream.attributes import typed
from w2v_stream.errors import W2VError
from w2v_stream.events.change_files import read_changes
from w2v_stream.events.change_records import decode_changes
from w2v_stream.events.formats import rows_of_file
from w2v_stream.events.ids import MAX_ID_BYTES
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.records import RecordDecoder
from w2v_stream.events.rows import check
from w2v_stream.events.time_forms import TimeForms
from w2v_stream.native.arrow import strings
from w2v_stream.retrieval.conditions import Column, conditions_of, where_of
from w2v_stream.storage import archive, blocks
from w2v_stream.storage.exchange.files import read_vectors

PARSERS = {}  # name: the function and its sound inputs
_FOLDER = tempfile.TemporaryDirectory()
_GOOD, _GOOD_EVENT = b'{"session": "s", "item": 1, "ts": 5}', ("s", "1", 5)
_CSV = b'user,item,date,time,event,dwell\n1,42.0,14/3/24,9:30,buy,1.5\n"a\nb",7.0,,,,\n'
_ARRAYS = {"a": np.arange(6, dtype=np.float32).reshape(2, 3), "b": np.zeros(9, np.uint8)}
_MANIFEST, _BLOCKS = blocks.split("about", _ARRAYS, compressed={"b"})
_COLUMNS = [Column(typed(strings(texts))) for texts in (["1", "2.5"], ["true", "false"], ["2026-01-31", "\x1fa\x1fb"])]


def parser(*seeds):
    return lambda function: PARSERS.setdefault(function.__name__, (function, seeds))[0]


def run(name, data):
    with suppress(W2VError):
        PARSERS[name][0](data)


def _saved(data, name="file"):
    (path := Path(_FOLDER.name, name)).write_bytes(data)
    return path


def _zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as packed:
        packed.writestr(zipfile.ZipInfo("log.csv"), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _archived():
    archive.write(path := _saved(b""), "about", _ARRAYS)
    return path.read_bytes()


def _between_good_records(record, **mapping):
    try:
        decoded = RecordDecoder(Mapping(**mapping)).decode([_GOOD, record, _GOOD])
    except W2VError as error:
        raise AssertionError("one record cost its batch") from error
    events = plain(decoded.batches)
    assert events[0] == events[-1] == _GOOD_EVENT
    assert [reject.index for reject in decoded.rejects] in ([], [1])
    return events[1:-1]


def _read_events(path):
    forms = TimeForms(Mapping(), list)
    for rows, _ in rows_of_file(path, Mapping()):
        check(rows, forms.mapping_for(rows)).events.items.validate(full=True)


@parser(
    b'{"user": 7, "ts": 1.5e9, "events": [{"sku": "a", "event": "buy", "dwell": 2}, {"query": " q"}, ["b", 3]]}',
    b'[{"sid": "s", "items": [1, 2.0], "type": 3, "date": "2024-03-14", "time": "09:30"}, null, [[true]]]',
)
def records(data):
    _between_good_records(data, min_dwell_seconds=1, dwell_unit="s")


@parser(
    *(b"2024-03-14T09:30:05.123+01:00", b"2024-03-14 09:30 Europe/Paris", b"3/14/24 9:30 PM", b"1.7e+12", b"20240314"),
    *(b"Thu, 14 Mar 2024 09:30:00 GMT", b"14/Mar/2024:09:30:05 +0100", b"2024-03-14|9:30 PM", b"45365|09:30:05.5"),
)
def times(data):
    date, _, clock = data.decode(errors="replace").partition("|")
    record = msgspec.json.encode({"session": 1, "item": 1, "date": date, "time": clock})
    _between_good_records(record, date_order="mdy")
    RecordDecoder(Mapping(time_unit=("s", "ns", "excel", "ymd")[len(data) % 4])).decode([record])


@parser(b"007", b"-12345678901234567890", b"42.0", "é\0".encode())
def ids(data):
    _between_good_records(b'{"session": %s, "item": %s}' % (data, data))
    text = data.decode(errors="replace")
    is_id = 0 < len(text.encode()) <= MAX_ID_BYTES and text not in Mapping().placeholders
    assert _between_good_records(msgspec.json.encode({"session": 1, "item": text})) == [("1", text, None)] * is_id


@parser(_CSV, b"Title\n\n" + _CSV.replace(b",", b"::"), b"sid;sku;date\r\n1;2;20240314\r\n", b"[%s]" % _GOOD)
def event_files(data):
    _read_events(_saved(data))


@parser(b"\0" + gzip.compress(_CSV, mtime=0), b"\1" + lzma.compress(_CSV, preset=0), b"\2" + _zipped(_CSV))
def packed_files(data):
    _read_events(_saved(data[1:], "file" + (".gz", ".xz", ".zip")[sum(data[:1]) % 3]))


@parser(b'id;price;lat;hidden\n1;"1.200,5";1,5;yes\n2;$3;;0\n', b'{"id": 1, "a": {"b": [1, "c"]}}\n{"id": 2}\n')
def catalogue_files(data):
    read_changes(_saved(data), Mapping())


@parser(b'{"id": 3}|{"lat": 1.5, "hidden": true, "host": {"tags": ["a", 2]}}', b'|{"sku": 1e3, "Price": null}', b"7|")
def change_records(data):
    key, _, value = data.partition(b"|")
    changes, skipped = decode_changes([b"a", key, b"b"], [b'{"x": 1}', value or None, None], Mapping(), "item")
    assert changes.ids.to_pylist()[:: len(changes) - 1] == ["a", "b"]
    assert len(changes) + len(skipped) == 3


@parser(b"2 2\na 1 -2.5e-3\n\xc3\xa9 0 1\n", b"a 1 2\r\nb 3 4")
def text_vectors(data):
    vectors = read_vectors(_saved(data))
    vectors.ids.validate(full=True)
    assert len(vectors.ids) == len(vectors.matrix) > 0
    assert np.isfinite(vectors.matrix).all()


@parser(b"2 3\na %s\nb %s" % tuple(map(bytes, _ARRAYS["a"])))
def binary_vectors(data):
    text_vectors(data)


@parser(b"a=1..2.5|a=true", b"a=2026-01-31..", b'{"a": [{"min": 1, "lt": "2e+3"}, "b", true], "B c": 1.5}')
def filters(data):
    for condition in conditions_of(where_of(data.decode(errors="surrogateescape").split("|")) or {}):
        for column in _COLUMNS:
            assert len(column.meets(condition, np.arange(2))) == 2
            with suppress(W2VError):
                column.check(condition)


@parser(_archived())
def archives(data):
    _, arrays = archive.read(_saved(data), blocks.Manifest[str])
    np.testing.assert_equal(arrays, _ARRAYS)


@parser(b"\n".join([msgspec.json.encode(_MANIFEST), *_BLOCKS]))
def redis_blocks(data):
    manifest, *stored = data.split(b"\n")
    blocks.join(blocks.decode(manifest, blocks.Manifest[str], "here"), stored, "here")
