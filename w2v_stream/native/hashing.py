"""Hashes: of ids, to find them, and of counters, as random numbers that need no state.

Checkpoints hold the fingerprints of open sessions, so `fingerprints` is part of the stored format.
"""

from itertools import accumulate

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from w2v_stream.native.arrays import Keys, Longs, read_only
from w2v_stream.native.arrow import buffers_of
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import word

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@piece
def scrambled(value: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64: a bijection in which every bit depends on every other."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@piece
def random_bits(seed: int | np.uint64, counter: int) -> np.uint64:
    """Number `counter` of the random sequence that `seed` names."""
    return scrambled(np.uint64(seed) + np.uint64(counter) * _GOLDEN)


@piece
def random_below(bits: np.uint64, bound: int) -> np.int64:
    """A whole number under `bound`, from the upper half of the bits."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@piece
def _last_word(text: NDArray[np.uint8], start: int, length: int) -> np.uint64:
    """Up to seven bytes as a number."""
    if start + 8 <= len(text):
        return word(text, start) & ((np.uint64(1) << np.uint64(8 * length)) - np.uint64(1))  # type: ignore[no-any-return]
    value = np.uint64(0)
    for at in range(length):
        value |= np.uint64(text[start + at]) << np.uint64(8 * at)
    return value


@kernel
def _fingerprints(offsets: Longs, text: NDArray[np.uint8]) -> Keys:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for index in range(len(keys)):
        start, stop = offsets[index], offsets[index + 1]
        key = np.uint64(stop - start + 1) * _GOLDEN
        while stop - start >= 8:
            key = scrambled(key ^ word(text, start))
            start += 8
        keys[index] = max(scrambled(key ^ _last_word(text, start, stop - start)), np.uint64(1))
    return keys


def fingerprints(ids: pa.LargeStringArray) -> Keys:
    """A 64-bit hash of each id, never 0. Among a million ids, two share one with a chance of 3 in 100 million."""
    offsets, text = buffers_of(ids)
    return _fingerprints(read_only(offsets), read_only(text))


def fingerprints_of_few(ids: list[str]) -> Keys:
    """`fingerprints` for the handful of ids in a query, without Arrow's fixed costs."""
    encoded = [id_.encode(errors="surrogatepass") for id_ in ids]
    offsets = np.array(list(accumulate(map(len, encoded), initial=0)), np.int64)
    return _fingerprints(read_only(offsets), np.frombuffer(b"".join(encoded), np.uint8))
