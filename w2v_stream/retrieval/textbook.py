"""How a word2vec model answers. It has no links and no learnt ranker, so cosines and counts decide."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2v_stream.native.arrays import Floats, Ints, Records, from_bytes
from w2v_stream.native.jit import kernel
from w2v_stream.native.lanes import as_rows, load, padded_copy, store
from w2v_stream.native.maths import unit
from w2v_stream.retrieval import features
from w2v_stream.retrieval.ranker import OUTPUT, UNITS
from w2v_stream.retrieval.signals import BUCKET, COUNTS, DIRECTORY, Signals

# The ranker's linear unit alone: cosines to the session's heading and its last item, and the slowest count.
WEIGHTS = np.zeros((OUTPUT + 1, UNITS), np.float32)
WEIGHTS[[features.COSINES, features.COSINES + 2, features.COSINES - 1, OUTPUT], 0] = 0.6, 0.4, 0.2, 1


class Learnt(NamedTuple):
    """A word2vec model's two matrices, at the lengths that it learnt."""

    inputs: Floats
    outputs: Floats


@kernel
def _normalise(rows: Records) -> None:
    for row in range(len(rows)):
        store(rows, row, unit(load(rows, row)))


def unit_rows(matrix: Floats) -> Records:
    rows = as_rows(padded_copy(matrix))
    _normalise(rows)
    return rows


def unlinked_signals(vectors: Floats, counts: NDArray[np.uint8], trending: Ints, now: int) -> Signals:
    """Signals in which every row is served. `counts` is as `to_bytes` gives it."""
    served, links = np.ones(len(vectors), np.bool_), (np.zeros(len(vectors), DIRECTORY), np.zeros(0, BUCKET))
    return Signals(unit_rows(vectors), served, from_bytes(counts, COUNTS), *links, trending, now)
