"""The result of a fit, and its folder on disk."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kamin.data.dataset import Dataset
from kamin.data.options import Reading, as_list
from kamin.errors import InputError, unknown, whole_number
from kamin.fitting.hierarchical import distributions as draws
from kamin.io.run_file import Holds, read_run, verified
from kamin.io.write_table import read_written_table
from kamin.results.display import as_html
from kamin.results.summary import summary
from kamin.version import FORMAT_VERSION, __version__

TABLES = ("subjects", "trials", "group", "comparison")
HIERARCHICAL = ("em", "mcmc", "nuts")


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """Four tables, and the record of how they were made. Printing it gives a summary.

    Attributes:
        subjects: a row for each model and subject, or level of `by`.
        trials: every input row for each model, with its latents and log-likelihood.
        group: the group's effects and spread or, for `map` and `mle`, summaries over subjects.
        comparison: a row for each model, the best first.
        run: the contents of `run.json`.
        posteriors: after MCMC, each model's draws as an xarray Dataset that ArviZ reads.
    """

    subjects: pd.DataFrame
    group: pd.DataFrame
    comparison: pd.DataFrame
    run: dict[str, Any]
    make_trials: Callable[[], pd.DataFrame]
    inputs: Sequence[Path] = ()
    distributions: Mapping[str, draws.Distributions] = field(default_factory=dict)
    posteriors: Mapping[str, Any] = field(default_factory=dict)
    make_parts: Callable[[], list[pd.DataFrame]] | None = None
    models: Mapping[str, Any] = field(default_factory=dict)  # as given; a folder has no code

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.make_trials()

    def trials_in_parts(self) -> list[pd.DataFrame]:
        """`trials` in little memory: the parts share their columns, which may be categories."""
        return (
            self.make_parts() if self.make_parts and "trials" not in vars(self) else [self.trials]
        )

    def draw_subjects(self, model: str, count: int, seed: int = 0) -> dict[str, np.ndarray]:
        """For each free parameter, posterior draws (count, row of `subjects` of that model).

        They are among a few hundred that the fit keeps. After `map` or `mle`, each is the estimate.
        """
        estimates, count = self._estimates(model), whole_number("count", count)
        kept = estimates.to_numpy(float)[None]
        if model in self.distributions:
            kept = self.distributions[model].subjects
        picked = kept[np.resize(np.random.default_rng(seed).permutation(len(kept)), count)]
        return {name: picked[..., j].astype(float) for j, name in enumerate(estimates)}

    def draw_population(self, model: str, subjects: int, seed: int = 0) -> pd.DataFrame:
        """The free parameters of new subjects from the fitted group, a row for each.

        Each has the covariates of a real subject. After `map` or `mle`, which fit no group, each
        has the estimates of a real subject.
        """
        estimates, count = self._estimates(model), whole_number("subjects", subjects)
        generator = np.random.default_rng(seed)
        if model not in self.distributions:
            rows = estimates.dropna().sample(count, replace=True, random_state=generator)
            return rows.reset_index(drop=True)
        free = self.run["settings"]["models"][model]["free"]
        return pd.DataFrame(
            self.distributions[model].new_subjects(free, count, generator), range(count)
        )

    def _estimates(self, model: str) -> pd.DataFrame:
        models = self.run["settings"]["models"]
        if model not in models:
            raise unknown("model in this fit named", model, models)
        return self.subjects.loc[self.subjects["model"] == model, list(models[model]["free"])]

    def __repr__(self) -> str:
        return summary(self.run, self.subjects, self.group, self.comparison)

    def _repr_html_(self) -> str:
        shown = {name: getattr(self, name) for name in ("comparison", "group", "subjects")}
        return as_html(str(self), shown)

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a fit travel between processes, which `make_trials` may not be able to."""
        parts = self.subjects, self.group, self.comparison, self.run, self.trials.copy, self.inputs
        return Fit, (*parts, self.distributions, self.posteriors)


AnyFit = Fit | str | os.PathLike[str]


def posterior_files(models: Sequence[str]) -> dict[str, str]:
    """The name of the file of each model's draws."""
    if len(models) == 1:
        return {models[0]: "draws.nc"}
    plain = [re.sub(r"[^\w+]+", "_", name, flags=re.ASCII).strip("_")[:60] for name in models]
    return {name: f"draws_{i + 1}_{plain[i]}.nc" for i, name in enumerate(models)}


def new_record(
    settings: Mapping[str, Any],
    seed: int,
    reading: Reading,
    dataset: Dataset,
    models: Mapping[str, Any],
) -> dict[str, Any]:
    stored: dict[str, Any] = dict(reading)
    for name, value in reading.items():
        if isinstance(value, Mapping):
            stored[name] = {
                k: v if isinstance(v, str) else ",".join(as_list(v)) for k, v in value.items()
            }
        elif not isinstance(value, str | bool):
            stored[name] = as_list(value)
    return {
        "format_version": FORMAT_VERSION,
        "kamin_version": __version__,
        "holds": Holds.FIT,
        "seed": seed,
        "settings": {**settings, "reading": stored, "models": dict(models)},
        "data_sha256": dataset.digest(),
        "scored_sha256": _scored_digest(dataset),
        "data": dataset.description(),
    }


def _scored_digest(dataset: Dataset) -> str:
    """A hash of each subject's scored responses, whatever else a model reads or calls them."""
    rank, labels = pd.factorize(dataset.cells["subject"], sort=True)
    subject = rank[dataset.cell[dataset.scored]]
    order, counts = np.argsort(subject, kind="stable"), np.bincount(subject, minlength=len(labels))
    digest = hashlib.sha256(
        json.dumps([list(labels[counts > 0]), counts[counts > 0].tolist()]).encode()
    )
    for column in dataset.columns:
        if column.kind.response:
            values = dataset.values[column.name][dataset.scored][order]
            coded = (
                pd.factorize(values)[0].astype("<i4")
                if column.labels and values.ndim == 1
                else values
            )
            digest.update(np.ascontiguousarray(coded).data)
    return digest.hexdigest()


def as_fit(given: AnyFit) -> Fit:
    """The fit itself, or that in a folder."""
    if isinstance(given, Fit):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"Give a fit, or the folder of one, and not a {type(given).__name__}. The result of "
            "kamin.fit is the fit; its tables are only parts of it."
        )
    path = Path(given).expanduser()
    run = read_run(path)
    if run["holds"] not in (Holds.FIT, Holds.COMPARISON, Holds.DEMO):
        raise InputError(f"{given} holds no fit, but results of another kind ({run['holds']}).")
    return read_fit(path, run)


def read_fit(folder: Path, run: dict[str, Any]) -> Fit:
    labels = ["subject", "model", *run["settings"]["by"]]
    text = {
        "subjects": [*labels, "flags", *run["settings"].get("labels", ())],
        "trials": run["data"]["roles"].get("subject", []),
    }
    tables = {
        name: read_written_table(verified(folder, run, f"{name}.csv"), text.get(name, ["model"]))
        for name in TABLES
    }
    models, distributions = list(run["settings"]["models"]), {}
    if draws.FILE in run["files"]:
        distributions = draws.read_distributions(verified(folder, run, draws.FILE), models)
    posteriors = {
        model: _read_posterior(verified(folder, run, name))
        for model, name in posterior_files(models).items()
        if name in run["files"]
    }
    return Fit(
        make_trials=partial(tables.pop("trials").copy, deep=False),
        run=run,
        distributions=distributions,
        posteriors=posteriors,
        **tables,
    )


def _read_posterior(path: Path) -> Any:
    import xarray  # slow to import, and only MCMC needs it

    return xarray.load_dataset(path, group="posterior", engine="h5netcdf")
