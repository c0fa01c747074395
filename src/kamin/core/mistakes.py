"""Turn an exception from a user's model or task into a message that points at their line."""

import inspect
import linecache
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from kamin.errors import InputError, ModelError

_LIBRARIES = (
    *(str(Path(module.__file__ or "").parent) for module in (jax, np)),
    str(Path(__file__).parents[1]),
    sysconfig.get_path("stdlib"),
    "<frozen",
    "<string>",
)

_ADVICE: dict[type[Exception], str] = {
    jax.errors.TracerBoolConversionError: (
        "A Python `if`, `and`, `or`, `min` or `max` cannot depend on a parameter, the state or the "
        "trial, because kamin runs many subjects at once. Use jnp.where(condition, a, b), `&`, "
        "`|`, jnp.minimum or jnp.maximum"
    ),
    jax.errors.TracerArrayConversionError: (
        "NumPy cannot work on a parameter, the state or the trial. Use jax.numpy: jnp.exp for "
        "np.exp, and jnp.asarray(table)[i] for table[i]"
    ),
    jax.errors.TracerIntegerConversionError: (
        "A Python list or range cannot take an index or length from the trial or the state. Use "
        "a jnp array"
    ),
    jax.errors.NonConcreteBooleanIndexError: (
        "An array cannot be cut down by a mask. Use jnp.where(mask, values, 0)"
    ),
    jax.errors.ConcretizationTypeError: (
        "float(), int() and the math module cannot take a parameter, the state or the trial. Use "
        "jax.numpy: jnp.exp for math.exp"
    ),
}
_ADVICE_BY_TEXT = {
    "JAX arrays are immutable": (
        "An array cannot be changed in place. Write values + change * trial.choice, or "
        "values.at[i].set(x)"
    ),
    "ndexer must have integer": (
        "A choice or label arrives one-hot, not as an index. Write (values * trial.choice).sum(), "
        "or declare the column as kamin.Choice(index=True)"
    ),
    "ncompatible shapes": "Two arrays do not have the same shape: {error}",
}


def is_users(filename: str) -> bool:
    """Whether code is not JAX's, NumPy's, Python's or kamin's own."""
    return not filename.startswith(_LIBRARIES)


@contextmanager
def blamed_on(code: Callable[..., Any] | Path) -> Iterator[None]:
    """Explain any exception at the user's last line, or else at the first line of `code`."""
    try:
        yield
    except InputError as error:
        if getattr(error, "placed", False):
            raise
        raise _explained(error, code) from error
    except Exception as error:
        raise _explained(error, code) from error


def as_pair(result: Any, method: str, what: str) -> tuple[Any, dict[str, Any]]:
    """What a method returned, if it is a state and a dict."""
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise ModelError(f"{method} must return the new state and a dict of {what}: `state, {{}}`")
    return result


def _explained(error: Exception, code: Callable[..., Any] | Path) -> ModelError:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if is_users(frame.filename)]
    if isinstance(error, SyntaxError):
        file, line = error.filename or "", error.lineno or 0
    elif own:
        file, line = own[-1].filename, own[-1].lineno or 0
    else:
        file, line = _definition(code)
    place = f"{file}, line {line}:\n    {linecache.getline(file, line).strip()}" if line else file
    explained = ModelError(f"{place}\n{_advice(error).rstrip('.')}.")
    explained.placed = True  # type: ignore[attr-defined]
    return explained


def _definition(code: Callable[..., Any] | Path) -> tuple[str, int]:
    if isinstance(code, Path):
        return str(code), 0
    if inspect.ismethod(code):
        body = code.__func__.__code__
        if is_users(body.co_filename):
            return body.co_filename, body.co_firstlineno
    return f"{type(getattr(code, '__self__', code)).__name__}:", 0


def _advice(error: Exception) -> str:
    for kind, advice in _ADVICE.items():
        if isinstance(error, kind):
            return advice
    first_line = str(error).strip().partition("\n")[0]
    for text, advice in _ADVICE_BY_TEXT.items():
        if text in first_line:
            return advice.format(error=first_line)
    if isinstance(error, InputError | NotImplementedError):
        return str(error)
    return f"{type(error).__name__}: {first_line}"
