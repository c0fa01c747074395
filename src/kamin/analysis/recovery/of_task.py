"""Studies that have not been run yet: plausible subjects on a task or design."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from kamin.analysis.recorded import (
    simulate_each,
)
from kamin.analysis.recovery.studies import TREATED, Effect, Study, of_free, with_effect
from kamin.api.fit import fit as fit_models
from kamin.catalogue import AnyModel, find_model, find_models
from kamin.parameters.assignment import assign, per_model
from kamin.parameters.priors import make_prior
from kamin.simulation.population import is_distribution

NARROWER = 0.5  # the default truth's spread, against that of the weak prior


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
            "set": {n: v for n, v in given.items() if not is_distribution(v)},
        }
        drawn = {name: value for name, value in given.items() if is_distribution(value)}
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
        free = with_effect(free, record["free"], effect, treated)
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
