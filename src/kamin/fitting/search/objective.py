"""The function that a fit minimises, with its gradient and Hessian."""

from collections.abc import Sequence

import numpy as np

from kamin.engine.likelihood import Likelihood
from kamin.fitting.search.axes import Axis
from kamin.parameters.priors import Floats

# A rule that amplifies its own errors has spikes of likelihood that fit nothing but noise. They
# show as gradients of more than this many times the log-likelihood, and are never entered.
CHAOS = 30


def without_failures(
    loss: Floats, gradient: Floats, choices: Floats | None
) -> tuple[Floats, Floats]:
    """An infinite loss for each point that failed. `choices` is the log-likelihood, if discrete."""
    failed = ~np.isfinite(loss + gradient.sum(axis=0))
    if choices is not None:
        failed |= np.abs(gradient).max(axis=0, initial=0) > CHAOS * (10 - choices)
    loss[failed], gradient[:, failed] = np.inf, 0
    return loss, gradient


class Objective:
    """Minus the log-likelihood and the log prior. Points are the last axis of every array.

    A point has a coordinate for each free parameter in each slot.
    """

    def __init__(self, likelihood: Likelihood, axes: Sequence[Axis]) -> None:
        self.likelihood = likelihood
        self.axes = list(axes) * likelihood.slots
        self.low = np.array([axis.low for axis in self.axes])[:, None]
        self.high = np.array([axis.high for axis in self.axes])[:, None]

    def values(self, x: Floats) -> tuple[Floats, Floats]:
        """The parameters at `x`, and their derivatives."""
        values, slopes = np.empty_like(x), np.empty_like(x)
        for i, axis in enumerate(self.axes):
            values[i], slopes[i] = axis.value(x[i])
        return values, slopes

    def inverse(self, values: Floats) -> Floats:
        x = [axis.inverse(row) for axis, row in zip(self.axes, values, strict=True)]
        return np.clip(np.reshape(x, values.shape), self.low, self.high)

    def log_prior(self, x: Floats) -> tuple[Floats, Floats]:
        total, gradient = np.zeros(x.shape[1]), np.empty_like(x)
        for i, axis in enumerate(self.axes):
            density, gradient[i] = axis.log_prior(x[i])
            total += density
        return total, gradient

    def __call__(self, x: Floats, unit: np.ndarray) -> tuple[Floats, Floats]:
        """The loss and its gradient. The loss is infinite wherever either is not a number."""
        (values, slopes), (log_prior, prior_gradient) = self.values(x), self.log_prior(x)
        log_lik, gradient = self.likelihood(self.in_slots(values), unit)
        loss, gradient = -log_lik - log_prior, -gradient.reshape(x.shape) * slopes - prior_gradient
        return without_failures(loss, gradient, log_lik if self.likelihood.discrete else None)

    def loss(self, x: Floats, unit: np.ndarray) -> Floats:
        """The loss alone, which is several times quicker."""
        log_lik, _ = self.likelihood.without_gradient()(self.in_slots(self.values(x)[0]), unit)
        loss = -log_lik - self.log_prior(x)[0]
        return np.where(np.isfinite(loss), loss, np.inf)

    def in_slots(self, values: Floats) -> Floats:
        """From (coordinate, point) to (slot, parameter, point), as the likelihood takes them."""
        slots = self.likelihood.slots
        return values.reshape(slots, len(values) // slots, values.shape[1])

    def hessian(self, x: Floats, gradient: Floats, unit: np.ndarray) -> Floats:
        """The Hessian (point, coordinate, coordinate), from differences of the exact gradient."""
        size, points = x.shape
        step = np.where(x + 1e-6 < self.high, 1e-6, -1e-6)
        shifted = x[:, :, None] + np.eye(size)[:, None] * step.T
        loss, moved = self(shifted.reshape(size, points * size), unit.repeat(size))
        moved[:, np.isinf(loss)] = np.nan
        hessian = np.moveaxis((moved.reshape(shifted.shape) - gradient[:, :, None]) / step.T, 1, 0)
        return (hessian + hessian.swapaxes(1, 2)) / 2
