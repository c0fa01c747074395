"""The result of a fit, and its folder on disk."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from kamin.data.dataset import Dataset
from kamin.data.output import RECORD
from kamin.data.reading import Reading, as_list
from kamin.data.writing import read_written_table
from kamin.errors import InputError
from kamin.inference.summary import summary
from kamin.version import __version__

FORMAT_VERSION = 1
TABLES = ("subjects", "trials", "group", "comparison")


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """Four tables, and the record of how they were made. Printing it gives a summary.

    Attributes:
        subjects: a row for each model and subject, or level of `by`.
        trials: every input row for each model, with its latents and log-likelihood.
        group: summaries of the estimates over subjects.
        comparison: a row for each model, the best first.
        run: the contents of `run.json`.
    """

    subjects: pd.DataFrame
    group: pd.DataFrame
    comparison: pd.DataFrame
    run: dict[str, Any]
    make_trials: Callable[[], pd.DataFrame]
    inputs: Sequence[Path] = ()

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.make_trials()

    def __repr__(self) -> str:
        return summary(self.run, self.subjects, self.comparison)

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a fit travel between processes, which `make_trials` may not be able to."""
        parts = self.subjects, self.group, self.comparison, self.run, self.trials.copy, self.inputs
        return Fit, parts


def new_record(
    method: str,
    seed: int,
    by: Sequence[str],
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
        "seed": seed,
        "settings": {"method": method, "by": list(by), "reading": stored, "models": dict(models)},
        "data_sha256": dataset.digest(),
        "data": dataset.description(),
    }


def load(folder: str | os.PathLike[str]) -> Fit:
    """Open the folder that `kamin fit` or `kamin.save` wrote."""
    path = Path(folder).expanduser()
    try:
        run = json.loads((path / RECORD).read_bytes())
        if run["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} was written by kamin {run['kamin_version']}, in a newer format. "
                "Upgrade kamin to open it."
            )
        labels = ["subject", "model", *run["settings"]["by"]]
        text = {"subjects": [*labels, "flags"], "trials": run["data"]["roles"].get("subject", [])}
        tables = {
            name: read_written_table(path / f"{name}.csv", text.get(name, ["model"]))
            for name in TABLES
        }
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} is not the whole folder of a fit: {error}. Give the folder that --out named."
        ) from error
    return Fit(make_trials=tables.pop("trials").copy, run=run, **tables)
