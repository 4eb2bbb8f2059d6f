import numpy as np
import pyarrow as pa
import pytest

from w2v_stream import Item2Vec, Snapshot
from w2v_stream.errors import InputError
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.learning.word2vec import corpus
from w2v_stream.learning.word2vec.objectives import NegativeSampling
from w2v_stream.native.arrow import strings

VARIANTS = [
    pytest.param({"architecture": architecture, "objective": objective}, id=f"{architecture}-{objective}")
    for architecture in ("skipgram", "cbow")
    for objective in ("negative", "hierarchical", "softmax")
]


def word2vec(**options):
    return Item2Vec(**{"preset": "word2vec", "dim": 32, "sample": 0} | options)


def sessions(count, seed=0, prefix=""):
    rng = np.random.default_rng(seed)
    return [[f"{prefix}{group}-{n}" for n in rng.integers(15, size=6)] for group in rng.integers(12, size=count)]


def interleaved(lists, side_by_side):
    """A table in which so many sessions at a time take turns."""
    events = sorted((n // side_by_side, at, n) for n, session in enumerate(lists) for at in range(len(session)))
    return pa.table({"session_id": [n for *_, n in events], "item_id": [lists[n][at] for _, at, n in events]})


def purity(snapshot, answer=Snapshot.similar, prefix=""):
    pairs = [
        (item, other) for item in snapshot.ids if item.startswith(prefix) for other, _ in answer(snapshot, item, 5)
    ]
    return np.mean([item.split("-")[0] == other.split("-")[0] for item, other in pairs])


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_corpus_gives_neighbours_and_recommendations(variant, workers):
    model = word2vec(**variant, workers=workers).learn(sessions(4000))
    snapshot = Snapshot.from_arrays(model.snapshot().arrays())
    assert purity(snapshot) > 0.99
    assert purity(snapshot, lambda snapshot, item, k: snapshot.recommend([item], k)) > 0.99
    assert 0 < model.stats().loss < 4


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_stream_learns_sessions_that_only_meet_across_batches(variant):
    model = word2vec(**variant, epochs=2)
    for batch in interleaved(sessions(3000), side_by_side=100).to_batches(100):
        model.learn(batch)
    assert purity(model.snapshot()) > 0.99


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_same_calls_give_the_same_bits_across_save_and_load(variant, tmp_path):
    options = {**variant, "max_items": 150, "max_sessions": 40, "min_count": 2, "sample": 0.003, "epochs": 2}
    kept, stored = word2vec(**options), word2vec(**options)
    for batch in interleaved(sessions(900), side_by_side=30).to_batches(700):
        kept.learn(batch)
        stored.learn(batch).save(tmp_path)
        stored = Item2Vec.load(tmp_path)
    assert kept.stats().evicted_items > 0
    assert kept.snapshot().ids == stored.snapshot().ids
    np.testing.assert_array_equal(kept.snapshot().vectors, stored.snapshot().vectors)
    np.testing.assert_array_equal(kept.snapshot().output_vectors, stored.snapshot().output_vectors)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_snapshot_keeps_its_learnt_vectors_while_the_model_goes_on(variant):
    model = word2vec(**variant, min_count=1, max_items=200).learn(sessions(500))
    snapshot = model.snapshot()
    inputs, outputs = snapshot.vectors.copy(), snapshot.output_vectors.copy()
    model.learn(sessions(100, seed=1)).learn(sessions(100, prefix="new"))

    np.testing.assert_array_equal(snapshot.vectors, inputs)
    np.testing.assert_array_equal(snapshot.output_vectors, outputs)
    assert outputs.shape == (179 if variant["objective"] == "hierarchical" else 180, 32)
    ((other, cosine),) = snapshot.similar("1-1", 1)
    a, b = snapshot.vector("1-1"), snapshot.vector(other)
    assert abs(np.linalg.norm(a) - 1) > 0.01
    assert cosine == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_tiny_inputs(variant):
    model = word2vec(**variant, min_count=2).learn([])
    assert len(model.snapshot()) == len(model.learn([["a"]]).snapshot()) == 0
    assert model.learn([["a", "a"]]).snapshot().recommend(["a"]) == []
    assert [item for item, _ in model.learn([["a", "b", "b"]]).snapshot().similar("a")] == ["b"]


def test_the_rate_falls_over_a_corpus_and_stays_up_in_a_stream(monkeypatch):
    rates = []
    monkeypatch.setattr(NegativeSampling, "train", lambda _, inputs, job: rates.append(job.rates) or (0, 0))
    model = word2vec(epochs=2).learn(sessions(30_000))  # more events than one piece of the input holds
    assert (np.diff(np.ravel(rates)) <= 1e-12).all()
    assert (rates[0][0], rates[-1][1]) == (0.025, 0)
    model.learn(sessions(10))
    assert rates[-1] == pytest.approx((0.0125, 0.0125), rel=0.01)


def test_a_generator_that_spills_to_disk_learns_as_a_list_does(monkeypatch):
    from_list = word2vec().learn(sessions(6000)).snapshot()
    monkeypatch.setattr(corpus, "IN_MEMORY", 1000)
    np.testing.assert_array_equal(word2vec().learn(iter(sessions(6000))).snapshot().vectors, from_list.vectors)


def test_rare_items_take_no_part_until_their_counts_add_up():
    def vectors(between):
        return word2vec(min_count=3, window=1).learn([["a", *between(n), "b"] for n in range(2000)]).snapshot()

    gapped = vectors(lambda n: [f"rare{n}", f"rare{n}"])
    assert gapped.ids == ["a", "b"]
    assert gapped.vector("a") @ gapped.output_vectors[1] > 0.5 + gapped.vector("a") @ gapped.output_vectors[0]

    model = word2vec(min_count=3)
    assert ["c" in model.learn([["c", "d"]]).snapshot() for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize("variant", VARIANTS)
def test_min_count_may_change_on_load(variant, tmp_path):
    word2vec(**variant).learn([*sessions(2000), ["rare", "1-1"], ["some", "1-1"] * 6]).save(tmp_path)
    for min_count, more in ((1, {"rare", "some"}), (10, set())):
        model = Item2Vec.load(tmp_path, min_count=min_count)
        assert {item for item in model.snapshot().ids if "-" not in item} == more
        assert purity(model.learn(sessions(200, seed=1)).snapshot(), prefix="2") > 0.99


def test_an_item_that_takes_an_evicted_row_learns_nothing_of_the_old_one():
    old, new = [[f"old{n}", f"old{n + 1}"] for n in range(0, 32, 2)], [[f"new{n}"] for n in range(8) for _ in range(9)]
    snapshot = word2vec(max_items=32, min_count=1, noise_exponent=-1).learn(old + new).snapshot()
    untrained = word2vec(min_count=1).learn(new).snapshot()
    for item in untrained.ids:
        np.testing.assert_array_equal(snapshot.vector(item), untrained.vector(item))


@pytest.mark.parametrize(
    "options", [{"noise_exponent": -0.5}, {"noise_exponent": 0}, {"window": 100}, {"sample": 1e-3}]
)
def test_other_settings_learn_too(options):
    assert purity(word2vec(**options).learn([session * 3 for session in sessions(1500)]).snapshot()) > 0.99


def test_null_is_a_word():
    words = ["null", "nan", "None", "NA"]
    assert word2vec(min_count=1).learn([words]).snapshot().ids == words


def test_the_full_softmax_refuses_a_large_corpus_whole():
    model = word2vec(objective="softmax", min_count=1, epochs=1).learn(sessions(300))
    before = {name: array.copy() for name, array in model._state.model.arrays().items()}
    with pytest.raises(InputError, match="'softmax' takes at most 10,000 items"):
        model.learn(sessions(25_000) + [[f"word{n}"] for n in range(10_000)])
    model.learn([])
    np.testing.assert_equal(model._state.model.arrays(), before)

    rare = [[f"word{n}"] for n in range(12_000)]
    assert len(word2vec(objective="softmax", min_count=2).learn(rare).snapshot()) == 0
    assert len(word2vec(objective="softmax", min_count=1, max_items=1000).learn(rare).snapshot()) > 900


@pytest.mark.parametrize("options", [*VARIANTS, pytest.param({"preset": "recommender"}, id="recommender")])
def test_a_model_goes_on_from_given_vectors(options):
    given = word2vec().learn(sessions(4000)).snapshot()
    model = Item2Vec(**{"preset": "word2vec", "dim": 32, "min_count": 5} | options)
    model._state.model.start_from(strings(given.ids), given.vectors)
    assert model.snapshot().ids == given.ids
    assert model.snapshot().similar("1-1")[0][0] == given.similar("1-1")[0][0]

    for seed in range(8):
        model.learn([session for session in sessions(400, seed) if session[0] < "5"] + sessions(400, seed, "new"))
    assert purity(model.snapshot()) > 0.98


@pytest.mark.parametrize("preset", ["word2vec", "recommender"])
@pytest.mark.parametrize(
    ("ids", "vectors", "message"),
    [
        ("ab", np.ones((2, 3)), "dim is 2"),
        ("aba", np.ones((3, 2)), "'a' has two vectors"),
        ("ab", [[1, 1], [np.nan, 1]], "'b' is not finite"),
        ("abcd", np.ones((4, 2)), "max_items is 3"),
        ("ab", np.ones((3, 2)), "2 ids need as many"),
    ],
)
def test_unfit_vectors_are_refused(preset, ids, vectors, message):
    model = Model(ModelSettings(preset=preset, dim=2, max_items=3))
    with pytest.raises(InputError, match=message):
        model.start_from(strings(list(ids)), vectors)
    assert model.stats().items == 0
