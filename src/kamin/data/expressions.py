"""The expressions of `--where` and `--column`: pandas' own, kept to what reads a column."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kamin.data import cells
from kamin.data.table import Table
from kamin.errors import InputError, listing, unknown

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
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|(?<![\w.])[^\W\d][\w.]*|[&|]""")
_MATCHES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_LOGIC = {"&": " and ", "|": " or "}  # as pandas reads them


def evaluate(
    table: Table, expression: str, keep_blanks: bool = False, held_labels: bool = False
) -> tuple[pd.Series, list[str]]:
    """The value of an expression on each row, and the columns that it reads.

    Args:
        table: the rows.
        expression: as the user wrote it.
        keep_blanks: a value that depends on a blank cell is missing, even after a comparison.
        held_labels: stop if a column is compared with a label that none of its cells holds.
    """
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
    for column, alias in aliases.items() if held_labels else ():
        for label in _labels_sought(tree, alias):
            if not cells.is_miss(label) and not (values[alias] == label).any():
                what = f"cell in column {column!r} of {table.name} that holds"
                raise unknown(what, label, filter(None, table.texts(column)[1]))
    try:
        result = _computed(source, values)
        blank = keep_blanks and _depends_on_blank(tree.body, values)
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
    if np.any(blank):
        result = (result.astype(float) if result.dtype == bool else result).mask(blank)
    return result.set_axis(table.frame.index), list(aliases)


def with_methods(table: Table, expression: str, methods: Mapping[str, str]) -> str:
    """The expression with a method, such as `.fillna(0)`, after each of some columns."""

    def rewritten(token: re.Match[str]) -> str:
        aliases: dict[str, str] = {}
        _, dot, rest = _alias(table, token[0], aliases).partition(".")
        return next((f"`{c}`{methods.get(c, '')}{dot}{rest}" for c in aliases), token[0])

    return _TOKEN.sub(rewritten, expression)


def _computed(source: str, values: Mapping[str, pd.Series]) -> Any:
    with np.errstate(all="ignore"):
        return pd.eval(source, engine="python", local_dict=dict(values), global_dict={})


def _depends_on_blank(node: ast.AST, values: Mapping[str, pd.Series]) -> Any:
    """True on the rows where a blank cell leaves a part of an expression undecided."""
    if isinstance(node, ast.Name):
        return values[node.id].isna().to_numpy()
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and (
        getattr(node.func, "attr", "") in ("notna", "isna", "fillna")
        or any(keyword.arg == "na" for keyword in node.keywords)
    ):
        if not any(isinstance(argument, ast.Name) for argument in node.args):
            return np.False_
        return _computed(ast.unparse(node), values).isna().to_numpy()
    blank: Any = np.False_
    for part in parts:
        blank = blank | _depends_on_blank(part, values)
    if isinstance(node, ast.BoolOp) and blank.any():
        for part in node.values:  # one true part settles an `or`, and one false part an `and`
            settles = np.asarray(
                _computed(ast.unparse(part), values) == isinstance(node.op, ast.Or)
            )
            blank = blank & (~settles | _depends_on_blank(part, values))
    return blank


def _labels_sought(tree: ast.Expression, alias: str) -> Iterator[str]:
    """The text that a column's whole cells are matched against."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], _MATCHES):
            sides = [node.left, node.comparators[0]]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "isin":
            sides = [getattr(node.func, "value", node), *node.args]
        else:
            continue
        if any(getattr(side, "id", "") == alias for side in sides):
            for item in (item for side in sides for item in getattr(side, "elts", [side])):
                if isinstance(item, ast.Constant) and isinstance(item.value, str):
                    yield item.value


def _alias(table: Table, token: str, aliases: dict[str, str]) -> str:
    """Swap a column's name, which may contain dots, for one that Python can parse."""
    if token in _LOGIC:
        return _LOGIC[token]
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
            flags = np.isin(numbers, (0, 1)).all() and len(table.texts(column)[1]) <= 2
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
