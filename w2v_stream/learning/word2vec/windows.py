"""From sentences to examples: subsampling, and a window that shrinks at random."""

from typing import NamedTuple

import numpy as np

from w2v_stream.learning.sessions import BREAK, row_of
from w2v_stream.native.arrays import Doubles, Floats, Ints
from w2v_stream.native.hashing import random_below, random_bits
from w2v_stream.native.jit import kernel

_COIN = 1 << 24


class Examples(NamedTuple):
    """The n-th predicts `words[centres[n]]` from the others among `words[lows[n]:highs[n]]`, which are never none."""

    words: Ints
    centres: Ints
    lows: Ints
    highs: Ints


def chances_to_keep(shares: Doubles, sample: float) -> Floats:
    """The subsampling of the original tool and of gensim, for items with these shares of all events."""
    rarity = sample / shares if sample else np.ones_like(shares)
    return np.minimum(np.sqrt(rarity) + rarity, 1, dtype=np.float32)


@kernel
def examples_in(tokens: Ints, keep: Floats, window: int, seed: int) -> Examples:
    """Examples from the tokens of `Sessions.sentences`. What is not kept takes no place in a window.

    Tokens that were learnt before have met each other already, so they are predicted from the new ones alone.
    """
    words, centres, lows, highs = np.empty((4, len(tokens)), np.int32)
    start = first_new = size = count = 0
    for at, token in enumerate(tokens):
        if token != BREAK:
            words[size] = row = row_of(token)
            size += random_below(random_bits(seed, at), _COIN) < keep[row] * _COIN
            first_new = size if token < 0 else first_new
            continue
        for centre in range(start, size):
            reach = 1 + int(random_below(random_bits(~seed, centre), window))
            low, high = max(centre - reach, start if centre >= first_new else first_new), min(centre + reach + 1, size)
            centres[count], lows[count], highs[count] = centre, low, high
            count += high - low > (low <= centre)
        start = first_new = size
    return Examples(words[:size], centres[:count], lows[:count], highs[:count])
