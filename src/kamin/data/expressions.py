"""The expressions of `--where` and `--column`: pandas' own, kept to what reads a column."""

import ast
import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from kamin.data import cells
from kamin.data.table import Table
from kamin.errors import InputError, listing

# A stored fit carries its expressions, so they must be able to do nothing but compute.
METHODS = (
    *("notna", "isna", "isin", "fillna", "between", "abs", "clip", "round"),
    *("str", "contains", "startswith", "endswith", "lower", "upper"),
)
_SYNTAX = (
    *(ast.Expression, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword),
    *(ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Attribute),
    *(ast.boolop, ast.operator, ast.unaryop, ast.cmpop, ast.expr_context),
)
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|(?<![\w.])[^\W\d][\w.]*""")


def evaluate(table: Table, expression: str) -> tuple[pd.Series, list[str]]:
    """The value of an expression on each row, and the columns that it reads."""
    aliases: dict[str, str] = {}
    source = _TOKEN.sub(lambda token: _alias(table, token[0], aliases), expression.strip())
    tree = _parsed(source, expression)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id not in aliases.values():
            table.require(node.id)
    words = _words_compared(tree)
    values = {
        alias: _operand(table, column, words.get(alias, ())) for column, alias in aliases.items()
    }
    try:
        with np.errstate(all="ignore"):
            result = pd.eval(source, engine="python", local_dict=values, global_dict={})
    except Exception as error:
        for column, alias in aliases.items():
            if (
                alias not in words
                and values[alias].dtype == object
                and isinstance(error, TypeError)
            ):
                table.numbers(column)
        raise InputError(f"Cannot work out {expression!r}: {error}.") from error
    if isinstance(result, str | int | float):
        result = pd.Series([result] * len(table))
    if not isinstance(result, pd.Series):
        raise InputError(
            f"{expression!r} must use a column. There are: {listing(table.frame, 40)}."
        )
    return result.set_axis(table.frame.index), list(aliases)


def _alias(table: Table, token: str, aliases: dict[str, str]) -> str:
    """Swap a column's name, which may contain dots, for one that Python can parse."""
    if token[0] in "'\"" or token in ("and", "or", "not", "in", "True", "False"):
        return token
    parts = [table.require(token.strip("`"))] if token[0] == "`" else token.split(".")
    for end in range(len(parts), 0, -1):
        if column := table.find(".".join(parts[:end])):
            return ".".join([aliases.setdefault(column, f"_{len(aliases)}"), *parts[end:]])
    return token


def _parsed(source: str, expression: str) -> ast.Expression:
    try:
        tree = ast.parse(source, mode="eval")
    except (SyntaxError, ValueError):
        raise InputError(
            f"Cannot read {expression!r}. Write it like \"phase == 'main' and rt > 0.2\", with "
            "backticks around a column name that has spaces."
        ) from None
    for node in ast.walk(tree):
        method = getattr(node, "attr", "abs")
        if not isinstance(node, _SYNTAX) or method not in METHODS or isinstance(node, ast.Pow):
            raise InputError(
                f"{expression!r} may use only columns, arithmetic, comparisons, and the methods "
                f"{listing(METHODS, 20)}."
            )
    return tree


def _words_compared(tree: ast.Expression) -> dict[str, set[str]]:
    """For each column that is compared with text, that text."""
    words: dict[str, set[str]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.Call):
            parts = list(ast.walk(node))
            constants = [part.value for part in parts if isinstance(part, ast.Constant)]
            texts = {value for value in constants if isinstance(value, str)}
            for part in parts:
                if texts and isinstance(part, ast.Name):
                    words.setdefault(part.id, set()).update(texts)
    return words


def _operand(table: Table, column: str, words: Collection[str]) -> pd.Series:
    """A column as numbers if it holds only numbers, unless it is compared with text."""
    if not words:
        numbers, bad = table.try_numbers(column)
        if not bad.any():
            flags = len(table.texts(column)[1]) <= 2 and np.isin(numbers, (0, 1)).all()
            spelled = flags and table.texts(column)[1][0].casefold() in cells.TRUTHS
            return pd.Series(numbers > 0 if spelled else numbers)
    codes, texts = table.texts(column)
    spelling = {cells.label_key(word): word for word in words if not cells.is_numeral(word)}
    values: list[object] = []
    for text in texts:
        if text in words:
            values.append(text)
        elif cells.is_miss(text):
            values.append(None)
        else:
            as_number = None if words else cells.number(text)
            values.append(
                spelling.get(cells.label_key(text), text) if as_number is None else as_number
            )
    return pd.Series(np.array(values, object)[codes], dtype=object)
