"""A result in a notebook, and the call that made it."""

import html
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from kamin.parameters.priors import is_scipy_distribution, scipy_text


def as_html(text: str, tables: Mapping[str, pd.DataFrame]) -> str:
    """The summary, and the start of each table that has rows, folded away."""
    parts = [f"<pre>{html.escape(text)}</pre>"]
    for name, table in tables.items():
        if len(table):
            start = table.head(20).to_html(index=False, na_rep="", float_format="{:.4g}".format)
            title = f"<code>.{name}</code>: {len(table):,} rows"
            parts.append(f"<details><summary>{title}</summary>{start}</details>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def call_text(function: Callable[..., Any], arguments: Mapping[str, Any]) -> str:
    """The call as Python, without its defaults. A table or a fit stands as the argument's name."""
    words = []
    for name, declared in inspect.signature(function).parameters.items():
        given = (
            arguments[name] if declared.kind is declared.VAR_KEYWORD else {name: arguments[name]}
        )
        for key, value in given.items():
            text = _code(value, key)
            if key != "progress" and text != _code(declared.default, ""):
                words.append(f"{key}={text}")
    return f"kamin.{function.__name__}({', '.join(words)})"


def _code(value: Any, name: str) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(_code(item, name) for item in value)}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {_code(v, name)}' for key, v in value.items())}}}"
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if is_scipy_distribution(value):
        return scipy_text(value)
    if isinstance(value, str | int | float | None) or hasattr(value, "traced"):
        return value.__name__ if isinstance(value, type) else repr(value)
    return str(getattr(value, "__name__", name))
