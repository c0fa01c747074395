"""What the checks look at: a table as it would be read if nothing were in doubt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kamin.core.columns import Number
from kamin.data.encoding import Encoded, first_choice
from kamin.data.ignored import SIMULATED
from kamin.data.options import Reading, option
from kamin.data.roles import Roles, varies_within
from kamin.data.timeline import Timeline
from kamin.io.table import Table


@dataclass(frozen=True)
class Draft:
    """The roles, order and values of a table, before any check."""

    roles: Roles
    timeline: Timeline
    encoded: Encoded
    by: list[str]
    probe: np.ndarray
    reading: Reading

    @property
    def table(self) -> Table:
        return self.roles.table

    @property
    def is_simulated(self) -> bool:
        return SIMULATED in self.table.frame

    @property
    def choice(self) -> str | None:
        return first_choice({name: column.kind for name, column in self.encoded.columns.items()})

    @property
    def outcomes(self) -> list[str]:
        """The given numbers that the table supplies."""
        columns = self.encoded.columns
        return [n for n, c in columns.items() if type(c.kind) is Number and not c.absent]

    @cached_property
    def answered(self) -> np.ndarray:
        """The rows with a choice, or all rows if the model makes none."""
        return ~self.encoded.missing(self.choice) if self.choice else np.ones(len(self.table), bool)

    def varying(self, names: set[str], most: float = np.inf) -> list[str]:
        """The unused columns with one of these names that change within a session's trials."""
        found, rows = [], self.answered
        for column in self.table.matching(names):
            if column in self.roles.unused and rows.any():
                codes = self.table.labels(column)[0][rows]
                few = np.count_nonzero(np.bincount(codes)) <= min(most, len(codes) - 1)
                if few and varies_within(codes, self.timeline.session[rows]):
                    found.append(column)
        return found


def use_column(role: str, text: str) -> str:
    return option("--column", f"{role}={text}")


def without_files(table: Table, rows: np.ndarray) -> str:
    """The option that leaves out the files of some rows."""
    column = table.from_path["file"]
    codes, names = table.texts(column)
    return option("--where", f"`{column}` not in {[names[i] for i in np.unique(codes[rows])]}")
