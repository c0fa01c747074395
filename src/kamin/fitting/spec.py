"""What a fit estimates, and what it holds fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kamin.catalogue import Named
from kamin.core.parameters import Parameter, split_name
from kamin.data.dataset import Dataset
from kamin.data.options import as_list
from kamin.engine.likelihood import Likelihood
from kamin.errors import InputError
from kamin.parameters.assignment import Assignment, assign, per_model
from kamin.parameters.formulas import shared_terms

Bounds = tuple[float, float]
OF_FREE = ("bounds", "priors", "formulas", "sd_priors", "effect_priors")


@dataclass(frozen=True)
class Plan:
    """One model's share of the options of a fit."""

    name: str
    assignment: Assignment
    free: dict[str, Parameter]
    fixed: dict[str, float]  # those not left at their default
    bounds: dict[str, Bounds]
    priors: dict[str, Any]
    formulas: dict[str, str]  # the right-hand sides
    sd_priors: dict[str, Any]
    effect_priors: dict[str, Any]
    shared_formula: str = ""  # for the parameters that have none
    notes: tuple[str, ...] = ()

    def likelihood(self, dataset: Dataset) -> Likelihood:
        program = self.assignment.program(dataset.columns, [*self.free, *self.fixed])
        return Likelihood(program, dataset, len(self.free))


def make_plans(
    models: Sequence[Named],
    set: Mapping[str, Any] | None,
    free: str | Sequence[str] | None,
    bounds: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    formulas: Mapping[str, Any] | None = None,
    sd_priors: Mapping[str, Any] | None = None,
    effect_priors: Mapping[str, Any] | None = None,
) -> list[Plan]:
    of_free = bounds, priors, formulas, sd_priors, effect_priors
    options = (set, dict.fromkeys(as_list(free)), *of_free)
    shares = zip(models, *(per_model(option, models) for option in options), strict=True)
    plans = [_plan(*share) for share in shares]
    for key in (key for option in of_free for key in option or {}):
        name = key.rpartition(":")[2]
        if not any(split_name(name)[0] == split_name(n)[0] for plan in plans for n in plan.free):
            raise InputError(
                f"{name} has a bound, prior or formula, but is fixed. Add --free {name}."
            )
    return [
        replace(plan, shared_formula=shared_terms(plan.formulas, formulas or {})) for plan in plans
    ]


def _plan(
    named: Named,
    given: dict[str, Any],
    freed: dict[str, Any],
    bounds: dict[str, Any],
    priors: dict[str, Any],
    formulas: dict[str, str],
    sd_priors: dict[str, Any],
    effect_priors: dict[str, Any],
) -> Plan:
    freed |= per_model(dict.fromkeys(named.freed), [named])[0]
    assignment = assign(named.model, given, list(freed))
    settled = {*assignment.given, *assignment.tied}
    for name in settled & freed.keys():
        raise InputError(
            f"{name} is both set and freed in {named.name}. Limit one of the two to another "
            f"model, as in MODEL:{name}."
        )
    parameters = named.model.parameters
    if not named.model.responses:
        raise InputError(f"{named.name} has no response among its columns, so nothing to fit.")
    usual = [name for name, parameter in parameters.items() if parameter.free]
    names = dict.fromkeys(n for n in (*parameters, *freed) if n in usual or n in freed)
    settled |= assignment.model.unused()
    free = {name: named.model.parameter(name) for name in names if name not in settled}
    checked = {n: _bounds(n, named.model.parameter(n), limits) for n, limits in bounds.items()}
    options = checked, priors, formulas, sd_priors, effect_priors
    return Plan(named.name, assignment, free, assignment.numbers(), *options)


def for_each_label(plan: Plan, dataset: Dataset) -> Plan:
    """Spell out `alpha[*]`. A label's parameter takes the general one's options by default."""
    labels_of = plan.assignment.program(dataset.columns, []).labels_of
    free: dict[str, Parameter] = {}
    for name, parameter in plan.free.items():
        base, label = split_name(name)
        each = [f"{base}[{own}]" for own in labels_of(name)]
        if label == "*":
            free |= {own: parameter for own in each if own not in plan.fixed}
        elif (
            label
            or not each
            or not (f"{base}[*]" in plan.free or {*plan.free, *plan.fixed} >= {*each})
        ):
            free[name] = parameter  # the general one is of no use once every label has its own

    def inherited(options: dict[str, Any]) -> dict[str, Any]:
        general = {name: split_name(name)[0] for name in free}
        each = {
            n: options[key]
            for n, base in general.items()
            for key in (base, f"{base}[*]")
            if key in options
        }
        return each | options

    options: dict[str, Any] = {name: inherited(getattr(plan, name)) for name in OF_FREE}
    return replace(plan, free=free, **options)


def _bounds(name: str, parameter: Parameter, given: Any) -> Bounds:
    try:
        first, last = given.split(":") if isinstance(given, str) else given
        low = parameter.low if first in ("", None) else float(first)
        high = parameter.high if last in ("", None) else float(last)
    except (TypeError, ValueError):
        raise InputError(f"The bounds of {name} must be two numbers, as in {name}=0:5.") from None
    if not parameter.low <= low < high <= parameter.high:
        raise InputError(
            f"The bounds of {name} must rise, within its range of {parameter.range}. To fix it, "
            "use --set."
        )
    return low, high
