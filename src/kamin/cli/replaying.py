"""The commands that take a model through recorded trials."""

import itertools
from typing import Annotated

from typer import Option

import kamin
from kamin.cli import options as opt
from kamin.cli.app import app, listed


@app.command()
def replay(
    data: opt.Data,
    model: opt.Model,
    out: opt.OutFile,
    fit: opt.FromFit = None,
    time_course: opt.TimeCourse = None,
    set: opt.Set = None,
    column: opt.Column = None,
    where: opt.Where = None,
    missing: opt.Missing = None,
    options: opt.Options = None,
    carry: opt.Carry = False,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
) -> None:
    """Write each recorded trial with the model's values, errors and log-likelihood."""
    reading = opt.reading(locals())
    from kamin.report.saving import check_outputs, save_with_extras

    check_outputs(out, None, time_course, data)
    table = kamin.replay(model, data, set=opt.pairs("--set", set), fit=fit, **reading)
    save_with_extras(table, out, None, time_course)
    print(f"{table.attrs['summary']}\n\nWrote {listed(out, time_course)}")


@app.command()
def step(
    data: opt.Data,
    model: opt.Model,
    rows: Annotated[int, Option(min=1, help="How many trials to show.")] = 5,
    fit: opt.FromFit = None,
    set: opt.Set = None,
    column: opt.Column = None,
    where: opt.Where = None,
    missing: opt.Missing = None,
    options: opt.Options = None,
    carry: opt.Carry = False,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
) -> None:
    """Replay the first trials in plain Python, so that print() and breakpoint() work."""
    reading = opt.reading(locals())
    steps = kamin.step_through(model, data, set=opt.pairs("--set", set), fit=fit, **reading)
    for one in itertools.islice(steps, rows):
        print(one, end="\n\n")
