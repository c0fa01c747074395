"""Every function that a formula may call, against least squares; and labels that must stop."""

import numpy as np
import pandas as pd
import pytest
from conftest import _shared
from measured import Measured, measurements
from scipy.interpolate import BSpline, CubicSpline

import kamin as km
from kamin.parameters.formula_terms import FUNCTIONS

GENERATOR = np.random.default_rng(0)
AGE = GENERATOR.uniform(20, 60, 24).round(1)
GROUP = np.resize(["bip", "ctl", "scz"], 24)
Y = 0.05 * AGE + (GROUP == "scz") + GENERATOR.normal(size=24)
TRIALS = measurements(Y, 1e-4, age=AGE, group=GROUP)
STANDARD = (AGE - AGE.mean()) / AGE.std()
ENDS = AGE.min(), AGE.max()
KNOTS = [ENDS[0], 35, 45, ENDS[1]]


def coded(*rows):
    """The columns of a coding, from its row for each group."""
    return np.array(rows, float)[np.arange(24) % 3]


FROM_CONTROLS = coded([1, 0], [0, 0], [0, 1])
SUM = coded([1, 0], [0, 1], [-1, -1])
HELMERT = coded([-1, -1], [1, -1], [0, 2])
STEPS = coded([-2, -1], [1, -1], [1, 2]) / 3
COLUMNS = {
    "log(age)": np.log(AGE),
    "log2(age)": np.log2(AGE),
    "log10(age)": np.log10(AGE),
    "log1p(age)": np.log(1 + AGE),
    "exp(age / 30)": np.exp(AGE / 30),
    "sqrt(age)": AGE**0.5,
    "np.sqrt(age)": AGE**0.5,
    "abs(age - 40)": abs(AGE - 40),
    "where(age > 40, age, 0)": AGE * (AGE > 40),
    "where(age > 40, 'over', 'under')": AGE <= 40,
    "clip(age, 30, 50)": np.minimum(np.maximum(AGE, 30), 50),
    "age.clip(30, 50)": np.minimum(np.maximum(AGE, 30), 50),
    "isin(group, ['bip', 'scz'])": GROUP != "ctl",
    "group.isin(['bip', 'scz'])": GROUP != "ctl",
    "I(age**2)": AGE**2,
    "center(age)": AGE - AGE.mean(),
    "scale(age)": STANDARD * (23 / 24) ** 0.5,
    "standardize(age)": STANDARD,
    "poly(age, 1)": STANDARD / 24**0.5,
    "bs(age, df=3)": BSpline.design_matrix(AGE, np.repeat(ENDS, 4), 3).toarray()[:, 1:],
    "C(group, levels=['ctl', 'bip', 'scz'])": FROM_CONTROLS,
    "C(group, contr.treatment('ctl'))": FROM_CONTROLS,
    "C(group, treatment('ctl'))": FROM_CONTROLS,
    "C(group, Treatment('ctl'))": FROM_CONTROLS,
    "C(group, contr.sum)": SUM,
    "C(group, sum())": SUM,
    "C(group, Sum)": SUM,
    "C(group, helmert())": HELMERT,
    "C(group, Helmert)": HELMERT,
    "C(group, diff())": STEPS,
    "C(group, Diff)": STEPS,
    "C(group, Poly)": coded([-1, 1], [0, -2], [1, 1]) / [2**0.5, 6**0.5],
}
# A spline's coefficients depend on its basis, but what it leaves unexplained does not.
SPLINES = {
    "cr(age, knots=[35, 45])": CubicSpline(KNOTS, np.eye(4), bc_type="natural"),
    "cc(age, knots=[35, 45])": CubicSpline(KNOTS, np.eye(3)[[0, 1, 2, 0]], bc_type="periodic"),
}


def fit(term):
    return km.fit(Measured, TRIALS, formula=f"x ~ {term}", validate=False)


def test_no_function_is_left_untested():
    terms = " ".join([*COLUMNS, *SPLINES])
    assert [name for name in FUNCTIONS if f"{name}(" not in terms and f"{name})" not in terms] == []


@pytest.mark.parametrize("term", COLUMNS)
def test_a_function_gives_the_least_squares_fit_of_its_columns(term):
    expected = np.linalg.lstsq(np.column_stack([np.ones(24), COLUMNS[term]]), Y)[0]
    assert list(fit(term).group.estimate[: len(expected)]) == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("term", SPLINES)
def test_a_spline_leaves_the_residuals_of_scipys(term):
    basis = SPLINES[term](AGE)
    residuals = Y - basis @ np.linalg.lstsq(basis, Y)[0]
    found = fit(term).group.set_index("term").estimate["link_sd"]
    assert found == pytest.approx(residuals.std(), abs=5e-3)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("C(group, levels=['ctl', 'scz'])", "leaves out 'bip'"),
        ("age:C(group, Sum, levels=['ctl', 'scz'])", "leaves out 'bip'"),
        ("C(group, levels=['mdd', 'bip', 'ctl', 'scz'])", "Nobody has the label 'mdd'"),
        ("C(group, levels=['ctl', 'ctl', 'bip', 'scz'])", "unique"),
        ("C(group, contr.treatment('control'))", "Nobody has the label 'control'.*'ctl'"),
        ("C(group, Treatment(reference='control'))", "Nobody has the label 'control'"),
        ("isin(group, ['bip', 'sz'])", "Nobody has the label 'sz'"),
        ("I((group == 'bip') + (group == 'sz'))", "Nobody has the label 'sz'"),
        ("I(age / age.sum())", "cannot compute"),
    ],
)
def test_labels_that_are_not_those_of_the_subjects_stop(term, message):
    with pytest.raises(km.InputError, match=message):
        fit(term)


def test_a_third_group_is_not_pooled_with_the_controls():
    table = pd.read_csv(_shared("faults/plain") / "three_groups.csv")
    with pytest.raises(km.InputError, match="leaves out"):
        km.fit("delta", table, formula="alpha ~ C(group, levels=['ctl','scz'])")
