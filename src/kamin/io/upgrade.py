"""Bringing a stored record up to today's format. Nothing else knows of earlier ones."""

from typing import Any

from kamin.version import FORMAT_VERSION


def upgrade(run: dict[str, Any]) -> dict[str, Any]:
    """The contents of a `run.json` of any format, as this version would have written them."""
    if run.get("format_version", 1) == 1:
        run = _from_format_1(run)
    return run | {"format_version": FORMAT_VERSION}


def _from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """Only checks, recoveries and events said what they were."""
    files = run["files"]
    if "holds" in run:
        holds = run["holds"]
    elif "scorecard.csv" in files:
        holds = "scorecard"
    elif "numbers.csv" in files:
        holds = "textbook"
    elif "tracks.csv" in files:
        holds = "tracks"
    elif "study.csv" in files:
        holds = "demo"
    else:
        holds = "comparison" if "compared" in run["settings"] else "fit"
    return run | {"holds": holds}
