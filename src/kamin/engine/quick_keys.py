"""Keys for `jax.random` that draw by SplitMix64 (Steele, Lea and Flood 2014).

JAX's usual generator suits vectors. One number at a time, it takes most of a step through a maze.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from kamin.engine import xla

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mixed(words: Array, count: Any) -> Any:
    """The number at place `count` in the stream that a key's two words start."""
    high, low = words.astype("uint64")
    z = (high << 32 | low) + (jnp.asarray(count, "uint64") + 1) * _GOLDEN
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> 31


def _words(z: Any) -> Array:
    return jnp.stack([z >> 32, z], axis=-1).astype("uint32")


def _places(shape: tuple[int, ...], stream: int) -> Array:
    """Folding in, splitting and drawing each keep to their own stretch of the stream."""
    return jnp.arange(math.prod(shape), dtype="uint64").reshape(shape) + np.uint64(stream << 62)


SPLITMIX = xla.define_generator(
    key_shape=(2,),
    seed=lambda seed: _words(jnp.asarray(seed, "uint64")),
    fold_in=lambda key, number: _words(_mixed(key, number)),
    split=lambda key, shape: _words(_mixed(key, _places(shape, 1))),
    random_bits=lambda key, bits, shape: _mixed(key, _places(shape, 2)).astype(f"uint{bits}"),
    name="splitmix64",
    tag="splitmix",
)
