"""Parameters with one value for all subjects.

Given their values s, subjects are independent again, and any method can fit everything else, x.
What is left to minimise is the profile

    f(s) = min over x of loss(x, s)

At that minimum the loss has no slope in x, so the gradient of f is the loss's own in s. Differences
of that gradient give the curvature of f, for Newton's steps and for the errors of s. The same
refits show how x leans on s, which is what the doubt about s adds to the errors of x.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from kamin.fitting.covariates import Variables
from kamin.fitting.methods import code
from kamin.fitting.search.subjects import Search
from kamin.fitting.setup import Setup
from kamin.parallel.progress import quiet, still_running
from kamin.parameters.priors import Floats

MOST_SEARCHES = 4  # of every subject, as one may have a better mode at the new shared values
MOST_STEPS = 30
MOST_HALVINGS = 12
LONGEST_STEP = 1.0
FIRST_ERROR = 0.1  # a guess at the standard errors, until there is a curvature
FLATTEST = 0.01  # a curvature below which the data do not determine a direction
Z_95 = 1.959964


class Refit(NamedTuple):
    """The best of everything else, for some values of the shared parameters."""

    loss: float
    gradient: Floats  # in the shared parameters themselves
    estimates: Floats  # of whatever is to have its errors widened
    start: Any  # for the next refit


class Profile(Protocol):
    """Made from a `Search` at some shared values, and the `Variables` of the formulas."""

    start: Any
    tolerance: float  # nats left to gain, at which the steps end
    noise: float  # nats by which a loss may be off
    reach: float  # of the differences, in standard errors

    def refit(self, values: Mapping[str, float], start: Any) -> Refit: ...


@dataclass(frozen=True)
class Shared:
    """The estimates of the shared parameters. Arrays have an entry for each, on its search axis."""

    setup: Setup  # in which they are free
    x: Floats
    covariance: Floats  # NaN for one that is on a bound or not determined
    lean: Floats  # (shared parameter, ...): the slope of the other estimates in each
    at_bound: np.ndarray
    converged: bool

    @property
    def names(self) -> list[str]:
        return self.setup.spec.parameters.shared

    @property
    def values(self) -> dict[str, float]:
        return _natural(self.setup, self.x)[0]

    @property
    def errors(self) -> dict[str, float]:
        errors = np.sqrt(self.covariance.diagonal()) * _natural(self.setup, self.x)[1]
        return dict(zip(self.names, errors.tolist(), strict=True))

    def interval(self, name: str) -> tuple[float, float]:
        axis, i = self.setup.axes[name], self.names.index(name)
        ends = self.x[i] + Z_95 * np.sqrt(self.covariance[i, i]) * np.array([-1, 1])
        low, high = axis.value(np.clip(ends, axis.low, axis.high))[0]
        return float(low), float(high)

    def added_variance(self) -> Floats:
        """Of each of the other estimates."""
        return np.asarray(np.einsum("k...,kl,l...->...", self.lean, self._known, self.lean))

    def added_covariance(self) -> Floats:
        """The same, where those are one vector."""
        return self.lean.T @ self._known @ self.lean

    def log_prior(self) -> float:
        priors = self.setup.priors
        each = [
            priors[n].log_prior(priors[n].inverse(np.array(v)))[0] for n, v in self.values.items()
        ]
        return float(sum(each))

    def log_occam_factor(self) -> float:
        """What integrating them out adds to a log evidence, by Laplace's approximation."""
        axes = [self.setup.priors[name] for name in self.names]
        pairs = zip(axes, self.values.values(), strict=True)
        slopes = np.array([axis.value(axis.inverse(np.array(value)))[1] for axis, value in pairs])
        stretch = _natural(self.setup, self.x)[1] / slopes  # from the search's axes to the priors'
        if not np.isfinite(self.covariance).all():
            return math.nan
        volume = np.linalg.slogdet(2 * math.pi * self.covariance * np.outer(stretch, stretch))[1]
        return self.log_prior() + float(volume) / 2

    def optimism(self, held_out: float) -> float:
        """The nats that a held-out share of the data gains because these were fitted to it too.

        In expectation, a fit to all data gains that share of 1/2 on it for each parameter, and a
        fit to the rest alone would lose share / (1 - share) of 1/2.
        """
        return len(self.names) * (held_out + held_out / (1 - held_out)) / 2

    @property
    def _known(self) -> Floats:
        return np.nan_to_num(self.covariance)


def estimate_shared(setup: Setup, variables: Variables) -> tuple[Search, Shared]:
    """The shared parameters, and every subject's search with them held at their estimates."""
    names = setup.spec.parameters.shared
    # The first guess is the median of the subjects' own estimates.
    own = Search(setup).estimates.value[setup.dataset.scored_per_cell > 0, -len(names) :]
    values = dict(zip(names, np.nanmedian(own, axis=0).tolist(), strict=True))
    search, lowest = Search(setup.holding(values)), math.inf
    for _ in range(MOST_SEARCHES):
        profile: Profile = code(setup.spec.method.profile)(search, variables)
        with quiet(), np.errstate(all="ignore"):
            shared, loss = _Newton(setup, profile).minimise(values)
        if shared.values != values:
            values = shared.values
            search = Search(setup.holding(values))
        if loss > lowest - max(profile.noise, 1e-3):
            break
        lowest = loss
    return search, shared


def _natural(setup: Setup, x: Floats) -> tuple[dict[str, float], Floats]:
    """The shared parameters at a point, and their slopes there."""
    names = setup.spec.parameters.shared
    pairs = [setup.axes[name].value(np.array(x[i])) for i, name in enumerate(names)]
    values, slopes = np.array(pairs, float).T
    return dict(zip(names, values.tolist(), strict=True)), slopes


class _Newton:
    def __init__(self, setup: Setup, profile: Profile) -> None:
        self._setup, self._profile = setup, profile
        self._axes = [setup.axes[name] for name in setup.spec.parameters.shared]
        self._low, self._high = np.array([(axis.low, axis.high) for axis in self._axes]).T

    def minimise(self, values: Mapping[str, float]) -> tuple[Shared, float]:
        pairs = zip(self._axes, values.values(), strict=True)
        x = np.array([axis.inverse(np.array(value)) for axis, value in pairs], float)
        x, errors = x.clip(self._low, self._high), np.full(len(x), FIRST_ERROR)
        here, converged = self._refit(x, self._profile.start), False
        for _ in range(MOST_STEPS):
            curvature, lean = self._differences(x, here, self._profile.reach * errors)
            at_bound = np.where(here.gradient > 0, x <= self._low, x >= self._high)
            inside = np.ix_(~at_bound, ~at_bound)
            sizes, directions = np.linalg.eigh(curvature[inside])
            inverse = np.zeros_like(curvature)
            inverse[inside] = directions / np.maximum(np.abs(sizes), FLATTEST) @ directions.T
            errors = np.maximum(np.abs(curvature.diagonal()), 1) ** -0.5
            step = -inverse @ here.gradient
            converged = bool(-step @ here.gradient / 2 < self._profile.tolerance)
            if converged or not (moved := self._downhill(x, here, step)):
                break
            x, here = moved
        unknown = at_bound.copy()
        unknown[~at_bound] = (directions[:, sizes < FLATTEST] ** 2).sum(axis=1) > 0.1
        inverse[unknown], inverse[:, unknown] = np.nan, np.nan
        return Shared(self._setup, x, inverse, lean, at_bound, converged), here.loss

    def _refit(self, x: Floats, start: Any) -> Refit:
        """With the gradient along the axes, and with the prior if the method has one."""
        values, slopes = _natural(self._setup, x)
        refit = self._profile.refit(values, start)
        loss, gradient = refit.loss, refit.gradient * slopes
        if self._setup.spec.method.uses_priors:
            priors = [axis.log_prior(np.array(x[i])) for i, axis in enumerate(self._axes)]
            densities, prior_slopes = np.array(priors, float).T
            loss, gradient = loss - densities.sum(), gradient - prior_slopes
        still_running()
        return refit._replace(loss=loss, gradient=gradient)

    def _differences(self, x: Floats, here: Refit, widths: Floats) -> tuple[Floats, Floats]:
        """The curvature of the profile, and the slopes of the other estimates."""
        curvature, lean = [], []
        for i, shift in enumerate(np.diag(widths)):
            ends = (x - shift).clip(self._low, self._high), (x + shift).clip(self._low, self._high)
            before, after = (self._refit(end, here.start) for end in ends)
            width = ends[1][i] - ends[0][i]
            curvature.append((after.gradient - before.gradient) / width)
            lean.append((after.estimates - before.estimates) / width)
        matrix = np.nan_to_num(curvature)
        return (matrix + matrix.T) / 2, np.nan_to_num(lean)

    def _downhill(self, x: Floats, here: Refit, step: Floats) -> tuple[Floats, Refit] | None:
        step = step * min(1, LONGEST_STEP / np.abs(step).max())
        for _ in range(MOST_HALVINGS):
            moved = (x + step).clip(self._low, self._high)
            there = self._refit(moved, here.start)
            if there.loss < here.loss + self._profile.noise:
                return moved, there
            step = step / 2
        return None
