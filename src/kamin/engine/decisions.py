"""Whether a model takes any all-or-none decision that its parameters could tip.

One that takes none has a continuous likelihood, so a fit need not look for jumps in it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from kamin.core.mistakes import is_users
from kamin.engine.program import Program, Row
from kamin.engine.xla import attempt, source_file

# Besides these, any operation that turns floats into whole numbers or flags is a decision.
_STEPWISE = frozenset({"atan2", "ceil", "floor", "rem", "round", "sign", "sort", "top_k"})
_known: dict[str, bool] = {}  # by the fingerprint of a model's code, to spare tracing it again


def takes_decisions(program: Program, theta: Any, row: Row, fingerprint: str | None) -> bool:
    """`theta` and `row` are one lane's. A model whose trace cannot be read may take some."""
    if fingerprint is None:
        return True
    if fingerprint not in _known:
        search = partial(_has_any, program, theta, row)
        _known[fingerprint] = attempt("a search for decisions", search, lambda: True)
    return _known[fingerprint]


def _has_any(program: Program, theta: Any, row: Row) -> bool:
    """Any float of the state is taken to move with `theta`."""
    start, state = jax.make_jaxpr(program.start, return_shape=True)(theta, row)
    step = jax.make_jaxpr(program.step)(theta, state, row)
    given = 1 + len(jax.tree.leaves(state))
    return _decides(start, start.jaxpr.invars[:1]) or _decides(step, step.jaxpr.invars[:given])


def _decides(trace: Any, inputs: Sequence[Any]) -> bool:
    """Whether a trace takes a decision on any float that is computed from these inputs."""
    moving = set(filter(_is_float, inputs))
    for equation in trace.eqns:
        moves = [not hasattr(v, "val") and v in moving for v in equation.invars]
        if not any(moves):
            continue
        bodies = _bodies(equation)
        for body in bodies:
            variables = getattr(body, "jaxpr", body).invars
            if equation.primitive.name == "jit":  # a loop may mix its inputs, but a call does not
                variables = [v for v, is_moving in zip(variables, moves, strict=True) if is_moving]
            if _decides(body, variables):
                return True
        is_whole = not bodies and not all(map(_is_float, equation.outvars))
        if is_whole or equation.primitive.name in _STEPWISE:
            return True
        moving.update(filter(_is_float, equation.outvars))
    return False


def _bodies(equation: Any) -> list[Any]:
    """The code inside a call, loop or branch. A library's function with its own slope is smooth."""
    if equation.primitive.name == "custom_jvp_call" and not is_users(source_file(equation)):
        return []
    values = [*equation.params.values(), *equation.params.get("branches", ())]
    return [value for value in values if hasattr(value, "eqns")]


def _is_float(variable: Any) -> bool:
    return bool(jnp.issubdtype(variable.aval.dtype, jnp.floating))
