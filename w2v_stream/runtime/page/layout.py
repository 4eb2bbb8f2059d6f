"""Vectors as points of a plane, with UMAP's forces: neighbours attract, and points drawn at random repel.

Points are complex numbers. Each step is a few short NumPy calls, so other threads are never kept waiting for long.
"""

import cmath

import numpy as np
from numpy.typing import NDArray

from w2v_stream.native.arrays import Floats, Longs, Mask

Points = NDArray[np.complex64]

_NEIGHBOURS, _CLOSEST = 160, 9  # the far ones keep related clusters together
_PULLS, _PUSHES = 8, 8  # on a point in one step
_FIRST_STEPS, _LATER_STEPS = 300, 40
_REPULSION, _SOFTNESS = 10, 0.2
_GRAVITY = 0.12  # without it, clusters would drift apart for ever
_NEAR = 0.15  # of the picture's spread: a point that is farther from its closest neighbours is out of place
_WORN = 0.75  # of the share that was in place at first: with less, the old picture is no place to start from
_BLOCK = 256


class Layout:
    """Remembers its last picture, and changes it no more than the vectors demand."""

    def __init__(self) -> None:
        self._points: dict[str, complex] = {}
        self._fit = 1.0  # the share of points in place when it was last drawn from nothing

    def update(self, ids: list[str], vectors: Floats, afresh: bool = False) -> Points:
        if len(ids) < 2:
            return np.zeros(len(ids), np.complex64)
        units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        neighbours = _neighbours(units)
        before = np.array([self._points.get(item, complex(np.nan, np.nan)) for item in ids], np.complex64)
        homes, in_place = _homes(before, neighbours)
        is_old = ~np.isnan(before)
        if not afresh and is_old.mean() > 0.25 and in_place[is_old].mean() >= _WORN * self._fit:
            start = np.where(np.isnan(homes) | in_place, np.nan_to_num(before), homes)
            points = _relaxed(start, neighbours, np.where(in_place, 0.01, 0.2), _LATER_STEPS)
        else:
            old = _standard(np.nan_to_num(np.where(is_old, before, homes)))  # clusters keep their places if they can
            start = _standard(old + _turned_like(_projected(units), old) / 2)
            points = _relaxed(start, neighbours, np.ones(len(ids)), _FIRST_STEPS, _FIRST_STEPS // 2)
            self._fit = _homes(points, neighbours)[1].mean()
        self._points = dict(zip(ids, points.tolist(), strict=True))
        return points


def _neighbours(units: Floats) -> Longs:
    """Closest first."""
    k, found = min(_NEIGHBOURS, max(1, len(units) // 4)), []
    for start in range(0, len(units), _BLOCK):
        distances = -units[start : start + _BLOCK] @ units.T
        np.fill_diagonal(distances[:, start:], np.inf)
        near = np.argpartition(distances, k)[:, :k]
        found.append(np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(), 1))
    return np.concatenate(found)


def _homes(points: Points, neighbours: Longs) -> tuple[Points, Mask]:
    """The median of each point's closest neighbours, and whether it is near there. Points may be NaN."""
    groups, known = points[neighbours[:, :_CLOSEST]], points[~np.isnan(points)]
    middle = np.count_nonzero(~np.isnan(groups), axis=1, keepdims=True) // 2
    x, y = (np.take_along_axis(np.sort(part), middle, 1)[:, 0] for part in (groups.real, groups.imag))
    homes = (x + 1j * y).astype(np.complex64)
    return homes, abs(homes - points) < _NEAR * (known.std() if len(known) else 0)


def _projected(units: Floats) -> Points:
    """Onto the two principal components."""
    centred = units - units.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :2]
    return _standard(centred @ axes @ np.array([1, 1j])[: axes.shape[1]])


def _standard(points: Points) -> Points:
    return (points / (points.std() or 1)).astype(np.complex64)


def _relaxed(points: Points, neighbours: Longs, rates: NDArray[np.float64], steps: int, gathering: int = 1) -> Points:
    """Repulsion sets in over the first `gathering` steps, so that clusters can form before they block each other."""
    (count, k), random = neighbours.shape, np.random.default_rng(0)
    points = points + 0.001 * random.standard_normal(2 * count, np.float32).view(np.complex64)  # twins must part
    for step in range(steps):
        ends = neighbours[:, ((k + 1) ** random.random(_PULLS)).astype(int) - 1]  # the n-th has a weight of 1/n
        gaps = points[ends] - points[:, None]
        pulls = gaps * (1 / (1 + _squared(gaps)))
        force = pulls.sum(axis=1) - _GRAVITY * points
        force.real -= np.bincount(ends.ravel(), pulls.real.ravel(), count)
        force.imag -= np.bincount(ends.ravel(), pulls.imag.ravel(), count)
        gaps = points[:, None] - points[random.integers(count, size=(count, _PUSHES))]
        squares, repulsion = _squared(gaps), _REPULSION * min(1, (step + 1) / gathering)
        force += repulsion * (gaps * (1 / ((_SOFTNESS + squares) * (1 + squares)))).sum(axis=1)
        points += force * (rates * (1 - step / steps) * 2 / (_PULLS + np.bincount(ends.ravel(), minlength=count)))
    return points  # type: ignore[no-any-return]


def _turned_like(points: Points, other: Points) -> Points:
    """Rotated, and mirrored if that fits better."""
    points = max(points, points.conj(), key=lambda side: abs(np.vdot(side, other)))
    return points * cmath.rect(1, cmath.phase(np.vdot(points, other)))


def _squared(gaps: Points) -> Floats:
    return gaps.real**2 + gaps.imag**2
