"""A lodging marketplace with known truth, as an endless seeded stream.

Listings
- A listing has a market, a style and a room type. Those three and some noise set its price. Its popularity is
  log-normal. The n-th market is 1/sqrt(n) the size of the first, in listings and in guests.
- Each style has a quarter of town around which it clusters. Guests look at neither coordinates nor room types, which
  matter only through style and price.
- New listings keep opening, drawn like the first ones.

Guests
- A guest has a lasting style and a lasting budget: a place between 0 and 1 in the order of prices. A session is one
  guest's search for one trip. Its market is drawn afresh, and four trips in five are in the guest's own style.
- The session has a favourite: a listing of that market and style near the budget. Each view lets the style and the
  price stray from the favourite's, less and less as the session goes on, and now and then it is the favourite itself.
  One view in twenty is in a market drawn afresh. Within a market and style, views go by popularity.
- Some sessions end with a view of the favourite and then its booking. A strict host, if there are any, answers a guest
  without reviews with a rejection in place of the booking.

Sessions start at random, one a second on average, and never pause for more than ten minutes.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream.errors import InputError, UnknownItemError

CITIES = {
    "Paris": (48.86, 2.35), "Lisbon": (38.72, -9.14), "Tokyo": (35.68, 139.69), "New York": (40.71, -74.01),
    "Rome": (41.90, 12.50), "Cape Town": (-33.92, 18.42), "Sydney": (-33.87, 151.21), "Mexico City": (19.43, -99.13),
    "Amsterdam": (52.37, 4.90), "Bangkok": (13.76, 100.50), "Vancouver": (49.28, -123.12), "Oslo": (59.91, 10.75),
}  # fmt: skip
SHOWN = ["item_id", "title", "market", "style", "room_type", "price", "lat", "lon"]  # what a site knows of a listing
STYLES = {"loft": 120, "studio": 80, "cottage": 100, "villa": 220, "cabin": 90, "houseboat": 140}  # usual price
ROOM_TYPES = {"entire place": 1.0, "private room": 0.5, "shared room": 0.25}  # share of that price
ADJECTIVES = ("Sunny", "Quiet", "Cosy", "Bright", "Spacious", "Charming", "Airy", "Renovated", "Simple", "Elegant")
EVENT_NAMES = ("view", "booking", "rejection")

START_MS = 1_767_225_600_000  # 2026-01-01
MEAN_VIEWS = 7
BOOKING_RATE = 0.15

_LISTING = np.dtype(
    [(name, "i4") for name in ("market", "style", "room_type", "adjective", "price")]
    + [("lat", "f8"), ("lon", "f8"), ("popularity", "f8"), ("opened", "i8"), ("strict", "?")]
)
_EVENT = np.dtype([(name, "i8") for name in ("session", "user", "item", "ts", "kind", "started")])


class Marketplace:
    """The same seed and changes give the same events, however many are asked for at a time.

    By default there is a market for each 400 listings and there are four guests a listing. `openings` is the number of
    new listings per 1,000 sessions, and `strict_hosts` the share of hosts who reject.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        listings: int = 5000,
        markets: int | None = None,
        users: int | None = None,
        openings: float = 1.0,
        strict_hosts: float = 0.0,
    ) -> None:
        markets = max(1, listings // 400) if markets is None else markets
        users = 4 * listings if users is None else users
        if min(markets, users) < 1 or listings < markets * len(STYLES):
            raise InputError(f"a marketplace needs a guest, a market, and {len(STYLES)} listings for each market")
        self._rng = rng = np.random.default_rng(seed)
        self._openings, self._strict_hosts = openings, strict_hosts
        self._now = self._drawn_until = START_MS
        self._sessions = 0
        self._pending = np.empty(0, _EVENT)  # drawn and not yet handed out, in time order

        self.markets = [*CITIES, *(f"Market {n + 1}" for n in range(len(CITIES), markets))][:markets]
        centres = np.vstack([list(CITIES.values()), rng.uniform((-50, -179), (60, 179), (markets, 2))])[:markets]
        self._quarters = centres[:, None] + rng.normal(0, 0.025, (markets, len(STYLES), 2))
        self._price_level = rng.lognormal(0, 0.25, markets)
        self._demand = np.arange(1, markets + 1) ** -0.5

        self._taste = rng.integers(len(STYLES), size=users)
        self._budget = rng.random(users)
        self._reviewed = rng.random(users) < 0.7

        one_of_each = np.divmod(np.arange(markets * len(STYLES)), len(STYLES))
        self._listings = self._new_listings(*one_of_each)
        self._open_at_random(listings - len(self._listings))

    @property
    def listings(self) -> pa.Table:
        """Every listing that has opened so far."""
        rows = self._listings
        market, style = _named(self.markets, rows["market"]), _named(STYLES, rows["style"])
        room_type, adjective = _named(ROOM_TYPES, rows["room_type"]), _named(ADJECTIVES, rows["adjective"])
        title = pc.binary_join_element_wise(adjective, " ", style, " in ", market, ", ", room_type, "")
        text = {"title": title, "market": market, "style": style, "room_type": room_type}
        numbers = {name: rows[name] for name in ("price", "lat", "lon", "popularity", "opened", "strict")}
        return pa.table({"item_id": _ids("L", np.arange(len(rows))), **text, **numbers})

    @property
    def users(self) -> pa.Table:
        ids, style = _ids("U", np.arange(len(self._taste))), _named(STYLES, self._taste)
        return pa.table({"user_id": ids, "style": style, "budget": self._budget, "reviewed": self._reviewed})

    def events(self, n: int) -> pa.Table:
        """The next `n` events, with `ts` in epoch milliseconds."""
        parts = [self._pending[:0]]
        while n > 0:
            # A session that is still to be drawn could come before any event past `_drawn_until`.
            ready = min(n, int(np.searchsorted(self._pending["ts"], self._drawn_until)))
            if ready:
                parts.append(self._pending[:ready])
                self._now, self._pending = int(self._pending["ts"][ready - 1]), self._pending[ready:]
                n -= ready
            else:
                self._draw_ahead()
        rows = np.concatenate(parts)
        return pa.table(
            {
                "session_id": _ids("S", rows["session"]),
                "user_id": _ids("U", rows["user"]),
                "item_id": _ids("L", rows["item"]),
                "ts": rows["ts"],
                "event": _named(EVENT_NAMES, rows["kind"]),
            }
        )

    # Each change holds for the sessions that start after the last event handed out.

    def open_listing(self, market: str, style: str) -> str:
        """Open a listing of middling popularity, and give its id."""
        place = np.array([self._place(market, style)])
        self._forget_unstarted()
        listing = self._new_listings(*place.T)
        listing["popularity"] = 1
        self._listings = np.concatenate([self._listings, listing])
        return f"L{len(self._listings) - 1}"

    def move_listing(self, item_id: str, market: str, style: str) -> None:
        """Show a listing to the guests of another market and style. Its price stays."""
        row = pc.index(_ids("L", np.arange(len(self._listings))), item_id).as_py()
        if row < 0:
            raise UnknownItemError(item_id)
        places, place = self._listings[["market", "style"]], self._place(market, style)
        if np.count_nonzero(places == places[row]) == 1:
            raise InputError(f"{item_id} is the only listing of its style in its market")
        self._forget_unstarted()
        places[row] = place
        self._listings[["lat", "lon"]][row] = tuple(self._quarters[place])

    def quiet_market(self, market: str) -> None:
        """Send no more guests to a market."""
        others = np.arange(len(self.markets)) != _index(self.markets, market)
        if not self._demand[others].any():
            raise InputError("one market must stay open")
        self._forget_unstarted()
        self._demand *= others

    def _place(self, market: str, style: str) -> tuple[int, int]:
        return _index(self.markets, market), _index(list(STYLES), style)

    def _forget_unstarted(self) -> None:
        self._pending = self._pending[self._pending["started"] <= self._now]
        self._drawn_until = self._now

    def _draw_markets(self, n: int) -> NDArray[Any]:
        return self._rng.choice(len(self._demand), n, p=self._demand / self._demand.sum())

    def _open_at_random(self, n: int) -> None:
        opened = self._new_listings(self._draw_markets(n), self._rng.integers(len(STYLES), size=n))
        self._listings = np.concatenate([self._listings, opened])

    def _new_listings(self, market: NDArray[Any], style: NDArray[Any]) -> NDArray[Any]:
        rng, n = self._rng, len(market)
        rows = np.empty(n, _LISTING)
        rows["market"], rows["style"], rows["opened"] = market, style, self._drawn_until
        rows["room_type"] = rng.choice(len(ROOM_TYPES), n, p=(0.6, 0.32, 0.08))
        rows["adjective"] = rng.integers(len(ADJECTIVES), size=n)
        usual = np.take(list(STYLES.values()), style) * np.take(list(ROOM_TYPES.values()), rows["room_type"])
        rows["price"] = np.ceil(usual * self._price_level[market] * rng.lognormal(0, 0.25, n))
        rows["lat"], rows["lon"] = (self._quarters[market, style] + rng.normal(0, 0.025, (n, 2))).T
        rows["popularity"] = rng.lognormal(0, 1, n)
        rows["strict"] = rng.random(n) < self._strict_hosts
        return rows

    def _draw_ahead(self) -> None:
        n = max(1000, len(self._listings) // 4)  # enough sessions to pay for sorting the listings
        self._open_at_random(self._rng.poisson(self._openings * n / 1000))
        starts = self._drawn_until + np.cumsum(self._rng.exponential(1000, n)).astype(np.int64) + 1
        events = np.concatenate([self._pending, self._draw_sessions(starts)])
        self._pending = events.take(np.argsort(events["ts"], kind="stable"))
        self._drawn_until = int(starts[-1])
        self._sessions += n

    def _draw_sessions(self, starts: NDArray[np.int64]) -> NDArray[Any]:
        rng, n, shelves = self._rng, len(starts), _Shelves(self._listings)
        user, market = rng.integers(len(self._taste), size=n), self._draw_markets(n)
        style = np.where(rng.random(n) < 0.8, self._taste[user], rng.integers(len(STYLES), size=n))
        budget = _reflect(rng.normal(self._budget[user], 0.1))
        favourite = shelves.pick(market, style, budget)
        books = rng.random(n) < BOOKING_RATE
        views = rng.geometric(1 / MEAN_VIEWS, n)

        lengths = views + books
        session, first = np.repeat(np.arange(n), lengths), np.repeat(np.cumsum(lengths) - lengths, lengths)
        size = len(session)
        step = np.arange(size) - first
        progress = np.minimum((step + 1) / views[session], 1)

        viewed_market, away = market[session], rng.random(size) < 0.05
        viewed_market[away] = self._draw_markets(int(away.sum()))
        in_style = rng.random(size) < 0.5 + 0.4 * progress
        viewed_style = np.where(in_style, style[session], rng.integers(len(STYLES), size=size))
        item = shelves.pick(viewed_market, viewed_style, _reflect(rng.normal(budget[session], 0.3 - 0.2 * progress)))
        on_favourite = (rng.random(size) < 0.1 * progress) | (books[session] & (progress == 1))

        elapsed = np.cumsum(np.minimum(rng.exponential(45_000, size), 599_000).astype(np.int64) + 1000)
        rejected = self._listings["strict"][favourite] & ~self._reviewed[user]
        rows = np.empty(size, _EVENT)
        rows["session"], rows["user"], rows["started"] = self._sessions + session, user[session], starts[session]
        rows["item"] = np.where(on_favourite, favourite[session], item)
        rows["ts"] = starts[session] + elapsed - elapsed[first]
        rows["kind"] = np.where(step == views[session], 1 + rejected[session], 0)
        return rows


class _Shelves:
    """The listings of each market and style in order of price, each as wide as it is popular."""

    def __init__(self, listings: NDArray[Any]) -> None:
        shelf = listings["market"].astype(np.int64) * len(STYLES) + listings["style"]
        self._order = np.argsort(shelf << 32 | listings["price"], kind="stable")
        edges = np.concatenate([[0], np.cumsum(listings["popularity"][self._order])])
        self._inner_edges = edges[1:-1]
        self._shelf_edges = edges[np.concatenate([[0], np.cumsum(np.bincount(shelf))])]

    def pick(self, market: NDArray[Any], style: NDArray[Any], budget: NDArray[Any]) -> NDArray[Any]:
        shelf = market * len(STYLES) + style
        left, right = self._shelf_edges[shelf], self._shelf_edges[shelf + 1]
        return np.asarray(self._order[np.searchsorted(self._inner_edges, left + budget * (right - left))])


def _reflect(values: NDArray[Any]) -> NDArray[Any]:
    """Fold values back into 0 to 1. Clipping would heap views on the cheapest and the dearest listing."""
    return np.asarray(1 - np.abs(values % 2 - 1))


def _index(names: list[str], name: str) -> int:
    if name not in names:
        raise InputError(f"{name!r} is not in the marketplace; there are {', '.join(names[:20])}")
    return names.index(name)


def _named(names: Any, codes: NDArray[Any]) -> pa.Array:
    return pa.array(list(names)).take(codes)


def _ids(prefix: str, numbers: NDArray[Any]) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")
