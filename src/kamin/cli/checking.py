"""The commands that check a model by simulating it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kamin.cli import options as opt
from kamin.cli.app import app
from kamin.cli.reporting import NoReport, Payoffs, Probabilities, Task, as_typed

Models = Annotated[
    opt.Several,
    Option("--model", metavar="MODEL", help=f"{opt.MODEL_HELP} With --fit, all of its by default."),
]
Data = Annotated[
    list[str] | None, Argument(help="The trials of the fit, in place of its own copy.")
]
Seed = Annotated[int, Option(help="Decides every draw.")]


@app.command()
def check(
    fit: Annotated[Path, Option(metavar="DIR", help="The folder of a fit.")],
    out: opt.OutFolder,
    data: Data = None,
    model: Models = None,
    task: Task = None,
    payoffs: Payoffs = None,
    probabilities: Probabilities = None,
    replicates: Annotated[int, Option(help="How many times to simulate the study.")] = 200,
    seed: Seed = 0,
    no_report: NoReport = False,
) -> None:
    """Let fitted models make their own choices, and see whether they behave like the data."""
    from kamin.analysis.checks.check import Check, check

    _spare(out, Check)
    result = check(
        fit,
        model,
        task=task,
        payoffs=payoffs,
        probabilities=probabilities,
        data=data or None,
        replicates=replicates,
        seed=seed,
    )
    _finish(result, out, not no_report)


@app.command()
def recover(
    out: opt.OutFolder,
    data: Data = None,
    model: Models = None,
    task: Task = None,
    design: opt.Design = None,
    fit: Annotated[
        Path | None, Option(metavar="DIR", help="Take a fit's sessions, group and options.")
    ] = None,
    subjects: Annotated[
        str | None, Option(metavar="N,N,...", help="In a study. By default 50, or the fit's.")
    ] = None,
    studies: Annotated[
        int | None, Option(help="For each model and size. By default 5, or 100 for power.")
    ] = None,
    effect: Annotated[
        opt.Several,
        Option(metavar="NAME=SIZE", help="Find the power for two groups that differ by this."),
    ] = None,
    method: Annotated[str | None, Option(metavar="em|mcmc|map|mle", help="As in fit.")] = None,
    trials: Annotated[int | None, Option(help="In each session. The task has a default.")] = None,
    sessions: Annotated[int, Option(help="For each subject.")] = 1,
    payoffs: Payoffs = None,
    probabilities: Probabilities = None,
    seed: Seed = 0,
    no_report: NoReport = False,
    set: Annotated[
        opt.Several,
        Option(metavar="NAME=VALUE", help="Fix at 0.3, or draw the truth: 'uniform(0.1, 0.7)'."),
    ] = None,
    free: opt.Free = None,
    bound: opt.Bound = None,
    prior: opt.Prior = None,
    scheduler: opt.Scheduler = None,
) -> None:
    """Fit simulated studies, to see whether parameters, models and effects can be recovered."""
    from kamin.analysis.recovery.recover import recover
    from kamin.analysis.recovery.result import Recovery

    _spare(out, Recovery)
    with opt.long_run(out, scheduler):
        result = recover(
            model,
            task,
            design=design,
            fit=fit,
            subjects=subjects,
            studies=studies,
            effect=opt.pairs("--effect", effect),
            method=method,
            trials=trials,
            sessions=sessions,
            set=opt.pairs("--set", set),
            free=free,
            bounds=opt.pairs("--bound", bound),
            priors=opt.pairs("--prior", prior),
            payoffs=payoffs,
            probabilities=probabilities,
            data=data or None,
            seed=seed,
        )
        _finish(result, out, not no_report)


def _spare(out: Path, kind: type) -> None:
    from kamin.api.folders import check_results_folder

    check_results_folder(out, kind)


def _finish(result: Any, out: Path, report: bool) -> None:
    from kamin.api.folders import save_results

    result.run["command"] = as_typed()
    print(f"{result}\n\nWrote {out}: {', '.join(save_results(result, out, report))}, run.json")
