"""Simulated studies: of a task or design, or like the one that a fit was made from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from kamin.catalogue import AnyModel, AnyTask, find_model, find_models
from kamin.core.priors import Link, Probit, make_prior
from kamin.core.task import Sequential
from kamin.data.replicas import as_input, subject_numbers, with_values
from kamin.data.schedules import Schedule
from kamin.engine.assignment import assign, per_model
from kamin.engine.population import _is_distribution
from kamin.engine.rerun import Rerun
from kamin.errors import InputError
from kamin.inference.fitting import fit as fit_models
from kamin.inference.groups.formulas import Formula
from kamin.inference.recorded import (
    Recorded,
    effect_rows,
    estimated_in_all,
    outcome_source,
    recorded,
    simulate_each,
    source_text,
    trial_runs,
)
from kamin.inference.result import HIERARCHICAL, Fit

TREATED = "treated"  # 1 in the half of a study that has the effect
NARROWER = 0.5  # the default truth's spread, against that of the weak prior
Effect = Mapping[str, float]


class Study(NamedTuple):
    table: pd.DataFrame
    reading: dict[str, Any]
    truth: pd.DataFrame  # the keys of each row of a fit's `subjects`, and the free parameters


class Source(Protocol):
    """Makes studies, and says how they are fitted. `records` has each model's part of a record."""

    models: Mapping[str, AnyModel]
    records: Mapping[str, Any]
    options: dict[str, Any]  # of `fit`
    subjects: int  # in a study, by default

    def study(self, model: str, subjects: int, effect: Effect, seed: list[int]) -> Study: ...

    def true_effects(self, model: str) -> dict[tuple[str, str], float]:
        """The coefficient of each parameter and term that the studies have without an `Effect`."""

    def description(self) -> dict[str, Any]: ...


def of_free(options: Mapping[str, Any], source: Source) -> dict[str, dict[str, Any]]:
    """Each model's share of options that concern free parameters."""
    shares = per_model(options, find_models(list(source.models.values())))
    kept = {
        model: {name: value for name, value in own.items() if name in record["free"]}
        for (model, record), own in zip(source.records.items(), shares, strict=True)
    }
    for name in {n for own in shares for n in own} - {n for own in kept.values() for n in own}:
        raise InputError(f"{name} is to vary between subjects, but is fixed. Add --free {name}.")
    return kept


def link_of(record: Mapping[str, Any]) -> Link:
    """From a free parameter's record. Under `mle` its bounds are only where the search ends."""
    low, high = map(float, record["bounds"])
    name = record.get("link", "logit")
    if name == "identity":
        return Link(-math.inf, math.inf)
    return (Probit if name == "probit" else Link)(low, math.inf if name == "log" else high)


def _with_effect(
    values: Mapping[str, np.ndarray], free: Mapping[str, Any], effect: Effect, treated: np.ndarray
) -> dict[str, np.ndarray]:
    """The two halves lie on either side of where the whole group was."""
    moved = dict(values)
    for name, size in effect.items():
        link = link_of(free[name])
        moved[name] = link.value(link.inverse(values[name]) + size * (treated - 0.5))[0]
    return moved


class OfTask:
    """Subjects with plausible or stated parameters, on a task or a conditioning design."""

    subjects = 50

    def __init__(
        self, models: Mapping[str, AnyModel], where: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        """`where` has the keywords of `simulate`, and `options` those of `fit`."""
        named, given = find_models(list(models.values())), options["set"] or {}
        self.models, self._where = models, {**where, "rows": None if where["design"] else "steps"}
        self.options = {
            **options,
            "set": {n: v for n, v in given.items() if not _is_distribution(v)},
        }
        drawn = {name: value for name, value in given.items() if _is_distribution(value)}
        self._priors = dict(zip(models, per_model(options["priors"], named), strict=True))
        # A quick fit says what is free, and what is fixed at which value, on this task's scale.
        own = assign(named[0].model, per_model(self.options["set"], named)[0])
        pilot = simulate_each(own, own.numbers(), 3, 0, **self._where)
        quick: Any = self.options | {"method": "map", "starts": 1, "validate": False}
        fitted = fit_models(list(models.values()), pilot, progress=False, **quick)
        self.records: Mapping[str, Any] = fitted.run["settings"]["models"]
        self._drawn = of_free(drawn, self)

    def study(self, model: str, subjects: int, effect: Effect, seed: list[int]) -> Study:
        generator, record = np.random.default_rng(seed), self.records[model]
        treated = np.arange(subjects) % 2
        free = {name: self._draws(model, name, subjects, generator) for name in record["free"]}
        free = _with_effect(free, record["free"], effect, treated)
        held = assign(
            find_model(self.models[model]).model, record["settings"] | record["tied"], list(free)
        )
        usual = {name: p.default for name, p in held.model.parameters.items() if not p.tied}
        values = free | {n: v for n, v in record["fixed"].items() if v != usual.get(n)}
        table = simulate_each(held, values, subjects, generator, **self._where)
        # Every group of a design has the whole list of subjects.
        row = np.arange(len(table["subject"].cat.categories)) % subjects
        table[TREATED] = treated[row][table["subject"].cat.codes]
        truth = pd.DataFrame({"subject": table["subject"].cat.categories})
        return Study(table, {}, truth.assign(**{name: v[row] for name, v in free.items()}))

    def _draws(self, model: str, name: str, count: int, generator: Any) -> np.ndarray:
        record, given = self.records[model]["free"][name], self._drawn[model].get(name)
        scores = generator.standard_normal(count) * (NARROWER if given is None else 1)
        if given is None or given == "prior":
            given = self._priors[model].get(name, record["prior"])
        link, prior = make_prior(given, *map(float, record["bounds"]))
        return link.value(prior.quantile(np.array(list(map(NormalDist().cdf, scores)))))[0]

    def true_effects(self, model: str) -> dict[tuple[str, str], float]:
        return {}

    def description(self) -> dict[str, Any]:
        def text(model: str, name: str) -> str:
            given, prior = self._drawn[model].get(name), self.records[model]["free"][name]["prior"]
            if given is None:
                return f"{prior}, with half its spread"
            return prior if given == "prior" else str(make_prior(given, -math.inf, math.inf)[1])

        where = {
            key: str(value) for key, value in self._where.items() if value not in (None, 1, "steps")
        }
        truth = {m: {name: text(m, name) for name in r["free"]} for m, r in self.records.items()}
        return {"design": ", ".join(map(" ".join, where.items())), "truth": truth}


@dataclass
class OfFit:
    """New subjects from a fit's group, in the sessions of its real ones."""

    fit: Fit
    models: Mapping[str, AnyModel]
    task: AnyTask | None
    columns: Mapping[str, Any]  # `payoffs` and `probabilities`
    data: Any
    method: str | None

    def __post_init__(self) -> None:
        settings = self.fit.run["settings"]
        self._whole = {
            n: recorded(self.fit, find_model(m), self.data) for n, m in self.models.items()
        }
        self.records: Mapping[str, Any] = {
            name: settings | settings["models"][name] for name in self.models
        }
        self._usable = estimated_in_all(self._whole.values())
        self.subjects = len(self._usable)
        texts = [p.get("formula") for r in self.records.values() for p in r["free"].values()]
        self._variables = list({v: 0 for t in filter(None, texts) for v in Formula(t).variables})
        self.options = self._options(next(iter(self.records.values())))
        for whole in self._whole.values():
            self._source = outcome_source(whole, self.task, **self.columns)[0]
            if isinstance(self._source, Sequential):
                raise InputError(
                    "A sequential task has no fixed rows to take from a fit. Leave out --fit, and "
                    "give the true values with --set."
                )
            if self.task is not None:
                few = whole.of_subjects(self._usable[:50])
                trial_runs(few, Rerun(few.assignment, few.dataset, self._source))

    def _options(self, first: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords that repeat the fit. EM stands in for MCMC, which takes far longer."""
        was = first["method"]
        method = self.method or ("em" if was in HIERARCHICAL else was)
        options: dict[str, Any] = {"set": {}, "free": [], "bounds": {}, "priors": {}, "formula": []}
        for model, record in self.records.items():
            fixed = {n: v for n, v in self._whole[model].values.items() if n not in record["free"]}
            for name, value in (record["settings"] | fixed | record["tied"]).items():
                options["set"][f"{model}:{name}"] = value
            for name, own in record["free"].items():
                options["free"].append(key := f"{model}:{name}")
                if (method == "mle") == (was == "mle") or own.get("link") == "logit":
                    options["bounds"][key] = tuple(map(float, own["bounds"]))
                if method == was != "mle" and not own["prior"].startswith("scipy"):
                    options["priors"][key] = own["prior"]
                if "formula" in own and method in HIERARCHICAL:
                    options["formula"].append(f"{key} ~ {own['formula']}")
        by = [n for n in first["by"] if method not in HIERARCHICAL or n not in self._variables]
        full = first.get("group", {}).get("covariance") == "full" and method in HIERARCHICAL
        starts = first["starts"] if first["starts"] != "given" and len(self.records) == 1 else None
        covariance = "full" if full else "diagonal"
        return options | {"method": method, "by": by, "covariance": covariance, "starts": starts}

    def study(self, model: str, subjects: int, effect: Effect, seed: list[int]) -> Study:
        generator, free = np.random.default_rng(seed), self.records[model]["free"]
        rows = self.fit.subjects[self.fit.subjects["model"] == model]
        known = rows[[name for name in self._variables if name in rows]]
        chosen = self._chosen(self._whole[model], known, subjects, generator)
        one = self._whole[model].of_subjects(chosen)
        treated = subject_numbers(one.dataset) % 2
        values = _with_effect(one.values | self._drawn(one, generator), free, effect, treated)
        source = self._source
        if isinstance(source, Schedule):
            trial = pd.Index(self._whole[model].dataset.rows).get_indexer(one.dataset.rows)
            source = replace(source, values=source.values[trial])
        runs = Rerun(one.assignment, one.dataset, source)(values, 1, generator.integers(2**31))

        made = with_values(one.dataset, {name: run[0] for name, run in runs.items()})
        others = [whole.of_subjects(chosen).dataset for whole in self._whole.values()]
        table, reading = as_input(made, others, self.records[model]["reading"])
        cell = one.dataset.cell[~one.dataset.missed]
        for name in known.columns.difference(one.dataset.cells.columns):
            table[name] = known[name].to_numpy()[one.cells[cell]]
        table[TREATED] = treated[cell]
        return Study(table, reading, one.dataset.cells.assign(**{n: values[n] for n in free}))

    def _chosen(self, whole: Recorded, known: pd.DataFrame, count: int, generator: Any) -> Any:
        """Real subjects to stand in for, spread evenly over the groups."""
        labels = known.select_dtypes(exclude="float").iloc[whole.cells]
        each = labels.groupby(subject_numbers(whole.dataset)).first()
        order = each.reindex(generator.permutation(self._usable)).sort_values(
            list(each), kind="stable"
        )
        places = (np.arange(count) + generator.random()) * len(order) / count
        return order.index.to_numpy()[places.astype(int)]

    def _drawn(self, one: Recorded, generator: Any) -> dict[str, np.ndarray]:
        """From the fitted group. Where there is none, subjects keep their estimates."""
        if one.name not in self.fit.distributions:
            return {}
        group, record = self.fit.distributions[one.name], self.records[one.name]
        by_level = record["group"]["members"] > record["group"]["subjects"]
        member = np.arange(len(one.cells)) if by_level else subject_numbers(one.dataset)
        noise = generator.standard_normal((member.max() + 1, len(group.covariance)))
        offsets = (noise @ np.linalg.cholesky(group.covariance).T)[member] * group.loading[
            one.cells
        ]
        x = group.centre[one.cells] + offsets @ np.eye(len(record["free"]))[group.parameter]
        links = map(link_of, record["free"].values())
        return {n: link.value(v)[0] for n, link, v in zip(record["free"], links, x.T, strict=True)}

    def true_effects(self, model: str) -> dict[tuple[str, str], float]:
        rows = effect_rows(self.fit.group) if self.options["formula"] else self.fit.group[:0]
        return dict(rows[rows["model"] == model].set_index(["parameter", "term"])["estimate"])

    def description(self) -> dict[str, Any]:
        origin = "the fitted group" if self.fit.distributions else "the subjects' estimates"
        truth = {m: dict.fromkeys(r["free"], origin) for m, r in self.records.items()}
        design = (
            f"the sessions of {self.fit.run['data']['source']}, with {source_text(self._source)}"
        )
        return {"design": design, "truth": truth}
