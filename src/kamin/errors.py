"""The errors that kamin raises for mistakes a user can mend."""

import difflib
from collections.abc import Iterable
from numbers import Integral

from kamin.remedies import Option, Part, in_python


class InputError(ValueError):
    """Data or options that kamin cannot use. The message says where, and what to do.

    It is made of text and of `Option`s, which `str` words as Python's keywords.
    """

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)
        self.parts = parts

    @property
    def remedies(self) -> list[Option]:
        """The options that the message offers, with their values."""
        return [part for part in self.parts if isinstance(part, Option) and part.value is not None]

    def __str__(self) -> str:
        return in_python(*self.parts)


class ModelError(InputError):
    """A mistake in the code of a model or task."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, cut short when there are many."""
    names = [str(name) for name in names]
    more = f", ... ({len(names)} in all)" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest spelling and the valid ones."""
    known = list(known)
    nearest = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"There is no {what} {name!r}.{hint} Choose from: {listing(known, 40)}.")


def counted(number: int, noun: str) -> str:
    """'1 trial', '2,000 trials'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def whole_number(name: str, value: object, least: int = 1) -> int:
    """The value, if it is a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return int(value)
