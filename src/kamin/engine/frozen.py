"""A model's code as it is now, kept for use after its file or its globals have changed."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from kamin.engine.program import Program, Row
from kamin.engine.xla import evaluate_trace, is_key


class Frozen:
    """Has the `start` and `step` of a program, for values and rows of the same shapes."""

    def __init__(self, program: Program, theta: Any, row: Row) -> None:
        self._latents: list[str] = []  # in the order returned, which JAX does not keep

        def step(theta: Any, state: Any, row: Row) -> Any:
            state, latents, log_lik = program.step(theta, state, row)
            self._latents = list(latents)
            return state, list(latents.values()), log_lik

        with jax.enable_x64(True):
            self.start, state = _traced(program.start, theta, row)
            self._step, _ = _traced(step, theta, state, row)
            jax.eval_shape(self.start, theta, row)  # if JAX cannot do it, now is the time to fail

    def step(self, theta: Any, state: Any, row: Row) -> tuple[Any, dict[str, Any], Any]:
        state, latents, log_lik = self._step(theta, state, row)
        return state, dict(zip(self._latents, latents, strict=True)), log_lik


def _traced(function: Callable[..., Any], *example: Any) -> tuple[Callable[..., Any], Any]:
    """A function that does what this one did on the example, and the shapes of its result."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*example)
    constants = [c if is_key(c) else np.array(c) for c in closed.consts]  # copied: they may change

    def evaluated(*arguments: Any) -> Any:
        results = evaluate_trace(closed, constants, jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return evaluated, shapes
