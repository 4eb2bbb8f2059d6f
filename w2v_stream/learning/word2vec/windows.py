"""From sentences to examples: subsampling, and a window that shrinks at random."""

from typing import NamedTuple

import numpy as np

from w2v_stream.learning.sessions import BREAK, row_of
from w2v_stream.native.arrays import Doubles, Floats, Ints
from w2v_stream.native.hashing import random_below, random_bits
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import REGISTER, load, store

_COIN = 1 << 24


class Lists(NamedTuple):
    """Rows for each example: the n-th has `rows[offsets[n]:offsets[n + 1]]`, which is never empty."""

    rows: Ints
    offsets: Ints


def chances_to_keep(shares: Doubles, sample: float) -> Floats:
    """The subsampling of the original tool and of gensim, for items with these shares of all events."""
    rarity = sample / shares if sample else np.ones_like(shares)
    return np.minimum(np.sqrt(rarity) + rarity, 1, dtype=np.float32)


@piece
def _copy(source: Ints, start: int, most: int, target: Ints, at: int) -> None:
    """Copying too much costs less than a loop whose length is hard to predict."""
    for offset in range(0, most, REGISTER):
        store(target, at + offset, load(source, start + offset))


@kernel
def examples_in(tokens: Ints, keep: Floats, window: int, most: int, seed: int) -> tuple[Ints, Lists]:
    """Each example's centre and its context, from the tokens of `Sessions.sentences`.

    What is not kept takes no place in a window. Tokens that were learnt before have met each other already, so their
    context is the new ones alone. A context of more than `most` items is cut into several examples.
    """
    spare, pieces = window + REGISTER, -(-2 * window // most)
    words, contexts = np.empty(len(tokens) + spare, np.int32), np.empty(len(tokens) * 2 * window + spare, np.int32)
    centres, offsets = np.empty(len(tokens) * pieces, np.int32), np.zeros(len(tokens) * pieces + 1, np.int32)
    start = first_new = size = count = filled = 0
    for at, token in enumerate(tokens):
        if token != BREAK:
            words[size] = row = row_of(token)
            size += random_below(random_bits(seed, at), _COIN) < keep[row] * _COIN
            first_new = size if token < 0 else first_new
            continue
        for centre in range(start, size):
            reach = 1 + int(random_below(random_bits(~seed, centre), window))
            before = min(reach, centre - start) if centre >= first_new else 0
            later = max(centre + 1, first_new)
            _copy(words, centre - before, window, contexts, filled)
            _copy(words, later, window, contexts, filled + before)
            stop = filled + before + max(0, min(centre + reach + 1, size) - later)
            while filled < stop:
                filled = min(filled + most, stop)
                centres[count], offsets[count + 1], count = words[centre], filled, count + 1
        start = first_new = size
    return centres[:count], Lists(contexts[:filled], offsets[: count + 1])
