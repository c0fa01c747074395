"""What one traced row tells about a model: its identity, its shape and what depends on what."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from kamin.core.mistakes import is_users
from kamin.engine.scalars import ELEMENTWISE
from kamin.engine.xla import is_key, source_file

LARGE_STATE = 64  # numbers; a larger state is not for vector code across lanes, if it is indexed

# XLA can turn a whole loop of these into one native function. Otherwise it dispatches each
# operation of each trial on its own, which takes up to twice as long.
_SIMPLE = ELEMENTWISE | frozenset(
    """add_any argmax argmin broadcast_in_dim concatenate copy custom_jvp_call dynamic_slice gather
    iota jit pad random_bits random_fold_in random_seed random_split random_unwrap random_wrap
    reduce_and reduce_max reduce_min reduce_or reduce_prod reduce_sum reshape rev scan slice split
    squeeze stack stop_gradient transpose unstack while""".split()  # noqa: SIM905
)
# These join them in a lane that runs alone.
_INDEXING = frozenset({"dot_general", "dynamic_update_slice", "write one entry"})


class Traced:
    """One lane's first row, traced. `function` returns the state and then anything else.

    The fingerprint comes from what the code computes rather than from its name, so an edited
    file or notebook cell never gets a stale kernel.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        closed, self.shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        digest = hashlib.sha256(str(closed).encode())
        operations, salt = set(), ""
        for jaxpr in _nested(closed):
            constants = list(getattr(jaxpr, "consts", ()))
            for equation in jaxpr.eqns:
                name = equation.primitive.name
                is_single = name.startswith("scatter") and equation.invars[1].aval.ndim == 1
                operations.add("write one entry" if is_single else name)
                constants += [v.val for v in equation.invars if hasattr(v, "val")]
                if _hides_code(name, equation):
                    salt = uuid.uuid4().hex
            for constant in constants:
                digest.update(
                    np.asarray(
                        jax.random.key_data(constant) if is_key(constant) else constant
                    ).tobytes()
                )
        self.digest = digest.hexdigest()
        self.fingerprint = self.digest + salt
        self.simple, self.simple_alone = operations <= _SIMPLE, operations - _INDEXING <= _SIMPLE
        self.state_size = sum(leaf.size for leaf in jax.tree.leaves(self.shapes[0]))
        is_large = self.state_size > LARGE_STATE
        # Lanes side by side make vector code of a small state; a table is updated in place.
        writes = operations - {"dot_general"} & _INDEXING
        self.runs_alone = self.simple_alone and bool(
            writes or (is_large and operations & _INDEXING)
        )
        indexed = operations & _INDEXING or any("scatter" in name for name in operations)
        self.lane_axis = 0 if indexed and is_large else -1


def _nested(jaxpr: Any) -> Iterator[Any]:
    yield jaxpr
    for equation in jaxpr.eqns:
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple) else [value]:
                if hasattr(inner, "eqns"):
                    yield from _nested(inner)


def _hides_code(name: str, equation: Any) -> bool:
    """A callback or a user's own derivative can change while the trace stays the same."""
    if name == "custom_jvp_call":
        return is_users(source_file(equation))
    return "callback" in name


def sources(closed: Any, names: Sequence[str]) -> list[set[str]]:
    """For each output of a trace, the named first inputs that it is computed from."""
    found = {variable: {name} for variable, name in zip(closed.jaxpr.invars, names, strict=False)}

    def of(*variables: Any) -> set[str]:
        return {name for v in variables if not hasattr(v, "val") for name in found.get(v, ())}

    for equation in closed.eqns:
        found |= dict.fromkeys(equation.outvars, of(*equation.invars))
    return list(map(of, closed.jaxpr.outvars))
