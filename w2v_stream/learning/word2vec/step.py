"""One step of gradient descent, which all six variants share.

The architecture makes hidden vectors from an example's context: one for each item (skip-gram), or their mean (CBOW).
The objective names target rows of the output matrix, each with a label of 0 or 1. Every hidden vector is scored
against every target, and both sides move by the error, which is the label less the predicted chance.
"""

from typing import NamedTuple

import numpy as np

from w2v_stream.learning.word2vec.windows import Examples
from w2v_stream.native.arrays import CACHE_LINE, Floats, Ints, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import REGISTER, blank, fold, load, prefetch, store, totals
from w2v_stream.native.maths import LOG2_E, exp2, sigmoid

f32 = np.float32
TOGETHER = 10  # the most hidden vectors in a step: more of them would carry the targets that they share too far
_AHEAD, _LOSS_EVERY = 2, 16


class Targets(NamedTuple):
    """The n-th example's are `codes[offsets[n]:offsets[n + 1]]`, each of which is `2 * row + label`.

    With `compete`, every example has all of `codes` under one softmax, and the label is 1 for its own item's row.
    """

    codes: Ints
    offsets: Ints
    compete: bool
    most: int  # no example has more


class _Scratch(NamedTuple):
    hidden: Records
    products: Floats
    labels: Floats
    errors: Floats  # for each hidden vector a run as long as `labels`, which holds its scores first


@kernel
def _aligned(count: int) -> Floats:
    memory = np.zeros(count + REGISTER, f32)
    return memory[-np.int64(memory.ctypes.data) % CACHE_LINE // 4 :][:count]


@piece
def _score(scratch: _Scratch, n: int, outputs: Records, codes: Ints) -> None:
    hidden = load(scratch.hidden, n)
    for first in range(0, len(codes), REGISTER):
        for at, code in enumerate(codes[first : first + REGISTER]):
            store(scratch.products, at * REGISTER, fold(hidden * load(outputs, code >> 1)))
        store(scratch.errors, n * len(scratch.labels) + first, totals(scratch.products, 0))


@piece
def _binary_errors(scores: Floats, labels: Floats) -> None:
    for at in range(0, len(scores), REGISTER):
        store(scores, at, load(labels, at) - sigmoid(load(scores, at)))


@piece
def _softmax_errors(scores: Floats, labels: Floats) -> None:
    top, total = scores[0], f32(0)
    for score in scores:
        top = max(top, score)
    for at in range(0, len(scores), REGISTER):
        store(scores, at, exp2((load(scores, at) - top) * LOG2_E))
    for at in range(len(scores)):
        total += scores[at]
    for at in range(0, len(scores), REGISTER):
        store(scores, at, load(labels, at) - load(scores, at) * (1 / total))


@piece
def _loss(errors: Floats, compete: bool) -> float:
    likelihood = 1.0
    for error in errors:
        likelihood *= max(1 - (max(error, 0) if compete else abs(error)), 1e-7)
    return -np.log(max(likelihood, 1e-300))  # type: ignore[no-any-return]


@piece
def _step(
    inputs: Records,
    outputs: Records,
    context: Ints,
    codes: Ints,
    cbow: bool,
    compete: bool,
    rate: f32,
    scratch: _Scratch,
) -> None:
    hidden, errors, run = scratch.hidden, scratch.errors, len(scratch.labels)
    count, group = (1, len(context)) if cbow else (len(context), 1)  # hidden vectors, and the items behind each
    for n in range(count):
        vector = load(inputs, context[n])
        for at in range(1, group):
            vector += load(inputs, context[at])
        store(hidden, n, vector * (f32(1) / f32(group)))
        _score(scratch, n, outputs, codes)
    for n in range(count):
        if compete:
            _softmax_errors(errors[n * run : n * run + len(codes)], scratch.labels)
        else:
            _binary_errors(errors[n * run : n * run + len(codes)], scratch.labels)

    for n in range(count):
        gradient = blank(inputs, 0)
        for at, code in enumerate(codes):
            gradient += load(outputs, code >> 1) * errors[np.uint64(n * run + at)]
        for row in context[n : n + group]:  # as in the original tool, each item gets the whole gradient of a mean
            store(inputs, row, load(inputs, row) + gradient * rate)
    for at, code in enumerate(codes):
        gradient = blank(outputs, 0)
        for n in range(count):
            gradient += load(hidden, n) * errors[np.uint64(n * run + at)]
        store(outputs, code >> 1, load(outputs, code >> 1) + gradient * rate)


@kernel
def train(
    inputs: Records, outputs: Records, examples: Examples, targets: Targets, cbow: bool, rates: tuple[float, float]
) -> tuple[float, int]:
    """Learn examples at a rate that goes from one to the other. Return the summed loss of a sample, and its size."""
    words, centres, lows, highs = examples
    offsets, compete, run = targets.offsets, targets.compete, -(-targets.most // REGISTER) * REGISTER
    hidden = _aligned(TOGETHER * inputs.itemsize // 4).view(inputs.dtype)
    scratch = _Scratch(hidden, _aligned(REGISTER**2), _aligned(run), _aligned(TOGETHER * run))
    context, together = np.empty(len(words) + 1, np.int32), len(words) if cbow else TOGETHER
    loss, measured = 0.0, 0
    for n, centre in enumerate(centres):
        prefetch(inputs, words[min(centre + 8, len(words) - 1)])
        codes = targets.codes
        if not compete:
            soon = min(n + _AHEAD, len(centres) - 1)
            for at in range(offsets[soon], offsets[soon + 1]):
                prefetch(outputs, codes[at] >> 1)
            codes = codes[offsets[n] : offsets[n + 1]]
        for at, code in enumerate(codes):
            scratch.labels[at] = code >> 1 == words[centre] if compete else code & 1
        size = 0
        for at in range(lows[n], highs[n]):
            context[size] = words[at]
            size += at != centre

        rate = f32(rates[0] + (rates[1] - rates[0]) * (n + 0.5) / len(centres))
        for first in range(0, size, together):
            _step(inputs, outputs, context[first : min(first + together, size)], codes, cbow, compete, rate, scratch)
        if n % _LOSS_EVERY == 0:
            loss, measured = loss + _loss(scratch.errors[: len(codes)], compete), measured + 1
    return loss, measured
