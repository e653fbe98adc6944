"""Operators that are formulas keep double precision, against NumPy."""

import numpy as np

from .single_node import assert_cases_pass, node, write_data_set

SMALL = np.array([1e-200, -3e-17, 1e-9, -0.03, 0.15, -0.6, 0.99])
LARGE = np.array([1.000001, 2.5, 40, 3e9, 1e200])
SPECIAL = np.array([1e300, -1e300, np.inf, -np.inf, np.nan, 5e-324])


def like(function):
    return lambda case, feeds: write_data_set(case, feeds, [function(*feeds.values())], {"rtol": 1e-12, "atol": 0})


CASES = {
    "Acos": node("Acos", SMALL, expect=like(np.arccos)),
    "Asinh": node("Asinh", np.append(SMALL, -LARGE), expect=like(np.arcsinh)),
    "Atanh": node("Atanh", SMALL, expect=like(np.arctanh)),
    "Sinh": node("Sinh", np.append(SMALL, 700), expect=like(np.sinh)),
    "IsInf": node("IsInf", SPECIAL, expect=like(np.isneginf), detect_positive=0),
    "IsNaN": node("IsNaN", SPECIAL, expect=like(np.isnan)),
}


def test_float64_functions(weft, tmp_path):
    assert_cases_pass(weft, CASES, tmp_path)
