"""A traced function, taken apart into operations on single numbers.

A model's arrays are tiny, and XLA makes poor vector code of them. As single numbers, each with the
lanes as its only axis, they need no shuffling; and derivatives that are always 0 drop out.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

MOST_NODES = 1500  # beyond which compiling takes long, and little is gained
ELEMENTWISE = frozenset(
    """abs add and asinh atan2 atanh bitcast_convert_type ceil clamp convert_element_type cos div
    digamma eq erf erf_inv erfc exp expm1 floor ge gt integer_pow is_finite le lgamma log log1p lt
    logistic max min mul ne neg not or pow rem round rsqrt select_n shift_left
    shift_right_arithmetic shift_right_logical sign sin sqrt square sub tanh xor""".split()  # noqa: SIM905
)
_REDUCING: dict[str, tuple[str, Callable[..., Any]]] = {
    "reduce_sum": ("add", lax.add),
    "reduce_prod": ("mul", lax.mul),
    "reduce_max": ("max", lax.max),
    "reduce_min": ("min", lax.min),
    "reduce_and": ("and", lax.bitwise_and),
    "reduce_or": ("or", lax.bitwise_or),
}


class Unsuited(Exception):
    """The function is too large, or does something that single numbers cannot."""


@dataclass(eq=False)
class Node:
    """An input, or an operation on nodes and NumPy's scalars."""

    dtype: np.dtype[Any]
    operation: Any = None
    operands: tuple[Any, ...] = ()


def _array(items: Iterable[Any], shape: Sequence[int]) -> np.ndarray:
    return np.fromiter(items, object).reshape(shape)


def inputs_like(array: Any) -> np.ndarray:
    return _array((Node(array.dtype) for _ in range(array.size)), array.shape)


def constants(array: Any) -> np.ndarray:
    return _array(np.ravel(array), np.shape(array))


def equals(item: Any, value: float) -> bool:
    return not isinstance(item, Node) and bool(item == value)


class Graph:
    """Equal operations on equal operands are one node."""

    def __init__(self) -> None:
        self._nodes: dict[Any, Node] = {}

    def run(self, closed: Any, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """A jaxpr's results, for arrays of nodes and scalars."""
        jaxpr = closed.jaxpr
        if any(
            v.aval.size > MOST_NODES or v.aval.dtype.name.startswith("key") for v in jaxpr.constvars
        ):
            raise Unsuited
        known = dict(zip(jaxpr.constvars, map(constants, closed.consts), strict=True))
        known |= dict(zip(jaxpr.invars, arguments, strict=True))

        def value(v: Any) -> np.ndarray:
            return constants(np.asarray(v.val, v.aval.dtype)) if hasattr(v, "val") else known[v]

        for equation in jaxpr.eqns:
            results = self._results(equation, list(map(value, equation.invars)))
            known.update(zip(equation.outvars, results, strict=True))
        return list(map(value, jaxpr.outvars))

    def evaluate(self, items: Sequence[Any], given: Mapping[Node, Any], lanes: int) -> list[Any]:
        """Each item as an array over the lanes, given those of the inputs."""
        needed, known = {item for item in items if isinstance(item, Node)}, dict(given)
        for node in reversed(self._nodes.values()):
            if node in needed:
                needed.update(item for item in node.operands if isinstance(item, Node))

        def value(item: Any) -> Any:
            if (key := _key(item)) not in known:
                known[key] = jnp.full(lanes, item, item.dtype)
            return known[key]

        for node in filter(needed.__contains__, self._nodes.values()):
            known[node] = node.operation(*map(value, node.operands))
        return list(map(value, items))

    def _results(self, equation: Any, operands: list[np.ndarray]) -> list[np.ndarray]:
        primitive = lax.add_p if equation.primitive.name == "add_any" else equation.primitive
        name, params = primitive.name, equation.params
        if name in ("jit", "custom_jvp_call"):
            return self.run(params.get("jaxpr") or params["call_jaxpr"], operands)
        if not equation.outvars or (out := equation.outvars[0].aval).size > MOST_NODES:
            raise Unsuited
        if name in ELEMENTWISE:
            node = partial(
                self._node, name, partial(primitive.bind, **params), out.dtype, str(params)
            )
            each = zip(*(np.broadcast_to(array, out.shape).flat for array in operands), strict=True)
            return [_array((node(*items) for items in each), out.shape)]
        if name in _REDUCING and operands[0].size:
            node, axes = partial(self._node, *_REDUCING[name], out.dtype, ""), params["axes"]
            rows = np.moveaxis(operands[0], axes, range(len(axes))).reshape(-1, out.size).T
            return [_array((reduce(node, row) for row in rows), out.shape)]
        return _moved(name, operands, params, out)

    def _node(self, name: str, operation: Any, dtype: Any, detail: str, *operands: Any) -> Any:
        a, b = operands[0], operands[-1]
        if (name in ("mul", "div", "neg") and equals(a, 0)) or (name == "mul" and equals(b, 0)):
            return dtype.type(0)
        if (name in ("add", "sub") and equals(b, 0)) or (name in ("mul", "div") and equals(b, 1)):
            return a
        if (name == "add" and equals(a, 0)) or (name == "mul" and equals(a, 1)):
            return b
        if name == "convert_element_type" and (a.dtype == dtype or equals(a, 0) or equals(a, 1)):
            return a if a.dtype == dtype else a.astype(dtype)
        keys = list(map(_key, operands))
        if name == "select_n" and not isinstance(a, Node):
            return operands[1 + int(a)]
        if name == "select_n" and len({*keys[1:]}) == 1:
            return b
        if len(self._nodes) > MOST_NODES:
            raise Unsuited
        return self._nodes.setdefault((name, detail, *keys), Node(dtype, operation, operands))


def _key(item: Any) -> Any:
    return item if isinstance(item, Node) else (item.dtype, item.tobytes())


def _moved(name: str, operands: list[np.ndarray], params: Any, out: Any) -> list[np.ndarray]:
    """The results of an operation that computes nothing, and only puts numbers in other places."""
    if name == "iota":
        return [constants(np.indices(out.shape, out.dtype)[params["dimension"]])]
    array = operands[0] if operands else np.zeros(0)
    match name:
        case "copy" | "squeeze" | "stop_gradient":
            return [array.reshape(out.shape)]
        case "reshape":
            return [array.transpose(params["dimensions"]).reshape(out.shape)]
        case "broadcast_in_dim":
            shape = np.ones(out.ndim, int)
            shape[list(params["broadcast_dimensions"])] = array.shape
            return [np.broadcast_to(array.reshape(shape), out.shape)]
        case "slice":
            steps = params["strides"] or [1] * array.ndim
            cuts = map(slice, params["start_indices"], params["limit_indices"], steps)
            return [np.reshape(array[tuple(cuts)], out.shape)]
        case "transpose":
            return [array.transpose(params["permutation"])]
        case "rev":
            return [np.flip(array, params["dimensions"])]
        case "concatenate":
            return [np.concatenate(operands, params["dimension"])]
        case "stack":
            return [np.stack(operands, params["axis"])]
        case "split":
            return list(np.split(array, np.cumsum(params["sizes"])[:-1], params["axis"]))
        case "unstack":
            return [part[0, ...] for part in np.moveaxis(array, params["axis"], 0)[:, None]]
    raise Unsuited(name)
