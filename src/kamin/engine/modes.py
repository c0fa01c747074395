"""Choosing a likelihood's kernels: forward or reverse mode, and how many lanes run in step."""

from typing import Any

import jax
import numpy as np

from kamin.engine import forward, reverse
from kamin.engine.kernels import Kernel, has_gpu
from kamin.engine.program import Program, Row
from kamin.engine.slopes import WithFiniteSlopes
from kamin.engine.tracing import Traced

MOST_FORWARD = 24  # derivatives; with more, reverse mode is quicker (`python -m benchmarks many`)
# Reverse mode copies the whole state on each row, where forward mode updates a table in place.
TABLE_PER_DERIVATIVE = 64  # numbers
TILE = 64  # lanes that run in step: eight vectors, whose state stays in the nearest cache
TILES_PER_CALL = 64
GPU_TILE = 2**13  # enough to fill one, as each operation is a launch
MOST_IN_A_TILE = 2**28  # numbers of state, with their derivatives


class Mode:
    """The kernels of one program on one table.

    Attributes:
        history: what reverse mode keeps, or None in forward mode.
        alone: whether the kernels are for the CPU's way of running a table (see `Traced`).
        width, tiles: the lanes of a tile, and the tiles of a call.
    """

    def __init__(self, program: Program, theta: Any, row: Row, lengths: np.ndarray) -> None:
        """`theta` and `row` are one lane's, and `lengths` those of all sequences."""
        free = len(program.parameters.free)
        derivatives = len(theta) * free
        with jax.enable_x64(True):
            traced = Traced(lambda t, r: program.step(t, program.start(t, r), r)[::2], theta, row)
            backward = None
            if _suits_reverse(traced, derivatives):
                backward = reverse.traced_backward(program, theta, row)
            if backward:
                # A lane by itself makes vector code of its arrays, and none waits for another.
                self.alone = one_lane = traced.runs_alone or backward.simple_alone
            else:
                self.alone = traced.runs_alone
                one_lane = self.alone and not forward.suits_numbers(program, free, theta, row)

        width, self.tiles = 1 if one_lane else _width(lengths), TILES_PER_CALL
        if has_gpu() and not self.alone:
            width, self.tiles = GPU_TILE, 1
        in_a_lane = max(1, traced.state_size * (1 + derivatives))
        self.width = min(width, max(1, MOST_IN_A_TILE // in_a_lane))
        self.history = None
        if backward:
            longest = int(lengths.max(initial=1))
            self.history = reverse.History.of(longest, traced.state_size * self.width)
        self.digest = traced.digest
        self._program, self._flags = program, sorted(row)
        self._traced, self._backward = traced, backward
        self._kernels: dict[tuple[int, bool], Kernel] = {}

    def kernel(self, free: int, careful: bool = False) -> Kernel:
        """With derivatives in this many parameters. See `slopes` for a `careful` one."""
        if (free, careful) not in self._kernels:
            self._kernels.setdefault((free, careful), self._new_kernel(free, careful))
        return self._kernels[free, careful]

    def _new_kernel(self, free: int, careful: bool) -> Kernel:
        program, traced = self._program, self._traced
        if careful:
            program = WithFiniteSlopes(program.parameters, program.columns)
        job = f"gradient {free} {careful} {self._flags} {self.history}"
        if free and self._backward and self.history:
            function = reverse.kernel(program, free, self.history)
            return Kernel(self._backward, f"{job} {traced.digest}", function, self.alone)
        function = forward.kernel(program, free, traced.lane_axis, as_numbers=not self.history)
        return Kernel(traced, job, function, self.alone)


def _suits_reverse(traced: Traced, derivatives: int) -> bool:
    has_large_table = traced.runs_alone and traced.state_size > TABLE_PER_DERIVATIVE * derivatives
    return derivatives > MOST_FORWARD and not has_large_table


def _width(lengths: np.ndarray) -> int:
    """A narrower tile where few sequences are long, as most of a wide one would stand idle."""
    long = lengths.sum() / lengths.max(initial=1)
    if long >= TILE:
        return TILE
    return TILE // 2 if long >= 4 else TILE // 4
