"""`check` on integers, masks, mixed dtypes, optional tensors and results in place."""

import json

import numpy as np
import pytest

import tilewright as tw
from tilewright import lang
from tilewright.verify.cases.generate import generate
from tilewright.verify.cases.options import CaseOptions
from tilewright.verify.judge.comparison import Comparison
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.subject import Subject


def cases_of(formula):
    return generate(Comparison.of(Subject.of(tw.operator(formula)), None, Rule()), CaseOptions())


def columns(cases):
    return {tuple(each and each.dtype.name for each in case.inputs) for case in cases}


def test_cases_have_masks_mixed_dtypes_and_optional_tensors():
    def formula(x, keep, bits, bias=None):
        y = lang.where(keep, x, bits >> 1)
        return y if bias is None else y + bias

    assert columns(cases_of(formula)) >= {
        ("float16", "bool", "int32", "float16"),
        ("float16", "bool", "int32", "float32"),
        ("float16", "uint8", "uint8", "float16"),
        ("bfloat16", "bool", "int32", None),
        ("int64", "bool", "int64", "int64"),
    }


def test_no_name_has_a_comma_at_which_the_command_line_would_split_it():
    names = {case.name for case in cases_of(lambda x, a=None, b=None: x if a is None else x + a)}
    assert {"both signs as float16/float32/float32", "both signs without a/b"} <= names
    assert not any("," in name for name in names)


def test_integer_cases_meet_the_extremes():
    cases = cases_of(lambda a, b, *, n=1: (a // b) << n)
    assert {("int8", "int8"), ("int8", "int64"), ("uint8", "int8")} <= columns(cases)
    assert {0, 64} <= {case.attributes.get("n") for case in cases}
    a, b = next(c for c in cases if (c.name, c.dtype) == ("special values", "int64")).tensors()
    assert {(-(2**63), -1), (2**63 - 1, 0)} <= set(zip(a.tolist(), b.tolist(), strict=True))
    assert 2**53 + 1 in a.tolist()


def test_an_integer_that_went_through_a_float_fails():
    lossy = tw.operator(lambda a: lang.cast(lang.cast(a >> 1, "float64"), "int64"))
    options = {"on": "cpu", "dtypes": ["int64"], "shapes": [(500,)], "strict": False}
    result = tw.check(lossy, against=lambda a: a >> 1, **options)
    mismatch = result.failures[0].mismatch
    assert mismatch.expected == mismatch.inputs["a"] >> 1 != mismatch.actual


@pytest.mark.parametrize("against", [None, lambda x: np.floor(x * 0.1 * 10).astype(np.int32)])
def test_an_integer_from_floats_may_be_that_of_a_neighbour(against):
    op = tw.operator(lambda x: lang.cast(lang.floor(x * 0.1 * 10 * (1 / 3) * 3), "int32"))
    x = np.arange(-2000, 2000, dtype=np.float32) / 4
    assert (op(x) != np.floor(x)).any()
    assert tw.check(op, x, against=against, on="cpu").passed


def test_a_wrong_tie_is_not_excused_as_a_neighbour():
    op = tw.operator(lambda x: lang.cast(lang.round_away(x), "int32"))
    x = np.float32([0.5, 1.2])
    assert not tw.check(op, x, against=lambda x: np.rint(x).astype(int), strict=False).passed


def test_inputs_that_take_results_are_copied():
    op, x = tw.operator(lambda x, y=None: x + 1, outputs=("x",)), np.float32([1, 2])
    assert tw.check(op, x, against=lambda x, y: x + 1).counts["passed"] == 2
    assert x.tolist() == [1, 2]


def test_a_case_file_may_leave_out_optional_tensors(tmp_path):
    seen, path = [], tmp_path / "cases.jsonl"
    rows = [{"shapes": s, "dtypes": ["float32"] * len(s)} for s in ([[2]], [[2], None, [2]])]
    path.write_text("\n".join(json.dumps({"op": "f"} | row) for row in rows))

    def reference(x, w, b):
        seen.append((w is None, b is None))
        return x if b is None else x + b

    op = tw.operator(lambda x, w=None, b=None: x if b is None else x + b)
    assert tw.check(op, cases=path, against=reference, on="cpu").passed
    assert seen == [(True, True), (True, False)]
