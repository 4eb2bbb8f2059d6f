import pytest
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream import Item2Vec
from w2v_stream.attributes import MAX_ATTRIBUTES
from w2v_stream.events.changes import NoRoomError, changes_of, changes_of_dicts
from w2v_stream.events.mapping import Mapping
from w2v_stream.learning.catalogue import Catalogue
from w2v_stream.native.arrow import strings
from w2v_stream.native.hashing import fingerprints

IDS = list("abcd")
KEYS = fingerprints(strings(IDS))
records = st.none() | st.dictionaries(st.sampled_from("xy"), st.sampled_from([None, 1, 2.5, "007"]))


@given(st.lists(st.lists(st.tuples(st.sampled_from(IDS), records), min_size=1, max_size=6), max_size=5))
def test_it_matches_a_dict_however_changes_are_batched(batches):
    catalogue, listed, removed = Catalogue(4), {}, set()
    for batch in batches:
        ids, values = zip(*batch, strict=True)
        catalogue.update(changes_of_dicts(values, Mapping(), "item", ids))
        for item, record in batch:
            before = listed.pop(item, {})
            listed |= {} if record is None else {item: before | record}
            removed = removed | {item} if record is None else removed - {item}
        restored = Catalogue(4)
        restored.restore(catalogue.arrays())
        for each in (catalogue, restored):
            assert each.is_listed(KEYS).tolist() == [item in listed for item in IDS]
            assert each.is_removed(KEYS).tolist() == [item in removed for item in IDS]
            for name, column in each.attributes(KEYS).to_pydict().items():
                expected = [listed.get(item, {}).get(name) for item in IDS]
                assert column == ([value and str(value) for value in expected] if "007" in expected else expected)


@pytest.mark.parametrize("excess", [{"id": "c"}, {"id": "a"} | {f"n{n}": 1 for n in range(MAX_ATTRIBUTES - 1)}])
def test_past_a_limit_nothing_is_applied_until_the_excess_is_left_out(excess):
    catalogue = Catalogue(2)
    catalogue.update(changes_of([{"id": "a", "x": 1, "y": 1}, {"id": "b"}], Mapping()))
    changes = changes_of([{"id": "a", "x": 2}, excess], Mapping())
    with pytest.raises(NoRoomError) as refusal:
        catalogue.update(changes)
    assert catalogue.attributes(KEYS[:1]).to_pylist() == [{"x": 1, "y": 1}]
    catalogue.update(changes[~refusal.value.excess])
    assert catalogue.attributes(KEYS[:1]).to_pylist() == [{"x": 2, "y": 1}]


@pytest.mark.parametrize("settings", [{}, {"cold_start": False}, {"preset": "word2vec", "min_count": 1}])
def test_hiding_and_removing_last_through_a_restart(settings, tmp_path):
    def returned(model):
        snapshot = model.snapshot()
        answers = [snapshot.similar("a"), snapshot.recommend(["a"]), snapshot.rank(["b", "c", "d", "unseen"], ["a"])]
        return {item for answer in [*answers, snapshot.trending()] for item, _ in answer} - {"a"}

    model = Item2Vec(**settings).learn([IDS] * 5).update_items([{"id": item, "price": 5} for item in IDS])
    model.update_items([{"id": "b", "hidden": True}, {"id": "unseen", "hidden": True}]).remove_items(["c"])
    model.save(tmp_path)
    model = Item2Vec.load(tmp_path).learn([IDS])
    assert returned(model) == {"d"}
    assert model.snapshot().attributes(["a", "b", "c"]) == [{"price": 5}, {"price": 5, "hidden": True}, {}]
    assert model.snapshot().similar("b")
    assert returned(model.update_items([{"id": "b", "hidden": None}, {"id": "c"}]).learn([IDS])) == {"b", "c", "d"}
