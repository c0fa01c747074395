"""One function for each command. The library is imported inside them, so that help is instant."""

import itertools
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import kamin
from kamin.cli import options as opt

app = typer.Typer(
    help="Models of conditioning and reinforcement learning: simulate, replay and fit.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kamin {kamin.__version__}")
        raise typer.Exit


@app.callback()
def _shared(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _listed(*paths: Path | None) -> str:
    return ", ".join(str(path) for path in paths if path)


@app.command()
def demo(out: opt.OutFolder = Path("kamin-demo")) -> None:
    """Simulate a study, fit it, and show true against recovered parameters."""
    print(kamin.demo(out))


@app.command()
def models(
    name: Annotated[str | None, Argument(help="A model, a task, or file.py:Class.")] = None,
) -> None:
    """List the models and tasks, or show one."""
    print(kamin.describe(name))


@app.command()
def simulate(
    out: opt.OutFile,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help=opt.MODEL_HELP)] = None,
    task: Annotated[
        str | None,
        Option("--task", metavar="TASK", help="A name, 'reversal(every=20)' or file.py:Class."),
    ] = None,
    design: opt.Design = None,
    subjects: Annotated[int | None, Option(help="In each group and point of a grid.")] = None,
    trials: Annotated[int | None, Option(help="In each session. The task has a default.")] = None,
    sessions: Annotated[int, Option(help="For each subject.")] = 1,
    set: opt.SetMany = None,
    seed: Annotated[int | None, Option(help="Drawn afresh, and printed, unless given.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw it: .png, .svg or .pdf.")
    ] = None,
    time_course: opt.TimeCourse = None,
) -> None:
    """Let a model play a task or go through a conditioning design, and write the trials."""
    from kamin.engine.simulated_design import design_summary
    from kamin.report.saving import check_outputs, save_with_extras

    check_outputs(out, plot, time_course)
    table = kamin.simulate(
        model,
        task,
        design=design,
        subjects=subjects,
        trials=trials,
        sessions=sessions,
        set=opt.pairs("--set", set),
        seed=seed,
    )
    save_with_extras(table, out, plot, time_course)
    if design:
        print(design_summary(model, design, table), end="\n\n")
    written = _listed(out, plot, time_course)
    print(f"Wrote {written} ({len(table):,} trials, seed {table.attrs['seed']})")


@app.command()
def equilibrium(
    design: Annotated[str, Option("--design", metavar="TEXT_OR_FILE")], set: opt.Set = None
) -> None:
    """Print the strengths at which Rescorla-Wagner settles in each phase of a design."""
    strengths = kamin.equilibrium(design, set=opt.pairs("--set", set))
    print(strengths.to_string(index=False, float_format=lambda v: f"{round(v, 6) + 0.0:g}"))


@app.command()
def phenomena(
    out: opt.OutFolder,
    model: Annotated[
        opt.Several,
        Option("--model", metavar="MODEL", help="By default, every conditioning model."),
    ] = None,
    add: Annotated[
        list[Path] | None, Option(metavar="FILE", help="More phenomena, in TOML.")
    ] = None,
    only: Annotated[
        opt.Several, Option(metavar="NAME", help="A phenomenon or family to run.")
    ] = None,
    draws: Annotated[
        int | None, Option(help="Parameter sets behind each share; 0 for none.")
    ] = None,
    seed: Annotated[int, Option(help="Decides the draws.")] = 0,
    set: opt.Set = None,
) -> None:
    """Score conditioning models on 69 known effects, and on your own."""
    from kamin.data.output import check_folder
    from kamin.studies.scorecard import FILES, save_scorecard, scorecard_summary

    check_folder(out, FILES)
    values = opt.pairs("--set", set)
    card = kamin.phenomena(model, add=add or (), only=only, set=values, draws=draws, seed=seed)
    save_scorecard(card, out)
    print(f"{scorecard_summary(card)}\n\nWrote {out}: {', '.join(FILES)}")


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
    print(f"{table.attrs['summary']}\n\nWrote {_listed(out, time_course)}")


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
