"""Compiling one subject's code for many lanes, and running the result on every core."""

import hashlib
import os
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from kamin.errors import InputError

T = TypeVar("T")
LARGE_STATE = 64  # numbers; a larger state that is indexed runs with its lanes first
_KEPT_KERNELS = 64

# XLA can turn a whole loop of these into one native function. Otherwise it dispatches each
# operation of each trial on its own, which takes up to twice as long.
_SIMPLE = frozenset(
    """abs add add_any and argmax argmin asinh atan2 atanh bitcast_convert_type broadcast_in_dim
    ceil clamp concatenate convert_element_type copy cos custom_jvp_call digamma div dynamic_slice
    eq erf erf_inv erfc exp expm1 floor gather ge gt integer_pow iota is_finite jit le lgamma log
    log1p logistic lt max min mul ne neg not or pad pow random_bits random_fold_in random_split
    random_unwrap random_wrap reduce_and reduce_max reduce_min reduce_or reduce_prod reduce_sum rem
    reshape rev round rsqrt scan select_n shift_left shift_right_arithmetic shift_right_logical sign
    sin slice split sqrt square squeeze stack stop_gradient sub tanh transpose unstack while
    xor""".split()  # noqa: SIM905
)

_kernels: OrderedDict[Hashable, Any] = OrderedDict()
_lock = threading.Lock()


class Traced:
    """One lane's first row, traced. This finds a model's mistakes and tells what to compile.

    `function` returns the state and then anything else. Kernels are remembered by what the code
    computes rather than by its name, so an edited notebook cell never gets a stale one.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.jaxpr, self.shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        text = str(self.jaxpr)
        digest = hashlib.sha256(f"{text}{jax.tree.structure((arguments, self.shapes))}".encode())
        for constant in self.jaxpr.consts:
            is_key = jax.numpy.issubdtype(constant.dtype, jax.dtypes.prng_key)
            digest.update(
                np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes()
            )
        self.fingerprint = digest.digest()
        operations = set(re.findall(r"(?m)^ *(?:\S+:\S+ )+= (\w+)", text))
        self.simple = operations <= _SIMPLE
        self.state_size = sum(leaf.size for leaf in jax.tree.leaves(self.shapes[0]))
        indexed = any("scatter" in name or "dot" in name for name in operations)
        # Lanes last makes vector code of a small state; lanes first updates a table in place.
        self.lane_axis = 0 if indexed and self.state_size > LARGE_STATE else -1

    def kernel(self, job: Hashable, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` compiled, or the kernel that already does this job for the same code."""
        with _lock:
            key = (self.fingerprint, job)
            _kernels[key] = _kernels.pop(key, None) or _compiled(function, self.simple)
            if len(_kernels) > _KEPT_KERNELS:
                _kernels.popitem(last=False)
            return _kernels[key]  # type: ignore[no-any-return]


def _compiled(function: Callable[..., Any], simple: bool) -> Callable[..., Any]:
    if jax.default_backend() != "cpu":
        return jax.jit(function)

    def kernel(*arguments: Any) -> Any:
        results = jax.jit(function)(*arguments)
        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

    options = {"xla_cpu_prefer_vector_width": 512}
    return jax.jit(kernel if simple else function, compiler_options=options)


def thread_count() -> int:
    """`KAMIN_THREADS`, or else the cores that this process may use."""
    if given := os.environ.get("KAMIN_THREADS"):
        if not given.isdecimal() or int(given) < 1:
            raise InputError(f"KAMIN_THREADS is {given!r}. Set it to a whole number of 1 or more.")
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked child gets its own pool, as its parent's threads do not come along."""
    return ThreadPoolExecutor(threads, "kamin")


def side_by_side(work: Callable[[Any], T], parts: Sequence[Any]) -> Iterable[T]:
    """`work` on each part, in order. Compiled code frees the interpreter, so threads overlap."""

    def in_double_precision(part: Any) -> T:
        with jax.enable_x64(True):  # this holds per thread
            return work(part)

    threads = thread_count()
    if threads == 1 or len(parts) == 1:
        return map(in_double_precision, parts)
    return _pool(threads, os.getpid()).map(in_double_precision, parts)
