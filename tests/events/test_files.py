import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.events.reading import plain
from w2v_stream.errors import InputError
from w2v_stream.events import text
from w2v_stream.events.files import EventFiles
from w2v_stream.events.mapping import Mapping

HEADER = "session_id,item_id,ts,title\n"
BODY = "s2,007,1700000002,b\ns1,1e5,1700000001,a\ns1,9223372036854775809,1700000002,c\n"
CSV = HEADER + BODY
EVENTS = [("s1", "1e5", 1700000001000), ("s2", "007", 1700000002000), ("s1", "9223372036854775809", 1700000002000)]
ROWS = list(csv.DictReader(io.StringIO(CSV)))
JSON_LINES = "".join(f"{json.dumps(row)}\n" for row in ROWS)


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("log.csv", data)
    return buffer.getvalue()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    def write(content, name="log.csv", **mapping):
        path = tmp_path_factory.mktemp("log") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return EventFiles([path], Mapping(**mapping))

    return write


SAME = {
    "it's [a] *.csv": CSV,
    "semicolons.csv": "sep=;\n" + CSV.replace(",", ";"),
    "tabs.tsv": CSV.replace(",", "\t"),
    "colons.dat": CSV.replace(",", "::"),
    "padded.csv": CSV.replace(",", " , "),
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r").rstrip(),
    "titled.csv": "[Clicks], by item\n,,,\n\n" + HEADER.upper() + BODY.replace("\n", "\n\n,,,\n"),
    "joined.csv": HEADER + BODY.replace("\n", "\n" + HEADER),
    "short-rows.csv": CSV.replace(",b\n", "\n"),
    "quotes.csv": CSV.replace(",b\n", ',"two\nlines, ""b"""\n').replace(",a\n", ',12" pan\n'),
    "open-quote.csv": CSV.replace(",b\n", ',"b\n'),
    "open-quote-at-the-end.csv": CSV.replace(",c\n", ',"c\n'),
    "latin-titles.csv": CSV.replace(",b\n", ",é\n").encode("cp1252"),
    "log.csv.gz": gzip.compress(CSV.encode()),
    "log.csv.bz2": bz2.compress(CSV.encode()),
    "log.csv.xz": lzma.compress(CSV.encode()),
    "log.zip": zipped(CSV),
    "log.jsonl.zst": pa.compress(JSON_LINES.encode(), "zstd", asbytes=True),
    "lines.json": "\ufeff\n" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=1),
    "long-cell.csv": CSV.replace(",b\n", f",{'b' * 200_000}\n,,,\n"),
    "stray-then-sound-quote.csv": CSV.replace(",b\n", ',"b\n').replace(",c\n", ',"two\nlines"\n'),
    "pretty.json": json.dumps({"events": ROWS}, indent=2),
    "log.pq": parquet(ROWS),
    "nested.parquet": parquet([{"events": ROWS}]),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them_give_the_same_events_in_time_order(log, name):
    files = log(SAME[name], name)
    assert plain(files.batches()) == EVENTS
    assert files.skipped == 0


@pytest.mark.parametrize("content", [BODY, CSV])
def test_columns_go_by_number_too(log, content):
    assert plain(log(content, session=1, item=2, time=3).batches()) == EVENTS


@pytest.mark.parametrize(("column", "mapping"), [("signup_date", {"time": ""}), ("dwell_time", {}), ("lat", {})])
def test_a_log_needs_no_time(log, column, mapping):
    assert plain(log(f"session,item,{column}\ns,1,2\n", **mapping).batches()) == [("s", "1", None)]


def test_other_encodings_are_read_when_named(log):
    assert plain(log(CSV.encode("utf-16"), encoding="utf-16").batches()) == EVENTS


@pytest.mark.parametrize(("written", "read"), [(["42.0", "7.0"], ["42", "7"]), (["1.0", "1.1"], ["1.0", "1.1"])])
def test_integers_that_were_written_as_floats_are_restored(log, written, read):
    content = "user,item\nu,\n" + "".join(f"u,{item}\n" for item in written)
    assert [item for _, item, _ in plain(log(content).batches())] == read


def test_floats_may_start_far_into_a_file(log, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 64)
    start = "user,item\n" + "u,42\n" * 50
    assert log(start + "u,42.0\n").summary()["items"] == 1
    with pytest.raises(InputError, match="rounded"):
        len(log(start + "u,1.2345678901234568E18\n"))


def test_a_late_row_may_settle_the_order_of_day_and_month(log, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 64)
    assert log("user,item,date\n" + "u,1,2/1/1970\n" * 50 + "u,1,13/1/1970\n").summary()["first_ts"] == 86_400_000


def test_skipped_rows_are_counted_with_their_lines(log, caplog):
    content = f'Report\n{HEADER}\ns,1,1,"two\nlines"\ns,,2,x\nNA,1,3,x\ns,1,soon,x\ns,1,4,x,y\ns,2,5,x\n'
    summary = log(content).summary()
    assert (summary["events"], summary["sessions"], summary["items"], summary["skipped"]) == (2, 1, 2, 4)
    lines = [(example["line"], example["reason"]) for example in summary["skipped_examples"]]
    assert lines == [(6, "no_item"), (7, "no_session"), (8, "bad_time"), (9, "malformed")]
    assert "log.csv:8: cannot read the time 'soon'" in caplog.text


def test_bad_json_lines_are_counted_with_their_lines(log):
    content = b"{\n\n" + JSON_LINES.encode() + b'"\xff"\n' + b"[" * 5_000_000 + b"\n{}"
    summary = log(content, "log.jsonl").summary()
    lines = [(example["line"], example["reason"]) for example in summary["skipped_examples"]]
    assert lines == [(1, "malformed"), (6, "invalid_utf8"), (7, "too_large"), (8, "no_item")]
    assert summary["events"] == 3


def test_lists_of_ids_stay_separate_sessions(log):
    (table,) = log('[1, 2]\n[1]\n{"session": "s", "items": [3], "ts": 9}\n', "log.jsonl").tables()
    first, same, second, named = table["session_id"].to_pylist()
    assert first == same != second
    assert named == "s"
    assert table["ts"].to_pylist() == [None, None, None, 9]


def test_several_files_are_one_log(tmp_path):
    (tmp_path / "a.csv").write_text("session,item,ts\ns,late,9\ns,untimed,\ns,first,1\n")
    (tmp_path / "b.jsonl").write_text('{"sid": "s", "sku": "second", "time": 1}')
    (tmp_path / "empty.csv").touch()
    events = plain(EventFiles(sorted(tmp_path.iterdir()), Mapping()).batches())
    assert [item for _, item, _ in events] == ["first", "second", "late", "untimed"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no usable event"),
        ("a.csv", HEADER, "no usable event"),
        ("a.csv", "Title\nsession;thing\n1;2\n", "'session', 'thing'.*--item"),
        ("a.csv", BODY, "no header.*--item"),
        ("a.csv", "user,item,date\n1,2,12/1/2010\n", "--date-order"),
        ("a.csv", "user,item,ts\n1,2,1.43322E+12\n", "time 1.43322E.12 was rounded"),
        ("a.csv", "user,item,updates,seenAt\n1,2,3,4\n", "may be in 'seenAt': name it with --time"),
        ("a.jsonl", '{"user": 1, "item": 2, "meta": {"sent_time": 3}}', "may be in 'meta.sent_time'"),
        ("a.csv", "user;item;Bestelldatum\n\n1;2;14.03.2024 09:30\n", "may be in 'Bestelldatum'"),
        ("a.jsonl", '{"user": 1, "item": 2, "fecha": "2024-03-14T09:30:00Z"}', "may be in 'fecha'"),
        ("a.parquet", parquet([{"user": 1, "item": 2, "jour": date(2024, 3, 14)}]), "may be in 'jour'"),
        ("a.csv", "user,item,date\n1,2,45365\n", "--time-unit excel"),
        ("a.parquet", parquet([{"user": 1, "item": 2, "ts": {"seconds": 3}}]), "--time ts.seconds"),
        ("a.zip", zipped(CSV).replace(b"\x14\0\0\0", b"\x14\0\1\0"), "password"),
        ("a.csv", "user,item\n1,9.22337E+18\n", "rounded"),
        ("a.csv", "user,item\n1,é\n".encode("cp1252"), "--encoding"),
        ("a.csv", CSV.encode("utf-16"), "--encoding"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-12], "a.csv.gz"),
        ("a.parquet", parquet(ROWS)[:-12], "a.parquet"),
        ("a.json", json.dumps(ROWS, indent=1)[:-12], "neither JSON"),
        ("a.jsonl", '{"user": 1, "properties": {"id": 2}}', "--item.*'properties.id'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_names_its_cause(log, name, content, message):
    with pytest.raises(InputError, match=message):
        len(log(content, name))


IDS = st.text('ab,;"\n é', min_size=1, max_size=5).map(lambda middle: f"<{middle}>")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(IDS, IDS, st.integers(0, 5)), min_size=1, max_size=30),
    st.sampled_from(",;\t"),
    st.integers(20, 200),
)
def test_any_written_table_is_read_back_stably_sorted_wherever_its_blocks_end(log, rows, separator, block):
    csv.writer(buffer := io.StringIO(), delimiter=separator).writerows([("session", "item", "ts"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK", block)
        assert plain(log(buffer.getvalue()).batches()) == sorted(rows, key=lambda row: row[2])


PARTS = [HEADER, "s,1,2,x\n", *',;\t"\n\r\0{}[] ', "::", "1", "1/2/03", "2020-01-01", "\udcff", '{"user":1,"item":']


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PARTS), max_size=20), st.sampled_from(["a.csv", "a.jsonl", "a"]), st.booleans())
def test_any_bytes_give_events_or_a_clear_error(log, parts, name, numbered):
    files = log("".join(parts).encode(errors="surrogateescape"), name, **{"item": 2, "user": 1} if numbered else {})
    try:
        events = plain(files.batches())
    except InputError:
        return
    assert len(events) == len(files) > 0


def test_a_shops_names_for_orders_are_recognised(log):
    found = log("Order Number;Customer No.;Item No.\n#1001;7;007\n").summary()["mapping"]
    assert found == {"session": "Order Number", "user": "Customer No.", "item": "Item No."}


def test_the_largest_session_shows_an_unknown_placeholder(log):
    assert log("user,item\n7,a\n0,a\n0,b\n").summary()["largest_session"] == {"id": "0", "events": 2}
