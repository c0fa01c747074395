"""Long work as independent pieces, which run on the local cores or on a Dask cluster."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from kamin.parallel.checkpoints import Checkpoint, Stage, current
from kamin.parallel.threads import side_by_side, thread_count

if TYPE_CHECKING:
    from kamin.parallel.cluster import Cluster

T = TypeVar("T")
_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@contextlib.contextmanager
def using(
    scheduler: Any = None, checkpoint: str | os.PathLike[str] | None = None
) -> Iterator[None]:
    """Within this, fits, recoveries and simulations use a cluster, a checkpoint, or both.

    Neither changes a result, beyond the last digit of a simulated value.

    Args:
        scheduler: a Dask client or cluster, or a scheduler's address.
        checkpoint: a folder in which long work is kept as it goes. After a kill, the same code
            resumes from there. It is deleted when the block ends without an error.
    """
    with contextlib.ExitStack() as stack:
        if scheduler is not None:
            from kamin.parallel.cluster import connected  # Dask is slow to import

            stack.callback(_cluster.reset, _cluster.set(stack.enter_context(connected(scheduler))))
        if checkpoint is not None:
            kept = stack.enter_context(Checkpoint(Path(checkpoint).expanduser()))
            stack.callback(current.reset, current.set(kept))
        yield


def batches(count: int, most: int) -> list[np.ndarray]:
    """The numbers below `count`, in runs of at most `most`, that keep every worker busy."""
    needed, cluster = -(-count // most), _cluster.get()
    # Threads share one interpreter, so work that fits in one batch is better left whole.
    workers = cluster.threads() if cluster else thread_count() if needed > 1 else 1
    return np.array_split(np.arange(count), max(1, min(count, workers * -(-needed // workers))))


def pieces(
    work: Callable[[Any], T], parts: Sequence[Any], stage: Stage | None = None
) -> Iterator[T]:
    """`work` on each part, in order. With a `stage`, those that a checkpoint holds are not redone.

    On a cluster, `work` travels once with all that it refers to, so give each part its own arrays.
    """
    stage, cluster = stage or Stage(), _cluster.get()
    keys = [stage.key(part) for part in parts]
    left = [part for part, key in zip(parts, keys, strict=True) if key not in stage]

    def alone(part: Any) -> T:
        """Whatever a piece does, it does here and now."""
        tokens = _cluster.set(None), current.set(None)
        try:
            return work(part)
        finally:
            _cluster.reset(tokens[0])
            current.reset(tokens[1])

    results = iter(cluster.map(work, left) if cluster else side_by_side(alone, left))
    for key in keys:
        if key in stage:
            yield stage[key]
        else:
            yield (result := next(results))
            stage.keep(key, result)
            if checkpoint := current.get():
                checkpoint.save_if_due()
