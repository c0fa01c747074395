"""The text of an expression to a tree whose names are a table's columns."""

import ast
import re
import warnings
from collections.abc import Mapping

from kamin.errors import InputError
from kamin.io.table import Table

MOST_CHARACTERS = 100_000
MOST_DEPTH = 150

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|(?<![\w.])[^\W\d][\w.]*+(?!\s*=(?!=))|[&|]"""
)
_WORDS = ("and", "or", "not", "in", "True", "False", "None")
# As in pandas, & and | bind less tightly than a comparison.
_LOGIC = {"&": " and ", "|": " or "}


def parse(table: Table, expression: str) -> ast.expr:
    """The tree of an expression. The `id` of each name in it is a column of the table."""
    if len(expression) > MOST_CHARACTERS:
        raise InputError(f"An expression has up to {MOST_CHARACTERS:,} characters. Shorten it.")
    # A column's name may have dots or spaces, so Python parses a stand-in for it.
    columns: dict[str, str] = {}

    def stand_in(token: re.Match[str]) -> str:
        column, methods = _column_and_methods(table, token[0])
        if column is None:
            return _LOGIC.get(token[0], token[0])
        name = f"_column_{len(columns)}"
        columns[name] = column
        return name + methods

    source = _TOKEN.sub(stand_in, expression).strip()
    try:
        with warnings.catch_warnings(action="ignore"):  # of a backslash in a pattern
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot read {shown(expression)}. Write it like \"phase == 'main' and rt > 0.2\", "
            "with backticks around a column name that has spaces."
        ) from None
    if _depth(tree) > MOST_DEPTH:
        raise InputError(f"{shown(expression)} is nested over {MOST_DEPTH} deep. Simplify it.")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = columns[node.id] if node.id in columns else table.require(node.id)
    return tree


def with_methods(table: Table, expression: str, methods: Mapping[str, str]) -> str:
    """The expression with a method, such as `.fillna(0)`, after each of some columns."""

    def rewritten(token: re.Match[str]) -> str:
        column, rest = _column_and_methods(table, token[0])
        if column is None:
            return token[0]
        return f"`{column}`{methods.get(column, '')}{rest}"

    return _TOKEN.sub(rewritten, expression)


def columns_of(tree: ast.expr) -> list[str]:
    """The columns that a tree reads, from left to right."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    names.sort(key=lambda node: (node.lineno, node.col_offset))
    return list(dict.fromkeys(node.id for node in names))


def shown(expression: str) -> str:
    """An expression in quotes, cut short for a message."""
    return repr(expression if len(expression) <= 200 else f"{expression[:200]}...")


def _column_and_methods(table: Table, token: str) -> tuple[str | None, str]:
    """From `key.rt.notna` to the column `key.rt` and `.notna`."""
    if token[0] in "'\"" or token in _WORDS or token in _LOGIC:
        return None, ""
    if token[0] == "`":
        return table.require(token.strip("`")), ""
    name = token
    for _ in range(3):  # at most `.str` and a method follow a name
        if table.find(name):
            return table.require(name), token.removeprefix(name)
        name = name.rpartition(".")[0] or name
    return None, ""


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level:
        depth += 1
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return depth
