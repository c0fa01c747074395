"""When the cues and the outcome come within a trial. Steps count from 1."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kamin.errors import InputError

CUE_STEPS = 10  # of a period with a cue, unless stated
CLOSING_STEPS = 10  # empty ones, at the end of a trial
MOST_STEPS = 2_000


class Times(NamedTuple):
    """A trial's timing as a model sees it. An absent cue has onset 0 and offset -1."""

    onset: Any  # of each cue
    offset: Any  # the last step on which each cue is on
    us: Any  # the step of the outcome, or at which it would have come
    steps: Any
    spread: Any  # the SD, in steps, over which the outcome is smeared


@dataclass(frozen=True)
class Schedule:
    """A trial's timing as a table holds it: `A:1-10|B:11-20|US:21|end:31`."""

    cues: tuple[tuple[str, int, int], ...]
    us: int
    steps: int
    spread: float = 0.0

    def __post_init__(self) -> None:
        in_order = all(1 <= on <= off <= self.steps for _, on, off in self.cues)
        if not (in_order and 1 <= self.us <= self.steps <= MOST_STEPS):
            raise InputError(
                f"The timing {self} must keep to steps from 1 to its end, and end by step "
                f"{MOST_STEPS:,}."
            )

    @classmethod
    def of_periods(
        cls, periods: Sequence[Sequence[str]], us_period: int | None, cs: int, trace: int
    ) -> "Schedule":
        """Periods of `cs` steps, or of one if they hold only the US, `trace` steps apart."""
        spans: list[tuple[str, int, int]] = []
        start, us = 1, None
        for i, period in enumerate(periods):
            end = start + (cs if period else 1) - 1
            us = start if i == us_period else us
            for cue in period:
                running = [span for span in spans if span[0] == cue and span[2] == start - 1]
                spans = [span for span in spans if span not in running]
                spans.append((cue, running[0][1] if running else start, end))
            start = end + trace + 1
        steps = max(start - trace - 1, 0) + CLOSING_STEPS
        return cls(tuple(spans), us or min(start, steps), steps)

    @classmethod
    def read(cls, text: str, cues: Sequence[str], reinforced: bool) -> "Schedule":
        """From its text, or from `cs=20 trace=5`: all the cues together, and then the outcome."""
        if re.fullmatch(r"((cs|trace) *= *\d{1,9}[ ,]*)*", text):
            given = {name: int(n) for name, n in re.findall(r"(\w+) *= *(\d+)", text)}
            periods = [cues] * bool(cues) + [()] * reinforced
            us = len(periods) - 1 if reinforced else None
            return cls.of_periods(periods, us, given.get("cs", CUE_STEPS), given.get("trace", 0))
        try:
            parts = [part.strip().rsplit(":", 1) for part in text.split("|")]
            named = dict(parts)
            spans = [[name, *steps.split("-")] for name, steps in parts if name not in _KEYS]
            on = tuple((name, int(first), int(last)) for name, first, last in spans)
            us, end, spread = int(named["US"]), int(named["end"]), float(named.get("spread", 0))
        except (KeyError, ValueError):
            raise InputError(
                "Write a timing as cs=20 trace=5, or as A:1-10|US:11|end:21."
            ) from None
        if {name for name, _, _ in on} != set(cues):
            raise InputError(f"The timing must name the row's cues: {', '.join(cues)}.")
        return cls(on, us, end, spread)

    def __str__(self) -> str:
        parts = [f"{cue}:{on}-{off}" for cue, on, off in self.cues]
        parts += [f"US:{self.us}", f"end:{self.steps}"] + [f"spread:{self.spread}"] * (
            self.spread > 0
        )
        return "|".join(parts)

    def stored(self, labels: Sequence[str]) -> np.ndarray:
        """The vector that `Timing.present` turns into `Times`."""
        if len({cue for cue, _, _ in self.cues}) < len(self.cues):
            raise InputError(
                f"In {self} a cue comes on twice, and a real-time model takes one presentation "
                "of each cue in a trial. Give the second another name."
            )
        spans = {cue: (on, off) for cue, on, off in self.cues}
        onsets, offsets = np.reshape([spans.get(label, (0, -1)) for label in labels], (-1, 2)).T
        return np.array([*onsets, *offsets, self.spread, self.steps, self.us], float)


_KEYS = ("US", "end", "spread")


def timing_sizes(schedules: Sequence[Schedule]) -> dict[str, int]:
    """The longest trial, the longest that a cue stays on, and the widest spread."""
    ages = [off - on + 1 for schedule in schedules for _, on, off in schedule.cues]
    steps, spread = max(s.steps for s in schedules), max(s.spread for s in schedules)
    return {"steps": steps, "ages": max(ages, default=1), "spread": math.ceil(spread)}
