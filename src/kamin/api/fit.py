"""Fitting models to a table of trials: the options, and the choice of a method."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import pandas as pd

from kamin.catalogue import AnyModel, find_models
from kamin.core.model import Model
from kamin.data.dataset import Dataset, open_table, read_dataset
from kamin.data.options import Reading, as_list
from kamin.data.roles import no_column
from kamin.engine.latents import for_each_model
from kamin.errors import InputError, unknown, whole_number
from kamin.fitting import tables
from kamin.fitting.evidence import checked_scores
from kamin.fitting.hierarchical.covariates import Covariates
from kamin.fitting.hierarchical.fit_group import fit_group
from kamin.fitting.hierarchical.options import Options
from kamin.fitting.outcome_scale import check_scale, with_initial
from kamin.fitting.search.subjects import Fitted, Search
from kamin.fitting.spec import Plan, for_each_label, make_plans
from kamin.parallel.checkpoints import Stage
from kamin.parameters.formulas import Formula, split_formulas
from kamin.results.display import call_text
from kamin.results.fit import HIERARCHICAL, Fit, new_record
from kamin.results.score_table import comparison_table

METHODS = ("mle", "map", *HIERARCHICAL)
FEWEST_FOR_A_GROUP = 10  # subjects


def fit(
    model: AnyModel | Sequence[AnyModel],
    data: Any,
    *,
    method: str | None = None,
    formula: str | Sequence[str] | None = None,
    covariates: Any = None,
    covariance: str = "diagonal",
    set: Mapping[str, Any] | None = None,
    free: str | Sequence[str] | None = None,
    bounds: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    sd_priors: Mapping[str, str] | None = None,
    effect_priors: Mapping[str, str] | None = None,
    by: str | Sequence[str] | None = None,
    starts: int | Mapping[str, Any] | None = None,
    validate: bool = True,
    chains: int = 4,
    draws: int = 1000,
    seed: int = 0,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> Fit:
    """Estimate the parameters of each subject and of the group, under one model or several.

    Args:
        model: a name, `file.py:Class`, a class, a model whose given values stay fixed, or a list.
        data: a pandas or Polars frame, or a file, folder, glob or pattern, or a list of paths.
        method: "em" or "mcmc" for a hierarchical fit, and "nuts" to check the latter with NumPyro;
            "map" for each subject's mode under weak priors, or "mle" for maximum likelihood. By
            default "em", but "map" for under 10 subjects, or with `by` or `priors` and no formula.
        formula: `"alpha ~ group + age"`, or a list of such.
        covariates: a frame or file with a row for each subject, for the formulas.
        covariance: "full" lets the parameters correlate over subjects.
        set: values to hold fixed, or ties: `{"initial": 0.5, "decay": "alpha"}`. Here and in the
            options below, a name such as "delta:alpha" applies to one model only.
        free: parameters to estimate although the model fixes or ties them.
        bounds: `{"beta": (0, 5)}`.
        priors: `{"beta": "gamma(2, 3)"}`, or SciPy distributions. Under MCMC each is the prior
            of the group's mean.
        sd_priors: under MCMC, of the group's SD: `{"alpha": "half_normal(0.2)"}`.
        effect_priors: under MCMC, of a parameter's effects: `{"alpha": "normal(0, 0.5)"}`.
        by: columns, or "session". Each subject gets a set of parameters for each level.
        starts: how many starting points. Or the points themselves, and then no others are tried:
            for each free parameter a list of values, or an array (subject, start).
        validate: whether to cross-validate, which takes up to half of the time. A single fit by
            "map" or any by "mle" never does.
        chains, draws: of MCMC. It thins longer runs to `draws` a chain, until they are good.
        seed: decides the starting points and all draws.
        progress: whether long work shows a bar on standard error.
        reading: how to read the table: `columns`, `where`, `missing`, `options`, `carry`,
            `decimal`, `encoding` and `sheet`.
    """
    command = call_text(fit, locals())
    seed, by, formulas = whole_number("seed", seed, least=0), as_list(by), split_formulas(formula)
    options = Options(method or "em", covariance, validate, chains, draws, seed, progress)
    needs_group = bool(formulas) or covariance == "full"
    _check_method(options.method, needs_group, bool(sd_priors or effect_priors))
    models = find_models(model)
    plans = make_plans(models, set, free, bounds, priors, formulas, sd_priors, effect_priors)
    table = open_table(data, [named.model for named in models], reading)
    finder = Covariates(
        list(map(Formula, dict.fromkeys(formulas.values()))), table, covariates, reading
    )
    settled = [plan.assignment.model for plan in plans]
    readers = {_reader_key(m): m for m in settled}
    read = {
        key: finder.split(read_dataset(table, m, reading, [*by, *finder.columns.values()]), by)
        for key, m in readers.items()
    }
    datasets, variables = [read[_reader_key(m)][0] for m in settled], next(iter(read.values()))[1]
    _check_data(plans, datasets)

    why = "" if method or needs_group else _why_not_a_group(datasets[0], by, priors)
    options = replace(options, method="map") if why else options
    method, levels = options.method, list(datasets[0].cells.columns[1:])
    Stage(
        lambda: [
            replace(options, progress=False),
            [m.name for m in models],
            formulas,
            variables.frame,
        ]
    )
    fits: dict[str, Fitted] = {}
    for i, dataset in enumerate(datasets):
        plan = plans[i] = with_initial(for_each_label(plans[i], dataset), dataset)
        label = f"Fitting {plan.name}" if progress else None
        search = Search(plan, dataset, method == "mle", starts, seed, label)
        if method in HIERARCHICAL:
            fits[plan.name] = fit_group(search, variables, options)
        else:
            fits[plan.name] = _each_alone(search, options, compared=len(plans) > 1)
    parts = partial(for_each_model, datasets[0], {name: f.replayed for name, f in fits.items()})

    parameters = {name for plan in plans for name in plan.free}
    everyone = tables.stacked([fitted.subjects for fitted in fits.values()], parameters)
    records = {name: fitted.record for name, fitted in fits.items()}
    settings = {"method": method, "why_method": why, "by": levels, "labels": variables.labels}
    return Fit(
        subjects=everyone,
        group=tables.effects_table({name: fitted.group for name, fitted in fits.items()})
        if method in HIERARCHICAL
        else tables.group_table(everyone, plans, levels),
        comparison=comparison_table(everyone, records, method, ["subject", *variables.by]),
        make_trials=lambda: pd.concat(parts(), ignore_index=True),
        make_parts=partial(parts, lean=True),
        run=new_record(settings, seed, reading, datasets[0], records) | {"command": command},
        models=dict(zip(fits, model if isinstance(model, list | tuple) else [model], strict=True)),
        inputs=[*table.inputs, *(finder.table.inputs if finder.table else ())],
        distributions={n: f.distributions for n, f in fits.items() if f.distributions is not None},
        posteriors={n: f.posterior for n, f in fits.items() if f.posterior is not None},
    )


def _check_method(method: str, needs_group: bool, group_priors: bool) -> None:
    if method not in METHODS:
        raise unknown("method", str(method), METHODS)
    if needs_group and method not in HIERARCHICAL:
        raise InputError(
            f"{method} fits each subject alone, so it has no formula or covariance. Use "
            "--method em or --method mcmc."
        )
    if group_priors and method not in ("mcmc", "nuts"):
        raise InputError("Priors on the group's SDs and effects need --method mcmc.")


def _why_not_a_group(dataset: Dataset, by: Sequence[str], priors: object) -> str:
    """The reason to fit each subject alone when no method is named, if there is one."""
    if dataset.cells["subject"][tables.telling(dataset)].nunique() < FEWEST_FOR_A_GROUP:
        return f"there are fewer than {FEWEST_FOR_A_GROUP} subjects"
    if by:
        return "--by asks for separate fits"
    return "--prior states priors, which EM would replace by the group's" if priors else ""


def _each_alone(search: Search, options: Options, compared: bool) -> Fitted:
    scores = {"log_evidence": search.of_units.log_evidence}
    if options.method == "map":
        scores["log_posterior"] = search.of_units.log_posterior
        scores |= checked_scores(search, options.seed) if compared and options.validate else {}
    return search.fitted(search.estimates, scores, search.dataset.unit)


def _reader_key(model: Model) -> Hashable:
    """The same for models that read a table alike, and that object to the same tables."""
    objections = type(model).miscoded, type(model).impossible
    has_none = objections == (Model.miscoded, Model.impossible)
    return tuple(model.kinds.items()), None if has_none else (id(type(model)), repr(model))


def _check_data(plans: Sequence[Plan], datasets: Sequence[Dataset]) -> None:
    def scored(plan: Plan, dataset: Dataset) -> tuple[list[list[str]], bytes]:
        responses = plan.assignment.model.responses
        columns = [dataset.roles[name] for names in responses for name in names]
        return columns, dataset.rows[dataset.scored].tobytes() + dataset.cell.tobytes()

    for plan, dataset in zip(plans, datasets, strict=True):
        for name in {n for names in plan.assignment.model.responses for n in names} - {
            *dataset.roles
        }:
            raise no_column(dataset.table, name)
        check_scale(plan, dataset)
        if not dataset.scored.any():
            raise InputError(f"{dataset.table.name} has no scored trial: all are missed or forced.")
        if dataset is not datasets[0] and scored(plan, dataset) != scored(plans[0], datasets[0]):
            raise InputError(
                f"{plans[0].name} and {plan.name} score different responses or trials, so they "
                "cannot be compared. Fit them one at a time."
            )
