"""Saving a fit as a folder, or a table as a file."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from kamin.analysis.time_course import time_course
from kamin.errors import InputError, unknown
from kamin.fitting.hierarchical import distributions as draws
from kamin.io.output import Writer, check_file, save_file, save_folder
from kamin.io.run_file import Holds
from kamin.io.write_table import write_table
from kamin.results.fit import TABLES, Fit, posterior_files

if TYPE_CHECKING:
    from kamin.analysis.checks.check import Check
    from kamin.analysis.recovery.result import Recovery

REPORT = "report.html"
CHECKING = ("model", "task", "payoffs", "probabilities")
PICTURE_ENDINGS = (".png", ".svg", ".pdf")


def save(
    result: "Fit | Recovery | Check | pd.DataFrame | Iterable[pd.DataFrame]",
    path: str | os.PathLike[str],
    *,
    report: bool = True,
    **checking: Any,
) -> None:
    """Write a result to a folder, or a table to a `.csv`, `.tsv` (also `.gz`) or `.parquet` file.

    A table may come in parts with the same columns, as from `simulate_in_parts`. Each is written
    as it comes.

    The output appears whole or not at all. It replaces kamin's own earlier output, but never
    an input or a file that anything else wrote or changed.

    Args:
        report: whether a folder gets `report.html`.
        checking: for a fit's report: the `task`, `payoffs` or `probabilities` of `kamin.check`, and
            as `model` any of the fit's models that are your own.
    """
    target = Path(path).expanduser()
    for name in checking.keys() - CHECKING:
        raise unknown("option", name, ["report", *CHECKING])
    if isinstance(result, Fit):
        save_fit(result, target, report, **checking)
    elif isinstance(result, Iterable):
        save_table(result, target, None)
    else:
        from kamin.api.folders import save_results

        save_results(result, target, report)


def save_table(
    table: pd.DataFrame | Iterable[pd.DataFrame], path: Path, holds: Holds | None
) -> None:
    parts = _checked([table] if isinstance(table, pd.DataFrame) else table, path)
    if (first := next(parts, None)) is None:
        raise InputError("The table has no parts. Were they already used?")
    save_file(path, partial(write_table, itertools.chain([first], parts)), holds)


def _checked(parts: Iterable[object], target: Path) -> Iterator[pd.DataFrame]:
    for part in parts:
        if not isinstance(part, pd.DataFrame):
            raise InputError(f"Only results and DataFrames are saved, not a {type(part).__name__}.")
        if inputs := part.attrs.get("inputs"):
            check_file(target, None, list(map(Path, inputs)))
        yield part


def save_fit(
    fit: Fit, folder: Path, report: bool, more: Mapping[str, Writer] | None = None, **checking: Any
) -> list[str]:
    """Returns the names of the fit's files."""
    parts = fit.trials_in_parts()
    files: dict[str, Writer] = {
        f"{name}.csv": partial(write_table, parts if name == "trials" else getattr(fit, name))
        for name in TABLES
    }
    models = list(fit.run["settings"]["models"])
    if fit.distributions:
        files[draws.FILE] = partial(draws.write_distributions, fit.distributions, models)
    for model, posterior in fit.posteriors.items():
        write = partial(posterior.to_netcdf, group="posterior", engine="h5netcdf")
        files[posterior_files(models)[model]] = write
    if report:
        from kamin.report.page import page  # Matplotlib is slow to import

        lean = replace(fit, make_trials=partial(pd.concat, parts, ignore_index=True))
        files[REPORT] = lambda path: path.write_text(page(lean, **checking), encoding="utf-8")
    save_folder(folder, files | dict(more or {}), fit.run, fit.inputs)
    return list(files)


def file_names(report: bool) -> list[str]:
    return [f"{name}.csv" for name in TABLES] + [REPORT] * report


def save_with_extras(
    table: pd.DataFrame,
    holds: Holds,
    path: Path,
    plot: Path | None,
    steps: Path | None,
    task: str | None = None,
) -> None:
    """Write a table and, if asked, its picture and its time course. All are made before any is."""
    course = time_course(table) if steps else None
    if plot:
        from kamin.report.simulations import plot_simulation

        save_file(plot, plot_simulation(table, task).savefig, holds, endings=PICTURE_ENDINGS)
    if steps:
        save_table(course, steps, Holds.TIME_COURSE)
    save_table(table, path, holds)


def check_outputs(
    holds: Holds, path: Path, plot: Path | None, steps: Path | None, inputs: Sequence[str] = ()
) -> None:
    """Refuse bad paths for `save_with_extras` before the work is done."""
    if steps and steps.resolve() == path.resolve():
        raise InputError("--out and --time-course name the same file.")
    check_file(path, holds, list(map(Path, inputs)))
    if steps:
        check_file(steps, Holds.TIME_COURSE, list(map(Path, inputs)))
    if plot:
        check_file(plot, holds, endings=PICTURE_ENDINGS)
