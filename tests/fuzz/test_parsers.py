import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.parsers import PARSERS, run

TOKENS = [b"", b"9" * 20, b"1e999", b"null", b"\\ud800", b"\xff", *(bytes([byte]) for byte in b'\0\n ",.-0[]{}')]
EDITS = st.tuples(st.integers(0, 999), st.integers(0, 3), st.sampled_from(TOKENS) | st.binary(max_size=2))


@pytest.mark.parametrize("name", PARSERS)
def test_the_inputs_to_start_from_are_sound(name):
    parse, seeds = PARSERS[name]
    for seed in seeds:
        parse(seed)


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=40)
@given(st.integers(0, 99), st.lists(EDITS, min_size=1, max_size=3))
def test_damaged_input_is_read_or_clearly_refused(name, which, edits):
    seeds = PARSERS[name][1]
    data = bytearray(seeds[which % len(seeds)])
    for place, length, replacement in edits:
        start = place % (len(data) + 1)
        data[start : start + length] = replacement
    run(name, bytes(data))
