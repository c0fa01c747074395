"""One swim, cleaned and placed in its arena, and the swims of an experiment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kamin.errors import InputError, counted, listing
from kamin.tracks.arena import Arena

FEWEST_SAMPLES = 4
WALL_SLACK = 1.05  # radii: a body at the wall may be tracked a little beyond it
MOST_OUTSIDE = 0.05  # of a track's samples, which allows for reflections
LEAST_EXTENT = 0.025  # radii, which a track in metres stays under in a pool in centimetres
MOST_RESAMPLED = 10**7
FARTHEST = 3  # radii, beyond which a stray sample is a code such as 9999
JUMP = 4  # times the usual move between samples, which no swimmer makes
LONGEST, SLOWEST = 300, 0.05  # seconds, and radii a second: no swim is both longer and slower


@dataclass(frozen=True)
class Track:
    """The usable samples of one swim.

    Attributes:
        time: in seconds.
        position: x + iy about the pool's centre, in centimetres if the arena has a diameter.
        weight: how long each sample stands for, if the tracker's clock was irregular.
        lost: how many samples had no position.
        outside: the share of samples beyond the wall.
        problem: why the track cannot be measured against its arena, if it cannot.
    """

    time: np.ndarray
    position: np.ndarray
    arena: Arena
    weight: np.ndarray | None = None
    lost: int = 0
    outside: float = np.nan
    problem: str = ""

    @classmethod
    def of(cls, time: Any, x: Any, y: Any, arena: Arena) -> "Track":
        """A track from seconds and the arena's coordinates, with NaN for a lost sample."""
        time, position = np.asarray(time, float), np.asarray(x) + 1j * np.asarray(y)
        timed = np.isfinite(time)
        seen = timed & np.isfinite(position)
        lost = len(seen) - int(np.count_nonzero(seen))
        if len(seen) - lost < FEWEST_SAMPLES:
            return cls.unusable(arena, f"fewer than {FEWEST_SAMPLES} samples hold numbers", lost)
        intervals = np.diff(time[timed])
        if intervals.min() < 0 or not intervals.any():
            at = time[timed][intervals.argmin()]
            return cls.unusable(arena, f"time does not go forward after {at:g} s", lost)
        weight = _weights(intervals)
        position = arena.centred(position[seen])
        distance = abs(position) / arena.radius
        if 0 < np.count_nonzero(distance > FARTHEST) <= MOST_OUTSIDE * len(distance):
            seen[seen] = distance <= FARTHEST
            return cls.of(time, np.where(seen, x, np.nan), y, arena)
        outside = np.count_nonzero(distance > WALL_SLACK) / len(position)
        problem = ""
        if outside > MOST_OUTSIDE:
            problem = f"{outside:.0%} of the samples lie outside the pool"
        elif abs(position - position[0]).max() < LEAST_EXTENT * arena.radius:
            problem = "the whole track is a speck in the pool"
        weight = None if weight is None else weight[seen[timed]]
        return cls(time[seen], position, arena, weight, lost, float(outside), problem)

    @classmethod
    def unusable(cls, arena: Arena, problem: str, lost: int = 0) -> "Track":
        return cls(np.zeros(0), np.zeros(0, complex), arena, lost=lost, problem=problem)

    def strays(self) -> bool:
        """Whether it fits its arena but for a few samples, which `repaired` would drop."""
        is_outside = self.outside > 0 and abs(self.position).max() > WALL_SLACK * self.arena.radius
        return bool(is_outside and not self.problem)

    def without_reflections(self) -> "Track":
        """With the stays beyond the wall that begin and end in a jump counted as lost."""
        if not self.strays():
            return self
        is_outside = abs(self.position) > WALL_SLACK * self.arena.radius
        moves = abs(np.diff(self.position))
        # The track's two ends count as jumps, since nothing shows how it came or went.
        is_jump = np.concatenate([[True], moves > JUMP * np.median(moves), [True]])
        edges = np.flatnonzero(np.diff(is_outside, prepend=False, append=False))
        kept = np.ones(len(self.time), bool)
        for start, end in edges.reshape(-1, 2):
            if is_jump[start] and is_jump[end]:
                kept[start:end] = False
        return replace(
            self,
            time=self.time[kept],
            position=self.position[kept],
            weight=None if self.weight is None else self.weight[kept],
            lost=self.lost + int(np.count_nonzero(~kept)),
        )

    def is_too_slow(self) -> bool:
        """Whether its seconds are more likely frames or milliseconds."""
        if self.problem or (duration := self.time[-1] - self.time[0]) <= LONGEST:
            return False
        speed = abs(np.diff(self.position)).sum() / duration / self.arena.radius
        return bool(speed < SLOWEST and len(self.time) <= duration + 1)

    def cut(self) -> "Track":
        """The track up to and including its first sample in the goal."""
        centre, radius = self.arena.placed(self.arena.goal)
        inside = abs(self.position - centre) <= radius
        if self.problem or not inside.any():
            return self
        kept = slice(max(inside.argmax() + 1, 2))
        weight = None if self.weight is None else self.weight[kept]
        return replace(self, time=self.time[kept], position=self.position[kept], weight=weight)

    def repaired(self) -> "Track":
        """Without the samples outside the pool, and held at the median interval, as in Rtrack."""
        inside = abs(self.position) <= self.arena.radius
        time, intervals = self.time[inside], np.diff(self.time[inside])
        if self.problem or not intervals.any():
            return self
        interval = max(np.median(intervals[intervals > 0]), np.ptp(time) / MOST_RESAMPLED)
        even = np.arange(time[0], time[-1] + interval / 2, interval)
        held = np.searchsorted(time, even + interval * 1e-6) - 1
        return replace(self, time=even, position=self.position[inside][held], weight=None)


def _weights(intervals: np.ndarray) -> np.ndarray | None:
    """The time until the next sample, unless the clock is regular but for rounding and slips."""
    if intervals.max() <= 1.5 * intervals.min():
        return None
    usual = np.median(intervals[intervals > 0])
    slips = abs(intervals - usual)
    is_regular = slips[slips > 0.4 * usual].sum() < 0.05 * intervals.sum()
    return None if is_regular else np.append(intervals, usual)


@dataclass(frozen=True, repr=False)
class Tracks:
    """An experiment's tracks. `tracks[name]` is one, and `tracks[mask]` a selection.

    Attributes:
        labels: a row for each: `track`, `subject`, `day`, `trial`, `probe` and the factors.
        headers: the columns of `labels` that come from the files' own headers.
        settings: the options with which they were read.
    """

    tracks: Sequence[Track]
    labels: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    inputs: Sequence[Path] = ()
    headers: Sequence[str] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.tracks)

    def __iter__(self) -> Iterator[Track]:
        return iter(self.tracks)

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, str):
            names = self.labels["track"].tolist()
            if which not in names:
                raise InputError(f"There is no track {which!r}. There are: {listing(names)}.")
            return self.tracks[names.index(which)]
        rows = np.arange(len(self))[which]
        if rows.ndim == 0:
            return self.tracks[rows]
        labels = self.labels.iloc[rows].reset_index(drop=True)
        return replace(self, tracks=[self.tracks[row] for row in rows], labels=labels)

    def __repr__(self) -> str:
        subjects, lost = self.labels["subject"].nunique(), sum(track.lost for track in self)
        samples = sum(len(track.time) for track in self)
        swims = counted(len(self), "track")
        if subjects:
            swims += f" of {counted(subjects, 'subject')}"
        lines = [f"{swims}: {counted(samples, 'sample')} kept, {lost:,} lost."]
        if irregular := sum(track.weight is not None for track in self):
            lines.append(f"Irregular sampling in {irregular:,}: samples are weighted by time.")
        named = list(zip(self.labels["track"], self, strict=True))
        if patchy := [name for name, track in named if track.lost > len(track.time) / 3]:
            lines.append(f"Over a quarter of the samples are lost in {listing(patchy, 5)}.")
        if strays := [name for name, track in named if track.strays()]:
            lines.append(f"The path goes beyond the wall in {listing(strays, 5)}. Check the arena.")
        if problems := [f"{name}: {track.problem}" for name, track in named if track.problem]:
            lines.append(f"{counted(len(problems), 'track')} cannot be measured in the arena:")
            lines += [f"  {line}" for line in problems[:5]]
            if len(problems) > 5:
                lines.append("  ...")
        return "\n".join(lines + self.notes)
