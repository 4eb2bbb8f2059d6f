"""A keeper and its learners in one process."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.distributed.keeper import Keeper, round_size, step_weights
from w2v_stream.distributed.share import Share
from w2v_stream.errors import InputError
from w2v_stream.events.changes import changes_of, removals_of
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.events.tables import batches_of
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.native.hashing import fingerprints


class Rounds:
    def __init__(self, model, learners):
        self.keeper, self.news = Keeper(model), [None, None]
        self.shares = [Share(model.settings, self.keeper.start()) for _ in range(learners)]

    def learn(self, events):
        while len(events):
            size = round_size(self.keeper.model.events, len(self.shares))
            part, events, news = events[:size], events[size:], self.news.pop(0)
            for number, share in enumerate(self.shares):
                if news:
                    share.hear(news)
                share.model.learn(part[fingerprints(part.sessions) % len(self.shares) == number])
            self.keeper.count([part])
            self.news.append(self.keeper.merge([share.hand_over() for share in self.shares]))
        return self.keeper.model


def events_of(table):
    (events,) = batches_of(table, Mapping(), False, Counter())
    return events


def recall(model, later):
    """How often a session's next item is among the ten nearest to its last."""
    snapshot, last, hits = model.snapshot(), {}, []
    known = set(snapshot.ids)
    for session, item in zip(later.sessions.to_pylist(), later.items.to_pylist(), strict=True):
        if last.get(session) in known and last[session] != item:
            hits.append(item in dict(snapshot.similar(last[session], k=10)))
        last[session] = item
    return np.mean(hits)


@pytest.fixture(scope="module")
def log():
    market = Marketplace(listings=2000)
    return events_of(market.events(100_000)), events_of(market.events(5000))


@pytest.mark.parametrize(("learners", "settings"), [(8, {}), (4, {"max_items": 1200})])
def test_the_vectors_are_about_as_good_as_one_machines(log, learners, settings):
    alone = Model(ModelSettings(**settings))
    alone.learn(log[0])
    merged = Rounds(Model(ModelSettings(**settings)), learners).learn(log[0])
    assert recall(merged, log[1]) > 0.95 * recall(alone, log[1]) > 0.1
    assert np.linalg.norm(merged.snapshot().vectors, axis=1) == pytest.approx(1, abs=1e-4)
    assert merged.stats().loss == pytest.approx(alone.stats().loss, rel=0.2)


def test_learners_go_on_from_a_model_that_one_machine_began_and_it_from_theirs(log):
    alone, mixed = Model(ModelSettings()), Model(ModelSettings())
    alone.learn(log[0])
    mixed.learn(log[0][:30_000])
    Rounds(mixed, 3).learn(log[0][30_000:90_000])
    mixed = Model.from_arrays(mixed.settings, mixed.arrays())
    mixed.learn(log[0][90_000:])
    assert mixed.counts() == alone.counts()
    assert recall(mixed, log[1]) > 0.95 * recall(alone, log[1])


@pytest.mark.parametrize("max_items", [10_000, 400])
def test_all_but_vectors_and_ranker_is_what_one_machine_learns(max_items):
    """With roles, markets, cold items, types, removals and eviction."""
    market = Marketplace(listings=500, strict_hosts=0.3)
    settings = ModelSettings(item_type=("market",), max_items=max_items)
    alone, merged = Model(settings), Model(settings)
    listed = changes_of(market.listings.slice(0, 350), Mapping())
    removed = removals_of(market.listings["item_id"].to_pylist()[:20], Mapping())
    rounds = Rounds(merged, 3)
    for changes in (listed, removed, listed[np.arange(350) < 5]):
        for model in (alone, merged, *(share.model for share in rounds.shares)):
            model.update_items(changes)
        for _ in range(3):
            alone.learn(events := events_of(market.events(2000)))
            rounds.learn(events)

    ours, theirs = merged.arrays(), alone.arrays()
    assert ours.keys() == theirs.keys()
    same = [name for name in ours if not name.startswith(("embedding.", "predictions.", "loss."))]
    assert [name for name in same if not np.array_equal(ours[name], theirs[name])] == []
    assert (merged.stats().evicted_items > 0) == (max_items == 400)
    assert ((ours["embedding.squares"] > 0) == (theirs["embedding.squares"] > 0)).all()
    assert np.isfinite(ours["embedding.vectors"]).all()


def test_a_learner_without_events_follows_the_others_and_can_then_learn(log):
    rounds = Rounds(Model(ModelSettings()), 1)
    idle = Share(rounds.keeper.model.settings, rounds.keeper.start())
    for start in range(0, 6000, 2000):
        rounds.learn(log[0][start : start + 2000])
        idle.hear(rounds.news[-1])
        assert not len(idle.hand_over().keys)
    ours, keepers = idle.model.recommender, rounds.keeper.model.recommender
    rows = keepers.vocabulary.table.find(ours.vocabulary.table.keys)
    assert abs(ours.embedding.matrix[: len(rows)] - keepers.embedding.matrix[rows]).max() < 0.01
    idle.model.learn(log[1])
    assert len(idle.hand_over().keys) > 1000


def test_rows_at_their_lowest_rate_still_move(log):
    model, ids = Model(ModelSettings()), log[0].items.unique()
    model.start_from(ids, np.random.default_rng(0).normal(size=(len(ids), 64)))
    before = recall(model, log[1])
    assert recall(Rounds(model, 2).learn(log[0]), log[1]) > 10 * before


def test_a_large_round_has_no_more_predictions_than_a_small_one(log):
    def made(rounds):
        model = Model(ModelSettings())
        model.learn(log[0])
        before = model.stats().predictions
        Keeper(model).count([log[0]] * rounds)
        return model.stats().predictions - before

    assert made(3) == pytest.approx(made(1), rel=0.25)


@given(st.lists(st.floats(1e-3, 100), min_size=1, max_size=8), st.floats(0.1, 300))
def test_the_merge_rule_lies_between_the_mean_and_the_sum(gained, before):
    (weight,) = step_weights(np.zeros(len(gained), int), np.float32(before), np.float32(gained))
    assert 1 / len(gained) - 1e-4 <= weight <= 1 + 1e-4


def test_slight_steps_are_summed_and_long_ones_averaged():
    weights = step_weights(np.array([0, 0, 0, 0, 1, 1, 1, 1]), np.float32(10), np.float32([0.001] * 4 + [50] * 4))
    assert weights == pytest.approx([1, 0.25], abs=0.01)


def test_word2vec_is_refused():
    with pytest.raises(InputError, match="word2vec"):
        Keeper(Model(ModelSettings(preset="word2vec")))
