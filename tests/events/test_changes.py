"""Attributes from tables, dicts, files and records, as the catalogue then holds them."""

import datetime
import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from w2v_stream.attributes import MAX_ATTRIBUTES
from w2v_stream.errors import InputError
from w2v_stream.events.change_files import read_changes
from w2v_stream.events.change_records import decode_changes, records_of
from w2v_stream.events.changes import changes_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.learning.catalogue import Catalogue
from w2v_stream.native.arrow import strings
from w2v_stream.native.hashing import fingerprints

RECORDS = [
    {"Listing ID": 1, "Price": 1200.5, "Zip": "007", "Latitude": 1.5, "lng": -2, "Hidden": True, "Land": "NA"},
    {"Listing ID": 2, "Price": None, "Zip": "750", "Latitude": 3.0, "lng": 4, "Hidden": False, "Land": "FR"},
]
HELD = [
    {"price": 1200.5, "zip": "007", "lat": 1.5, "lon": -2, "hidden": True, "land": "NA"},
    {"price": None, "zip": "750", "lat": 3, "lon": 4, "hidden": False, "land": "FR"},
]
FILES = {
    "plain.csv": "id,price,zip,lat,lon,hidden,land\n1,1200.5,007,1.5,-2,1,NA\n2,NA,750,3,4,0,FR\n",
    "shown.csv": ',id,price,zip,lat,lon,hidden,land\n0,1,"$1,200.50",007,1.5,-2,t,NA\n1,2,,750,3,4,f,FR\n',
    "excel.csv": "\ufeffID;Price;Zip;Lat;Lon;Hidden;Land\r\n1;1.200,5;007;1,5;-2;Yes;NA\r\n2;;750;3;4;NO;FR\r\n",
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps(RECORDS),
}


def held(changes, ids=("1", "2")):
    catalogue = Catalogue(100)
    catalogue.update(changes)
    return catalogue.attributes(fingerprints(strings(ids))).to_pylist()


def indexed(records):
    return pd.DataFrame(records).set_index("Listing ID")


@pytest.mark.parametrize("shape", [list, iter, pa.Table.from_pylist, pl.DataFrame, pd.DataFrame, indexed])
def test_every_kind_of_table_gives_the_same(shape):
    assert held(changes_of(shape(RECORDS), Mapping())) == HELD


@pytest.mark.parametrize("name", [*FILES, "table.parquet"])
def test_every_kind_of_file_gives_the_same_and_so_does_its_topic(name, tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "table.parquet")
    if name in FILES:
        (tmp_path / name).write_bytes(FILES[name].encode())
    changes = read_changes(tmp_path / name, Mapping())
    keys, values = zip(*((k.encode(), json.dumps(v).encode()) for k, v in records_of(changes, "item")), strict=True)
    assert held(changes) == held(decode_changes(keys, values, Mapping(), "item")[0]) == HELD


@pytest.mark.parametrize("row", ["1;2,5;1.200", "1;2.5;1,200"])
def test_one_column_shows_the_decimal_mark_of_the_others(row, tmp_path):
    (path := tmp_path / "items.csv").write_text(f"id;stars;price\n{row}\n")
    assert held(read_changes(path, Mapping()), ["1"]) == [{"stars": 2.5, "price": 1200}]


def test_mixed_nested_and_dated_values():
    day = datetime.datetime(2026, 1, 31)
    records = [{"id": 1, "price": 12, "host": {"id": 2**60}, "since": day}, {"id": 2, "price": "12.5"}]
    assert held(changes_of(records, Mapping())) == [
        {"price": 12, "host.id": str(2**60), "since": "2026-01-31"},
        {"price": 12.5, "host.id": None, "since": None},
    ]


def test_the_id_is_the_named_field_or_a_usual_one():
    assert changes_of({"ref": "r", "id": 1}, Mapping(item="ref")).ids.to_pylist() == ["r"]
    assert changes_of({"product": "Tent", "id": 1}, Mapping(item="properties.sku")).ids.to_pylist() == ["1"]
    assert changes_of({"item_id": 1, "user_id": 2}, Mapping(), "user").ids.to_pylist() == ["2"]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"price": 1}, "index 1: no item id among 'price'"),
        ({"id": "null"}, "index 1: no id"),
        ({"id": 1, "hidden": "maybe"}, "'hidden' must be true or false, not 'maybe'"),
        ({"id": 1, "lat": 91}, "'lat' must be a number of degrees"),
        ({"id": 1, "lat": 1, "Latitude": 2}, "two fields mean 'lat'"),
        ({"id": 1, "rooms": [{"beds": 1}]}, "attribute 'rooms'"),
        ({"id": 1, "text": "x" * 20_000}, "'text' is longer"),
        ({"id": 1, "a\x1b": 1}, "printable"),
        ({"id": 1} | {f"a{n}": n for n in range(MAX_ATTRIBUTES + 1)}, f"{MAX_ATTRIBUTES} attributes"),
        ("L1", "not a str"),
    ],
)
def test_a_bad_row_refuses_all(record, message):
    with pytest.raises(InputError, match=message):
        changes_of([{"id": 0}, record], Mapping())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,lat\n1,2\n2,north\n", "line 3: 'lat'"),
        ("id,a\n1,2\n2,3,4\n", "line 3: 3 cells"),
        ("name,a\nx,2\n", "no item id among 'name', 'a'"),
        ("id,a,A\n1,2,3\n", "two columns mean 'a'"),
        ('id,price\n1,"1,200"\n', "thousands or decimals"),
        ('{"id": 1}\n\n{"id": 2, "hidden": 7}\n', "line 3: 'hidden'"),
        ('{"id": 1}\n{"id": \n', "line 2"),
        ("", "lists no item"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message, tmp_path):
    (tmp_path / "items").write_text(text)
    with pytest.raises(InputError, match=message):
        read_changes(tmp_path / "items", Mapping())


def test_a_bad_record_costs_only_itself():
    records = [
        (b"1", b'{"a": 1}'),
        (b"2", b'{"a": 2, "lat": 200}'),
        (b'{"id": 3}', None),
        (None, b'{"item_id": 4}'),
        (None, None),
        (b"5", b"null"),
        (b"\xff", b"{}"),
        (b'"6"', b"{}"),
    ]
    changes, skipped = decode_changes(*zip(*records, strict=True), Mapping(), "item")
    assert changes.ids.to_pylist() == ["1", "3", "4", "6"]
    assert changes.removed.tolist() == [False, True, False, False]
    assert sorted(skipped) == [1, 4, 5, 6]
    assert "'lat'" in skipped[1]
