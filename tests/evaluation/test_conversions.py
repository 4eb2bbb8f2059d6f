import json
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

from w2v_stream.cli import main
from w2v_stream.evaluation.conversions import ConversionRanks
from w2v_stream.evaluation.plan import plan_replay
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.evaluation.summary import evaluate
from w2v_stream.events.changes import changes_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.settings import ModelSettings

QUICK = ReplaySettings(cases=1500, steps=6)


def catalogue_of(markets, **more):
    return changes_of([{"item_id": item, "market": market, **more} for item, market in markets.items()], Mapping())


def sessions_of(sessions):
    """Columns from sessions of words such as `a`, for a view, and `a:booking`."""
    rows = [(n, *f"{word}:view".split(":")[:2]) for n, words in enumerate(sessions) for word in words.split()]
    return dict(zip(("session_id", "item_id", "event"), zip(*rows, strict=True), strict=True))


def test_rejections_and_queries_reach_the_model_and_are_never_targets(log_of):
    log = log_of(sessions_of(["sea:search a c:rejection b:booking loft:search"] * 3))
    assert (log.ids, len(log)) == (["a", "b"], 6)
    assert log.events(0, 1).items.to_pylist() == ["sea", "a", "c"]
    assert log.events(1, 6).roles.tolist() == [1, 3, *[3, 0, 2, 1, 3] * 2]


def test_ranks_against_a_worked_example(log_of):
    angles = {"booked": 0, "near": 10, "middle": 60, "far": 100, "abroad": 20}
    radians = np.radians(list(angles.values()))
    snapshot = SimpleNamespace(ids=list(angles), vectors=np.c_[np.cos(radians), np.sin(radians)])
    markets = dict.fromkeys(["booked", "near", "middle", "far", "unlearnt"], "Oslo") | {"abroad": "Rome"}
    session = "unlearnt abroad far booked near near booked booked:booking booked:booking middle"
    log = log_of(sessions_of([session] * 100), catalogue=catalogue_of(markets))
    plan = plan_replay(log, QUICK)
    ranks = ConversionRanks(log, plan, SimpleNamespace(snapshot=lambda: snapshot), log.catalogue, "market")
    for step in range(len(plan.stops)):
        ranks.at_stop(step)

    assert ranks.cases.back.tolist() == [1, 2, 3, 4] * 80  # near, far, abroad and unlearnt
    assert ranks.ranks["cosine to the click"].tolist() == [1, 3, 2, 2.5] * 80
    assert ranks.ranks["chance"].tolist() == [2.5, 2.5, 3, 2.5] * 80
    assert set(ranks.ranks["popularity"]) == {1}
    assert (plan.stops[ranks.cases.steps] <= ranks.cases.conversions // 10 * 10).all()


def test_a_conversion_that_only_its_own_session_foretells_ranks_as_by_chance(log_of):
    """Each pair of items meets in one session, often and long before the booking. Only a leak could use that."""
    pairs = np.random.default_rng(0).permutation(1200).reshape(-1, 2)
    columns = sessions_of([f"{a} {b} " * 8 + f"{b}:booking" for a, b in pairs])
    order = np.argsort(np.repeat(np.arange(600), 17) + np.tile(np.arange(17) * 8, 600), kind="stable")
    catalogue = catalogue_of({item: item % 3 for item in range(1200)})
    log = log_of({name: np.array(values)[order] for name, values in columns.items()}, catalogue=catalogue)
    settings = QUICK.model_copy(update={"steps": 12})
    rank = evaluate(log, ModelSettings(cold_start=False), settings, gensim=False).conversion_rank[-1].rank
    assert rank["cosine to the click"].value > 0.9 * rank["chance"].value


def test_what_is_hidden_today_was_on_offer_in_the_log(log_of):
    catalogue = catalogue_of({"a": "Oslo", "b": "Oslo", "never seen": "Oslo"}, hidden=True)
    log = log_of(sessions_of(["a b"] * 200), catalogue=catalogue)
    scores = evaluate(log, ModelSettings(), QUICK, gensim=False).scores["full recommender"]
    assert (scores.recall.value, scores.coverage.value) == (1, 0.5)


@pytest.fixture
def files(tmp_path):
    market = Marketplace(listings=800, strict_hosts=0.2)
    pq.write_table(market.events(30_000), tmp_path / "events.parquet")
    pq.write_table(market.listings, tmp_path / "items.parquet")
    return [str(tmp_path / "events.parquet"), "--steps", "5", "--cases", "500", "--no-gensim"]


def test_the_measure_is_in_the_table_the_json_and_the_report(files, tmp_path, capsys):
    flags = [*files, "--items", str(tmp_path / "items.parquet")]
    main(["evaluate", *flags, "--json", "--report", str(tmp_path / "report.html")])
    overall = json.loads(capsys.readouterr().out)["conversion_rank"][-1]
    cosine = overall["rank"]["cosine to the click"]
    assert overall["label"] == "all"
    assert cosine["low"] < cosine["value"] < cosine["high"] < overall["rank"]["chance"]["low"]
    assert f"<td>{cosine['value']:.1f} <small>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    main(["evaluate", *flags])
    assert f"{cosine['value']:.1f} ±" in capsys.readouterr().out


def test_without_markets_a_note_says_what_is_missing(files, tmp_path, capsys):
    pq.write_table(pq.read_table(tmp_path / "items.parquet").drop_columns("market"), tmp_path / "plain.parquet")
    for flags in ([], ["--items", str(tmp_path / "plain.parquet")]):
        main(["evaluate", *files, *flags])
        assert "needs --items with a 'market' column" in capsys.readouterr().out
