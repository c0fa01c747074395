"""From a fitted group to the rows of `subjects`, the draws that a fit keeps, and its record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kamin.errors import counted, listing
from kamin.fitting.hierarchical import importance
from kamin.fitting.hierarchical.distributions import Distributions
from kamin.fitting.hierarchical.effects import TAILS
from kamin.fitting.hierarchical.em import State
from kamin.fitting.hierarchical.group import FLOOR, Group, reliabilities
from kamin.fitting.hierarchical.layout import Layout
from kamin.fitting.hierarchical.members import Members
from kamin.fitting.search.estimates import Estimates
from kamin.fitting.search.subjects import Fitted, Search
from kamin.fitting.tables import chance_of, chi_squared_95
from kamin.parameters.priors import Floats

KEPT_DRAWS = 400  # of each subject
MOST_KEPT = 2**24  # numbers, for which large studies keep fewer draws


class Found(NamedTuple):
    """What EM or MCMC found."""

    group: Group
    rows: list[dict[str, Any]]  # of the table `group`
    mean: Floats  # (member, coordinate)
    draws: np.ndarray  # (draw, cell, parameter), on the natural scale
    converged: np.ndarray  # of each member
    posterior: Any = None


def kept_draws(layout: Layout) -> int:
    return int(np.clip(MOST_KEPT // max(layout.loading.size, 1), 100, KEPT_DRAWS))


def as_fitted(
    search: Search,
    scorer: Members,
    layout: Layout,
    found: Found,
    scores: dict[str, Floats],
    variables: pd.DataFrame,
) -> Fitted:
    estimates = _estimates(search, layout, scorer, found)
    fitted = search.fitted(estimates, scores, layout.member)
    subjects, kept = (
        fitted.subjects,
        found.draws[:: max(1, len(found.draws) // kept_draws(layout))].copy(),
    )
    for j, name in enumerate(search.priors):
        known, ends = (
            subjects[name].notna().to_numpy(),
            np.quantile(found.draws[..., j], TAILS, axis=0),
        )
        subjects[[f"{name}_low", f"{name}_high"]] = np.where(known, ends, np.nan).T.astype(float)
        kept[:, ~known, j] = np.nan
    for name, values in variables.items():
        if name not in subjects:
            subjects[name] = values.astype(str) if values.dtype == "category" else values
    distributions = _distributions(search, layout, found.group, kept)
    return replace(fitted, group=found.rows, distributions=distributions, posterior=found.posterior)


def natural_draws(search: Search, layout: Layout, z: np.ndarray) -> np.ndarray:
    """From (draw, member, coordinate) to (draw, cell, parameter)."""
    draws = np.empty((len(z), len(layout.member), len(search.priors)), np.float32)
    step = 1 + 2**20 // max(layout.loading.size, 1)
    for first in range(0, len(z), step):
        draws[first : first + step] = _natural(search, layout, z[first : first + step])
    return draws


def _natural(search: Search, layout: Layout, z: np.ndarray) -> Floats:
    values = layout.in_cells(z)
    for j, axis in enumerate(search.priors.values()):
        values[..., j] = axis.natural(values[..., j])
    return values


def _distributions(
    search: Search, layout: Layout, group: Group, subjects: np.ndarray
) -> Distributions:
    unit = np.array([axis.unit for axis in search.priors.values()])
    centre = layout.in_cells(group.prior(layout).mean) * unit
    loading = layout.loading * unit[layout.parameter]
    return Distributions(subjects, centre, loading, layout.parameter, group.covariance)


def _estimates(search: Search, layout: Layout, scorer: Members, found: Found) -> Estimates:
    """The posterior mean on the scale of the links, which keeps to the likelihood's ridges."""
    value = _natural(search, layout, found.mean)
    log_lik = np.where(layout.member < 0, np.nan, scorer.of_units(found.mean)[search.dataset.unit])
    never = np.zeros(value.shape, bool)
    return search.estimates._replace(
        value=value,
        se=found.draws.std(axis=0, dtype=float),
        at_bound=never,
        unidentified=never,
        converged=found.converged[layout.member] & (layout.member >= 0),
        log_lik=log_lik,
    )


def described(
    search: Search, layout: Layout, state: State, by: Sequence[str], sampling: bool
) -> tuple[dict[str, Any], list[str]]:
    """The record of the EM, and notes on what a reader must know."""
    plan, names = search.plan, list(search.plan.free)
    each = reliabilities(layout, state.group, state.posterior)
    reliability = {name: float(each[layout.parameter == j].mean()) for j, name in enumerate(names)}
    notes = []
    if not state.converged:
        notes.append(f"EM has NOT converged in {state.round} rounds. Try fewer free parameters.")
    undetermined = [name for name, value in reliability.items() if value < FLOOR / 4]
    gain = state.posterior.log_evidence.sum() - chance_of(search.dataset)[layout.member >= 0].sum()
    if names and not sampling and 2 * gain < chi_squared_95(layout.group_parameters):
        # Guessing lies on ridges of the likelihood, whose local curvature gives false effects.
        undetermined = names
        notes.append(
            "The model fits this group no better than chance, so there are no intervals or tests. "
            "Check that the choices and outcomes are read from the right columns."
        )
    elif undetermined and not sampling:
        notes.append(
            f"These data do not determine {listing(undetermined)}, so there are no intervals: the "
            "likelihood is flat there, as it is at a limit. Use --set, or --method mcmc."
        )
    weak = [name for name, value in reliability.items() if FLOOR / 4 <= value < 1.5 * FLOOR]
    if weak and undetermined != names and not sampling:
        notes.append(
            f"These data cannot tell subjects apart in {listing(weak)}: the SD heads to 0, and is "
            "held just above it. The estimates of subjects say nothing beyond the group's."
        )
    if len(layout.subject) > layout.subjects:
        notes.append(
            f"Each of the {len(layout.subject):,} levels of {' and '.join(by)} is a draw "
            + (
                "from the group, and errors are clustered by subject."
                if layout.subjects > 1
                else "from the group, so the results hold for this subject alone."
            )
        )
    if left_out := int((layout.member < 0).sum()):
        notes.append(
            f"The group leaves out {counted(left_out, 'fit')} with nothing to estimate from."
        )
    if plan.shared_formula and (rest := [name for name in names if name not in plan.formulas]):
        notes.append(
            f"The formula also applies to {listing(rest)}, so that an effect there is not taken "
            f'for one on another parameter. To exempt {rest[0]}, add --formula "{rest[0]} ~ 1".'
        )
    for name, own in plan.free.items():
        if own.tied in names and not layout.free.all():
            notes.append(
                f"{name} and {own.tied} vary independently over subjects, so the model that ties "
                "them may fit better. --covariance full lets them go together."
            )
    if plan.priors and not sampling:
        notes.append(
            "EM takes only the link from a prior. For priors on the group, use --method mcmc."
        )
    record = {
        "subjects": layout.subjects,
        "members": len(layout.subject),
        "parameters": layout.group_parameters,
        "rounds": state.round,
        "converged": state.converged,
        "importance_draws": int(state.sample.blocks.sum()) * importance.BLOCK,
        "least_effective_draws": float(state.posterior.size.min()),
        "reliability": reliability,
        "undetermined": [] if sampling else undetermined,
    }
    return record, notes
