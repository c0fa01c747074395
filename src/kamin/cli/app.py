"""The command itself. Each subcommand imports the library inside, so that help is instant."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import kamin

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


def listed(*paths: Path | None) -> str:
    return ", ".join(str(path) for path in paths if path)
