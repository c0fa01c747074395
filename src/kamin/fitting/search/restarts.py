"""Finding each unit's global optimum.

Real subjects have second modes, often on a bound. So the search spreads its starts evenly, and
then restarts the best point with each parameter in turn pinned at each end of its range, until
the others have adapted to it.
"""

from collections.abc import Callable

import numpy as np

from kamin.fitting.search.bfgs import Optimum, minimise
from kamin.fitting.search.objective import Objective
from kamin.parameters.priors import Floats


def default_starts(free: int) -> int:
    return max(8, 3 * free)


def search(
    objective: Objective, units: np.ndarray, starts: int, seed: int, on_round: Callable[[], object]
) -> Optimum:
    points = _spread(objective, starts, seed)[:, None].repeat(len(units), axis=1)
    best = minimise(objective, points, units, on_round=on_round)
    size = len(objective.axes)
    if not size:
        return best
    at_end = np.eye(size, dtype=bool).repeat(2, axis=1)[:, None]
    ends = np.concatenate([axis.ends for axis in objective.axes])
    return minimise(
        objective, np.where(at_end, ends, best.x[..., None]), units, best, at_end, on_round
    )


def _spread(objective: Objective, count: int, seed: int) -> Floats:
    """Points (coordinate, start) of a Latin hypercube, with the same values in each slot."""
    slots = objective.likelihood.slots
    free = len(objective.axes) // slots
    cubes = (np.random.default_rng(seed).random((32, free, count)).argsort() + 0.5) / count
    # Of several cubes, take the one whose points are least crowded.
    some = cubes[:, :, :64]
    crowding = 1 / (1e-9 + ((some[..., None] - some[:, :, None]) ** 2).sum(axis=1)) ** 2
    shares = np.tile(cubes[np.triu(crowding, 1).sum(axis=(1, 2)).argmin()], (slots, 1))
    points = [axis.start(share) for axis, share in zip(objective.axes, shares, strict=True)]
    return np.reshape(points, (slots * free, count))
