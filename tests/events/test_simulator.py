import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream.errors import InputError, UnknownItemError
from w2v_stream.events.simulator import Marketplace


def joined(marketplace, n):
    """The next events beside their listings, with each one's step and its session's length."""
    events = pl.from_arrow(marketplace.events(n))
    return events.join(pl.from_arrow(marketplace.listings), on="item_id", maintain_order="left").with_columns(
        step=pl.int_range(pl.len()).over("session_id"), length=pl.len().over("session_id")
    )


@pytest.fixture(scope="module")
def marketplace():
    return Marketplace(seed=1, users=2000)


@pytest.fixture(scope="module")
def log(marketplace):
    return joined(marketplace, 200_000)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 9000), min_size=1, max_size=5))
def test_a_seed_gives_one_stream_however_it_is_cut(sizes):
    marketplace = Marketplace(seed=3, listings=400)
    pieces = pa.concat_tables([marketplace.events(size) for size in sizes])
    assert pieces.equals(Marketplace(seed=3, listings=400).events(sum(sizes)))


def test_seeds_differ():
    assert not Marketplace(seed=1).events(100).equals(Marketplace(seed=2).events(100))


def test_sessions_are_interleaved_in_time_order(log):
    assert len(log) == 200_000
    assert log["ts"].is_sorted()
    assert (log["session_id"] != log["session_id"].shift()).mean() > 0.9
    assert log.select(pl.col("ts").diff().over("session_id").max()).item() <= 600_000
    assert log.select(pl.col("user_id").n_unique().over("session_id").max()).item() == 1


def test_listings_are_readable_and_lie_in_their_market(marketplace):
    listings = pl.from_arrow(marketplace.listings)
    assert listings["item_id"].is_unique().all()
    assert all(row["style"] in row["title"] and row["market"] in row["title"] for row in listings.iter_rows(named=True))
    assert (listings.filter(market="Paris")["lat"] - 48.86).abs().max() < 0.2
    by_price = listings.group_by("room_type").agg(pl.col("price").median()).sort("price")
    assert by_price["room_type"].to_list() == ["shared room", "private room", "entire place"]


def test_views_go_by_a_skewed_popularity(log):
    views = log.group_by("item_id").agg(pl.len(), pl.first("popularity")).sort("len", descending=True)
    assert views["len"][: len(views) // 10].sum() > 0.3 * len(log)
    assert views.select(pl.corr("len", "popularity")).item() > 0.85


def test_sessions_stay_mostly_in_one_market(log):
    at_home = log.filter(pl.col("length") > 5).select(
        pl.col("market") == pl.col("market").mode().first().over("session_id")
    )
    assert 0.93 < at_home["market"].mean() < 0.98


def test_a_booking_follows_a_view_of_its_listing_and_ends_the_session(log):
    bookings = log.with_columns(before=pl.col("item_id").shift().over("session_id")).filter(event="booking")
    assert set(log["event"]) == {"view", "booking"}
    assert len(bookings) / log["session_id"].n_unique() == pytest.approx(0.15, abs=0.01)
    assert (bookings["step"] == bookings["length"] - 1).all()
    assert (bookings["before"] == bookings["item_id"]).all()


def test_sessions_drift_toward_the_booking(log):
    views = log.join(log.filter(event="booking"), on="session_id", suffix="_booked")
    early, late = (
        views.filter(pl.col("item_id") != pl.col("item_id_booked"))
        .group_by(late=pl.col("step") > pl.col("length") / 2)
        .agg(
            style=(pl.col("style") == pl.col("style_booked")).mean(),
            price_gap=(pl.col("price") / pl.col("price_booked")).log().abs().mean(),
        )
        .sort("late")
        .to_dicts()
    )
    assert late["style"] > early["style"] + 0.1
    assert late["price_gap"] < early["price_gap"] - 0.05


def test_guests_come_back_with_their_taste_and_budget(marketplace, log):
    bookings = log.filter(event="booking").join(pl.from_arrow(marketplace.users), on="user_id", suffix="_liked")
    assert bookings["user_id"].is_duplicated().mean() > 0.5
    assert (bookings["style"] == bookings["style_liked"]).mean() == pytest.approx(0.8 + 0.2 / 6, abs=0.03)
    price_rank = pl.col("price").rank().over("market", "style") / pl.len().over("market", "style")
    assert bookings.select(pl.corr(price_rank, "budget")).item() > 0.8


def test_only_strict_hosts_reject_and_only_guests_without_reviews():
    marketplace = Marketplace(strict_hosts=0.3)
    ends = joined(marketplace, 50_000).filter(pl.col("event") != "view")
    ends = ends.join(pl.from_arrow(marketplace.users), on="user_id")
    assert (ends["event"] == "rejection").any()
    assert ((ends["event"] == "rejection") == (ends["strict"] & ~ends["reviewed"])).all()


def test_new_listings_open_and_are_not_seen_before(marketplace, log):
    assert 15 < len(marketplace.listings) - 5000 < 45
    assert log.filter(pl.col("opened") > log["ts"][0])["item_id"].n_unique() > 10
    assert (log["ts"] >= log["opened"]).all()


def test_changes_hold_for_the_sessions_that_start_after_them():
    marketplace = Marketplace(listings=300, markets=3)
    before = joined(marketplace, 3000)
    opened = marketplace.open_listing("Lisbon", "villa")
    moved = before.filter(market="Tokyo")["item_id"].mode().sort()[0]
    marketplace.move_listing(moved, "Paris", "loft")
    marketplace.quiet_market("Tokyo")
    after = joined(marketplace, 30_000)

    assert pl.concat([before["ts"], after["ts"]]).is_sorted()
    fresh = after.join(before, on="session_id", how="anti")
    assert len(fresh) < len(after)
    assert set(fresh["market"]) == {"Paris", "Lisbon"}
    for item, market, style in [(opened, "Lisbon", "villa"), (moved, "Paris", "loft")]:
        company = fresh.join(fresh.filter(item_id=item), on="session_id", how="semi").filter(pl.col("item_id") != item)
        assert (company["market"].mode().item(), company["style"].mode().item()) == (market, style)


def test_impossible_requests_are_refused():
    with pytest.raises(InputError, match="6 listings for each market"):
        Marketplace(listings=10, markets=2)
    marketplace = Marketplace(listings=6)
    with pytest.raises(InputError, match="Atlantis"):
        marketplace.open_listing("Atlantis", "loft")
    with pytest.raises(UnknownItemError):
        marketplace.move_listing("L6", "Paris", "loft")
    with pytest.raises(InputError, match="only listing"):
        marketplace.move_listing("L0", "Paris", "villa")
    with pytest.raises(InputError, match="stay open"):
        marketplace.quiet_market("Paris")
