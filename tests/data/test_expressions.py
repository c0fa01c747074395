"""Expressions, against plain Python on each row and against pandas."""

import numpy as np
import pandas as pd
import pytest
from plain_expressions import Maker, disagreement, is_refused_when_damaged, table_of

import kamin as km
from kamin.data.expressions import evaluate

ROWS = [
    {"id": "007", "cue": "a", "day": "day2", "date": "12/30/2017", "key": "None", "n": "1"},
    {"id": "7", "cue": "A", "day": "day10", "date": "01/02/2018", "key": "f", "n": "oops"},
]


def test_random_expressions_agree_with_plain_python():
    assert list(filter(None, map(disagreement, range(400)))) == []


def test_a_damaged_expression_gives_a_value_or_a_clear_error():
    assert 200 < sum(map(is_refused_when_damaged, range(400))) < 400


@pytest.mark.parametrize(
    "text",
    [
        "(side == 'left') == (a == 0)",
        "a > 0 & side != 'up' | a == -2",
        "-1 < a <= 2 and not side.str.startswith('l')",
        "(a - 1) % 2 + a // 2 * (side in ['left', 'up'])",
        "a.between(-1, 2, inclusive='neither')",
        "side == ['left', 'up']",
        "side + side",
    ],
)
def test_the_meaning_is_that_of_pandas(text):
    rows = Maker(0, strict=False).rows()
    frame = pd.DataFrame(rows).astype({"side": object})
    found = evaluate(table_of(rows, as_text=True), text)[0]
    assert list(found) == list(frame.eval(text, engine="python"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id == '007'", [True, False]),
        ("id == 7", [True, True]),
        ("cue == 'a'", [True, True]),
        ("(cue == 'a') + 2 * (cue == 'A')", [1, 2]),
        ("day < 'day3'", [True, False]),
        ("date < '2018-01-01'", [True, False]),
        ("key == 'None'", [True, False]),
        ("(id > 0) + (id > 1)", [2, 2]),
        ("n == 1", [True, False]),
        ("cue + day", ["aday2", "Aday10"]),
    ],
)
def test_labels_and_numbers(text, expected):
    assert list(evaluate(table_of(ROWS, as_text=True), text, keep_blanks=True)[0]) == expected


@pytest.mark.parametrize("text", ["n + 1", "n + n", "n > 0"])
def test_a_word_among_numbers_is_pointed_out(text):
    with pytest.raises(km.InputError, match=r"row 2, column 'n': 'oops' is not a number"):
        evaluate(table_of(ROWS, as_text=True), text)


HUGE = {
    "power": "'a' * 10**9",
    "repeat": "'a' * 1000000000",
    "list": "[1] * 1000000000",
    "format": "'%1000000000d' % 1",
    "shift": "1 << 1000000000",
    "digits": "9" * 5000,
    "brackets": "(" * 5000 + "id" + ")" * 5000,
    "signs": "-" * 50_000 + "id",
    "sum": "id" + " + id" * 10_000,
    "methods": "id" + ".abs()" * 1000,
    "chains": "(0 < " * 40 + "id" + " < 9)" * 40,
    "length": "id or " * 10**6 + "id",
    "places": "id.round(1000000000000000000000)",
}


@pytest.mark.parametrize("name", HUGE)
def test_a_huge_expression_is_refused_in_a_few_lines(name):
    with pytest.raises(km.InputError) as error:
        evaluate(table_of(ROWS, as_text=True), HUGE[name])
    assert len(str(error.value)) < 600


def test_a_pattern_that_would_backtrack_for_ever_ends():
    table = table_of([{"word": "a" * 60 + "b"}], as_text=True)
    assert not np.any(evaluate(table, "word.str.contains('^(a+)+$')")[0])
