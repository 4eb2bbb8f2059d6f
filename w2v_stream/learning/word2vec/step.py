"""The step of gradient descent, which all six variants share.

The architecture makes hidden vectors from an example's context: one for each item (skip-gram), or their mean (CBOW).
The objective names the targets, which are rows of the output matrix that stand for the centre. Every hidden vector is
scored against every target, and both move by the error: the target's label less the chance that the score gives it.
"""

from typing import NamedTuple

import numpy as np

from w2v_stream.learning.word2vec.windows import Lists
from w2v_stream.native.arrays import CACHE_LINE, Floats, Ints, Records
from w2v_stream.native.jit import kernel, piece
from w2v_stream.native.lanes import (
    REGISTER,
    Lanes,
    blank,
    fold,
    load,
    prefetch,
    short_loop,
    store,
    totals,
    twice,
)
from w2v_stream.native.maths import LOG2_E, exp2, sigmoid

f32 = np.float32
index = np.uint64  # an unsigned index spares Numba the check for a negative one
TOGETHER = 10  # the most pairs of skip-gram that share a step: more would carry what they share too far
_AHEAD, _LOSS_EVERY = 3, 32
_COLD = 8  # targets to prefetch; further up a tree's path, they are in the cache


class Targets(NamedTuple):
    """`rows` and `offsets` are as in `Lists`."""

    rows: Ints
    offsets: Ints
    signs: Floats  # 1 for a row that should score high; -1 for one that should score low. 16 more are read.
    most: int  # no example has more


class _Scratch(NamedTuple):
    """Hidden vectors are scored `abreast` (one or two) at a time, which fills a register even with few targets."""

    hidden: Records
    products: Floats
    errors: Floats  # from `_first_error` on, every `abreast`-th is a hidden vector's; they are its scores first
    run: int
    abreast: int


@kernel
def _scratch_for(inputs: Records, targets: int, abreast: int) -> _Scratch:
    run = -(-targets // REGISTER) * REGISTER
    products = TOGETHER * inputs.itemsize // 4
    errors = products + REGISTER**2
    memory = np.zeros(errors + TOGETHER * run + REGISTER, f32)
    memory = memory[-np.int64(memory.ctypes.data) % CACHE_LINE // 4 :]
    return _Scratch(memory[:products].view(inputs.dtype), memory[products:errors], memory[errors:], run, abreast)


@piece
def _first_error(scratch: _Scratch, n: int) -> int:
    second = n & (scratch.abreast - 1)
    return (n - second) * scratch.run + second


@piece
def _span(offsets: Ints, n: int) -> slice:
    return slice(offsets[index(n)], offsets[index(n + 1)])


@piece
def _hide(scratch: _Scratch, inputs: Records, context: Ints, cbow: bool) -> int:
    """Make the hidden vectors, and return how many there are."""
    total = blank(inputs, 0)
    for n, row in enumerate(context):
        short_loop()
        if cbow:
            total += load(inputs, row)
        else:
            store(scratch.hidden, n, load(inputs, row))
    if cbow:
        store(scratch.hidden, 0, total * (f32(1) / f32(len(context))))
    return 1 if cbow else len(context)


@piece
def _scores(scratch: _Scratch, n: int, outputs: Records, targets: Ints, first: int) -> Lanes:
    """16 dot products: of the hidden vectors from the n-th on with the targets from `first` on."""
    abreast = scratch.abreast
    one, other = load(scratch.hidden, n), load(scratch.hidden, n + abreast - 1)
    for at in range(min(REGISTER >> (abreast - 1), len(targets) - first)):
        short_loop()
        target = load(outputs, targets[index(first + at)])
        store(scratch.products, at * abreast * REGISTER, fold(one * target))
        if abreast == 2:
            store(scratch.products, (2 * at + 1) * REGISTER, fold(other * target))
    return totals(scratch.products, 0)


@piece
def _descend(scratch: _Scratch, count: int, inputs: Records, context: Ints, outputs: Records, targets: Ints) -> None:
    """Move both sides by the errors, which have the rate in them."""
    hidden, errors, abreast = scratch.hidden, scratch.errors, scratch.abreast
    for n in range(count):
        step = blank(inputs, 0)
        for at, row in enumerate(targets):
            short_loop()
            step += load(outputs, row) * errors[index(_first_error(scratch, n) + at * abreast)]
        for at in range(n, n + 1 + len(context) - count):  # as in the original tool, all of a mean get its whole step
            short_loop()
            store(inputs, context[index(at)], load(inputs, context[index(at)]) + step)
    for at, row in enumerate(targets):
        moved = load(outputs, row)
        for n in range(count):
            short_loop()
            moved += load(hidden, n) * errors[index(_first_error(scratch, n) + at * abreast)]
        store(outputs, row, moved)


@piece
def _rate_at(rates: tuple[float, float], n: int, count: int) -> f32:
    return f32(rates[0] + (rates[1] - rates[0]) / count * (n + 0.5))


@piece
def _binary_step(
    scratch: _Scratch, inputs: Records, outputs: Records, contexts: Lists, targets: Targets, n: int, rate: f32
) -> None:
    context, rows = contexts.rows[_span(contexts.offsets, n)], targets.rows[_span(targets.offsets, n)]
    abreast, count, first = scratch.abreast, _hide(scratch, inputs, context, scratch.abreast == 1), 0
    while first < len(rows):
        signs, at = load(targets.signs, targets.offsets[n] + first), 0
        signs = twice(signs) if abreast == 2 else signs
        while at < count:
            wrong = sigmoid(_scores(scratch, at, outputs, rows, first) * (0 - signs))
            store(scratch.errors, at * scratch.run + first * abreast, wrong * (signs * rate))
            at += abreast
        first += REGISTER >> (abreast - 1)
    _descend(scratch, count, inputs, context, outputs, rows)


@piece
def _binary_loss(scratch: _Scratch, signs: Floats, rate: f32) -> float:
    """That of the first hidden vector."""
    loss = 0.0
    for at, sign in enumerate(signs):
        loss -= np.log(max(1 - scratch.errors[at * scratch.abreast] * sign / rate, 1e-7))
    return loss


@kernel
def train_binary(
    inputs: Records, outputs: Records, contexts: Lists, targets: Targets, cbow: bool, rates: tuple[float, float]
) -> tuple[float, int]:
    """Learn a logistic regression for each target, at a rate that goes from the one to the other.

    Return the summed loss of a sample of the predictions, and its size.
    """
    scratch, examples = _scratch_for(inputs, targets.most, 1 if cbow else 2), len(contexts.offsets) - 1
    loss, measured = 0.0, 0
    for n in range(examples):
        soon = min(n + _AHEAD, examples - 1)
        prefetch(inputs, contexts.rows[contexts.offsets[soon + 1] - 1])
        prefetch(inputs, contexts.rows[contexts.offsets[soon]])
        for at in range(targets.offsets[soon], min(targets.offsets[soon + 1], targets.offsets[soon] + _COLD)):
            short_loop()
            prefetch(outputs, targets.rows[index(at)])
        rate = _rate_at(rates, n, examples)
        _binary_step(scratch, inputs, outputs, contexts, targets, n, rate)
        if n % _LOSS_EVERY == 0:
            loss, measured = loss + _binary_loss(scratch, targets.signs[_span(targets.offsets, n)], rate), measured + 1
    return loss, measured


@piece
def _softmax(scores: Floats, wanted: int, rate: f32) -> float:
    """Turn scores into errors times the rate, and return the loss."""
    top, total = scores[0], f32(0)
    for score in scores:
        top = max(top, score)
    loss = top - scores[wanted]
    for first in range(0, len(scores), REGISTER):
        store(scores, first, exp2((load(scores, first) - top) * LOG2_E))
    for at in range(len(scores)):
        total += scores[at]
    for first in range(0, len(scores), REGISTER):
        store(scores, first, load(scores, first) * (-rate / total))
    scores[wanted] += rate
    return loss + np.log(total)  # type: ignore[no-any-return]


@kernel
def train_softmax(
    inputs: Records,
    outputs: Records,
    contexts: Lists,
    centres: Ints,
    rows: Ints,
    cbow: bool,
    rates: tuple[float, float],
) -> tuple[float, int]:
    """`train_binary` for one softmax over all `rows`, which are ascending."""
    scratch, loss, measured = _scratch_for(inputs, len(rows), 1), 0.0, 0
    for n, wanted in enumerate(np.searchsorted(rows, centres)):
        context = contexts.rows[_span(contexts.offsets, n)]
        count = _hide(scratch, inputs, context, cbow)
        for at in range(count):
            scores = scratch.errors[at * scratch.run :][: len(rows)]
            for first in range(0, len(rows), REGISTER):
                store(scores, first, _scores(scratch, at, outputs, rows, first))
            loss, measured = loss + _softmax(scores, wanted, _rate_at(rates, n, len(centres))), measured + 1
        _descend(scratch, count, inputs, context, outputs, rows)
    return loss, measured
