import json
from collections import Counter
from datetime import timedelta

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream import Item2Vec
from w2v_stream.cli import main
from w2v_stream.errors import InputError
from w2v_stream.events.batch import Sentences
from w2v_stream.events.files import EventFiles
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.names import ROLE_NAMES, default_role
from w2v_stream.events.records import RecordDecoder
from w2v_stream.events.roles import roles_or_views
from w2v_stream.events.tables import batches_of
from w2v_stream.runtime.feeds import FileFeed
from w2v_stream.runtime.settings import load_settings
from w2v_stream.storage.state import Progress

NAMES = {
    "view": "view, click, addtocart, add_to_wishlist, anything, 7, search_result_click, view_order_history, viewOrder, "
    "order_history, booking_started, start_booking, begin_checkout, booking request, bookmark, border, research, "
    "search for item, view_search_results, return_visit, clickout item, impression_click, track_order, Product Viewed",
    "conversion": "conversion, booking, Booked, PURCHASE, purchases, orders, transaction, Order Completed, buy, "
    "orderplaced, placeOrder, hotel-booking, checkout_completed, CompletePayment, purchase_v2, reservation.confirmed",
    "rejection": "rejection, declined, booking_rejected, BookingDeclined, host-denied, dislike, not_interested",
    "query": "query, search, Products Searched, search for destination, siteSearch",
    "ignored": "ignored, impression, Impressions, cancel, booking_cancelled, ORDERCANCELED, order_refunded, return, "
    "item_returned, remove_from_cart, removefromwishlist, Product Removed, unlike, view_item_list, payment_declined, "
    "Product List Viewed, purchase_failed, change of sort order, filter selection, search_result_impression",
}
LOG = """session_id,user_id,item_id,event,query,dwell_ms
s1,ann,,search,sea view,
s1,ann,a,click,sea view,45000
s1,ann,b,click,,800
s1,ann,c,impression,,
s1,ann,,sort,,
s1,ann,a,Click Out,,10
s2,,Paris,search,,
s2,,a,booking,,
"""


def told(batches):
    """Each event's item and role, and the user of a conversion or a rejection."""
    found = []
    for batch in batches:
        users = [""] * len(batch) if batch.users is None else batch.users.to_pylist()
        for item, role, user in zip(batch.items.to_pylist(), roles_or_views(batch), users, strict=True):
            found.append((item, ROLE_NAMES[role], user if ROLE_NAMES[role] in ("conversion", "rejection") else ""))
    return found


def decoded(events, mapping):
    return RecordDecoder(mapping).decode([json.dumps(event).encode() for event in events])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path / "log.csv"


@pytest.mark.parametrize("role", NAMES)
def test_default_roles(role):
    assert [name for name in NAMES[role].split(", ") if ROLE_NAMES[default_role(name)] != role] == []


EVENT = st.fixed_dictionaries(
    {
        "session_id": st.sampled_from(["s1", "s2"]),
        "user_id": st.sampled_from(["ann", "bob", "null", None]),
        "item_id": st.sampled_from(["a", "b", "undefined", None]),
        "event": st.sampled_from(["view", "booking", "declined", "search", "impression", "click out", "order", None]),
        "query": st.sampled_from(["loft", " ", None]),
        "dwell": st.sampled_from([0, 29.5, 30, -1, None]),
    }
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(EVENT, min_size=5, max_size=30))
@pytest.mark.filterwarnings("ignore:skipped")
def test_every_source_gives_the_same_roles(tmp_path_factory, events):
    events = [events[0] | {"item_id": "a", "event": "booking"}, *events]
    mapping = Mapping(conversions="click_out", views="ORDER", min_dwell_seconds=30, dwell_unit="s")
    named = {"booking": "conversion", "click out": "conversion", "declined": "rejection", "search": "query"}
    expected, left_out = [], Counter()
    for event in events:
        item, query = event["item_id"] in ("a", "b") and event["item_id"], event["query"] == "loft" and "loft"
        role = "query" if query and not item else named.get(event["event"], "view")
        if event["event"] == "impression":
            left_out["ignored"] += 1
        elif role == "view" and event["dwell"] in (0, 29.5):
            left_out["short"] += 1
        elif text := (role == "query" and query) or item:
            known = role in ("conversion", "rejection") and event["user_id"] in ("ann", "bob")
            expected.append((text, role, event["user_id"] if known else ""))

    records, counted = decoded(events, mapping), Counter()
    assert (told(records.batches), records.left_out) == (expected, left_out)
    assert len(records.rejects) == len(events) - len(expected) - left_out.total()
    assert (told(batches_of(pl.DataFrame(events), mapping, left_out=counted)), counted) == (expected, left_out)
    file = tmp_path_factory.mktemp("log") / "log.parquet"
    pq.write_table(pa.Table.from_pylist(events), file)
    files = EventFiles([file], mapping)
    assert (told(files.batches()), files.left_out, len(files)) == (expected, left_out, len(expected))

    # What `produce` sends gives the same, whichever of the two sides has the settings.
    for producer, learner in ((mapping, Mapping()), (Mapping(), mapping), (mapping, mapping)):
        sent = [event for table in EventFiles([file], producer).tables() for event in table.to_pylist()]
        assert told(decoded(sent, learner).batches) == expected


def test_no_view_is_short_until_a_time_and_its_unit_are_set(path):
    assert EventFiles([path], Mapping()).left_out == {"ignored": 2}
    assert EventFiles([path], Mapping(min_dwell_seconds=30, dwell_unit="ms")).left_out == {"ignored": 2, "short": 2}
    with pytest.raises(InputError, match="--dwell-unit"):
        RecordDecoder(Mapping(min_dwell_seconds=30))


def test_a_duration_column_has_its_own_unit():
    table = pa.table({"session": [1, 1], "item": ["a", "b"], "dwell": [timedelta(seconds=s) for s in (29, 31)]})
    assert told(batches_of(table, Mapping(min_dwell_seconds=30, dwell_unit="s"))) == [("b", "view", "")]


def test_numeric_codes_and_categories_take_roles():
    table = pa.table({"session": [1] * 4, "item": list("abcd"), "event": [1, -1, None, 0]})
    mapping = Mapping(conversions=1, rejections=[-1], ignored="0")
    for events in (table, table.set_column(2, "event", table["event"].cast(pa.string()).dictionary_encode())):
        assert [role for _, role, _ in told(batches_of(events, mapping))] == ["conversion", "rejection", "view"]


def test_lists_of_ids_keep_their_roles():
    def read(**fields):
        return decoded([{"items": ["a", "b"], **fields}], Mapping())

    assert told(read(session="s", event="order").batches) == [("a", "conversion", ""), ("b", "conversion", "")]
    assert isinstance(read(event="order").batches[0], Sentences)
    assert (read(event="impression").batches, read(event="impression").rejects) == ([], [])
    assert [reject.reason for reject in read(event="rejection").rejects] == ["no_session"]


def test_a_name_has_one_role(path):
    with pytest.raises(InputError, match="both --views and --ignored"):
        len(EventFiles([path], Mapping(views="Click", ignored="click")))


def test_settings_that_match_nothing_are_warned_of(path, caplog):
    len(EventFiles([path], Mapping(conversions="clickout,boking", dwell="", min_dwell_seconds=1, dwell_unit="s")))
    assert len(caplog.messages) == 2
    assert "no event is named 'boking'" in caplog.messages[0]
    assert "does nothing" in caplog.messages[1]


def test_files_with_nothing_to_learn_can_only_be_inspected(path):
    files = EventFiles([path], Mapping(ignored="search,click,clickout,booking"))
    assert files.summary()["learnt"] == {"events": 0, "items": 0}
    with pytest.raises(InputError, match="every event is ignored"):
        list(files.batches())


def test_roles_come_from_a_config_variables_and_flags(path, tmp_path, monkeypatch, capsys):
    (tmp_path / "w2v.toml").write_text('[columns]\nrejections = ["booking"]\ndwell_unit = "ms"\n')
    monkeypatch.setenv("W2V_COLUMNS_VIEWS", "impression,unused")
    assert load_settings().columns.views == ("impression", "unused")
    flags = ["--config", str(tmp_path / "w2v.toml"), "--conversions", "click out", "--min-dwell-seconds", "30"]
    main(["inspect", str(path), "--json", *flags])
    summary = json.loads(capsys.readouterr().out)
    assert (summary["events"], summary["items"], summary["skipped"]) == (8, 4, 0)
    assert summary["learnt"] == {"events": 6, "items": 2}
    assert summary["roles"] == {"view": 2, "conversion": 1, "rejection": 1, "query": 2, "ignored": 1, "short": 1}
    main(["inspect", str(path), *flags])
    assert ["search", "2", "query", "sea", "view"] in map(str.split, capsys.readouterr().out.splitlines())


def test_the_library_takes_roles_as_keywords(path):
    model = Item2Vec().learn(pl.read_csv(path), ignored=["search"], min_dwell_seconds=0.5, dwell_unit="ms")
    assert model.counts() == {"a": 2, "b": 1}
    assert model.left_out == {"ignored": 4, "short": 1}


def test_a_file_feed_counts_its_progress_before_roles_apply(path):
    feed = FileFeed([path], Mapping(), Progress())
    assert len(told(feed.poll())) == 6
    assert feed.progress().replays[0].events == 8
    (metric,) = (metric for metric in feed.collect() if metric.name == "w2v_left_out_events")
    assert {sample.labels["reason"]: sample.value for sample in metric.samples if sample.value} == {"ignored": 2}
