"""The parameter values of simulated subjects: fixed, on a grid, listed or drawn."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kamin.core.parameters import Parameter
from kamin.parameters.assignment import Assignment
from kamin.parameters.priors import is_scipy_distribution, prior_of


class Population:
    """`subjects` at each point of a grid or, if `listed`, at each row of the given values."""

    def __init__(self, assignment: Assignment, subjects: int, listed: bool = False) -> None:
        self._assignment, self._subjects, self._listed = assignment, subjects, listed
        self._grid = {}
        for name, given in assignment.given.items():
            if not is_distribution(given):
                items = given.split(",") if isinstance(given, str) else np.ravel(given)
                self._grid[name] = [
                    assignment.model.parameter(name).checked(name, i) for i in items
                ]
        lengths = list(map(len, self._grid.values()))
        self.size = subjects * (max(lengths, default=0) if listed else math.prod(lengths))

    def values(self, seed: int) -> dict[str, np.ndarray]:
        """Each subject's value of every parameter that is free, given, or tied on request."""
        model, given, tied = self._assignment.model, self._assignment.given, self._assignment.tied
        grid = self._grid.values()
        points = grid if self._listed else zip(*itertools.product(*grid), strict=True)
        on_grid: Mapping[str, Any] = dict(zip(self._grid, points, strict=True))
        values = {}
        for i, name in enumerate(dict.fromkeys([*model.parameters, *given])):
            parameter = model.parameter(name)
            if name in on_grid:
                values[name] = np.resize(on_grid[name], self.size // self._subjects).repeat(
                    self._subjects
                )
            elif name in given:
                values[name] = _drawn(parameter, given[name], [seed, i + 1], self.size)
            elif parameter.free and name not in {*tied, *model.unused()}:
                values[name] = np.full(self.size, parameter.default)
        for name, leader in tied.items():
            if model.parameter(name).tied != leader:
                values[name] = values.get(
                    leader, np.full(self.size, model.parameter(leader).default)
                )
        return values


def is_distribution(given: Any) -> bool:
    if isinstance(given, str):
        return "(" in given or given == "prior"
    return is_scipy_distribution(given)


def _drawn(parameter: Parameter, given: Any, seed: list[int], count: int) -> np.ndarray:
    link, prior = prior_of(parameter, given=None if given == "prior" else given)
    return link.value(prior.quantile(np.random.default_rng(seed).uniform(1e-12, 1, count)))[0]
