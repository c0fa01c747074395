"""A table with a reading applied, still in its own order of rows."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kamin.core.columns import Cues, Number, Offered, Response
from kamin.core.model import Model
from kamin.data.cues import encode_cues
from kamin.data.encoding import Encoded, encode_columns, first_choice
from kamin.data.offers import encode_offer
from kamin.data.reading import Reading
from kamin.data.roles import Roles, varies_within
from kamin.data.timeline import Timeline
from kamin.data.vocabulary import SIMULATED
from kamin.io.table import Table


@dataclass(frozen=True)
class Draft:
    """The one encoding of a table. Doubts look at it, and a `Dataset` is made from it."""

    reading: Reading
    roles: Roles
    timeline: Timeline
    encoded: Encoded

    @property
    def table(self) -> Table:
        return self.roles.table

    @property
    def is_simulated(self) -> bool:
        return any(column in self.table.frame for column in SIMULATED)

    @property
    def choice(self) -> str | None:
        return first_choice({name: column.kind for name, column in self.encoded.columns.items()})

    @property
    def outcomes(self) -> list[str]:
        """The given numbers that the table supplies."""
        columns = self.encoded.columns
        return [n for n, c in columns.items() if type(c.kind) is Number and not c.absent]

    @cached_property
    def probe(self) -> np.ndarray:
        return self.roles.flag("probe")

    @cached_property
    def answered(self) -> np.ndarray:
        """The rows with a choice, or all rows if the model makes none."""
        return ~self.encoded.missing(self.choice) if self.choice else np.ones(len(self.table), bool)

    def varying(self, names: Collection[str], most: float = np.inf) -> list[str]:
        """The unused columns with one of these names that change within a session's trials."""
        found, rows = [], self.answered
        for column in self.table.matching(names):
            if column in self.roles.unused and rows.any():
                codes = self.table.labels(column)[0][rows]
                few = np.count_nonzero(np.bincount(codes)) <= min(most, len(codes) - 1)
                if few and varies_within(codes, self.timeline.session[rows]):
                    found.append(column)
        return found


def make_draft(roles: Roles, timeline: Timeline, model: Model, reading: Reading) -> Draft:
    """Encode each of a model's columns."""
    encoded = encode_columns(roles, model.kinds, reading)
    for name, kind in model.kinds.items():
        if isinstance(kind, Offered):
            choice = str(first_choice(model.kinds))
            encode_offer(encoded, roles, name, choice, reading.offer, timeline.session)
        elif isinstance(kind, Cues):
            longest = int(np.bincount(timeline.restarts).max())
            encode_cues(encoded, roles, name, reading, longest)
        elif isinstance(kind, Response) and roles[name]:
            bad, needed = model.impossible(encoded.values[name])
            roles.table.refuse(
                bad,
                roles[name][0],
                f"this model's noise needs a response that is {needed}, not {{cell}}. Transform "
                "it, or choose another noise.",
            )
    return Draft(reading, roles, timeline, encoded)
