"""Derivatives of a model that passes through a point with no slope, such as the root of 0.

There the chain rule multiplies an infinite slope by a change of 0, and one NaN then spoils the
whole gradient although every value is finite. Here such a slope counts as 0. That is exact wherever
the operand does not move with the parameters, as with a state that starts at 0.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from kamin.engine.program import Program, Row

# The operations whose slope can be infinite or undefined while the model's result is finite.
_STEEP = frozenset(
    """acos acosh asin atan2 atanh cbrt custom_jvp_call div dot_general erf_inv exp exp2 expm1
    integer_pow lgamma log log1p mul pow rsqrt sqrt square""".split()  # noqa: SIM905
)
_WITH_BODIES = ("scan", "while", "cond")


class WithFiniteSlopes(Program):
    """A program with the same values, and with 0 for each slope that is not a finite number."""

    def start(self, theta: Any, first: Row) -> Any:
        return _retraced(super().start, theta, first)

    def step(self, theta: Any, state: Any, row: Row) -> Any:
        return _retraced(super().step, theta, state, row)


def _retraced(function: Callable[..., Any], *arguments: Any) -> Any:
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    results = _run(closed, *jax.tree.leaves(arguments))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _run(closed: Any, *arguments: Any) -> list[Any]:
    """The results of a trace, one operation at a time."""
    jaxpr = closed.jaxpr
    known = dict(zip(jaxpr.constvars, closed.consts, strict=True))
    known |= dict(zip(jaxpr.invars, arguments, strict=True))

    def value(variable: Any) -> Any:
        is_literal = hasattr(variable, "val")
        return variable.val if is_literal else known[variable]

    for equation in jaxpr.eqns:
        results = _results(equation, [value(variable) for variable in equation.invars])
        known.update(zip(equation.outvars, results, strict=True))
    return [jnp.asarray(value(variable)) for variable in jaxpr.outvars]


def _results(equation: Any, operands: list[Any]) -> list[Any]:
    primitive, params = equation.primitive, equation.params
    if primitive.name == "jit":
        return _run(params["jaxpr"], *operands)
    if primitive.name in _WITH_BODIES:
        params = {name: _with_new_bodies(value) for name, value in params.items()}

    def operation(*operands: Any) -> list[Any]:
        results = primitive.bind(*operands, **primitive.get_bind_params(params))
        return list(results) if primitive.multiple_results else [results]

    if primitive.name in _STEEP and all(_is_float(out.aval) for out in equation.outvars):
        if primitive.name not in ("custom_jvp_call", "dot_general"):
            operands = list(jnp.broadcast_arrays(*operands))  # so each entry has its own slope
        return _guarded(operation, operands)
    return operation(*operands)


def _with_new_bodies(value: Any) -> Any:
    """A setting of a loop or branch, in which any code is guarded too."""
    if hasattr(value, "eqns"):
        return jax.make_jaxpr(partial(_run, value))(*value.in_avals)
    if isinstance(value, tuple) and all(hasattr(branch, "eqns") for branch in value):
        return tuple(_with_new_bodies(branch) for branch in value)
    return value


def _guarded(operation: Callable[..., list[Any]], operands: list[Any]) -> list[Any]:
    guarded = jax.custom_jvp(operation)

    def with_slopes(operands: Any, changes: Any) -> tuple[list[Any], list[Any]]:
        results = operation(*operands)
        totals = [jnp.zeros_like(result) for result in results]
        # Operand by operand: in x ** y, the slope in x holds even where that in y does not.
        for place, change in enumerate(changes):
            if not isinstance(change, jax.custom_derivatives.SymbolicZero) and _is_float(change):
                parts = _finite_changes(operation, operands, place, change)
                totals = [total + part for total, part in zip(totals, parts, strict=True)]
        return results, totals

    guarded.defjvp(with_slopes, symbolic_zeros=True)
    return list(guarded(*operands))


def _finite_changes(
    operation: Callable[..., list[Any]], operands: Sequence[Any], place: int, change: Any
) -> list[Any]:
    """How the results move with a change of one operand, or 0 where they have no finite slope."""

    def of_one(operand: Any) -> list[Any]:
        return operation(*operands[:place], operand, *operands[place + 1 :])

    # The slope is judged apart from the change, so that a gradient which overflows still fails.
    operand = operands[place]
    results, slopes = jax.jvp(of_one, (operand,), (jnp.ones_like(operand),))
    usable = [jnp.isfinite(s) & ~jnp.isnan(r) for s, r in zip(slopes, results, strict=True)]
    if len(usable) == 1 and usable[0].shape == change.shape:
        change = jnp.where(usable[0], change, 0)  # reverse mode meets this mask after the slope
    moves = jax.jvp(of_one, (operand,), (change,))[1]
    return [jnp.where(mask, move, 0) for mask, move in zip(usable, moves, strict=True)]


def _is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.floating))
