"""Compiling a traced model once, and keeping the result in memory and on disk.

JAX's own disk cache is a global setting, and is consulted only after a kernel has been traced
and lowered in full, which is most of the time of a small fit.
"""

import contextlib
import hashlib
import os
import pickle
import platform
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib.version
import numpy as np
from jax.experimental import serialize_executable
from jax.experimental.xla_metadata import set_xla_metadata

from kamin.data.output import cache_folder
from kamin.engine.tracing import Traced, is_key

KEPT_IN_MEMORY = 64
KEPT_ON_DISK = 1000

_USUAL: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_copy_insertion_use_region_analysis": True,  # or a write may copy its whole table
}
# The first keeps XLA from seeing that two calls compute the same; the second slows short sums.
_ALONE = {"xla_disable_hlo_passes": "while-loop-invariant-code-motion,tree_reduction_rewriter"}
# XLA would hand large sums to a library, which a single native function cannot call.
_NO_LIBRARY = {"xla_cpu_experimental_ynn_fusion_type": ""}

_in_memory: dict[str, Any] = {}
_lock = threading.Lock()


def device_for(alone: bool = False) -> Any:
    """A GPU if JAX sees one; but lanes that run one at a time are no work for it."""
    return jax.devices("cpu" if alone else None)[0]


def has_gpu() -> bool:
    return bool(jax.default_backend() != "cpu")


class Kernel:
    """`function` compiled. `job` names whatever it does beyond the traced code."""

    def __init__(
        self, traced: Traced, job: str, function: Callable[..., Any], alone: bool = False
    ) -> None:
        """`alone` says that the function runs its lanes one at a time."""
        self._fingerprint, self._job, self._function = traced.fingerprint, job, function
        self._simple = traced.simple_alone if alone else traced.simple
        self._alone = alone
        self._executable: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """Another machine compiles its own."""
        return vars(self) | {"_executable": None}

    def __call__(self, *arguments: Any) -> list[Any]:
        """The leaves of the result. Every call must have the shapes of the first."""
        # A tree may hold a user's class, which cannot be stored, so only leaves cross over.
        leaves, structure = jax.tree.flatten(arguments)
        if self._executable is None:
            with _lock:
                self._executable = self._executable or self._found(leaves, structure)
        return list(self._executable(*leaves)[0])

    def _found(self, leaves: list[Any], structure: Any) -> Any:
        def on_leaves(*leaves: Any) -> list[Any]:
            return jax.tree.leaves(self._function(*jax.tree.unflatten(structure, leaves)))

        shapes = [str(jax.typeof(leaf)) for leaf in leaves]
        identity = self._fingerprint, self._job, shapes, self._alone, _environment()
        key = hashlib.sha256(repr(identity).encode()).hexdigest()
        path = cache_folder() / "kernels" / key
        device, options = device_for(self._alone), _USUAL | (_ALONE if self._alone else {})
        executable = _in_memory.pop(key, None) or _loaded(path, device)
        if executable is None:
            with jax.default_device(device):
                on_cpu = device.platform == "cpu"
                executable = _compiled(
                    on_leaves, leaves, on_cpu and self._simple, options if on_cpu else {}
                )
            _store(executable, path)
        _in_memory[key] = executable
        if len(_in_memory) > KEPT_IN_MEMORY:
            del _in_memory[next(iter(_in_memory))]
        return executable


def _compiled(
    function: Callable[..., Any], arguments: list[Any], simple: bool, options: dict[str, Any]
) -> Any:
    def reading_all(*arguments: Any) -> Any:
        # XLA aborts the process if such a call has an argument that it has optimised away.
        plain = [jax.random.key_data(a) if is_key(a) else a for a in arguments]
        return function(*arguments), sum(a.ravel()[0].astype(float) for a in plain if a.size)

    def as_one_call(*arguments: Any) -> Any:
        results = jax.jit(reading_all)(*arguments)
        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

    if simple:
        with contextlib.suppress(jax.errors.JaxRuntimeError):  # all of this is experimental
            whole = jax.jit(as_one_call, compiler_options=options | _NO_LIBRARY)
            return whole.lower(*arguments).compile()
    return jax.jit(reading_all, compiler_options=options).lower(*arguments).compile()


@cache
def _environment() -> str:
    """Everything besides the model that a kernel depends on, down to the processor."""
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("core/*.py"), *package.glob("engine/*.py")])
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    processor = np.show_config(mode="dicts").get("SIMD Extensions")
    software = (
        jax.__version__,
        jaxlib.version.__version__,
        os.environ.get("XLA_FLAGS"),
        np.__version__,
    )
    return repr((code, software, platform.uname()[:5], processor, jax.devices()[0].device_kind))


def is_private(folder: Path) -> bool:
    """A kernel is machine code, so it is kept only where nobody else can write."""
    status = folder.stat()
    return os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _loaded(path: Path, device: Any) -> Any:
    with contextlib.suppress(Exception):  # whatever is wrong with a cached kernel, compile anew
        if is_private(path.parent):
            code, arguments, results = pickle.loads(path.read_bytes())
            path.touch()
            return serialize_executable.deserialize_and_load(
                code, arguments, results, backend=device.client, execution_devices=[device]
            )
    return None


def _store(executable: Any, path: Path) -> None:
    with contextlib.suppress(Exception):  # without a cache, kamin is only slower to start
        content = pickle.dumps(serialize_executable.serialize(executable))
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(path)
        kernels = list(path.parent.iterdir())
        if len(kernels) > KEPT_ON_DISK:
            for old in sorted(kernels, key=lambda file: file.stat().st_mtime)[: KEPT_ON_DISK // 2]:
                old.unlink()
