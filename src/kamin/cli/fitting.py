"""The commands that estimate parameters and compare models."""

from pathlib import Path
from typing import Annotated

from typer import Option

import kamin
from kamin.cli import options as opt
from kamin.cli.app import app


@app.command()
def fit(
    data: opt.Data,
    model: Annotated[
        list[str],
        Option(
            "--model",
            metavar="MODEL",
            help=f"{opt.MODEL_HELP} delta+decay also frees decay. Repeat it to compare.",
        ),
    ],
    out: opt.OutFolder,
    method: Annotated[
        str, Option("--method", metavar="mle|map", help="map has weak priors.")
    ] = "map",
    by: Annotated[
        opt.Several, Option(metavar="COLUMN", help="A set of parameters for each level.")
    ] = None,
    starts: Annotated[int | None, Option(help="How many starting points.")] = None,
    seed: Annotated[int, Option(help="Decides the starting points.")] = 0,
    no_report: Annotated[bool, Option("--no-report", help="Leave out report.html.")] = False,
    set: opt.Set = None,
    free: opt.Free = None,
    bound: opt.Bound = None,
    prior: opt.Prior = None,
    column: opt.Column = None,
    where: opt.Where = None,
    missing: opt.Missing = None,
    options: opt.Options = None,
    carry: opt.Carry = False,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
) -> None:
    """Estimate each subject's parameters, and compare models."""
    reading = opt.reading(locals())
    from kamin.data.output import check_folder
    from kamin.report.saving import file_names

    check_folder(out, file_names(not no_report), list(map(Path, data)))
    result = kamin.fit(
        model,
        data,
        method=method,
        set=opt.pairs("--set", set),
        free=free,
        bounds=opt.pairs("--bound", bound),
        priors=opt.pairs("--prior", prior),
        by=by,
        starts=starts,
        seed=seed,
        **reading,
    )
    kamin.save(result, out, report=not no_report)
    print(f"{result}\n\nWrote {out}: {', '.join(file_names(not no_report))}, run.json")
