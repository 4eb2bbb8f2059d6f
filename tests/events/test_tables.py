import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count, islice

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.events.reading import plain
from w2v_stream.errors import InputError
from w2v_stream.events.ids import MAX_ID_BYTES, lengths_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.tables import PIECE, SkippedEventsWarning, batches_of
from w2v_stream.native.arrow import strings

pytestmark = pytest.mark.filterwarnings("error")
T = 1_710_408_600_000  # 2024-03-14 09:30 UTC


def dicts(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


every_source = pytest.mark.parametrize("source", [pl.DataFrame, pd.DataFrame, pa.table, dicts])


def read(source, **mapping):
    return plain(batches_of(source, Mapping(**mapping)))


@every_source
@pytest.mark.parametrize("ids", [[42, 7], [42.0, 7.0], ["42", "7"], [Decimal(42), Decimal(7)]])
def test_an_id_is_the_same_whatever_its_type(source, ids):
    table = source({"Session ID": ids, "productId": ids, "TIMESTAMP": [T, T + 1], "other": [[1], [2]]})
    assert read(table) == [("42", "42", T), ("7", "7", T + 1)]


@every_source
def test_text_ids_are_never_retyped(source):
    ids = ["042", "1e5", "42.0", "9223372036854775809", "é 漢\0", "x" * MAX_ID_BYTES]
    assert [item for _, item, _ in read(source({"session": ids, "item": ids}))] == ids


@every_source
@pytest.mark.parametrize("nothing", [None, "", "null", "undefined", "NA"])
def test_a_row_without_a_session_goes_to_its_user_but_not_to_a_session_of_that_name(source, nothing):
    rows = read(source({"session_id": ["7", nothing, nothing, nothing], "user_id": [1, 7, 7, 8], "item_id": [1] * 4}))
    session, user, same_user, other_user = (row[0] for row in rows)
    assert user == same_user
    assert len({session, user, other_user}) == 3


@every_source
def test_unusable_rows_are_reported_and_the_rest_is_kept(source):
    table = source({"session": ["a", "a", "null", "a", "a"], "item": ["1", None, "3", "x" * 513, "5"]})
    with pytest.warns(SkippedEventsWarning, match=r"3 events \(1 no_item, 1 no_session, 1 long_id\).*index 1"):
        assert read(table) == [("a", "1", None), ("a", "5", None)]


@pytest.mark.parametrize(
    "time",
    [
        *(T // 1000, T / 1000, T, T * 10**3, T * 10**6, str(T), str(T * 10**6), f"{T // 1000}.0"),
        *(datetime(2024, 3, 14, 9, 30), datetime(2024, 3, 14, 9, 30, tzinfo=UTC)),
        *("2024-03-14T09:30:00Z", "2024-03-14 10:30:00+01:00", "2024/03/14 09:30", "2024-03-14 09:30:00 UTC"),
        *("14.03.2024 09:30", "3/14/24 9:30 AM", "14/03/2024 09:30:00", "Thu, 14 Mar 2024 09:30:00 GMT"),
        *(20240314093000, "202403140930"),
    ],
)
@every_source
def test_times_in_every_form(source, time):
    assert read(source({"session": [1], "item": [1], "time": [time]})) == [("1", "1", T)]


def test_rarer_spellings_of_a_time():
    times = [
        *("2024-03-14 10:30:00 +0100", "2024-03-14 10:30:00.000 +01:00", "2024-03-14T10:30:00+01:00[Europe/Paris]"),
        *("2024-03-14 09:30:00,000", "2024.03.14 09:30", "2024/03/14 9:30 AM", "20240314T093000Z", f"{T // 1000},0"),
        *("14/Mar/2024:10:30:00 +0100", "Thu Mar 14 09:30:00 UTC 2024", "Mar 14, 2024, 9:30\u202fAM"),
        *("14.03.2024 09:30:00.000000001", "2024-03-14 05:30:00 America/New_York", "2024-03-14 09:30:00"),
    ]
    assert read([{"session": 1, "item": 1, "ts": time} for time in times]) == [("1", "1", T)] * len(times)


def test_a_named_order_holds_for_dates_with_points_too():
    assert read([{"session": 1, "item": 1, "ts": "01.02.1970"}], date_order="mdy") == [("1", "1", 86_400_000)]


def test_a_late_row_of_a_table_may_settle_the_order_of_day_and_month(monkeypatch):
    monkeypatch.setattr("w2v_stream.events.tables.PIECE", 1)
    assert read(pl.DataFrame({"user": [1, 1], "item": [1, 1], "date": ["2/1/1970", "13/1/1970"]}))[0][2] == 86_400_000


@pytest.mark.parametrize(("day", "unit"), [(20240314, None), ("2024-03-14", None), (45365, "excel")])
def test_a_date_may_be_a_number(day, unit):
    assert read([{"session": 1, "item": 1, "date": day, "time": "9:30 AM"}], time_unit=unit) == [("1", "1", T)]


def test_a_counter_is_no_date_and_a_word_is_no_time_of_day():
    assert read([{"session": 1, "item": 1, "ts": 20240314}]) == [("1", "1", 20240314)]
    assert read([{"session": 1, "item": 1, "date": "1970-01-01", "time_of_day": "evening"}]) == [("1", "1", 0)]


@pytest.mark.parametrize("clock", ["09:30:00", 34_200_000, T])
def test_a_date_and_a_time_of_day_are_joined(clock):
    assert read(pl.DataFrame({"user": [1], "item": [1], "date": [date(2024, 3, 14)], "time": [clock]}))[0][2] == T


@pytest.mark.parametrize(
    ("time", "unit", "expected"), [(1000, None, 1000), (1000, "s", 10**6), (25569.5, "excel", 432e5)]
)
def test_small_numbers_are_milliseconds_unless_told(time, unit, expected):
    assert read([{"session": 1, "item": 1, "ts": time}], time_unit=unit) == [("1", "1", expected)]


def test_pandas_columns_may_mix_types_have_gaps_or_be_the_index():
    frame = pd.DataFrame({"session": ["a"] * 3, "item": [42, "042", np.int8(7)], "unused": [{}, 1, "x"]})
    assert [row[1] for row in read(frame.set_index("session"))] == ["42", "042", "7"]
    with pytest.warns(SkippedEventsWarning):
        assert read(pd.DataFrame({"session": pd.Categorical(["a", "a"]), "item": [42, None]})) == [("a", "42", None)]


@every_source
def test_nested_fields_go_by_dotted_path(source):
    table = source({"who": [{"visit": "v"}], "what": [{"product": {"code": 5}}]})
    assert read(table, item="what.product.code", session="WHO.visit") == [("v", "5", None)]


def test_a_column_of_lists_holds_closed_sessions():
    assert read(pl.DataFrame({"session_id": [1, 2], "item_id": [[1, 2], [3]]})) == [["1", "2"], ["3"]]


@pytest.mark.parametrize("wrap", [list, iter, lambda lists: map(tuple, lists), lambda lists: map(np.array, lists)])
def test_lists_of_ids_are_closed_sessions(wrap):
    assert read(wrap([["a", "b"], [], [1, 2]])) == [["a", "b"], ["1", "2"]]


@pytest.mark.parametrize("wrap", [list, iter, np.array, pa.array, pl.Series, pd.Series])
def test_a_flat_list_is_one_session(wrap):
    assert read(wrap(["tent", "mat"])) == [["tent", "mat"]]


def test_an_endless_generator_is_read_in_pieces_even_if_it_reuses_its_list():
    def sessions():
        session = ["a", None]
        for session[1] in count():
            yield session

    (batch,) = islice(batches_of(sessions(), Mapping()), 1)
    assert len(batch) <= PIECE
    assert plain([batch])[:2] == [["a", "0"], ["a", "1"]]


def test_sessions_stay_whole_across_pieces():
    sessions = [["a"] * (PIECE - 1), ["b"] * (2 * PIECE), ["c"]]
    assert read(sessions) == read(iter(sessions)) == sessions


@pytest.mark.parametrize("empty", [[], [[]], pl.DataFrame({"session": [], "item": []})])
def test_nothing_to_learn_is_no_error(empty):
    assert read(empty) == []


@pytest.mark.parametrize(
    ("source", "mapping", "message"),
    [
        ("clicks.csv", {}, "cannot learn from a str"),
        ({"session": [1], "item": [1]}, {}, "cannot learn from a dict"),
        (pa.table({"session": [1], "thing": [1]}), {}, "'session', 'thing'.*--item"),
        (pa.table({"item": [1]}), {}, "--session or --user"),
        (pa.table({"session": [1], "item": [1]}), {"time": "when"}, "no column 'when'"),
        (pa.table([[1], [1], [2]], ["session", "item", "item"]), {}, "two columns"),
        (pa.table({"session": [1], "item": [2.0**60]}), {}, "lose digits"),
        (pd.DataFrame({"user": [1], "item": [1], "Tag": pd.to_datetime(["2024-03-14"])}), {}, "may be in 'Tag'"),
        ([{"session": 1, "thing": 1}], {}, "no usable event"),
        ([{"session": 1, "item": 1, "ts": "1/2/2024"}], {}, "--date-order"),
        ([{"session": 1, "item": 1, "ts": 45354.75}], {}, "--time-unit"),
    ],
)
def test_mistakes_name_their_cause(source, mapping, message):
    with pytest.raises(InputError, match=message):
        read(source, **mapping)


@given(st.lists(st.text() | st.sampled_from(Mapping().placeholders)), st.integers(0, 3))
def test_only_placeholders_lose_their_length(texts, skip):
    placeholders, column = Mapping().placeholders, strings(texts)[skip:]
    assert column.to_pylist() == texts[skip:]
    expected = [0 if text in placeholders else len(text.encode()) for text in texts[skip:]]
    assert lengths_of(column, placeholders).tolist() == expected


def test_reading_does_not_import_pandas(tmp_path):
    (tmp_path / "log.csv").write_text("user,item,time\n1,2.0,2024-03-14\n1,,1\n\n1,3.0,13/1/2020\n")
    script = """
import sys, polars
from w2v_stream.events import files, mapping, records, tables
m = mapping.Mapping()
list(tables.batches_of(polars.DataFrame({"user": [1, None], "item": [1.0, 2.0], "ts": [1, None]}), m))
list(tables.batches_of([["a", 1]], m))
records.RecordDecoder(m).decode([b'{"user": 1, "item": 1, "ts": "x"}', b"[1]"])
log = files.EventFiles(["log.csv"], m)
list(log.batches()), log.summary()
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
