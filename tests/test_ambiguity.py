"""A table with two readings stops, and every option that the message offers really works."""

import re
import shlex

import numpy as np
import plain
import pytest

import kamin as km

T = plain.study(2, 60)
LATE, ODD = T.trial > 30, T.trial % 2 == 1
BY_HALF = plain.total(T, by=["subject", LATE])
BY_PARITY = plain.total(T, by=["subject", ODD])
WHOLE = plain.total(T)
SETS = T.assign(choice=T.choice + 2 * LATE + 1)

# Each case: the table, and the values that the offered options must give, in order.
CASES = {
    "two outcomes": (T.assign(reward=T.outcome * 2), [WHOLE, plain.total(T, beta=4)]),
    "unnamed subject": (
        T.rename(columns={"subject": "code"}).drop(columns="trial"),
        [WHOLE, plain.total(T.assign(subject=1))],
    ),
    "blocks": (T.assign(block=LATE + 0), [BY_HALF, WHOLE]),
    "repeated trials": (T.assign(block=LATE + 0, trial=(T.trial - 1) % 30), [BY_HALF, WHOLE]),
    "practice": (T.assign(phase=np.where(LATE, "task", "Practice")), [plain.total(T[LATE]), WHOLE]),
    "practice flag": (T.assign(is_practice=~LATE), [plain.total(T[LATE]), WHOLE]),
    "condition": (T.assign(condition=ODD + 0), [BY_PARITY, WHOLE]),
    "markup": (T.assign(stimulus=np.where(ODD, "<b>a</b>", "<b>b</b>")), [BY_PARITY, WHOLE]),
    "rare stimuli": (T.assign(stimulus=T.trial), [-120 * np.log(2), WHOLE]),
    "miss code": (
        T.assign(
            choice=T.choice.where(T.trial != 60, 999), outcome=T.outcome.where(T.trial != 60, 0)
        ),
        [
            plain.total(T[T.trial != 60]),
            plain.total(T.assign(choice=T.choice.where(T.trial != 60, 2))),
        ],
    ),
    "swapped pictures": (
        T.assign(
            choice=((T.choice ^ ODD) + 0).map({0: "f", 1: "j"}),
            left=np.where(ODD, "owl", "cup"),
            right=np.where(ODD, "cup", "owl"),
        ),
        [WHOLE, plain.total(T.assign(choice=(T.choice ^ ODD) + 0))],
    ),
    "separate sets": (
        SETS.assign(session=LATE + 0),
        [BY_HALF, plain.total(SETS.eval("choice = choice - 1"), by=["subject", LATE])],
    ),
    "sets of one stimulus": (
        SETS.assign(stimulus=LATE + 0),
        [BY_HALF, plain.total(SETS.eval("choice = choice - 1"), by=["subject", LATE])],
    ),
}


def offered_readings(message):
    for flag, text in re.findall(r'--(column|where|missing|options)[ =]("[^"]+"|[\w=]+)', message):
        (text,) = shlex.split(text)
        yield {"columns": dict([text.split("=", 1)])} if flag == "column" else {flag: text}


@pytest.mark.parametrize("case", CASES)
def test_each_offered_option_gives_its_reading(case):
    table, expected = CASES[case]
    with pytest.raises(km.InputError) as stop:
        km.replay("delta", table)
    totals = [
        km.replay("delta", table, set={"beta": 2}, **reading).log_lik.sum()
        for reading in offered_readings(str(stop.value))
    ]
    assert totals == pytest.approx(expected)


def test_many_blanks_are_misses_or_no_go_responses():
    table = T.assign(choice=T.choice.map({1: "space"}))
    with pytest.raises(km.InputError, match="no-go") as stop:
        km.replay("delta", table)
    no_go = list(offered_readings(str(stop.value)))[1]
    assert km.replay("delta", table, set={"beta": 2}, **no_go).log_lik.sum() == pytest.approx(WHOLE)


def test_a_stray_key_is_not_a_third_option():
    table = T.assign(choice=T.choice.map({0: "f", 1: "j"}).where(T.index != 7, "k"))
    with pytest.raises(km.InputError, match=r"choice k fills 1 row \(first: the table, row 8\)"):
        km.replay("delta", table)


def test_ordinary_extra_columns_raise_no_doubt():
    table = T.assign(
        condition=T.subject,
        id=T.subject + "x",
        p_left=np.where(LATE, 0.8, 0.2),
        p_right=np.where(LATE, 0.2, 0.8),
    )
    assert km.replay("delta", table, set={"beta": 2}).log_lik.sum() == pytest.approx(WHOLE)
