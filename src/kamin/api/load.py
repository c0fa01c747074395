"""Opening a folder of results."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from kamin.analysis.checks.check import Check
from kamin.analysis.recovery.result import Recovery
from kamin.io.run_file import Holds, read_run, verified
from kamin.io.write_table import read_written_table
from kamin.results.fit import as_fit

_LABELS = ("model", "subject", "statistic", "condition", "axis", "level", "generated", "selected")


def load(folder: str | os.PathLike[str]) -> Any:
    """Open the folder of a fit, comparison, check or recovery."""
    path = Path(folder).expanduser()
    run = read_run(path)
    kind = {Holds.CHECK: Check, Holds.RECOVERY: Recovery}.get(run["holds"])
    if kind is None:
        return as_fit(path)
    tables = {
        name: read_written_table(verified(path, run, f"{name}.csv"), _LABELS)
        if f"{name}.csv" in run["files"]
        else pd.DataFrame()
        for name in kind.__annotations__
        if name != "run"
    }
    return kind(**tables, run=run)
