"""Designs written out trial by trial, with their shuffles and chance outcomes drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kamin.core.timing import Schedule
from kamin.designs.design import Group, Phase, TrialType


class Event(NamedTuple):
    """One way that a trial can turn out."""

    group: Group
    phase: int
    trial: TrialType
    schedule: Schedule
    outcome: float
    wait: float = 0.0


@dataclass(frozen=True)
class Script:
    """The trials of some subjects, end to end, as places in a short list of events."""

    events: list[Event]
    index: np.ndarray
    lengths: np.ndarray  # of each subject

    @cached_property
    def time(self) -> np.ndarray:
        """Each trial's place among its subject's, from 0."""
        first = np.cumsum(self.lengths) - self.lengths
        return np.asarray(np.arange(len(self.index)) - first.repeat(self.lengths))


def write_script(groups: Sequence[Group], subjects: int, seed: int) -> Script:
    """`subjects` runs of each group in turn. More subjects leave the earlier ones as they were."""
    events: list[Event] = []
    runs = []
    for g, group in enumerate(groups):
        phases, wait = [], 0.0
        for p, phase in enumerate(group.phases):
            wait += phase.wait
            if any(trial.count for trial in phase.trials):
                index, found = _phase(group, p, subjects, [seed, g, p])
                if wait:  # it comes before whichever trial is first
                    index[:, 0] += len(found)
                    found += [event._replace(wait=wait) for event in found]
                phases.append(index + len(events))
                events, wait = events + found, 0.0
        runs.append(np.hstack(phases).ravel())
    lengths = np.repeat([group.length for group in groups], subjects)
    return Script(events, np.concatenate(runs).astype(np.int32), lengths)


def _phase(group: Group, p: int, subjects: int, seed: list[int]) -> tuple[np.ndarray, list[Event]]:
    phase = group.phases[p]
    counts = [trial.count // phase.block_count for trial in phase.trials]
    block = np.arange(len(counts), dtype=np.int32).repeat(counts)
    order = np.tile(block, (subjects, phase.block_count, 1))
    if phase.shuffled:
        order = np.random.default_rng([*seed, 0]).permuted(order, axis=2)
    order = order.reshape(subjects, -1)

    events: list[Event] = []
    ways = [_ways(phase, trial) for trial in phase.trials]
    for trial, own in zip(phase.trials, ways, strict=True):
        events += [Event(group, p + 1, trial, schedule, size) for schedule, size, _ in own]
    if len(events) == len(ways):
        return order, events
    # Trial type k owns the stretch from k to k + 1, which its ways share out by their chances.
    edges = np.concatenate(
        [k + np.cumsum([0, *(way[2] for way in own[:-1])]) for k, own in enumerate(ways)]
    )
    draws = order + np.random.default_rng([*seed, 1]).random(order.shape) * (1 - 1e-9)
    return np.searchsorted(edges, draws, side="right") - 1, events


def _ways(phase: Phase, trial: TrialType) -> list[tuple[Schedule, float, float]]:
    """The timing, outcome and chance of each way that a trial type can turn out."""
    schedule, us = phase.schedule(trial), trial.outcome
    if us is None:
        return [(schedule, 0.0, 1.0)]
    first, last = us.steps or (schedule.us, schedule.us)
    steps = np.arange(first, last + 1)
    distance = (steps - steps.mean()) ** 2 / max(phase.jitter, 1e-3) ** 2 * bool(phase.jitter)
    weights = np.exp(-0.5 * (distance - distance.min()))
    ways = []
    for step, weight in zip(steps, weights / weights.sum(), strict=True):
        for size, chance in ((us.size, us.probability), (0.0, 1 - us.probability)):
            ways += [(replace(schedule, us=int(step)), size, weight * chance)] * (chance > 0)
    return ways
