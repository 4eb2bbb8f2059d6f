"""The steps of node2vec's walks (Grover and Leskovec 2016), drawn exactly and with no table for pairs of edges.

A walk that came from `before` leaves `here` by an edge in proportion to its weight times a bias: 1/p if it leads back,
1 if `before` has an edge to the same node, and 1/q otherwise. With p = q = 1 that is DeepWalk.

The kernels' cache notices edits in this file and in `native`, so they call and read nothing else.
"""

from typing import NamedTuple

import numpy as np

from w2v_stream.native.arrays import Doubles, Ints, Longs
from w2v_stream.native.hashing import random_bits
from w2v_stream.native.jit import kernel, piece

NOWHERE = -1


class Graph(NamedTuple):
    """Node n has edges to `targets[offsets[n]:offsets[n + 1]]`, in rising order.

    They divide the range from 0 to 1 by their weights, so a node has one more of `bounds` than it has edges.
    """

    offsets: Longs
    targets: Ints
    bounds: Doubles


@kernel
def bounds_of(offsets: Longs, weights: Doubles) -> Doubles:
    bounds = np.zeros(len(weights) + len(offsets) - 1)
    for node in range(len(offsets) - 1):
        for edge in range(offsets[node], offsets[node + 1]):
            bounds[edge + node + 1] = bounds[edge + node] + weights[edge]
        for edge in range(offsets[node], offsets[node + 1]):
            bounds[edge + node + 1] /= bounds[offsets[node + 1] + node]
        bounds[offsets[node + 1] + node] = 1  # whatever the rounding
    return bounds


@piece
def _uniform(seed: np.uint64, counter: int) -> float:
    return float(random_bits(seed, counter) >> np.uint64(11)) * 2.0**-53


@piece
def _last_up_to(rising: Ints | Doubles, start: int, stop: int, value: float) -> int:
    """The last place in a range, which is not empty, that holds at most `value`; or else the first."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (rising[np.uint64(start + half)] <= value)
        size -= half
    return start


@piece
def _degree(graph: Graph, node: int) -> int:
    return graph.offsets[node + 1] - graph.offsets[node]  # type: ignore[no-any-return]


@piece
def _edge_between(graph: Graph, source: int, target: int) -> int:
    """`source` has some edge."""
    edge = _last_up_to(graph.targets, graph.offsets[source], graph.offsets[source + 1], target)
    return edge if graph.targets[edge] == target else NOWHERE


@piece
def _edge_at(graph: Graph, node: int, point: float) -> int:
    """The edge whose bounds hold a point. Where weights are equal, the first guess is right."""
    start, stop = graph.offsets[node], graph.offsets[node + 1]
    guess = min(start + int(point * (stop - start)), stop - 1)
    if graph.bounds[guess + node] <= point < graph.bounds[guess + node + 1]:
        return guess  # type: ignore[no-any-return]
    return _last_up_to(graph.bounds, start + node, stop + node, point) - node


@piece
def _sweep(graph: Graph, before: int, here: int, q: float, gap: tuple[float, float], goal: float) -> tuple[int, float]:
    """Add up the biased shares of the edges outside `gap`, the bounds of the way back, until the sum passes `goal`.

    Gives the edge at which it does, if any, and the sum. It goes through the neighbours of whichever node has fewer,
    and takes all the edges between two shared neighbours in one stride.
    """
    offsets, total, done = graph.offsets, 0.0, 0.0
    fewer = here if _degree(graph, here) <= _degree(graph, before) else before
    for at in range(offsets[fewer], offsets[fewer + 1] + 1):
        edge, low, high = NOWHERE, 1.0, 1.0  # for the last stride
        if at < offsets[fewer + 1]:
            node = graph.targets[at]
            match = _edge_between(graph, before + here - fewer, node)
            if match == NOWHERE or node == before:
                continue
            edge = at if fewer == here else match
            low, high = graph.bounds[edge + here], graph.bounds[edge + here + 1]
        has_gap = done <= gap[0] < low
        stride = (gap[0] - done) + (low - gap[1]) if has_gap else low - done
        if goal < total + stride / q:
            point = done + (goal - total) * q
            return _edge_at(graph, here, point + (gap[1] - gap[0]) * (has_gap and point >= gap[0])), total
        total, done = total + stride / q + (high - low), high
        if goal < total and edge != NOWHERE:
            return edge, total
    return NOWHERE, total


@piece
def _biased_edge(graph: Graph, before: int, here: int, p: float, q: float, seed: np.uint64) -> int:
    """By rejection, with the way back set apart so that p costs nothing (Yang et al. 2019).

    An extreme q can reject nearly all. Once the tries have cost as much as a sweep, a sweep decides.
    """
    back = _edge_between(graph, here, before)
    low, high = (1.0, 1.0) if back == NOWHERE else (graph.bounds[back + here], graph.bounds[back + here + 1])
    returning, most, least = (high - low) / p, max(1, 1 / q), min(1, 1 / q)
    for attempt in range(min(_degree(graph, here), _degree(graph, before))):
        point = (_uniform(seed, 2 * attempt) * (returning + (1 - (high - low)) * most) - returning) / most
        if point < 0:
            return back
        edge = _edge_at(graph, here, point + (high - low) * (point >= low))
        height = _uniform(seed, 2 * attempt + 1) * most
        if height < least or (_edge_between(graph, before, graph.targets[edge]) != NOWHERE) == (q > 1):
            return edge
    goal = _uniform(seed, -1) * (returning + _sweep(graph, before, here, q, (low, high), np.inf)[1])
    edge = _sweep(graph, before, here, q, (low, high), goal)[0]
    if edge == NOWHERE:  # without a way back, only rounding leaves the goal unreached
        return back if back != NOWHERE else graph.offsets[here]
    return edge


@kernel
def walks_from(graph: Graph, starts: Ints, length: int, p: float, q: float, seed: int) -> Ints:
    """A row for each step and a column for each walk, which has NOWHERE after a dead end.

    The walks advance side by side, so that their reads from memory overlap.
    """
    nodes = np.full((length, len(starts)), NOWHERE, np.int32)
    for walk, start in enumerate(starts):
        nodes[0, walk] = start
    for step in range(1, length):
        for walk in range(len(starts)):
            here, bits = nodes[step - 1, walk], random_bits(seed, step * len(starts) + walk)
            if here == NOWHERE or not _degree(graph, here):
                continue
            if step == 1 or p == q == 1:
                edge = _edge_at(graph, here, _uniform(bits, 0))
            else:
                edge = _biased_edge(graph, nodes[step - 2, walk], here, p, q, bits)
            nodes[step, walk] = graph.targets[edge]
    return nodes
