"""Random expressions, each with a function that works it out on one row in plain Python.

The text and the function are built side by side, so no parser is shared with kamin. A blank is
None. `strict` is the rule of `--column`, under which a test of a blank is blank.
"""

import operator
import random
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

import kamin as km
from kamin.data.expressions import evaluate
from kamin.io.read_table import read_table

CELLS = {
    "a": [-2, -1, 0, 1, 2, 3],
    "key.rt": [0, 0.25, 1, 1.5, None],
    "gain (p)": [-1, 0, 2, 10, None],
    "side": ["left", "right", "up"],
    "key": ["left", "right", "space", None],
    "mixed": ["left", "up", 0, 1, 2, None],
}
NUMBERS, WORDS = ["a", "key.rt", "gain (p)"], ["side", "key"]
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
SHARES = {"/": operator.truediv, "//": operator.floordiv, "%": operator.mod}
SCRAPS = [
    *"()[]'\"`.,+-*/%<>&|~=@\\: \n\0", "==", "**", "a", "side", "mixed", "1", "9" * 400, "1e999",
    "'left'", "''", "'\\ud800'", "None", "True", " in ", " not ", " is ", " if ", "lambda", "b'a'",
    "2j", ".str", ".contains(", ".isin(", ".round(", ".fillna(", ".clip(", ".between(", "na=", "()",
]  # fmt: skip


class Part(NamedTuple):
    text: str
    on: Callable[[dict], object]


class Maker:
    def __init__(self, seed, strict):
        self.random, self.strict = random.Random(seed), strict

    def rows(self, count=25):
        choose = self.random.choice
        return [{name: choose(cells) for name, cells in CELLS.items()} for _ in range(count)]

    def column(self, names):
        name = self.random.choice(names)
        return Part(f"`{name}`" if " " in name else name, lambda row: row[name])

    def constant(self, values):
        value = self.random.choice(values)
        return Part(f"({value!r})", lambda row: value)

    def combined(self, text, function, *parts, on_blank=None):
        def on(row):
            values = [part.on(row) for part in parts]
            return on_blank if None in values else function(*values)

        return Part(f"({text.format(*(part.text for part in parts))})", on)

    def test(self, text, function, *parts, on_blank=False):
        return self.combined(text, function, *parts, on_blank=None if self.strict else on_blank)

    def filled(self, part, filler):
        def on(row):
            return filler.on(row) if part.on(row) is None else part.on(row)

        return Part(f"{part.text}.fillna({filler.text})", on)

    def number(self, depth):
        way = self.random.randrange(9) if depth else 0
        if way == 0:
            return self.column(NUMBERS)
        if way == 1:
            return self.combined("{} * 1", int, self.truth(depth - 1))
        inner = self.number(depth - 1)
        if way in (2, 3):
            sign = self.random.choice(list(SUMS))
            return self.combined(f"{{}} {sign} {{}}", SUMS[sign], inner, self.number(depth - 1))
        if way == 4:
            sign = self.random.choice(list(SHARES))
            return self.combined(f"{{}} {sign} {{}}", SHARES[sign], inner, self.constant([2, -4]))
        if way == 5:
            return self.filled(inner, self.number(depth - 1))
        if way == 6:
            return self.combined("-{}.abs()", lambda x: -abs(x), inner)
        if way == 7:
            return self.combined("{}.round()", round, inner)
        return self.combined("{}.clip(-1, upper=2)", lambda x: min(max(x, -1), 2), inner)

    def word(self):
        column, way = self.column(WORDS), self.random.randrange(4)
        if way == 0:
            return self.filled(column, self.constant(["up"]))
        if way == 1:
            return self.combined("{}.str.upper().str.lower()", str, column)
        return column

    def truth(self, depth):
        way = self.random.randrange(12 if depth else 8)
        below = max(depth - 1, 0)
        if way == 0:
            sign = self.random.choice(list(ORDERS))
            sides = self.number(below), self.number(below)
            return self.test(f"{{}} {sign} {{}}", ORDERS[sign], *sides)
        if way == 1:
            return self.equality(self.number(below), self.constant([0, 1, -1, 0.25]))
        if way == 2:
            return self.equality(self.word(), self.constant(["left", "up", "none such"]))
        if way == 3:
            others = [self.word(), self.number(below), self.constant(["left", 1])]
            return self.equality(self.column(["mixed", "key"]), self.random.choice(others))
        if way == 4:
            items = self.random.sample(["left", "up", 0, 1, -1], 2)
            text = self.random.choice([f"{{}} in {items}", f"{{}}.isin({items})"])
            return self.test(text, items.__contains__, self.column(list(CELLS)))
        if way == 5:
            inner = self.random.choice([self.column(list(CELLS)), self.number(below)])
            return Part(f"{inner.text}.isna()", lambda row: inner.on(row) is None)
        if way == 6:
            text = self.random.choice(["0 <= {} <= 2", "{}.between(0, 2)"])
            return self.test(text, lambda x: 0 <= x <= 2, self.number(below))
        if way == 7:
            text = self.random.choice(["{}.str.endswith('t')", "{}.str.contains('ft|gh')"])
            return self.test(text, lambda word: word[-1] == "t", self.word())
        if way == 8:
            text = self.random.choice(["not {}", "~{}"])
            return self.combined(text, operator.not_, self.truth(below))
        if way == 9:
            return self.equality(self.truth(below), self.truth(below))
        return self.logic(self.truth(below), self.truth(below))

    def equality(self, *sides):
        sides = self.random.sample(sides, 2)
        if self.random.random() < 0.5:
            return self.test("{} == {}", operator.eq, *sides)
        return self.test("{} != {}", operator.ne, *sides, on_blank=True)

    def logic(self, first, second):
        word = self.random.choice(["and", "&", "or", "|"])
        settling = word in ("or", "|")

        def on(row):
            values = [first.on(row), second.on(row)]
            if settling in values:
                return settling
            return None if None in values else not settling

        return Part(f"({first.text} {word} {second.text})", on)


def table_of(rows, as_text):
    """The rows with their own types, or as text, as a file gives them."""
    frame = pd.DataFrame(rows)
    return read_table(frame.astype("string") if as_text else frame, (), {})


def disagreement(seed):
    """The seed's expression, if kamin and plain Python differ on it."""
    maker = Maker(seed, strict=seed % 2 == 1)
    rows, depth = maker.rows(), maker.random.randrange(5)
    part = maker.truth(depth) if seed % 3 else maker.number(depth)
    found = evaluate(table_of(rows, seed % 4 < 2), part.text, keep_blanks=maker.strict)[0]
    found = [None if pd.isna(value) else value for value in found]
    return None if found == [part.on(row) for row in rows] else part.text


def is_refused_when_damaged(seed):
    """Whether a damaged expression gives an InputError. Any other exception passes through."""
    maker = Maker(seed, strict=seed % 2 == 1)
    text = maker.truth(2).text
    for _ in range(maker.random.randint(1, 2)):
        at = maker.random.randrange(len(text))
        text = text[:at] + maker.random.choice(SCRAPS) + text[at + maker.random.randrange(3) :]
    try:
        evaluate(table_of(maker.rows(5), as_text=True), text, maker.strict, seed % 3 == 0)
    except km.InputError:
        return True
    return False
