"""The samples of many tracks end to end, so that a measure is a few array operations for all."""

from collections.abc import Iterator, Sequence

import numpy as np

from kamin.tracks.track import Track

_BATCH = 16_000  # samples, whose arrays stay in the cache


def batches(tracks: Sequence[Track]) -> Iterator["Samples"]:
    # A track costs as much as some dozens of samples, for its own grid of occupancy.
    batch = np.cumsum([len(track.time) + 64 for track in tracks]) // _BATCH
    for part in np.split(np.arange(len(tracks)), np.flatnonzero(np.diff(batch)) + 1):
        yield Samples([tracks[i] for i in part])


class Samples:
    """Each method takes a value for every sample and gives one for every track.

    Attributes:
        time: seconds since the track's first sample.
        step: the move to the next sample, which is 0 at a track's last.
    """

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.tracks = tracks
        self.count = np.array([len(track.time) for track in tracks])
        self.last = np.cumsum(self.count) - 1
        self.first = self.last + 1 - self.count
        self.position = np.concatenate([track.position for track in tracks])
        self.time = np.concatenate([track.time for track in tracks])
        self.time -= self.each(self.time[self.first])
        self.step, self.interval = self._to_next(self.position), self._to_next(self.time)
        self.weight = np.concatenate(
            [np.ones(len(t.time)) if t.weight is None else t.weight for t in tracks]
        )
        self.radius = np.array([track.arena.radius for track in tracks])
        self.centimetre = np.array([1 if track.arena.diameter else np.nan for track in tracks])
        self.duration = self.time[self.last]
        self.stride = abs(self.step)
        self.path_length = self.sum(self.stride)
        self.from_centre = abs(self.position)

    def each(self, per_track: np.ndarray) -> np.ndarray:
        """The other way: a track's value for each of its samples."""
        return np.repeat(per_track, self.count)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.first)

    def mean(self, values: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
        weight = self.weight if where is None else self.weight * where
        return np.asarray(self.sum(values * weight) / self.sum(weight))

    def median(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        counts = self.sum(where.astype(int))
        kept, ends = np.append(values[where], np.nan), np.cumsum(counts)
        for end, count in zip(ends.tolist(), counts.tolist(), strict=True):
            kept[end - count : end].sort()
        middle = kept[ends - 1 - counts // 2] + kept[ends - 1 - (counts - 1) // 2]
        return np.where(counts > 0, middle / 2, np.nan)

    def first_time(self, condition: np.ndarray) -> np.ndarray:
        return np.fmin.reduceat(np.where(condition, self.time, np.nan), self.first)

    def runs(self, condition: np.ndarray) -> np.ndarray:
        """How many separate stretches of samples meet a condition."""
        before = np.roll(condition, 1)
        before[self.first] = False
        return self.sum((condition & ~before).astype(float))

    def distinct(self, codes: np.ndarray, size: int) -> np.ndarray:
        """How many different codes, each below `size`, a track has."""
        seen = np.zeros(len(self.tracks) * size, bool)
        seen[self.each(np.arange(len(self.tracks)) * size) + codes] = True
        return np.asarray(np.count_nonzero(seen.reshape(-1, size), axis=1))

    def _to_next(self, values: np.ndarray) -> np.ndarray:
        change = np.diff(values, append=0)
        change[self.last] = 0
        return change
