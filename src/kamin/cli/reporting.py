"""What the commands that write a report share."""

import itertools
import shlex
import sys
from typing import Annotated

from typer import Option

Task = Annotated[
    str | None,
    Option("--task", metavar="TASK", help="A name, 'reversal(every=20)' or file.py:Class."),
]
Payoffs = Annotated[
    str | None, Option(metavar="COLUMNS", help="What each option pays on each trial, in order.")
]
Probabilities = Annotated[
    str | None, Option(metavar="COLUMNS", help="Each option's chance of paying, in order.")
]
NoReport = Annotated[bool, Option("--no-report", help="Leave out report.html.")]


def as_typed() -> str:
    """The running command, with a folder of its own so that running it again replaces nothing."""
    words = sys.argv[1:]
    kept = [
        word
        for before, word in itertools.pairwise(["", *words])
        if not {"--out", "--scheduler"} & {before, word.partition("=")[0]}
    ]
    return shlex.join(["kamin", *kept, "--out", "reproduced"])
