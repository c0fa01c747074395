"""One model's hierarchical fit, from the search of each subject to its tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kamin.core.priors import Floats
from kamin.data.cells import sorted_labels
from kamin.data.dataset import Dataset
from kamin.engine.progress import progress_bar
from kamin.errors import counted, listing
from kamin.inference import tables
from kamin.inference.draws import Distributions
from kamin.inference.estimates import Estimates
from kamin.inference.groups import importance, validation
from kamin.inference.groups.covariates import Variables
from kamin.inference.groups.effects import TAILS, Effects
from kamin.inference.groups.em import EM, State
from kamin.inference.groups.formulas import Formula
from kamin.inference.groups.group import FLOOR, Group, plausible_groups, reliabilities, uncertainty
from kamin.inference.groups.layout import Layout, lay_out
from kamin.inference.groups.members import Members, Normals, laplace
from kamin.inference.single import Fitted, Search

KEPT_DRAWS = 400  # of each subject
MOST_KEPT = 2**24  # numbers, for which large studies keep fewer draws
PLAUSIBLE_GROUPS = 2000
MOST_CROSSED_LEVELS = 4  # a column of `by` with more is taken for repeats, such as sessions
FEWEST_EFFECTIVE = 20
WIDEST = {"logit": 6.0, "log": 4.0, "probit": 3.5, "identity": np.inf}  # of a group's SD


@dataclass(frozen=True)
class Options:
    method: str
    by: Sequence[str]
    full: bool
    validate: bool
    chains: int
    draws: int
    seed: int
    progress: bool


def fit_group(search: Search, variables: Variables, options: Options) -> Fitted:
    plan, dataset, axes = search.plan, search.dataset, search.priors
    layout, frame, formulas = _layout(search, variables, options)
    scorer = _scorer(search, layout, dataset)
    widest = np.array([WIDEST[axis.link.name] for axis in axes.values()])[layout.parameter]
    em = EM(scorer, layout, widest, [options.seed])
    label = f"Fitting the group of {plan.name}" if options.progress else None
    with np.errstate(all="ignore"):
        with progress_bar(label, 4) as bar:
            state = em.start(_alone(search, layout))
            bar.update()
            state = em.finish(state, partial(bar.update, 0))
            bar.update()
            scores = _evidence(em, state)
            if options.validate:
                scores["cv_subjects"] = validation.held_out_subjects(em, state)
                bar.update()
                early = _scorer(search, layout, validation.early_part(dataset))
                scores["cv_later"] = validation.later_trials(em, state, early)

        effects, posterior = Effects(layout, axes, frame), None
        count = int(np.clip(MOST_KEPT // max(layout.loading.size, 1), 100, KEPT_DRAWS))
        record, notes = _described(layout, state, list(axes), options)
        group, mean = state.group, state.posterior.mean
        joint = uncertainty(layout, group, state.posterior)
        seed = [options.seed, 0, 4]
        plausible = plausible_groups(layout, group, state.posterior, joint, PLAUSIBLE_GROUPS, seed)
        rows = effects.of_estimate(group, joint, plausible)
        z = importance.resampled(state.sample, group.prior(layout), count, [options.seed, 0, 5])
        converged = state.converged & (state.posterior.size >= FEWEST_EFFECTIVE)

        distributions = _distributions(search, layout, group, z)
        estimates = _estimates(search, layout, scorer, mean, distributions.subjects, converged)
    fitted = search.fitted(estimates, scores, layout.member)
    ends = np.quantile(distributions.subjects, TAILS, axis=0).astype(float)
    for j, name in enumerate(axes):
        known = fitted.subjects[name].notna().to_numpy()
        fitted.subjects[[f"{name}_low", f"{name}_high"]] = np.where(known, ends[..., j], np.nan).T
        distributions.subjects[:, ~known, j] = np.nan
        if formula := formulas[name]:
            fitted.record["free"][name]["formula"] = formula.text
    for name in variables.frame:
        if name not in fitted.subjects:
            values = variables.frame[name]
            fitted.subjects[name] = values.astype(str) if values.dtype == "category" else values
    fitted.record["group"] = record
    fitted.record["notes"] += notes + variables.notes * any(formulas.values())
    return Fitted(fitted.subjects, fitted.replayed, fitted.record, rows, distributions, posterior)


def _layout(
    search: Search, variables: Variables, options: Options
) -> tuple[Layout, pd.DataFrame, dict[str, Formula | None]]:
    """A few levels of `by` enter every formula. Many are each a member of the group."""
    plan, dataset, by = search.plan, search.dataset, list(options.by)
    many = by and len(dataset.cells[by].drop_duplicates()) > MOST_CROSSED_LEVELS
    alone = by and dataset.cells["subject"].nunique() == 1
    nested = bool(many or alone) and search.likelihood.slots == 1
    crossed = [] if nested else [name for name in by if dataset.cells[name].nunique() > 1]
    levels = {
        name: pd.Categorical(dataset.cells[name], sorted_labels([*dataset.cells[name].unique()]))
        for name in crossed
        if name not in variables.frame
    }
    frame, formulas = variables.centred.assign(**levels), {}
    for name in plan.free:
        own = Formula(plan.formulas[name]) if name in plan.formulas else None
        more = [
            f"`{c}`" if c in levels else f"C(`{c}`)"
            for c in crossed
            if not (own and c in own.variables)
        ]
        parts = [*([own.text] if own else []), " * ".join(more)]
        formulas[name] = Formula(" + ".join(filter(None, parts))) if more else own
    telling = tables.telling(dataset) & np.isfinite(search.estimates.log_lik)
    layout = lay_out(dataset, frame, formulas, telling, nested, options.full)
    return layout, variables.frame.assign(**levels), formulas


def _scorer(search: Search, layout: Layout, dataset: Dataset) -> Members:
    plan = search.plan
    gradient = search.likelihood if dataset is search.dataset else plan.likelihood(dataset)
    value = plan.likelihood(dataset, gradient=False)
    return Members(
        gradient, value, list(search.priors.values()), list(plan.fixed.values()), layout, dataset
    )


def _alone(search: Search, layout: Layout) -> Normals:
    """Each member's own posterior mode, with errors of at most its prior's SD."""
    x, variance = np.zeros((2, *search.estimates.value.shape))
    for j, axis in enumerate(search.priors.values()):
        x[:, j] = axis.inverse(search.estimates.value[:, j])
        error = search.estimates.se[:, j] / axis.value(x[:, j])[1]
        variance[:, j] = np.fmin(error, axis.spread) ** 2
    typical = layout.average(variance)[layout.parameter]
    return Normals(layout.nearest(np.nan_to_num(x)), np.diag(typical)[None])


def _evidence(em: EM, state: State) -> dict[str, Floats]:
    starts, everyone = [state.sample.mode, state.posterior.mean], np.arange(len(em.layout.subject))
    return {
        "log_evidence": state.posterior.log_evidence,
        "log_evidence_sampled": state.posterior.log_evidence,
        "log_evidence_laplace": laplace(em.scorer, state.group.prior(em.layout), everyone, starts)[
            1
        ],
    }


def _described(
    layout: Layout, state: State, names: Sequence[str], options: Options
) -> tuple[dict[str, Any], list[str]]:
    """The record of the EM, and notes on what a reader must know."""
    each = reliabilities(layout, state.group, state.posterior)
    reliability = {name: float(each[layout.parameter == j].mean()) for j, name in enumerate(names)}
    notes = []
    if not state.converged:
        notes.append(f"EM has NOT converged in {state.round} rounds. Try fewer free parameters.")
    if options.method == "em" and (weak := [n for n, r in reliability.items() if r < 1.5 * FLOOR]):
        notes.append(
            f"These data cannot tell subjects apart in {listing(weak)}: the SD heads to 0, or the "
            "parameter has little effect. The estimates of subjects say nothing beyond the group's."
        )
    if len(layout.subject) > layout.subjects:
        notes.append(
            f"Each of the {len(layout.subject):,} levels of {' and '.join(options.by)} is a draw "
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
    record = {
        "covariance": "full" if options.full else "diagonal",
        "subjects": layout.subjects,
        "members": len(layout.subject),
        "parameters": layout.group_parameters,
        "rounds": state.round,
        "converged": state.converged,
        "importance_draws": int(state.sample.blocks.sum()) * importance.BLOCK,
        "least_effective_draws": float(state.posterior.size.min()),
        "reliability": reliability,
    }
    return record, notes


def _natural(search: Search, layout: Layout, z: np.ndarray) -> Floats:
    values = layout.in_cells(z)
    for j, axis in enumerate(search.priors.values()):
        values[..., j] = axis.natural(values[..., j])
    return values


def _distributions(search: Search, layout: Layout, group: Group, z: np.ndarray) -> Distributions:
    unit = np.array([axis.unit for axis in search.priors.values()])
    subjects = np.empty((len(z), len(layout.member), len(unit)), np.float32)
    for first in range(0, len(z), 50):
        subjects[first : first + 50] = _natural(search, layout, z[first : first + 50])
    centre = layout.in_cells(group.prior(layout).mean) * unit
    loading = layout.loading * unit[layout.parameter]
    return Distributions(subjects, centre, loading, layout.parameter, group.covariance)


def _estimates(
    search: Search,
    layout: Layout,
    scorer: Members,
    mean: Floats,
    draws: np.ndarray,
    converged: np.ndarray,
) -> Estimates:
    """The posterior mean on the scale of the links, which keeps to the likelihood's ridges."""
    value = _natural(search, layout, mean)
    log_lik = np.where(layout.member < 0, np.nan, scorer.of_units(mean)[search.dataset.unit])
    never = np.zeros(value.shape, bool)
    return search.estimates._replace(
        value=value,
        se=draws.std(axis=0, dtype=float),
        at_bound=never,
        unidentified=never,
        converged=converged[layout.member] & (layout.member >= 0),
        log_lik=log_lik,
    )
