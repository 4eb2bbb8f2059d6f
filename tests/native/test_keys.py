import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from w2v_stream.native.arrow import strings
from w2v_stream.native.hashing import fingerprints, fingerprints_of_few
from w2v_stream.native.keytable import KeyTable, find_rows, index_of


def plain_fingerprint(text):
    def scrambled(value):
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    data = text.encode()
    key = (len(data) + 1) * 0x9E3779B97F4A7C15 % 2**64
    for start in range(0, len(data) + 1, 8):
        key = scrambled(key ^ int.from_bytes(data[start : start + 8], "little"))
    return max(key, 1)


@given(st.lists(st.text(max_size=30)), st.integers(0, 3))
def test_fingerprints_follow_the_stored_format(ids, skipped):
    expected = list(map(plain_fingerprint, ids))
    assert fingerprints(strings(ids)[skipped:]).tolist() == expected[skipped:]
    assert fingerprints_of_few(ids).tolist() == expected


def test_similar_ids_have_different_fingerprints():
    ids = [f"{prefix}{n}{suffix}" for n in range(50_000) for prefix in ("", "0", "listing-") for suffix in ("", "\0")]
    assert len(np.unique(fingerprints(strings(ids)))) == len(ids)


# The keys differ mostly in their high bits, so they crowd into the same slots.
@given(st.integers(1, 40), st.lists(st.lists(st.tuples(st.integers(1, 20), st.integers(0, 3)), max_size=30)))
def test_a_key_table_behaves_like_a_capped_dict(limit, batches):
    table, expected = KeyTable(limit), {}
    for batch in batches:
        keys = [(high << 32) - low for high, low in batch]
        while keys:
            rows, firsts = table.assign(np.array(keys, np.uint64))
            for at, (key, row) in enumerate(zip(keys, rows, strict=False)):
                assert (at in firsts) == (key not in expected)
                assert expected.setdefault(key, row) == row
            keys = keys[len(rows) :]
            if keys:
                assert len(expected) == limit
                released = table.release_lowest(table.keys)
                assert set(released) == {expected.pop(key) for key in sorted(expected)[: len(released)]}
        assert len(table) == len(expected) == len(set(expected.values()))
    found = find_rows(index_of(table.keys), np.array([*expected, 5], np.uint64))
    assert found.tolist() == [*expected.values(), -1]
