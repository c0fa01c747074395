"""Playing a sequential task, whose trials last as long as they take.

Subjects run one after another within the kernel, not side by side. Their tables are updated in
place, and none waits for another to find the goal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from kamin.core.columns import Trial
from kamin.core.mistakes import blamed_on
from kamin.core.model import Model
from kamin.core.task import Sequential
from kamin.engine import loop
from kamin.engine.kernels import Kernel, device_for
from kamin.engine.quick_keys import SPLITMIX
from kamin.engine.record import NUMBERS_PER_CALL, limit_record
from kamin.engine.tracing import Traced
from kamin.engine.xla import USUAL_GENERATOR, is_key
from kamin.errors import ModelError
from kamin.parallel.progress import progress_bar
from kamin.parallel.threads import side_by_side, thread_count
from kamin.simulation.player import Player

Measure = Callable[[Model, Any], dict[str, Any]]
LANES_PER_CALL = 512
ROWS_PER_CALL = 2**14
STEPS_PER_CALL = 2**18  # after which the kernel returns, for the progress bar and for Ctrl-C


class Clock(NamedTuple):
    trial: Any  # how many are over
    step: Any  # how many of this trial's are over
    time: Any  # numbers the draws


@dataclass(frozen=True)
class Episodes(Player):
    """A row is a step or a whole trial. `measure` reads the model's state after each trial."""

    rows: str = "steps"
    measure: Measure | None = None
    generator: Any = SPLITMIX

    def key(self, lane: Any, number: Any) -> Any:
        return jax.random.fold_in(jax.random.wrap_key_data(lane[1], impl=self.generator), number)

    def answered(self, task: Any, world: Any, trial: Trial, place: Any, key: Any) -> Any:
        world, columns = super().answered(task, world, trial, place, key)
        if "terminal" in columns and "truncated" not in columns:
            timed_out = place["step"] >= task.steps
            columns["truncated"] = timed_out & ~columns["terminal"].astype(bool)
        return world, columns

    def first(self, task: Sequential, lane: Any) -> Any:
        return self.start(task, lane, {}), Clock(np.int32(0), np.int32(0), np.uint32(0))

    def row(self, task: Sequential, lane: Any, carry: Any) -> tuple[Any, dict[str, Any]]:
        """Play on until there is a row to record."""
        (state, world), clock = carry

        def begin(_: Any, world: Any) -> Any:
            with blamed_on(task.begin):
                key = self.key(lane, ~clock.trial.astype("uint32"))  # counted from the other end
                return loop.shaped_like(task.begin(world, clock.trial, key), world)

        if self.rows == "steps":
            world = lax.fori_loop(np.int32(0), (clock.step == 0).astype("int32"), begin, world)
            carry, record = self._move(task, lane, ((state, world), clock))
            return carry, {"trial": clock.trial + 1, "step": clock.step + 1} | record

        def move(running: Any) -> Any:
            carry, sums = running
            carry, record = self._move(task, lane, carry)
            return carry, {
                "steps": sums["steps"] + 1,
                "total_outcome": sums["total_outcome"] + record.get("outcome", 0.0),
                "terminal": record["terminal"].astype(bool),
            }

        sums = {"steps": np.int32(0), "total_outcome": 0.0, "terminal": False}
        running = ((state, begin(0, world)), clock), sums
        carry, totals = lax.while_loop(lambda r: r[0][1].trial == clock.trial, move, running)
        state, world = carry[0]
        with blamed_on(task.summary):
            record = {"trial": clock.trial + 1} | task.summary(world)
        record |= {name: totals[name] for name in sums}
        record |= self.measured(lane, state)
        return carry, {name: jnp.asarray(value) for name, value in record.items()}

    def measured(self, lane: Any, state: Any) -> dict[str, Any]:
        if not self.measure:
            return {}
        with blamed_on(self.measure):
            return dict(self.measure(self.program.bound(lane[0], {}), state))

    def _move(self, task: Sequential, lane: Any, carry: Any) -> tuple[Any, dict[str, Any]]:
        both, (trial, step, time) = carry
        both, record = self.step(task, lane, both, {"time": time, "step": step + 1})
        if "terminal" not in record:
            raise ModelError(f"{type(task).__name__}.step must return the column 'terminal'.")
        ends = jnp.logical_or(record["terminal"], record["truncated"]) | (step + 1 >= task.steps)
        return (both, Clock(trial + ends, (step + 1) * ~ends, time + 1)), record


def trace_episodes(player: Episodes, task: Sequential, lanes: Any) -> tuple[Traced, list[str]]:
    """One row traced, and the names of its columns in the order returned."""
    names: list[str] = []

    def first_row(task: Sequential, lane: Any) -> Any:
        carry, record = player.row(task, lane, player.first(task, lane))
        names[:] = record
        return carry, record

    with jax.enable_x64(True):
        return Traced(first_row, task, jax.tree.map(lambda a: a[0], lanes)), names


def play_episodes(
    player: Episodes, task: Sequential, lanes: Any, trials: int, label: str | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The rows of all lanes, end to end, and how many each lane has."""
    try:
        traced, names = trace_episodes(player, task, lanes)
    except ModelError:
        # jax.random.poisson takes JAX's own generator only. Any other mistake comes again.
        player = replace(player, generator=USUAL_GENERATOR)
        traced, names = trace_episodes(player, task, lanes)
    (carry, shapes), count = traced.shapes, len(lanes[0])
    size = sum(shape.size for shape in shapes.values())
    limit_record(count * trials, size)
    capacity = int(np.clip(NUMBERS_PER_CALL // size, 1, ROWS_PER_CALL))
    kernel = Kernel(traced, f"episodes {capacity}", _kernel(player, shapes, capacity), alone=True)
    structure = jax.tree.structure((carry, 0, 0, shapes | {"@lane": 0}))
    nothing = jax.tree.map(lambda s: (jnp if is_key(s) else np).zeros(s.shape, s.dtype), carry)
    with jax.enable_x64(True):
        shared = jax.device_put(task, device_for(alone=True))
    made: list[int] = []

    def run(block: np.ndarray) -> list[dict[str, np.ndarray]]:
        own = jax.tree.map(lambda a: a[np.resize(block, LANES_PER_CALL)], lanes)
        parts, carry, done, resumes = [], nothing, 0, False
        while done < len(block):
            span = np.array([done, len(block), trials, resumes], np.int32)
            carry, done, filled, record = jax.tree.unflatten(
                structure, kernel(shared, own, carry, span)
            )
            done, part = int(done), {n: np.asarray(v)[: int(filled)] for n, v in record.items()}
            part["@lane"] = block[part["@lane"]]
            resumes = done < len(block) and part["@lane"][-1] == block[done]
            parts.append(part if len(part["trial"]) == capacity else jax.tree.map(np.copy, part))
            made.append(len(part["trial"]))
            limit_record(sum(made), size)
            bar.update(np.count_nonzero(part["step"] == 1) if "step" in part else int(filled))
        return parts

    threads = thread_count()
    number = threads * -(-count // (threads * LANES_PER_CALL))
    blocks = np.array_split(np.arange(count), min(number, count))
    with progress_bar(label, count * trials) as bar:
        parts = [part for block in side_by_side(run, blocks) for part in block]
    lengths = np.bincount(np.concatenate([part["@lane"] for part in parts]))
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in names}, lengths


def _kernel(player: Episodes, shapes: dict[str, Any], capacity: int) -> Callable[..., Any]:
    def play(task: Sequential, lanes: Any, carry: Any, span: Any) -> Any:
        first, last, trials, resumes = span

        def has_room(filled: Any, steps: Any) -> Any:
            return (filled < capacity) & (steps < STEPS_PER_CALL)

        def play_lane(running: Any) -> Any:
            saved, i, filled, steps, rows = running
            lane = jax.tree.map(lambda a: lax.dynamic_index_in_dim(a, i, keepdims=False), lanes)
            carry = loop.where((i == first) & (resumes > 0), saved, player.first(task, lane))
            before = steps - carry[1].time

            def add_row(running: Any) -> Any:
                carry, filled, rows = running
                carry, row = player.row(task, lane, carry)
                row["@lane"] = i
                put = lax.dynamic_update_index_in_dim
                return carry, filled + 1, {n: put(rows[n], row[n], filled, 0) for n in rows}

            def goes_on(running: Any) -> Any:
                clock = running[0][1]
                return (clock.trial < trials) & has_room(running[1], before + clock.time)

            carry, filled, rows = lax.while_loop(goes_on, add_row, (carry, filled, rows))
            return carry, i + (carry[1].trial >= trials), filled, before + carry[1].time, rows

        rows = {n: jnp.zeros((capacity, *s.shape), s.dtype) for n, s in shapes.items()}
        running = (
            carry,
            first,
            np.int32(0),
            np.uint32(0),
            rows | {"@lane": jnp.zeros(capacity, "i4")},
        )
        carry, done, filled, _, rows = lax.while_loop(
            lambda r: (r[1] < last) & has_room(r[2], r[3]), play_lane, running
        )
        return carry, done, filled, rows

    return play
