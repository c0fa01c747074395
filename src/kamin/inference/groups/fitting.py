"""One model's hierarchical fit, from the search of each subject to its tables."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kamin.core.priors import Floats
from kamin.data.cells import sorted_labels
from kamin.engine.likelihood import Likelihood
from kamin.engine.progress import progress_bar
from kamin.errors import InputError, counted, listing
from kamin.inference import tables
from kamin.inference.draws import Distributions
from kamin.inference.estimates import Estimates
from kamin.inference.groups import importance, validation
from kamin.inference.groups.covariates import Variables
from kamin.inference.groups.effects import TAILS, Effects
from kamin.inference.groups.em import EM, State
from kamin.inference.groups.formulas import Formula
from kamin.inference.groups.group import FLOOR, Group, plausible_groups, reliabilities, uncertainty
from kamin.inference.groups.hyperpriors import Hyperpriors
from kamin.inference.groups.layout import Layout, lay_out
from kamin.inference.groups.members import Members, Normals, laplace
from kamin.inference.groups.options import Options
from kamin.inference.groups.sampling import as_posterior, sample
from kamin.inference.single import Fitted, Search

KEPT_DRAWS = 400  # of each subject
MOST_KEPT = 2**24  # numbers, for which large studies keep fewer draws
PLAUSIBLE_GROUPS = 2000
MOST_CROSSED_LEVELS = 4  # a column of `by` with more is taken for repeats, such as sessions
FEWEST_EFFECTIVE = 20
WIDEST = {"logit": 6.0, "log": 4.0, "probit": 3.5, "identity": np.inf}  # of a group's SD


def fit_group(search: Search, variables: Variables, options: Options) -> Fitted:
    axes, sampling = search.priors, options.method != "em" and bool(search.priors)
    layout, frame, formulas = _layout(search, variables, options)
    if sampling and 1 < layout.subjects < len(layout.subject):
        raise InputError(
            f"MCMC takes at most {MOST_CROSSED_LEVELS} levels of --by for each of several "
            "subjects. Use --method em, whose errors are clustered by subject, or leave out --by."
        )
    priors = Hyperpriors(search.plan, axes, layout) if sampling else None
    widest = np.array([WIDEST[axis.link.name] for axis in axes.values()])[layout.parameter]
    scorer, effects = _scorer(search, layout, search.likelihood), Effects(layout, axes, frame)
    em = EM(scorer, layout, widest, [options.seed])
    count = int(np.clip(MOST_KEPT // max(layout.loading.size, 1), 100, KEPT_DRAWS))
    with np.errstate(all="ignore"):  # a point that fails has no weight, and is no event
        state, scores = _by_em(search, em, options)
        record, notes = _described(layout, state, list(axes), variables.by, sampling)
        group, mean, posterior = state.group, state.posterior.mean, None
        joint, seed = uncertainty(layout, group, state.posterior), [options.seed, 0, 4]
        plausible = plausible_groups(layout, group, state.posterior, joint, PLAUSIBLE_GROUPS, seed)
        if priors:
            run = sample(search, (em, state), plausible, priors, effects, options)
            record["mcmc"], notes = run.record, [*run.notes, *notes]
            rows, converged = (
                effects.of_draws(run.trace.groups, options.chains),
                run.verdict.good_members,
            )
            group = Group(*(draws.mean(axis=0) for draws in run.trace.groups))
            mean = run.trace.z.mean(axis=(0, 1), dtype=float)
            draws = _natural_draws(search, layout, run.trace.z.reshape(-1, *mean.shape))
            posterior = as_posterior(
                search, effects, run.trace, draws.reshape(options.chains, -1, *draws.shape[1:])
            )
        else:
            rows = effects.of_estimate(group, joint, plausible, record["undetermined"])
            converged = state.converged & (state.posterior.size >= FEWEST_EFFECTIVE)
            z = importance.resampled(state.sample, group.prior(layout), count, [options.seed, 0, 5])
            draws = _natural_draws(search, layout, z)
        fitted = search.fitted(
            _estimates(search, layout, scorer, mean, draws, converged), scores, layout.member
        )

    subjects, kept = fitted.subjects, draws[:: max(1, len(draws) // count)].copy()
    for j, name in enumerate(axes):
        known = subjects[name].notna().to_numpy()
        subjects[[f"{name}_low", f"{name}_high"]] = np.where(
            known, np.quantile(draws[..., j], TAILS, axis=0), np.nan
        ).T.astype(float)
        kept[:, ~known, j] = np.nan
        fitted.record["free"][name] |= priors.record[name] if priors else {}
        if formula := formulas[name]:
            fitted.record["free"][name]["formula"] = formula.text
    if search.plan.shared_formula and (rest := [n for n in axes if n not in search.plan.formulas]):
        notes.append(
            f"The formula also applies to {listing(rest)}, so that an effect there is not taken "
            f'for one on another parameter. To prevent that, add --formula "{rest[0]} ~ 1".'
        )
    for name, values in variables.frame.items():
        if name not in subjects:
            subjects[name] = values.astype(str) if values.dtype == "category" else values
    fitted.record["group"] = record | {"covariance": options.covariance}
    fitted.record["notes"] += notes + variables.notes * any(formulas.values())
    distributions = _distributions(search, layout, group, kept)
    return Fitted(subjects, fitted.replayed, fitted.record, rows, distributions, posterior)


def _by_em(search: Search, em: EM, options: Options) -> tuple[State, dict[str, Floats]]:
    """EM's fit, and each member's scores for comparing models."""
    label = f"Fitting the group of {search.plan.name}" if options.progress else None
    with progress_bar(label, 2 + 2 * options.validate) as bar:
        state = em.start(_alone(search, em.layout))
        bar.update()
        state = em.finish(state, partial(bar.update, 0))
        bar.update()
        prior, everyone = state.group.prior(em.layout), np.arange(len(em.layout.subject))
        modes = [state.sample.mode, state.posterior.mean]
        scores = dict.fromkeys(
            ("log_evidence", "log_evidence_sampled"), state.posterior.log_evidence
        )
        scores["log_evidence_laplace"] = laplace(em.scorer, prior, everyone, modes)[1]
        if options.validate:
            scores["cv_subjects"] = validation.held_out_subjects(em, state)
            bar.update()
            early = _scorer(
                search, em.layout, search.likelihood.up_to(validation.early_trials(search.dataset))
            )
            scores["cv_later"] = validation.later_trials(em, state, early)
    return state, scores


def _layout(
    search: Search, variables: Variables, options: Options
) -> tuple[Layout, pd.DataFrame, dict[str, Formula | None]]:
    """A few levels of `by` enter every formula. Many are each a member of the group."""
    plan, dataset, by = search.plan, search.dataset, variables.by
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
        text = plan.formulas.get(name, plan.shared_formula)
        own = Formula(text) if text else None
        more = [
            f"`{c}`" if c in levels else f"C(`{c}`)"
            for c in crossed
            if not (own and c in own.variables)
        ]
        parts = [*([own.text] if own else []), " * ".join(more)]
        formulas[name] = Formula(" + ".join(filter(None, parts))) if more else own
    telling = tables.telling(dataset) & np.isfinite(search.estimates.log_lik)
    layout = lay_out(dataset, frame, formulas, telling, nested, options.covariance == "full")
    return layout, variables.frame.assign(**levels), formulas


def _scorer(search: Search, layout: Layout, likelihood: Likelihood) -> Members:
    axes, fixed = list(search.priors.values()), list(search.plan.fixed.values())
    return Members(likelihood, axes, fixed, layout, search.dataset)


def _alone(search: Search, layout: Layout) -> Normals:
    """Each member's own posterior mode, with errors of at most its prior's SD."""
    x, variance = np.zeros((2, *search.estimates.value.shape))
    for j, axis in enumerate(search.priors.values()):
        x[:, j] = axis.inverse(search.estimates.value[:, j])
        error = search.estimates.se[:, j] / axis.value(x[:, j])[1]
        variance[:, j] = np.fmin(error, axis.spread) ** 2
    typical = layout.average(variance)[layout.parameter]
    return Normals(layout.nearest(np.nan_to_num(x)), np.diag(typical)[None])


def _described(
    layout: Layout, state: State, names: Sequence[str], by: Sequence[str], sampling: bool
) -> tuple[dict[str, Any], list[str]]:
    """The record of the EM, and notes on what a reader must know."""
    each = reliabilities(layout, state.group, state.posterior)
    reliability = {name: float(each[layout.parameter == j].mean()) for j, name in enumerate(names)}
    notes = []
    if not state.converged:
        notes.append(f"EM has NOT converged in {state.round} rounds. Try fewer free parameters.")
    undetermined = [name for name, value in reliability.items() if value < FLOOR / 4]
    if undetermined and not sampling:
        notes.append(
            f"These data do not determine {listing(undetermined)}, so there are no intervals: the "
            "likelihood is flat there, as it is at a limit. Use --set, or --method mcmc."
        )
    weak = [name for name, value in reliability.items() if FLOOR / 4 <= value < 1.5 * FLOOR]
    if weak and not sampling:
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


def _natural(search: Search, layout: Layout, z: np.ndarray) -> Floats:
    values = layout.in_cells(z)
    for j, axis in enumerate(search.priors.values()):
        values[..., j] = axis.natural(values[..., j])
    return values


def _natural_draws(search: Search, layout: Layout, z: np.ndarray) -> np.ndarray:
    """From (draw, member, coordinate) to (draw, cell, parameter)."""
    draws = np.empty((len(z), len(layout.member), len(search.priors)), np.float32)
    step = 1 + 2**20 // max(layout.loading.size, 1)
    for first in range(0, len(z), step):
        draws[first : first + step] = _natural(search, layout, z[first : first + step])
    return draws


def _distributions(
    search: Search, layout: Layout, group: Group, subjects: np.ndarray
) -> Distributions:
    unit = np.array([axis.unit for axis in search.priors.values()])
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
