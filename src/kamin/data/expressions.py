"""Working out the expressions of the options `where` and `columns`.

A stored fit carries its expressions, so they must be able to do nothing but compute. Nothing here
runs them as Python: each kind of node that is allowed has its few lines.
"""

import ast
import inspect
import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kamin.data import operands
from kamin.data.dates import date_readings
from kamin.data.operands import Labels, Numbers, Operand, numbers_in, spelling_key
from kamin.data.syntax import columns_of, parse, shown, with_methods
from kamin.errors import InputError, listing, unknown
from kamin.io import cells
from kamin.io.table import Table
from kamin.remedies import Option

__all__ = ["evaluate", "with_methods"]

METHODS = ("notna", "isna", "isin", "fillna", "between", "abs", "clip", "round")
TEXT_METHODS = ("contains", "startswith", "endswith", "lower", "upper")
_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
}
_ORDERS: dict[type, np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_NOTHING = ast.Constant(None)  # an argument that was left out


def evaluate(
    table: Table,
    expression: str,
    keep_blanks: bool = False,
    held_labels: bool = False,
    misses: Mapping[str, np.ndarray] | None = None,
) -> tuple[pd.Series, list[str]]:
    """The value of an expression on each row, and the columns that it reads.

    Args:
        table: the rows.
        expression: as the user wrote it.
        keep_blanks: a value that depends on a blank cell is missing, even after a comparison.
        held_labels: stop if a column is compared with a label that none of its cells holds.
        misses: for some columns, the rows on which they count as blank.
    """
    tree = parse(table, expression)
    evaluator = _Evaluator(table, expression, tree, keep_blanks, held_labels, misses or {})
    with np.errstate(all="ignore"):
        result = evaluator.value(tree)
    return result.as_series().set_axis(table.frame.index), columns_of(tree)


def _quoted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return None


def _is_nothing(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _items(node: ast.expr) -> Sequence[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def _is_text(node: ast.expr) -> bool:
    """Whether a part is text whatever the table holds. What meets it is then read as text too."""
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _is_text(left) or _is_text(right)
        case ast.Call(ast.Attribute(_, "lower" | "upper")):
            return True
        case ast.Call(ast.Attribute(inner, "fillna"), fillers):
            return any(map(_is_text, [inner, *fillers]))
    return _quoted(node) is not None


class _Evaluator:
    """A method named `call_x` is the method `x` of an expression, with pandas' arguments."""

    def __init__(
        self,
        table: Table,
        expression: str,
        tree: ast.expr,
        keep_blanks: bool,
        held_labels: bool,
        misses: Mapping[str, np.ndarray],
    ) -> None:
        self.table, self.expression, self.misses = table, expression, misses
        self.keep_blanks, self.held_labels = keep_blanks, held_labels
        self.work_left = 16 * len(list(ast.walk(tree)))
        # Whoever quotes both 'a' and 'A' means two labels.
        quoted = {text for node in ast.walk(tree) if (text := _quoted(node))}
        spellings = Counter(map(spelling_key, quoted))
        self.apart = {text for text in quoted if spellings[spelling_key(text)] > 1}

    def error(self, problem: str) -> InputError:
        return InputError(f"Cannot work out {shown(self.expression)}: {problem}.")

    def not_allowed(self) -> InputError:
        methods = [*METHODS, *(f"str.{name}" for name in TEXT_METHODS)]
        return InputError(
            f"{shown(self.expression)} may use only columns, arithmetic, comparisons, and the "
            f"methods {listing(methods, 20)}."
        )

    def value(self, node: ast.expr, as_text: bool = False) -> Operand:
        """With `as_text`, a column of numbers keeps its spelling."""
        # The middle of 0 < x < 1 is needed twice, which would double the work at each nesting.
        self.work_left -= 1
        if self.work_left < 0:
            raise self.error("it nests too many chains of comparisons")
        match node:
            case ast.Name(column):
                return self.column(column, as_text)
            case ast.Constant(str(text)):
                return Labels(np.zeros(len(self.table), int), [text])
            case ast.Constant(int() | float() as number):
                values = np.full(len(self.table), self.literal_number(node))
                return Numbers(values, isinstance(number, bool))
            case ast.UnaryOp(ast.USub(), inner):
                return Numbers(-self.numbers(inner))
            case ast.UnaryOp(ast.UAdd(), inner):
                return Numbers(self.numbers(inner))
            case ast.UnaryOp(ast.Not() | ast.Invert(), inner):
                return Numbers(1 - self.truths(inner), is_truth=True)
            case ast.BinOp(left, ast.Add(), right):
                return self.added(left, right)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return Numbers(_ARITHMETIC[type(sign)](self.numbers(left), self.numbers(right)))
            case ast.BoolOp(word, parts):
                result = self.truths(parts[0])
                for part in parts[1:]:
                    result = _logic(word, result, self.truths(part))
                return Numbers(result, is_truth=True)
            case ast.Compare(first, signs, rest):
                return self.chained([first, *rest], signs)
            case ast.Call(ast.Attribute(ast.Attribute(inner, "str"), name)) if name in TEXT_METHODS:
                return self.called(node, name, self.labels(inner))
            case ast.Call(ast.Attribute(inner, "fillna")):
                return self.called(node, "fillna", self.value(inner, as_text or _is_text(node)))
            case ast.Call(ast.Attribute(inner, name)) if name in METHODS:
                return self.called(node, name, inner)
        raise self.not_allowed()

    def column(self, column: str, as_text: bool) -> Operand:
        table, missed = self.table, self.misses.get(column, False)
        if not as_text:
            numbers, words = table.try_numbers(column)
            if not (words & ~np.asarray(missed)).any():
                return Numbers(np.where(missed, np.nan, numbers))
        codes, texts = table.texts(column)
        return Labels(np.where(missed, len(texts), codes), [*texts, ""], column)

    def labels(self, node: ast.expr) -> Labels:
        return self.value(node, as_text=True).as_labels()

    def numbers(self, node: ast.expr) -> np.ndarray:
        return self.as_numbers(self.value(node))

    def as_numbers(self, operand: Operand) -> np.ndarray:
        numbers = numbers_in(operand)
        if isinstance(operand, Labels) and (words := np.isnan(numbers) & ~operand.blank).any():
            if operand.column:
                problem = f"{{cell}} is not a number, which {shown(self.expression)} needs."
                advice = "Correct it, leave it blank for a miss, or leave out the row with "
                self.table.refuse(
                    words, operand.column, f"{problem} {advice}", Option("where"), "."
                )
            raise self.error(f"{operand.texts[operand.codes[words.argmax()]]!r} is not a number")
        return numbers

    def truths(self, node: ast.expr) -> np.ndarray:
        values = self.numbers(node)
        if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise self.error("and, or and not need true or false, as in 'rt > 0.2'")
        return values if self.keep_blanks else np.nan_to_num(values)

    def decided(self, holds: np.ndarray, blank: np.ndarray) -> Numbers:
        """The result of a test. On a blank it is false, or blank itself."""
        return Numbers(np.where(blank, np.nan if self.keep_blanks else 0.0, holds), is_truth=True)

    def added(self, left: ast.expr, right: ast.expr) -> Operand:
        """The sum of numbers, or labels end to end."""
        as_text = _is_text(left) or _is_text(right)
        first, second = self.value(left, as_text), self.value(right, as_text)
        # A column of numbers with a stray word in it must stop, not be joined.
        if not as_text and not (_only_words(first) and _only_words(second)):
            return Numbers(self.as_numbers(first) + self.as_numbers(second))
        blank = np.zeros(len(self.table), bool)
        for node, operand in ((left, first), (right, second)):
            if _quoted(node) is None:
                blank |= operand.blank
        return operands.joined(first.as_labels(), second.as_labels(), blank)

    def chained(self, sides: Sequence[ast.expr], signs: Sequence[ast.cmpop]) -> Numbers:
        """A comparison, or several in a row as in 0 < rt < 2."""
        result = np.ones(len(self.table))
        for sign, (left, right) in zip(signs, itertools.pairwise(sides), strict=True):
            result = _logic(ast.And(), result, self.compared(left, sign, right).values)
        return Numbers(result, is_truth=True)

    def compared(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Numbers:
        if type(sign) in _ORDERS:
            return self.ordered(left, _ORDERS[type(sign)], right)
        if isinstance(sign, ast.Is | ast.IsNot) or _is_nothing(right):
            raise self.error("test for a blank with .isna(), and for a value with ==")
        is_listed = isinstance(sign, ast.In | ast.NotIn) or isinstance(right, ast.List | ast.Tuple)
        if is_listed or _quoted(right) is not None:
            same = self.call_isin(left, right)
        elif _quoted(left) is not None:
            same = self.call_isin(right, left)
        else:
            same = self.equal(left, right)
        return same if isinstance(sign, ast.Eq | ast.In) else Numbers(1 - same.values, True)

    def equal(self, left: ast.expr, right: ast.expr) -> Numbers:
        as_text = _is_text(left) or _is_text(right)
        first, second = self.value(left, as_text), self.value(right, as_text)
        same = np.zeros(len(self.table), bool)
        if not as_text:
            same |= numbers_in(first) == numbers_in(second)
        if as_text or (isinstance(first, Labels) and isinstance(second, Labels)):
            same |= operands.same_labels(first.as_labels(), second.as_labels(), self.key)
        return self.decided(same, first.blank | second.blank)

    def key(self, text: str) -> str:
        return text if text in self.apart else spelling_key(text)

    def ordered(self, left: ast.expr, test: np.ufunc, right: ast.expr) -> Numbers:
        if not (_is_text(left) or _is_text(right)):
            first, second = self.value(left), self.value(right)
            if not (_only_words(first) and _only_words(second)):
                holds = test(self.as_numbers(first), self.as_numbers(second))
                return self.decided(holds, first.blank | second.blank)
        else:
            first, second = self.labels(left), self.labels(right)
        blank = first.blank | second.blank
        one, other = first.as_labels(), second.as_labels()
        results = [
            test(one.each(rank.get, float), other.each(rank.get, float)) & ~blank
            for rank in _rankings([*one.texts, *other.texts])
        ]
        if any((result != results[0]).any() for result in results):
            raise self.error("its dates could have the day or the month first. Write 2024-01-31")
        return self.decided(results[0], blank)

    def called(self, call: ast.Call, name: str, subject: Operand | ast.expr) -> Operand:
        method: Callable[..., Operand] = getattr(self, f"call_{name}")
        keywords = {str(keyword.arg): keyword.value for keyword in call.keywords}
        try:
            inspect.signature(method).bind(subject, *call.args, **keywords)
        except TypeError:
            takes = listing(list(inspect.signature(method).parameters)[1:]) or "no arguments"
            raise self.error(f"{name} takes {takes}") from None
        return method(subject, *call.args, **keywords)

    def literal_number(self, node: ast.expr) -> float:
        match node:
            case ast.UnaryOp(ast.USub(), inner):
                return -self.literal_number(inner)
            case ast.UnaryOp(ast.UAdd(), inner):
                return self.literal_number(inner)
            case ast.Constant(int() | float() as number):
                if abs(number) > 1e308:
                    raise self.error("a number in it is too large")
                return float(number)
        raise self.error("a list or a setting holds only plain numbers and quoted labels")

    def literal_text(self, node: ast.expr) -> str:
        text = _quoted(node)
        if text is None:
            raise self.error("the text to look for must be in quotes")
        return text

    def literal_flag(self, node: ast.expr, default: bool) -> bool:
        return default if _is_nothing(node) else bool(self.literal_number(node))

    def call_isin(self, inner: ast.expr, values: ast.expr) -> Numbers:
        words = [text for item in _items(values) if (text := _quoted(item)) is not None]
        numbers = [self.literal_number(item) for item in _items(values) if _quoted(item) is None]
        operand = self.value(inner, as_text=bool(words))
        found, blank = np.zeros(len(self.table), bool), operand.blank
        if numbers:
            found |= np.isin(numbers_in(operand), numbers)
        if words:
            labels, keys = operand.as_labels(), set(map(self.key, words))
            if self.held_labels and isinstance(inner, ast.Name):
                self.check_held(inner.id, words)
            found |= labels.each(lambda text: self.key(text) in keys)
        return self.decided(found, blank & ~found)  # 'None' finds the cells that say None

    def check_held(self, column: str, words: Sequence[str]) -> None:
        texts = self.table.texts(column)[1]
        held = set(map(self.key, texts))
        for word in words:
            if not cells.is_miss(word) and self.key(word) not in held:
                what = f"cell in column {column!r} of {self.table.name} that holds"
                raise unknown(what, word[:200], filter(None, texts))

    def call_isna(self, inner: ast.expr) -> Numbers:
        if isinstance(inner, ast.Name):  # whatever else the column holds
            blank = self.table.blank(inner.id) | self.misses.get(inner.id, False)
        else:
            blank = self.value(inner).blank
        return Numbers(blank.astype(float), is_truth=True)

    def call_notna(self, inner: ast.expr) -> Numbers:
        return Numbers(1 - self.call_isna(inner).values, is_truth=True)

    def call_fillna(self, operand: Operand, value: ast.expr) -> Operand:
        return operands.filled(operand, self.value(value, isinstance(operand, Labels)))

    def call_between(
        self, inner: ast.expr, left: ast.expr, right: ast.expr, inclusive: ast.expr = _NOTHING
    ) -> Numbers:
        ends = "both" if _is_nothing(inclusive) else self.literal_text(inclusive)
        if ends not in ("both", "left", "right", "neither"):
            raise self.error("inclusive is 'both', 'left', 'right' or 'neither'")
        above = np.greater_equal if ends in ("both", "left") else np.greater
        below = np.less_equal if ends in ("both", "right") else np.less
        first, second = self.ordered(inner, above, left), self.ordered(inner, below, right)
        return Numbers(_logic(ast.And(), first.values, second.values), is_truth=True)

    def call_abs(self, inner: ast.expr) -> Numbers:
        return Numbers(np.abs(self.numbers(inner)))

    def call_clip(
        self, inner: ast.expr, lower: ast.expr = _NOTHING, upper: ast.expr = _NOTHING
    ) -> Numbers:
        low = -np.inf if _is_nothing(lower) else self.numbers(lower)
        high = np.inf if _is_nothing(upper) else self.numbers(upper)
        return Numbers(np.clip(self.numbers(inner), np.minimum(low, high), np.maximum(low, high)))

    def call_round(self, inner: ast.expr, decimals: ast.expr = _NOTHING) -> Numbers:
        places = 0.0 if _is_nothing(decimals) else self.literal_number(decimals)
        if not places.is_integer() or abs(places) > 15:
            raise self.error("round takes a whole number from -15 to 15")
        return Numbers(np.round(self.numbers(inner), int(places)))

    def call_lower(self, labels: Labels) -> Labels:
        return Labels(labels.codes, [text.lower() for text in labels.texts])

    def call_upper(self, labels: Labels) -> Labels:
        return Labels(labels.codes, [text.upper() for text in labels.texts])

    def call_startswith(self, labels: Labels, pat: ast.expr, na: ast.expr = _NOTHING) -> Numbers:
        starts = tuple(map(self.literal_text, _items(pat)))
        return self.searched(labels, labels.each(lambda text: text.startswith(starts)), na)

    def call_endswith(self, labels: Labels, pat: ast.expr, na: ast.expr = _NOTHING) -> Numbers:
        endings = tuple(map(self.literal_text, _items(pat)))
        return self.searched(labels, labels.each(lambda text: text.endswith(endings)), na)

    def call_contains(
        self,
        labels: Labels,
        pat: ast.expr,
        case: ast.expr = _NOTHING,
        *,
        na: ast.expr = _NOTHING,
        regex: ast.expr = _NOTHING,
    ) -> Numbers:
        # Arrow's patterns take linear time, where one of Python's may never end.
        search = pc.match_substring_regex if self.literal_flag(regex, True) else pc.match_substring
        pattern, ignore_case = self.literal_text(pat), not self.literal_flag(case, True)
        try:
            found = search(pa.array(labels.texts, pa.string()), pattern, ignore_case=ignore_case)
        except (pa.ArrowException, UnicodeError):
            raise self.error("its pattern cannot be read. For plain text add regex=False") from None
        return self.searched(labels, np.asarray(found)[labels.codes], na)

    def searched(self, labels: Labels, found: np.ndarray, na: ast.expr) -> Numbers:
        if _is_nothing(na):
            return self.decided(found, labels.blank)
        return Numbers(np.where(labels.blank, float(self.literal_flag(na, False)), found), True)


def _logic(word: ast.boolop, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One true part settles an `or`, and one false part an `and`, even beside a blank."""
    if isinstance(word, ast.Or):
        return np.where((first == 1) | (second == 1), 1.0, first + second)
    return np.where((first == 0) | (second == 0), 0.0, first * second)


def _only_words(operand: Operand) -> bool:
    return isinstance(operand, Labels) and bool(np.isnan(operand.numbers).all())


def _rankings(texts: Sequence[str]) -> list[Mapping[str, Any]]:
    """The ways to rank labels: as dates if they are, or else as in 2 < 10 and day2 < day10."""
    labels = [text for text in dict.fromkeys(texts) if not cells.is_miss(text)]
    if readings := date_readings(labels):
        return [dict(zip(labels, times, strict=True)) for times in readings.values()]
    numbers = [cells.number(label) for label in labels]
    if None not in numbers:
        return [dict(zip(labels, numbers, strict=True))]
    keys = cells.sorted_labels(list({spelling_key(label) for label in labels}))
    place = {key: i for i, key in enumerate(keys)}
    return [{label: place[spelling_key(label)] for label in labels}]
