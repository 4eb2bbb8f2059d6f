"""How the model follows a marketplace that changes. Chance would put about one neighbour in six in the right market."""

import numpy as np
import polars as pl
import pytest

from w2v_stream import Item2Vec
from w2v_stream.events.simulator import Marketplace


class World:
    """A marketplace, and a model that has learnt its history."""

    def __init__(self, seed, history):
        self.marketplace, self.model = Marketplace(seed, listings=1200, markets=6), Item2Vec()
        self.stream(history)

    def stream(self, events):
        self.model.learn(self.marketplace.events(events))

    def listings(self):
        return pl.from_arrow(self.marketplace.listings)

    def neighbours(self, items):
        snapshot = self.model.snapshot()
        return {item: [other for other, _ in snapshot.similar(item, k=10)] for item in items}

    def neighbours_after(self, items, own_events):
        """Each item's neighbours at the moment when it has had so many more events."""
        found, missing = {}, dict.fromkeys(items, own_events)
        while missing:
            events, start = pl.from_arrow(self.marketplace.events(20_000)), 0
            for at, item in (
                events.with_row_index().filter(pl.col("item_id").is_in(list(missing)))["index", "item_id"].rows()
            ):
                if missing.get(item) == 1:
                    self.model.learn(events[start : at + 1])
                    found, start = found | self.neighbours([item]), at + 1
                    del missing[item]
                elif item in missing:
                    missing[item] -= 1
            self.model.learn(events[start:])
        return found

    def share_alike(self, neighbours, *columns):
        truth = {row[0]: row[1:] for row in self.listings().select("item_id", *columns).rows()}
        return np.mean([truth[item] == truth[other] for item, others in neighbours.items() for other in others])


@pytest.mark.parametrize("seed", [0, 1])
def test_a_new_listing_finds_its_neighbours_within_tens_of_events(seed):
    world = World(seed, history=500_000)
    markets, styles = world.marketplace.markets, ["loft", "villa"]
    opened = [world.marketplace.open_listing(market, style) for market in markets for style in styles]

    neighbours = world.neighbours_after(opened, own_events=50)

    assert world.share_alike(neighbours, "market") >= 0.9
    assert world.share_alike(neighbours, "market", "style") >= 0.6


@pytest.mark.parametrize("seed", [0, 1])
def test_a_listing_with_a_long_history_follows_its_new_audience(seed):
    world = World(seed, history=2_000_000)
    moved = world.listings().filter(market="Paris").top_k(3, by="popularity")["item_id"].to_list()
    assert min(world.model.counts()[item] for item in moved) > 5000  # ten times what they get to move in
    assert world.share_alike(world.neighbours(moved), "market") >= 0.9
    for item, market in zip(moved, ["Lisbon", "Tokyo", "Rome"], strict=True):
        world.marketplace.move_listing(item, market, "cabin")

    neighbours = world.neighbours_after(moved, own_events=500)

    assert world.share_alike(neighbours, "market") >= 0.9
    assert world.share_alike(neighbours, "market", "style") >= 0.6


@pytest.mark.parametrize("seed", [0, 1])
def test_a_market_that_goes_quiet_keeps_its_neighbours(seed):
    world = World(seed, history=500_000)
    quiet = [item for item in world.listings().filter(market="Tokyo")["item_id"] if item in world.model.counts()]
    before = world.neighbours(quiet)
    world.marketplace.quiet_market("Tokyo")

    world.stream(3_000_000)

    after = world.neighbours(quiet)
    assert world.share_alike(after, "market") >= 0.9
    assert world.share_alike(after, "market", "style") >= 0.9 * world.share_alike(before, "market", "style")
    assert np.mean([len({*before[item]} & {*after[item]}) for item in quiet]) >= 7
