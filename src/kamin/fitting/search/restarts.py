"""Finding each unit's global optimum.

Real subjects have second modes, often on a bound. So the search spreads its starts evenly, and
then restarts the best point with each parameter in turn pinned at each end of its range, until
the others have adapted to it. With many coordinates, only the most promising restarts are made.
"""

from collections.abc import Callable

import numpy as np

from kamin.fitting.search.bfgs import NEAR, Optimum, minimise
from kamin.fitting.search.objective import FEW_COORDINATES, Objective
from kamin.parameters.priors import Floats

FEWEST_STARTS = 8
MOST_RESTARTS = 8  # with many coordinates


def default_starts(free: int) -> int:
    """No number of starts could cover a space of many parameters, so that gets only a few."""
    return FEWEST_STARTS if free > FEW_COORDINATES else max(FEWEST_STARTS, 3 * free)


def search(
    objective: Objective, units: np.ndarray, starts: int, seed: int, on_round: Callable[[], object]
) -> Optimum:
    points = _spread(objective, starts, seed)[:, None].repeat(len(units), axis=1)
    best = minimise(objective, points, units, on_round=on_round)
    size = len(objective.axes)
    if not size:
        return best
    pinned = np.eye(size, dtype=bool).repeat(2, axis=1)[:, None]
    ends = np.concatenate([axis.ends for axis in objective.axes])
    restarts = np.where(pinned, ends, best.x[..., None])
    if objective.is_large:
        chosen = _most_promising(objective, restarts, units, best)
        restarts, pinned = np.take_along_axis(restarts, chosen[None], axis=2), pinned[:, 0, chosen]
    return minimise(objective, restarts, units, best, pinned, on_round)


def _most_promising(
    objective: Objective, restarts: Floats, units: np.ndarray, best: Optimum
) -> np.ndarray:
    """For each unit, the restarts that begin lowest, of those that leave its best point."""
    losses = objective.losses(restarts, units)
    losses[np.abs(restarts - best.x[..., None]).max(axis=0) < NEAR] = np.inf
    return np.argsort(losses, axis=1, kind="stable")[:, :MOST_RESTARTS]


def _spread(objective: Objective, count: int, seed: int) -> Floats:
    """Points (coordinate, start) of a Latin hypercube, with the same values in each slot."""
    slots = objective.likelihood.slots
    free = len(objective.axes) // slots
    cubes = (np.random.default_rng(seed).random((32, free, count)).argsort() + 0.5) / count
    # Of several cubes, take the one whose points are least crowded.
    some = cubes[:, :200, :64]
    crowding = 1 / (1e-9 + ((some[..., None] - some[:, :, None]) ** 2).sum(axis=1)) ** 2
    shares = np.tile(cubes[np.triu(crowding, 1).sum(axis=(1, 2)).argmin()], (slots, 1))
    if objective.is_large:  # where every start of the cube is far out along some coordinate
        shares[:, 0] = 0.5
    points = [axis.start(share) for axis, share in zip(objective.axes, shares, strict=True)]
    return np.reshape(points, (slots * free, count))
