"""The largest input that is read."""

from kamin.errors import InputError

MOST_ROWS = 50_000_000
MOST_BYTES = 4 * 2**30  # of one file, once unpacked
MOST_COLUMNS = 50_000
MOST_CELLS = 1_000_000_000  # of one file


def limit(source: object, size: int, most: int, what: str) -> None:
    if size > most:
        advice = (
            "Leave out those that are not needed" if what == "columns" else "Split it by subject"
        )
        raise InputError(f"{source} is past the limit of {most:,} {what}. {advice}.")
