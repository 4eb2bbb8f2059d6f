"""What global context, market negatives and cold start each add, on the simulated marketplace.

    python benchmarks/marketplace.py

Each seed is another marketplace, replayed to every variant as `evaluate` does. The model hears of a listing when it
opens, and only of what a site would know: neither its style nor its popularity.
"""

import numpy as np
import pyarrow as pa
from cyclopts import run
from scipy import stats

from w2v_stream.cli.output import print_table
from w2v_stream.evaluation.conversions import ORDERS, ConversionRanks
from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.metrics import case_scores
from w2v_stream.evaluation.plan import Plan, plan_replay
from w2v_stream.evaluation.product import FullRecommender
from w2v_stream.evaluation.replay import replay
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.events.changes import Changes, changes_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import STYLES, Marketplace
from w2v_stream.events.tables import batches_of
from w2v_stream.learning.settings import ModelSettings

NO_CONTEXT = {"global_context": False, "conversion_weight": 1}
NO_NEGATIVES = {"market_negatives": 0}
NO_COLD_START = {"cold_start": False}
VARIANTS = {  # what is not turned off has its default
    "none": NO_CONTEXT | NO_NEGATIVES | NO_COLD_START,
    "global context and weight": NO_NEGATIVES | NO_COLD_START,
    "market negatives": NO_CONTEXT | NO_COLD_START,
    "cold start": NO_CONTEXT | NO_NEGATIVES,
    "all three": {},
    "all three, weight 5": {"conversion_weight": 5},  # the paper's
}
KNOWN = ["item_id", "market", "room_type", "price", "lat", "lon"]
NEIGHBOURS = 10


class Site(FullRecommender):
    """Lists each listing before its first event is learnt."""

    def __init__(self, log: Log, settings: ModelSettings, listings: pa.Table) -> None:
        super().__init__(log, settings)
        self._catalogue, self._opened = catalogue_of(listings), listings["opened"].to_numpy()
        self._listed = np.zeros(len(listings), bool)

    def learn(self, start: int, end: int) -> None:
        new = ~self._listed & (self._opened <= self._log.times[end - 1])
        self.model.update_items(self._catalogue[new])
        self._listed |= new
        super().learn(start, end)


def catalogue_of(listings: pa.Table) -> Changes:
    return changes_of(listings.select(KNOWN), Mapping())


def measure(log: Log, plan: Plan, settings: ModelSettings, listings: pa.Table, cold: pa.Table) -> list[float]:
    """The booked listing's mean rank, Recall@20, and the share of cold listings' neighbours in their market."""
    site = Site(log, settings, listings)
    ranks = ConversionRanks(log, plan, site, catalogue_of(listings), "market")
    (lists,) = replay(log, plan, [site], at_stop=ranks.at_stop).values()

    site.model.update_items(catalogue_of(cold))
    snapshot = site.model.snapshot()
    market_of = {row["item_id"]: row["market"] for row in listings.to_pylist() + cold.to_pylist()}
    at_home = [
        market_of[neighbour] == market_of[item]
        for item in cold["item_id"].to_pylist()
        if item in snapshot
        for neighbour, _ in snapshot.similar(item, NEIGHBOURS)
    ]
    return [
        ranks.by_conversion(ORDERS[0])[0].mean(),
        case_scores(lists, log.items[plan.cases])["recall"].mean(),
        sum(at_home) / (NEIGHBOURS * len(cold)) if at_home else np.nan,
    ]


def interval(values: np.ndarray, style: str) -> str:
    """The mean over seeds, with Student's 95% interval."""
    if np.isnan(values).all():
        return "no vector"
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{values.mean():{style}} ±{margin:{style.lstrip('+')}}"


def main(*, seeds: int = 8, events: int = 300_000, listings: int = 5000, openings: float = 1.0) -> None:
    """Compare the variants.

    Args:
        seeds: How many marketplaces, at least two.
        events: Events in each.
        listings: Listings at the start.
        openings: New listings per 1,000 sessions.
    """
    results: dict[str, list[list[float]]] = {variant: [] for variant in VARIANTS}
    for seed in range(seeds):
        marketplace = Marketplace(seed, listings=listings, openings=openings)
        log = Log(batches_of(marketplace.events(events), Mapping()), ModelSettings().session_gap_minutes)
        plan, known = plan_replay(log, ReplaySettings(cases=2500, steps=10)), marketplace.listings
        for market in marketplace.markets:
            for style in STYLES:
                marketplace.open_listing(market, style)
        cold = marketplace.listings.slice(len(known))
        for variant, changed in VARIANTS.items():
            results[variant].append(measure(log, plan, ModelSettings(seed=seed, **changed), known, cold))

    rows = [["", "Booked rank", "against none", "Recall@20", "against none", "Cold neighbours in market"]]
    base_rank, base_recall, _ = np.array(results["none"]).T
    for variant, figures in results.items():
        rank, recall, at_home = np.array(figures).T
        gains = [interval(rank / base_rank - 1, "+.1%"), interval(recall - base_recall, "+.4f")]
        gains = gains if variant != "none" else ["", ""]
        rows.append(
            [variant, interval(rank, ".1f"), gains[0], interval(recall, ".3f"), gains[1], interval(at_home, ".1%")]
        )
    print(f"Simulated: {seeds} marketplaces of {listings:,} listings and {events:,} events each.\n")
    print_table(rows)
    print("\nA lower rank is better. ± gives a 95% confidence interval over the seeds; differences are seed by seed.")


if __name__ == "__main__":
    run(main)
