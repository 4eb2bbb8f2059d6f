import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream.learning.vocabulary import Vocabulary
from w2v_stream.native.arrow import strings
from w2v_stream.native.hashing import fingerprints

LIMIT, MIN_COUNT = 5, 2
IDS = st.lists(st.sampled_from(["7", "07", "7.0", "é", "a b", "\0", "x" * 512, "h"]), min_size=1, max_size=8)
STEPS = st.lists(st.tuples(st.sampled_from(["learn", "learn", "remove", "restart"]), IDS), max_size=12)


@settings(max_examples=60)
@given(STEPS)
def test_it_counts_as_a_capped_dict_that_forgets_its_rarest(steps):
    vocabulary, counts, now = Vocabulary(LIMIT, MIN_COUNT), {}, 0
    for action, ids in steps:
        if action == "restart":
            arrays, vocabulary = vocabulary.arrays(), Vocabulary(LIMIT, MIN_COUNT)
            vocabulary.restore(arrays)
        elif action == "remove":
            vocabulary.remove(fingerprints(strings(ids)))
            counts = {id_: count for id_, count in counts.items() if id_ not in ids}
        while action == "learn" and ids:
            rows = vocabulary.admit(strings(ids), now)
            vocabulary.count(rows, np.zeros(len(rows), np.uint8), now)
            taken, ids, now = ids[: len(rows)], ids[len(rows) :], now + len(rows)
            assert vocabulary.ids(rows).to_pylist() == taken
            counts |= {id_: counts.get(id_, 0) + taken.count(id_) for id_ in taken}
            if ids:
                assert len(counts) == LIMIT
                held = vocabulary.ids().to_pylist()
                (row,) = vocabulary.evict(now)
                assert counts.pop(held[row]) <= min(counts.values())
        assert vocabulary.totals() == counts
        served = vocabulary.ids(np.flatnonzero(vocabulary.served).astype(np.int32)).to_pylist()
        assert set(served) == {id_ for id_, count in counts.items() if count >= MIN_COUNT}
        assert set(vocabulary.ids(vocabulary.trending).to_pylist()) <= set(served)
