"""Studies like the one that a fit was made from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kamin.analysis.recorded import (
    Recorded,
    effect_rows,
    estimated_in_all,
    outcome_source,
    recorded,
    source_text,
    trial_runs,
)
from kamin.analysis.recovery.studies import TREATED, Effect, Study, link_of, with_effect
from kamin.catalogue import AnyModel, AnyTask, find_model
from kamin.core.task import Sequential
from kamin.data.schedules import Schedule
from kamin.data.subsets import as_input, subject_numbers, with_values
from kamin.errors import InputError
from kamin.parameters.formulas import Formula
from kamin.results.fit import HIERARCHICAL, Fit
from kamin.simulation.recorded_sessions import Rerun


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
        for name in (n for n, model in self.models.items() if find_model(model).name != n):
            raise InputError(f"{name} is from a comparison of fits. Give its own fit as --fit.")
        self._whole = {n: recorded(self.fit, n, m, self.data) for n, m in self.models.items()}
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
        values = with_effect(one.values | self._drawn(one, generator), free, effect, treated)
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
