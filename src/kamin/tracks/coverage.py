"""How much of the pool a swim covers."""

import math

import numpy as np

from kamin.tracks.samples import Samples

NODES = 50
_NEIGHBOUR = math.exp(-0.5 * (2 / (NODES - 1) / 0.02) ** 2)  # a Gaussian of 0.02 radii


def cells_visited(s: Samples) -> np.ndarray:
    """Pathfinder's count of squares a fifth of a radius wide."""
    scaled = 5 * s.position / s.each(s.radius)
    column, row = (np.round(v).clip(-7, 7).astype(int) + 7 for v in (scaled.real, scaled.imag))
    return s.distinct(15 * row + column, 15**2).clip(max=100)


def occupancy(s: Samples) -> np.ndarray:
    """Each track's smoothed share of time at the nodes of a grid over the pool: (track, y, x)."""
    scaled = (s.position / s.each(s.radius) + 1 + 1j) * (NODES - 1) / 2
    x, y = (v.clip(0, NODES - 1 - 1e-9) for v in (scaled.real, scaled.imag))
    # A border of empty nodes lets all grids be smoothed as one flat array.
    side = NODES + 1
    node = s.each(np.arange(len(s.tracks)) * side**2) + side * y.astype(int) + x.astype(int)
    right, up = x - np.floor(x), (y - np.floor(y)) * s.weight
    down = s.weight - up
    grid: np.ndarray = np.bincount(
        np.concatenate([node, node + 1, node + side, node + side + 1]),
        np.concatenate([down * (1 - right), down * right, up * (1 - right), up * right]),
        len(s.tracks) * side**2,
    )
    for shift in (1, side):
        spilled = _NEIGHBOUR * grid
        grid[shift:] += spilled[:-shift]
        grid[:-shift] += spilled[shift:]
    grids = grid.reshape(-1, side, side)[:, :NODES, :NODES]
    return np.asarray(grids / grids.sum(axis=(1, 2), keepdims=True))


def roaming_entropy(s: Samples) -> np.ndarray:
    shares = occupancy(s).reshape(len(s.tracks), -1)
    return np.asarray(-np.vecdot(shares, np.log(shares + 1e-300)) / math.log(NODES**2))


def hull_area(s: Samples) -> np.ndarray:
    """The area of each track's convex hull, by Quickhull on all tracks at once.

    SciPy's hull takes longer to start than a track takes to read.
    """
    # The sample farthest from any point is a corner, and so is the one farthest from that.
    a = s.position[_largest(s.from_centre, s.count)]
    b = s.position[_largest(abs(s.position - s.each(a)), s.count)]
    area, owner = np.zeros(len(a)), np.arange(len(a))
    points, count, apex, start, end = s.position, s.count, b, a, a
    least = 1e-12 * abs(b - a) ** 2
    while len(points):
        # Each edge splits at its apex, and keeps the points that lie outside either half.
        start, end = np.r_[start, apex], np.r_[apex, end]
        points, count, owner = np.r_[points, points], np.r_[count, count], np.r_[owner, owner]
        height = ((points - start.repeat(count)) * (end - start).conj().repeat(count)).imag
        outside = height > least[owner].repeat(count)
        count = np.add.reduceat(outside.astype(int), np.cumsum(count) - count)
        start, end, owner, count = (part[count > 0] for part in (start, end, owner, count))
        points, height = points[outside], height[outside]
        if len(points):
            top = _largest(height, count)
            apex = points[top]
            area += np.bincount(owner, height[top] / 2, len(area))
    return area


def _largest(values: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The place of the largest value in each run of `count` values."""
    first = np.cumsum(count) - count
    places = np.flatnonzero(values == np.maximum.reduceat(values, first).repeat(count))
    return np.asarray(places[np.searchsorted(places, first)])
