"""The options that commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kamin.errors import InputError


def _option(flag: str, metavar: str, text: str, panel: str) -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _parameter(flag: str, metavar: str, text: str) -> Any:
    return _option(flag, metavar, text, "Parameters (MODEL:NAME limits one to a model)")


Several = list[str] | None
READING = "Reading the table"  # a panel of the help
MODEL_HELP = "A built-in name (see `kamin models`) or file.py:Class."

Data = Annotated[
    list[str],
    Argument(help="Files, folders, globs, or a pattern such as '{subject}/{session}.csv'."),
]
Model = Annotated[str, Option("--model", metavar="MODEL", help=MODEL_HELP)]
OutFile = Annotated[
    Path, Option("--out", metavar="FILE", help="A .csv, .tsv, .csv.gz or .parquet file.")
]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder for the results.")]
FromFit = Annotated[
    Path | None, Option("--fit", metavar="DIR", help="Use a fit's estimates and reading options.")
]
Design = Annotated[
    str | None,
    Option(
        "--design", metavar="TEXT_OR_FILE", help='"20A+ | 10AB+ | #B", or a file such as PALMS\'s.'
    ),
]
TimeCourse = Annotated[
    Path | None, Option(metavar="FILE", help="Also write a real-time model's row for each step.")
]

Set = Annotated[Several, _parameter("--set", "NAME=VALUE", "Give a value, or tie: decay=alpha.")]
SetMany = Annotated[
    Several,
    _parameter("--set", "NAME=VALUE", "0.3, a grid 0.1,0.3, or a draw: 'uniform(0.1, 0.7)'."),
]
Free = Annotated[Several, _parameter("--free", "NAME", "Estimate a fixed or tied parameter.")]
Shared = Annotated[Several, _parameter("--shared", "NAME", "Give all subjects one value.")]
Bound = Annotated[Several, _parameter("--bound", "NAME=LOW:HIGH", "Limit an estimate: beta=0:5.")]
Prior = Annotated[Several, _parameter("--prior", "NAME=PRIOR", "As in 'beta=gamma(2, 3)'.")]

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Spread the work over a Dask cluster.")
]


def long_run(out: Path, scheduler: str | None) -> Any:
    """A context in which work is kept beside `out` until its results are written."""
    from kamin.parallel.pieces import using

    return using(scheduler, f"{out.expanduser().resolve()}.checkpoint")


def pairs(flag: str, given: Several) -> dict[str, str]:
    """From ["a=1", "b=2"] to a dict."""
    found: dict[str, str] = {}
    for item in given or []:
        # The name may follow a model with settings, which have equals signs of their own.
        scope, bracket, rest = item.rpartition("):")
        name, _, value = (part.strip() for part in rest.partition("="))
        if not name or not value:
            raise InputError(f"{flag} takes NAME=VALUE, not {item!r}.")
        if found.setdefault(scope + bracket + name, value) != value:
            raise InputError(f"{flag} gives {name} two values. Keep one.")
    return found
