"""The rewards of a sparse Markov chain. Whatever a row lacks of 1 is its chance of ending."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from kamin.errors import InputError
from kamin.parameters.priors import Floats


def returns(chain: Any, rewards: Floats, gamma: float) -> Floats:
    """Each state's expected sum of discounted rewards: v = r + gamma * P v."""
    if gamma < 1 - 1e-4:
        return _solver(gamma * chain)(rewards)
    # So close to 1 the equations are all but singular. Cut at the anchors, they are not.
    anchors, is_endless, solve = _anchored(chain, gamma)
    if gamma == 1:
        if rewards[is_endless].any():
            raise InputError("Rewards go on for ever, so some values are endless. Lower gamma.")
        return solve(rewards)
    gathered, time = solve(rewards), solve(np.ones_like(rewards))
    at_anchors = gathered[anchors] / ((1 - gamma) * time[anchors])
    return gathered + solve(gamma * (chain[:, anchors] @ at_anchors))


def average_rewards(chain: Any, rewards: Floats) -> Floats:
    """Each state's long-run reward for each step, in a chain that never ends."""
    anchors, _, solve = _anchored(chain, 1.0)
    per_step = solve(rewards)[anchors] / solve(np.ones_like(rewards))[anchors]
    return solve(chain[:, anchors] @ per_step)


def _anchored(
    chain: Any, gamma: float
) -> tuple[np.ndarray, np.ndarray, Callable[[Floats], Floats]]:
    """An anchor in each set of states that is never left, those states, and a solver.

    The solver sums a reward until the chain ends, or next reaches an anchor.
    """
    count, group = csgraph.connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    is_left = np.bincount(group, chain.sum(axis=1) < 1 - 1e-12, count) > 0
    is_left[group[source[group[source] != group[target]]]] = True
    # A state that is seldom visited would make a poor anchor, so take the busiest.
    visits = np.ones(len(group))
    for _ in range(50):
        visits = (visits + visits @ chain) / 2
    order = np.lexsort((-visits, group))
    anchors = order[np.searchsorted(group[order], np.flatnonzero(~is_left))]
    kept = np.ones(len(group))
    kept[anchors] = 0
    return anchors, ~is_left[group], _solver(gamma * chain @ sparse.diags_array(kept))


def _solver(chain: Any) -> Callable[[Floats], Floats]:
    """Solves v = r + P v.

    Iteration is quick where the chain mixes fast, and there factors would be dense. Where it mixes
    slowly, as on a grid, it is the other way round.
    """
    matrix = sparse.csr_array(sparse.eye_array(chain.shape[0]) - chain)

    guess = np.random.default_rng(0).random(chain.shape[0])  # from 0, sparse rewards break it down

    @cache
    def factors() -> Any:
        return linalg.splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.01)

    def solve(rewards: Floats) -> Floats:
        values, left = np.zeros(len(rewards)), rewards
        if not rewards.any():
            return values
        while len(rewards) > 2000 and not factors.cache_info().currsize:
            with np.errstate(all="ignore"):
                size = np.abs(left).max()
                step, _ = linalg.bicgstab(matrix, left / size, guess, rtol=1e-9, maxiter=100)
                values += size * step
                left = rewards - matrix @ values
            if np.abs(left).max() <= 1e-14 * np.abs(values).max() < np.inf:
                return values
            if not np.abs(left).max() < size / 1000:
                break
        return np.asarray(factors().solve(rewards))

    return solve
