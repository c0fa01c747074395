"""A recovery or a predictive check as a folder."""

from functools import partial
from pathlib import Path

import pandas as pd

from kamin.analysis.checks.check import Check
from kamin.analysis.recovery.result import Recovery
from kamin.api.save import REPORT
from kamin.io.output import Writer, check_folder, save_folder
from kamin.io.run_file import Holds
from kamin.io.write_table import write_table


def check_results_folder(folder: Path, kind: type) -> None:
    """Refuse a bad folder before the work is done."""
    names = [f"{name}.csv" for name in kind.__annotations__]
    check_folder(folder.expanduser(), Holds(kind.__name__.lower()), [*names, REPORT])


def save_results(result: Check | Recovery, folder: Path, report: bool = True) -> list[str]:
    """Write each table that has rows, and return the names of the files."""
    files: dict[str, Writer] = {
        f"{name}.csv": partial(write_table, table)
        for name, table in vars(result).items()
        if isinstance(table, pd.DataFrame) and len(table)
    }
    if report:
        from kamin.report.page import page  # Matplotlib is slow to import

        files[REPORT] = lambda path: path.write_text(page(result), encoding="utf-8")
    save_folder(folder.expanduser(), files, result.run)
    return list(files)
