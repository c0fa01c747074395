"""Each file of each stored result, damaged in many ways: none may be loaded."""

import contextlib
import io
import runpy
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[1] / "tests"
FLIPS = 500


def main():
    outputs = runpy.run_path(str(TESTS / "every_output.py"))
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        with contextlib.redirect_stdout(io.StringIO()):
            outputs["make_inputs"](scratch)
        for kind in ("fit", "comparison", "check", "recovery"):
            with contextlib.redirect_stdout(io.StringIO()):
                outputs["run"](outputs["FOLDERS"][kind], kind)
            loaded = list(outputs["loads_of_damaged_files"](Path(kind), seed=1, flips=FLIPS))
            tried = (FLIPS + 5) * len(list(Path(kind).iterdir()))
            print(f"  {kind}: {len(loaded)} of {tried:,} damaged folders loaded", *set(loaded))
