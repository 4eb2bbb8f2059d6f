import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream.errors import InputError
from w2v_stream.evaluation.baselines.counting import SequentialRules, Trending
from w2v_stream.evaluation.baselines.gensim import Gensim
from w2v_stream.evaluation.baselines.refits import counted
from w2v_stream.evaluation.log import MOST_EVENTS
from w2v_stream.evaluation.plan import HORIZON, plan_replay
from w2v_stream.evaluation.product import FullRecommender, VectorsAlone
from w2v_stream.evaluation.replay import replay
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.evaluation.summary import evaluate
from w2v_stream.learning.settings import ModelSettings

QUICK = ReplaySettings(cases=1500, steps=12)
MINUTE = 60_000


def everyone(log):
    full, trending = FullRecommender(log, ModelSettings()), Trending(log)
    return [full, VectorsAlone(full), trending, SequentialRules(log, trending), *counted(log, 16, 0), Gensim(log, 16)]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("wxyz"), st.integers(0, 20)), min_size=1))
def test_sessions_split_after_the_idle_gap(log_of, events):
    keys, items, pauses = zip(*events, strict=True)
    times = 1_767_225_600_000 + np.cumsum(pauses) * MINUTE
    log = log_of({"session_id": keys, "item_id": items, "ts": times}, gap=15)

    open_sessions, repeats = {}, log.is_repeat()
    for at, (key, item, time) in enumerate(zip(keys, items, times, strict=True)):
        last, earlier = open_sessions.get(key, (time, []))
        earlier = earlier if time - last <= 15 * MINUTE else []
        assert [log.ids[number] for number in log.earlier_in_session(at, 3)] == earlier[-3:]
        assert repeats[at] == (item in earlier)
        open_sessions[key] = time, [*earlier, item]


def test_cases_come_soon_after_their_stop_and_never_before_it(log_of, stays):
    log = log_of(stays)
    plan = plan_replay(log, QUICK)
    lead = plan.cases - plan.stops[plan.steps]
    assert len(set(plan.cases)) == 1500
    assert plan.cases.min() >= 6000
    assert 0 <= lead.min() < lead.max() < HORIZON


@pytest.mark.parametrize("repeats", [False, True])
def test_repeats_are_asked_for_and_offered_only_on_request(log_of, stays, repeats):
    log = log_of(stays)
    plan = plan_replay(log, QUICK.model_copy(update={"repeats": repeats}))
    seen = [log.earlier_in_session(at, 100) for at in plan.cases]
    assert any(log.items[at] in items for at, items in zip(plan.cases, seen, strict=True)) == repeats
    for name, lists in replay(log, plan, everyone(log)).items():
        assert any(np.isin(row, items).any() for row, items in zip(lists, seen, strict=True)) == repeats, name


def test_no_answer_changes_when_the_future_does(log_of, stays):
    log = log_of(stays)
    plan = plan_replay(log, QUICK)
    answers = replay(log, plan, everyone(log))

    for case in (400, 1000):
        cut, items = plan.cases[case], stays["item_id"].to_pylist()
        other_future = np.random.default_rng(case).choice([*log.ids[:50], "new", "newer"], len(items) - cut).tolist()
        other = log_of(stays.drop_columns("item_id").append_column("item_id", pa.array(items[:cut] + other_future)))
        for name, lists in replay(other, plan, everyone(other)).items():
            assert np.array_equal(lists[: case + 1], answers[name][: case + 1]), name
            assert not np.array_equal(lists, answers[name]), name


def test_an_unpredictable_log_is_predicted_no_better_than_by_chance(log_of):
    items = np.random.default_rng(0).integers(2000, size=20_000)
    log = log_of({"session_id": np.arange(20_000) // 4, "item_id": items})
    for name, scores in evaluate(log, ModelSettings(), QUICK).scores.items():
        assert scores.recall.value < 2 * 20 / 2000, name


def test_an_item_never_seen_is_a_miss(log_of):
    """Each session is a, b and then an item of its own, so only half of the cases can be hit."""
    items = [item for n in range(1000) for item in ("a", "b", f"only {n}")]
    summary = evaluate(
        log_of({"session_id": np.arange(3000) // 3, "item_id": items}), ModelSettings(), ReplaySettings()
    )
    assert summary.cases == 1600
    assert summary.scores["full recommender"].recall.value == summary.scores["sequential rules"].mrr.value == 0.5
    assert (summary.by_popularity[0].label, summary.by_popularity[0].cases) == ("0", 800)
    assert {group.label: group.recall["trending"].value for group in summary.by_session_length} == {"1": 1, "2": 0}


def test_everyone_who_reads_the_session_beats_trending_on_the_marketplace(log_of, stays):
    summary = evaluate(log_of(stays), ModelSettings(), QUICK)
    trending = summary.scores.pop("trending").recall
    assert list(summary.scores) == [
        "full recommender",
        "vectors alone",
        "sequential rules",
        "PPMI with SVD",
        "GloVe",
        "gensim",
    ]
    assert all(scores.recall.low > trending.high for scores in summary.scores.values())
    assert summary.loss[-1][1] < summary.loss[0][1]
    assert sum(group.cases for group in summary.over_time) == summary.cases


@pytest.mark.parametrize("sessions", [[], [1] * 5000, list(range(5000)), [1, 1, 2, 2]])
def test_a_log_too_small_to_judge_is_refused(log_of, sessions):
    log = log_of({"session_id": pa.array(sessions, pa.int64()), "item_id": np.arange(len(sessions))})
    with pytest.raises(InputError, match="too little to judge"):
        evaluate(log, ModelSettings(), QUICK)


def test_a_bot_supplies_few_cases_and_the_model_still_gets_its_events(log_of, stays):
    people = stays.select(["session_id", "item_id"]).to_pydict()
    bot = {"session_id": ["bot"] * 100_000, "item_id": [f"made up {n}" for n in range(100_000)]}
    log = log_of({name: people[name][:15_000] + bot[name] + people[name][15_000:] for name in people})
    assert log.past_longest == 100_000 - MOST_EVENTS
    assert len(log.events(0, len(log))) == len(log) + log.past_longest
    assert np.mean([log.ids[item].startswith("made up") for item in log.items[plan_replay(log, QUICK).cases]]) < 0.2
