"""How a reading option is declared, and those that say how a file is opened.

The command makes its flags from the declarations, so this module imports nothing slow.
"""

from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Annotated, Any, TypedDict, get_args, get_type_hints

from kamin.errors import InputError, unknown
from kamin.remedies import Option


class Repeats(Enum):
    """What it means to give a flag several times."""

    PAIRS = "each is NAME=VALUE"
    TESTS = "all must hold"
    VALUES = "each adds a value"


@dataclass(frozen=True)
class Declared:
    """What the command's help says of an option, and the values that it may have."""

    metavar: str
    help: str
    repeats: Repeats | None = None
    choices: tuple[str, ...] = ()
    example: str = ""


class FileOptions(TypedDict, total=False):
    decimal: Annotated[str, Declared("MARK", "The decimal mark, if in doubt.", choices=(".", ","))]
    encoding: Annotated[str, Declared("NAME", "Of text that is not UTF-8.")]
    sheet: Annotated[str, Declared("NAME", "A workbook's sheet, or all.")]


@cache
def declarations(options: type) -> dict[str, tuple[Any, Declared]]:
    """The type and declaration of each keyword of a class such as `FileOptions`."""
    hints = get_type_hints(options, include_extras=True)
    return {name: get_args(hint) for name, hint in hints.items()}


def check_options(given: Any, options: type) -> None:
    """Check keywords against their declarations. Those that are None are removed."""
    known = declarations(options)
    for name, value in list(given.items()):
        if name not in known:
            raise unknown("option", name, known)
        kind, declared = known[name]
        if value is None:
            del given[name]
        elif kind is bool and value not in (True, False):
            raise InputError(f"{name} is True or False, not {value!r}.")
        elif kind is str and not isinstance(value, str):
            example = f', as in "{declared.example}"' if declared.example else ""
            raise InputError(f"{name} must be text{example}, not a {type(value).__name__}.")
        elif declared.choices and value not in declared.choices:
            choices = " or ".join(map(repr, declared.choices))
            raise InputError(Option(name), f" is either {choices}.")
