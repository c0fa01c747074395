"""Derivatives from values alone: the plain way past a point with no slope (see `slopes`)."""

from collections.abc import Callable

import numpy as np

STEP = 1e-5  # of a parameter's size
SMALLEST_SIZE = 0.01


def slopes_by_differences(
    log_lik: Callable[[np.ndarray], np.ndarray], theta: np.ndarray, free: int
) -> np.ndarray:
    """The derivatives (slot and free parameter, lane) at `theta` (slot, parameter, lane).

    A difference is taken to one side where the model has no value on the other.
    """
    here, slopes = log_lik(theta), []
    for place in np.ndindex(len(theta), free):
        step = np.zeros_like(theta)
        step[place] = STEP * np.maximum(np.abs(theta[place]), SMALLEST_SIZE)
        above = (log_lik(theta + step) - here) / step[place]
        below = (here - log_lik(theta - step)) / step[place]
        above = np.where(np.isfinite(above), above, below)
        below = np.where(np.isfinite(below), below, above)
        slopes.append((above + below) / 2)
    return np.array(slopes)
