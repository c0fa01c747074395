"""Sending pieces of work to a Dask cluster."""

import contextlib
import io
import pickle
import sys
import threading
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from kamin.errors import InputError
from kamin.parallel.threads import inline
from kamin.user_files import own_modules
from kamin.version import __version__

try:
    import cloudpickle  # type: ignore[import-untyped]
    import distributed
except ImportError:
    raise InputError('A scheduler needs Dask. In kamin\'s folder: pip install ".[dask]".') from None

PATIENCE = 15  # seconds to reach a scheduler


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator["Cluster"]:
    if isinstance(scheduler, distributed.Client):
        yield Cluster(scheduler)
        return
    try:
        client = distributed.Client(scheduler, timeout=PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give its address, as in "
            "tcp://HOST:8786."
        ) from None
    with client:
        yield Cluster(client)


class Cluster:
    """An object whose class has `travels_once = True` is sent once, however many pieces use it."""

    def __init__(self, client: Any) -> None:
        self._client, self._sent = client, weakref.WeakKeyDictionary[Any, Any]()

    def threads(self) -> int:
        if not self._client.nthreads():
            print("Waiting for a worker to join the scheduler.", file=sys.stderr)
            self._client.wait_for_workers(1)
        return max(1, sum(self._client.nthreads().values()))

    def map(self, work: Callable[[Any], Any], parts: Sequence[Any]) -> Iterator[Any]:
        """The results in order, with only a few ahead of the one that is due."""
        parcel, ahead, running = self._send(work), 4 * self.threads(), deque[Any]()
        try:
            for part in parts:
                running.append(
                    self._client.submit(
                        _run, parcel, part, np.geterr(), key=f"run-{uuid.uuid4().hex}"
                    )
                )
                if len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise InputError(
                f"The cluster could not finish: {error}. A worker may have too little memory, or "
                "the scheduler has stopped."
            ) from None

    def _send(self, value: Any) -> Any:
        """A future of a `_Parcel`. The scheduler keeps its bytes, so no lost worker loses it."""
        inner: list[Any] = []

        class Packer(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(_, item: Any) -> int | None:
                if item is value or not getattr(type(item), "travels_once", False):
                    return None
                if item not in self._sent:
                    self._sent[item] = self._send(item)
                inner.append(self._sent[item])
                return len(inner) - 1

        with _users_code_by_value(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            Packer(content := io.BytesIO()).dump(value)
            key = f"{type(value).__name__.strip('_').lower()}-{uuid.uuid4().hex}"
            return self._client.submit(_Parcel, content.getvalue(), inner, __version__, key=key)


@contextlib.contextmanager
def _users_code_by_value() -> Iterator[None]:
    """A worker has the installed packages, but not a user's own files."""
    names = own_modules().keys() - cloudpickle.list_registry_pickle_by_value()
    own = {sys.modules[name] for name in names if sys.modules[name].__name__ == name}
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class _Parcel:
    """Bytes that a worker unpacks once, and that pass between workers as bytes."""

    _lock = threading.RLock()

    def __init__(self, content: bytes, inner: list["_Parcel"], version: str) -> None:
        if version != __version__:
            raise InputError(f"A worker has kamin {__version__}, not {version}. Install the same.")
        self._content, self._inner, self._value = content, inner, None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._content, self._inner, __version__)

    def __sizeof__(self) -> int:
        return len(self._content)

    def opened(self) -> Any:
        inner = self._inner

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return inner[place].opened()

        with self._lock:
            if self._value is None:
                self._value = Unpacker(io.BytesIO(self._content)).load()
        return self._value


def _run(parcel: _Parcel, part: Any, errors: Any) -> Any:
    with jax.enable_x64(True), np.errstate(**errors), inline():  # Dask decides on threads
        return parcel.opened()(part)
