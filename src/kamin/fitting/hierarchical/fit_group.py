"""One model's hierarchical fit, from the search of each subject to its tables."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kamin.engine.likelihood import Likelihood
from kamin.errors import InputError
from kamin.fitting import tables
from kamin.fitting.hierarchical import estimates as results, importance, validation
from kamin.fitting.hierarchical.contrasts import Contrast, centred, contrasts
from kamin.fitting.hierarchical.covariates import Variables
from kamin.fitting.hierarchical.effects import Effects
from kamin.fitting.hierarchical.em import EM, State
from kamin.fitting.hierarchical.group import Group
from kamin.fitting.hierarchical.hyperpriors import Hyperpriors
from kamin.fitting.hierarchical.layout import Layout, lay_out, only
from kamin.fitting.hierarchical.members import Members, Normals, laplace
from kamin.fitting.hierarchical.options import Options
from kamin.fitting.hierarchical.sampling import sample
from kamin.fitting.hierarchical.uncertainty import plausible_groups, steadied, uncertainty, widened
from kamin.fitting.search.subjects import Fitted, Search
from kamin.io.cells import sorted_labels
from kamin.parallel.checkpoints import Stage
from kamin.parallel.progress import progress_bar
from kamin.parameters.formulas import Formula
from kamin.parameters.priors import Floats

PLAUSIBLE_GROUPS = 2000
GROUPS_FOR_MEMBERS = 50
MOST_CROSSED_LEVELS = 4  # a column of `by` with more is taken for repeats, such as sessions
FEWEST_EFFECTIVE = 20
WIDEST = {"logit": 6.0, "log": 4.0, "probit": 3.5, "identity": np.inf}  # of a group's SD


def fit_group(search: Search, variables: Variables, options: Options) -> Fitted:
    axes, sampling = search.priors, options.method != "em" and bool(search.priors)
    layout, stated, formulas = _layout(search, variables, options)
    if sampling and layout.clustered:
        raise InputError(
            f"MCMC takes at most {MOST_CROSSED_LEVELS} levels of --by for each of several "
            "subjects. Use --method em, whose errors are clustered by subject, or leave out --by."
        )
    priors = Hyperpriors(search.plan, axes, layout) if sampling else None
    widest = np.array([WIDEST[axis.link.name] for axis in axes.values()])[layout.parameter]
    likelihood = _likelihood(search, layout)
    scorer, effects = _scorer(search, layout, likelihood), Effects(layout, axes, stated)
    em = EM(scorer, layout, widest, [options.seed])
    with np.errstate(all="ignore"):  # a point that fails has no weight, and is no event
        state, posterior, scores = _by_em(search, likelihood, em, options)
        record, notes = results.described(search, layout, state, variables.by, sampling)
        group = state.group
        joint = uncertainty(layout, group, posterior)
        plausible = plausible_groups(
            layout, group, posterior, joint, PLAUSIBLE_GROUPS, [*em.seed, 0, 4]
        )
        if priors:
            run = sample(search, (em, state), plausible, priors, effects, options)
            found, record["mcmc"], notes = run.found, run.record, [*run.notes, *notes]
        else:
            count, seed = results.kept_draws(layout), [*em.seed, 0, 5]
            z = importance.resampled(state.sample, group.prior(layout), count, seed)
            few = plausible_groups(layout, group, posterior, joint, GROUPS_FOR_MEMBERS, seed)
            held = np.isin(list(axes), record["undetermined"])[layout.owner]
            few = Group(np.where(held, group.coefficients, few.coefficients), few.covariance)
            z = widened(layout, group, posterior, few, z)
            found = results.Found(
                group=group,
                rows=effects.of_estimate(group, joint, plausible, record["undetermined"]),
                mean=posterior.mean,
                draws=results.natural_draws(search, layout, z),
                converged=state.converged & (posterior.size >= FEWEST_EFFECTIVE),
            )
        fitted = results.as_fitted(search, scorer, layout, found, scores, variables.frame)

    for name in record["undetermined"]:
        fitted.subjects[[f"{name}_{end}" for end in ("se", "low", "high")]] = np.nan
    for name, own in fitted.record["free"].items():
        own |= priors.record[name] if priors else {}
        if formula := formulas[name]:
            own["formula"] = formula.text
    fitted.record["method"] = options.method if sampling else "em"  # if nothing is free
    fitted.record["group"] = record | {"covariance": options.covariance}
    fitted.record["notes"] += notes + variables.notes * any(formulas.values())
    return fitted


def _by_em(
    search: Search, likelihood: Likelihood, em: EM, options: Options
) -> tuple[State, importance.Weighed, dict[str, Floats]]:
    """EM's fit, the posteriors that its errors rest on, and each member's scores."""
    label = f"Fitting the group of {search.plan.name}" if options.progress else None
    stage = Stage(lambda: em.layout)
    with progress_bar(label, 2 + 2 * options.validate) as bar:
        state = stage.once("em", lambda: em.start(_alone(search, em.layout)))
        bar.update()
        state = em.finish(state, partial(stage.keep, "em"))
        bar.update()
        prior, everyone = state.group.prior(em.layout), np.arange(len(em.layout.subject))
        modes = [state.sample.mode, state.posterior.mean]
        scores = dict.fromkeys(
            ("log_evidence", "log_evidence_sampled"), state.posterior.log_evidence
        )
        peak, scores["log_evidence_laplace"] = laplace(em.scorer, prior, everyone, modes)
        if options.validate:
            scores["cv_subjects"] = stage.once(
                "folds", lambda: validation.held_out_subjects(em, state)
            )
            bar.update()
            early = _scorer(
                search, em.layout, likelihood.up_to(validation.early_trials(search.dataset))
            )
            scores["cv_later"] = stage.once(
                "later", lambda: validation.later_trials(em, state, early)
            )
    return state, steadied(em.layout, state.group, state.posterior, peak), scores


def _layout(
    search: Search, variables: Variables, options: Options
) -> tuple[Layout, list[Contrast | None], dict[str, Formula | None]]:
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
    frame, formulas = variables.frame.assign(**levels), {}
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
    full = options.covariance == "full"
    layout = lay_out(dataset, centred(frame, variables.centres), formulas, telling, nested, full)
    distinct = {f.text: f for f in formulas.values() if f and f.variables}
    frame = only(frame, layout.member >= 0)
    each = {text: contrasts(f, frame, variables.centres) for text, f in distinct.items()}
    stated = [c for f in formulas.values() for c in each.get(f.text if f else "", [None])]
    return layout, stated, formulas


def _likelihood(search: Search, layout: Layout) -> Likelihood:
    """Of the trials that inform the group.

    A constant response in one session or condition would draw the whole group's noise to 0, so
    its trials are not scored. They still teach the model.
    """
    dataset = search.dataset
    constant = ~tables.telling(dataset) & (layout.member >= 0)
    dropped = dataset.scored & constant[dataset.cell]
    if not dropped.any():
        return search.likelihood
    return search.plan.likelihood(replace(dataset, scored=dataset.scored & ~dropped))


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
    constant = (search.dataset.scored_per_cell > 0) & ~tables.telling(search.dataset)
    x[constant] = layout.average(x, ~constant)  # its own estimates are at a limit
    typical = layout.average(variance)[layout.parameter]
    return Normals(layout.nearest(np.nan_to_num(x)), np.diag(typical)[None])
