"""Where values start if `initial` is not set: one rule for simulation, replay and fits.

They start at 0, unless the outcomes keep to one side of it, as with 1 to 98 points. Values of 0
would then make every untried option look worse than any outcome, so they start in the middle of
the outcomes. Between the two cases the start moves gradually, so that no one outcome decides it.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kamin.core.model import Model
from kamin.data.dataset import Dataset
from kamin.parameters.assignment import Assignment

# The share of outcomes at 0 or beyond it, up to which values start in the middle, and from which
# they start at 0.
STRAY, USUAL = 0.02, 0.05


def initials_of(model: Model, even_if_naive: bool = False) -> list[str]:
    """Its own `initial` and its parts', where that is a value of outcomes with a default of 0."""
    if model.starts_naive and not even_if_naive:
        return []
    names = ["initial"]
    for part in (part for part in model.parts.values() if not part.is_hidden):
        own = {part.names[name] for name in initials_of(part.model, even_if_naive)}
        names = [*(name for name in names if name not in part.names.values()), *own]
    declared = {name: model.parameters[name] for name in names if name in model.parameters}
    return [name for name, p in declared.items() if p.default == 0 and p.units != 0]


def left_to_outcomes(assignment: Assignment) -> list[str]:
    """Those that nothing was said about."""
    unsaid = assignment.defaults()
    return [name for name in initials_of(assignment.model) if name in unsaid]


def starting_values(model: Model, names: Sequence[str], outcomes: np.ndarray) -> dict[str, float]:
    """The value of each of these initials, unless it is 0."""
    value = starting_value(outcomes) if names else 0.0
    declared = {name: model.parameters[name] for name in names}
    return {name: value for name, p in declared.items() if value and p.low <= value <= p.high}


def teaching_outcomes(dataset: Dataset) -> np.ndarray:
    outcomes = dataset.values.get("outcome")
    if outcomes is None or outcomes.dtype != float:
        return np.zeros(0)
    return np.asarray(outcomes[dataset.learns])


def starting_value(outcomes: np.ndarray) -> float:
    """The `initial` that these outcomes call for."""
    outcomes = np.ravel(outcomes)
    # This settles most tables without the cost of a sort.
    if max(np.sum(outcomes > 0), np.sum(outcomes < 0)) <= (1 - USUAL) * len(outcomes):
        return 0.0
    ordered = np.sort(outcomes)
    typical = ordered[len(ordered) // 2]
    # The typical outcome is not counted, so that 0/1 starts at 0 however rare its zeros are. Half
    # a zero is added, as a few outcomes cannot show that there are none.
    others = int(np.count_nonzero(ordered != typical))
    share = (np.count_nonzero(ordered * typical <= 0) + 0.5) / max(others, 1)
    weight = float(np.interp(share, [STRAY, USUAL], [1, 0]))
    if not weight:
        return 0.0
    tail = slice(math.ceil(0.01 * len(ordered)), math.ceil(0.05 * len(ordered)) + 1)
    low, high = ordered[tail].mean(), ordered[::-1][tail].mean()
    # Rounded to under a tenth of their range, so that samples of one task mostly agree.
    digits = 1 - math.floor(math.log10(high - low or abs(typical)) + 1e-9)
    return round(float(weight * (low + high) / 2), digits)


def initial_notes(values: Mapping[str, float]) -> list[str]:
    return [
        f"The outcomes keep to one side of 0, so values start at {value:g}. To change that, set "
        f"or free {name}."
        for name, value in values.items()
    ]
