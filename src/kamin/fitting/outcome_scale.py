"""Making a fit follow the outcomes' unit, without ever rescaling an outcome."""

import math
from dataclasses import replace

import numpy as np

from kamin.core.columns import Response
from kamin.core.parameters import Parameter
from kamin.data.dataset import Dataset
from kamin.data.options import option
from kamin.engine.likelihood import Likelihood
from kamin.errors import InputError
from kamin.fitting.spec import Plan
from kamin.parameters.initial import (
    initial_notes,
    initials_of,
    left_to_outcomes,
    starting_values,
    teaching_outcomes,
)


def outcome_scale(dataset: Dataset) -> float:
    """The size of a large outcome: 1 for 0/1 and for -1/+1, and deaf to a rare jackpot."""
    outcomes = teaching_outcomes(dataset)
    for share in (0.01, 0.0) if outcomes.size else ():
        low, high = np.quantile(outcomes, [share, 1 - share], method="nearest")
        if scale := min(max(-low, high), high - low) or (abs(high) if not share else 0):
            return float(scale)
    return 1.0


def check_scale(plan: Plan, dataset: Dataset) -> None:
    """Refuse outcomes for which a rule is not defined."""
    size, most = (
        np.abs(teaching_outcomes(dataset)).max(initial=0),
        plan.assignment.model.largest_outcome,
    )
    if size > most:
        column = dataset.roles["outcome"][0]
        term = f"`{column}`" if column in dataset.table.frame else f"({column})"
        raise InputError(
            f"{plan.name} assumes outcomes of at most {most:g}, and these reach {size:g}. Use "
            f"{option('--column', f'outcome={term} / {size / most:.15g}')}."
        )


def with_initial(plan: Plan, dataset: Dataset) -> Plan:
    """Give an unset `initial` the value that the outcomes call for, or centre a free one there."""
    model = plan.assignment.model
    starts = starting_values(model, initials_of(model, True), teaching_outcomes(dataset))
    free, fixed, notes = dict(plan.free), dict(plan.fixed), list(plan.notes)
    for name, value in starts.items():
        if name in free:
            free[name] = replace(free[name], default=value / outcome_scale(dataset), units=1)
        elif name in left_to_outcomes(plan.assignment):
            fixed[name] = value
            notes += initial_notes({name: value})
        elif name in plan.assignment.defaults():
            notes.append(
                f"The outcomes lie around {value:g}, and this model starts naive, at 0. If the "
                f"subjects knew what to expect, free {name}."
            )
    return replace(plan, free=free, fixed=fixed, notes=tuple(notes))


def sizes(plan: Plan, dataset: Dataset, likelihood: Likelihood) -> dict[str, float]:
    """The unit of each free parameter in these data, so that pounds and pence fit alike."""
    scale = outcome_scale(dataset)
    units = {name: _declared_units(name, parameter) for name, parameter in plan.free.items()}
    if scale != 1 and None in units.values():
        units |= _found_units(plan, dataset, likelihood, units)
    responses = [c.name for c in dataset.columns if isinstance(c.kind, Response)]
    size = np.quantile(abs(dataset.values[responses[0]][dataset.scored]), 0.99) if responses else 1
    return {
        n: scale ** (units[n] or 0) * (size or 1) ** p.response_units for n, p in plan.free.items()
    }


def _declared_units(name: str, parameter: Parameter) -> int | None:
    if parameter.units is not None:
        return parameter.units
    return 0 if math.isfinite(parameter.high - parameter.low) else None


def _found_units(
    plan: Plan, dataset: Dataset, likelihood: Likelihood, declared: dict[str, int | None]
) -> dict[str, int | None]:
    """The powers of the outcome's unit that leave the likelihood unchanged when the unit changes.

    With outcomes times s, and each parameter times s ** power, the derivative in s is
    d/ds at fixed parameters + sum(power * parameter * gradient), and must be 0 everywhere.
    """
    scale, points, step = outcome_scale(dataset), 8 * len(declared), 1e-6
    generator = np.random.default_rng(0)
    typical = [
        np.clip((p.default or 0.2) * generator.uniform(0.3, 1, points), p.low, p.high)
        for p in plan.free.values()
    ]
    # Probe at unit scale, where the defaults are sensible whatever their units.
    carried = [
        name == "initial" or plan.assignment.model.parameter(name).units == 1 for name in plan.fixed
    ]
    unit = np.resize(np.unique(dataset.unit[dataset.cell[dataset.scored]]), points)

    def at(s: float) -> tuple[np.ndarray, np.ndarray]:
        fixed = [
            v * (s / scale if c else 1) for v, c in zip(plan.fixed.values(), carried, strict=True)
        ]
        theta = np.array([*typical, *(np.full(points, value) for value in fixed)])
        scaled = likelihood.with_scaled("outcome", s / scale)
        return scaled(np.tile(theta, (likelihood.slots, 1, 1)), unit)

    (log_lik, gradient), (shifted, _) = at(1), at(1 + step)
    terms, change = (gradient.sum(axis=0) * typical).T, (shifted - log_lik) / step
    if not (np.isfinite(terms).all() and np.isfinite(change).all()):
        return {}
    open_ = np.array([power is None for power in declared.values()])
    known = terms @ [power or 0 for power in declared.values()]
    powers = np.linalg.lstsq(terms[:, open_], -change - known, rcond=1e-6)[0].round()
    if np.abs(terms[:, open_] @ powers + known + change).max() > 1e-3 * np.abs(change).max():
        return {}  # no change of parameters undoes a change of unit
    names = [name for name, power in declared.items() if power is None]
    return dict(zip(names, map(int, powers), strict=True))
