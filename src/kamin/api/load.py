"""Opening a folder of results."""

import os
from pathlib import Path
from typing import Any

from kamin.analysis.checks.check import Check
from kamin.analysis.recovery.result import Recovery
from kamin.errors import InputError
from kamin.io.run_file import Holds, open_run
from kamin.results.fit import HOLD_FITS, Fit
from kamin.results.result import Result

KINDS: dict[Holds, type[Result]] = {
    **dict.fromkeys(HOLD_FITS, Fit),
    Holds.CHECK: Check,
    Holds.RECOVERY: Recovery,
}


def load(folder: str | os.PathLike[str]) -> Any:
    """Open the folder of a fit, comparison, check or recovery, as the result that was saved."""
    path = Path(folder).expanduser()
    run = open_run(path)
    if run["holds"] not in KINDS:
        raise InputError(
            f"{folder} holds results of another kind ({run['holds']}) than a fit, check or "
            "recovery. Its tables are plain files, which pandas reads."
        )
    return KINDS[run["holds"]].read(path, run)
