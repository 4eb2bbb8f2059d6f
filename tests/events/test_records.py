import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.events.reading import plain
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.records import MAX_RECORD_BYTES, Reason, RecordDecoder

GOOD = b'{"session_id": "s", "item_id": 1, "ts": 1767225600000}'
GOOD_EVENT = ("s", "1", 1767225600000)


def decode(values, **mapping):
    decoded = RecordDecoder(Mapping(**mapping)).decode(values)
    return plain(decoded.batches), [(reject.index, reject.reason) for reject in decoded.rejects]


def encoded(*documents):
    return [json.dumps(document).encode() for document in documents]


def test_every_shape_keeps_its_place_in_the_stream():
    values = encoded(
        {"SessionId": 1, "SKU": 42.0},
        ["a", 2],
        {"session_id": "s", "items": [3, "4"]},
        [{"session": 2, "item": "b"}, {"session": 3, "item": 12345678901234567890123}],
        {"session": 4, "ts": 5, "events": [{"aid": 1, "ts": 1659304800025}, {"aid": 2}]},
        {"batch": [{"session": 5, "products": [{"sku": "c"}]}, ["d"], ["e"]]},
        {"session": 6, "item_id": "own", "items": ["shown"]},
    )
    assert decode(values) == (
        [
            *(("1", "42", None), ["a", "2"], ["3", "4"], ("2", "b", None), ("3", "12345678901234567890123", None)),
            *(("4", "1", 1659304800025), ("4", "2", 5), ("5", "c", None), ["d"], ["e"], ("6", "own", None)),
        ],
        [],
    )


def test_mapped_fields_may_be_nested():
    values = encoded({"v": 1, "properties": {"id": 7}}, {"v": 1, "properties": 7}, {"v": 2, "properties.id": 8})
    expected = [("1", "7", None), ("2", "8", None)], [(1, Reason.NO_ITEM)]
    assert decode(values, item="properties.id", session="v") == expected


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, Reason.NULL_RECORD),
        (b"", Reason.NULL_RECORD),
        (GOOD + b" " * MAX_RECORD_BYTES, Reason.TOO_LARGE),
        (b"[" * 200_000, Reason.TOO_DEEP),
        (b'{"session": 1, "item": "\xff"}', Reason.INVALID_UTF8),
        (GOOD[:-1], Reason.MALFORMED),
        (GOOD + GOOD, Reason.MALFORMED),
        (b"7", Reason.NO_ITEM),
        (b'{"session": 1, "item": true}', Reason.NO_ITEM),
        (b'{"session": 1, "item": 1e30}', Reason.NO_ITEM),
        (b'{"session": 1, "item": {"sku": 1}}', Reason.NO_ITEM),
        (b"[[[[[1]]]]]", Reason.NO_ITEM),
        (b'{"session": "undefined", "item": 1}', Reason.NO_SESSION),
        (b'{"session": "%s", "items": [%s1]}' % (b"s" * 500_000, b"1," * 20_000), Reason.LONG_ID),
        (b'{"session": "%s", "items": [%s1]}' % (b"s" * 500, b"1," * 100_000), Reason.TOO_LARGE),
        (b'{"session": 1, "item": 1, "ts": "soon"}', Reason.BAD_TIME),
        (b'{"session": 1, "item": 1, "ts": {"seconds": 1767225600}}', Reason.BAD_TIME),
        (b'{"session": 1, "item": 1, "ts": 1e30}', Reason.BAD_TIME),
        (b'{"session": 1, "item": 1, "date": "2026-01-01", "time": "25:61"}', Reason.BAD_TIME),
        (b'{"session": 1, "item": 1, "ts": "1/2/2024"}', Reason.BAD_TIME),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_costs_only_itself(value, reason):
    assert decode([GOOD, value, GOOD, value]) == ([GOOD_EVENT] * 2, [(1, reason), (3, reason)])


@pytest.mark.parametrize("nobody", [None, "", "null", "undefined", "NA", "None", "Unknown", "anonymous", "-", -1])
def test_placeholders_are_no_session_and_no_user(nobody):
    values = encoded({"session": nobody, "user": nobody, "item": 1}, {"session": nobody, "user": 7, "item": 1})
    assert decode(values) == ([("\x1f7", "1", None)], [(0, Reason.NO_SESSION)])


def test_a_word_for_nobody_may_be_an_item_or_by_choice_a_session():
    assert decode(encoded({"session": 0, "item": "guest"})) == ([("0", "guest", None)], [])
    assert decode(encoded({"session": "guest", "item": 1}), placeholders=["null"]) == ([("guest", "1", None)], [])


def test_nanoseconds_may_come_as_a_float():
    assert decode(encoded({"session": "s", "item": 1, "ts": 1767225600e9})) == ([GOOD_EVENT], [])


def test_a_bad_event_does_not_cost_its_record():
    assert decode([b"[%s, {}, 5, %s]" % (GOOD, GOOD)]) == ([GOOD_EVENT] * 2, [(0, Reason.NO_ITEM)])


NAMES = ["item_id", "ItemID", "sku", "session_id", "sid", "user", "ts", "date", "time", "events", "items", "x"]
VALUES = st.sampled_from(
    [None, True, 0, 7, 7.0, 0.5, -1, 2**70, 1767225600, 1767225600000, "", "NA", "é", "7", "2026-01-01"]
)
DOCUMENTS = st.recursive(
    VALUES | st.fixed_dictionaries({"sid": VALUES, "sku": VALUES}),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), VALUES | inner, max_size=6),
    max_leaves=12,
)
RECORDS = DOCUMENTS.map(lambda document: json.dumps(document).encode()) | st.binary(max_size=8) | st.none()


@settings(max_examples=200)
@given(st.lists(RECORDS, max_size=6))
def test_the_result_does_not_depend_on_which_records_share_a_batch(values):
    alone = [decode([value]) for value in values]
    events = [event for found, _ in alone for event in found]
    rejects = [(index, reason) for index, (_, found) in enumerate(alone) for _, reason in found]
    assert decode(values) == (events, rejects)
