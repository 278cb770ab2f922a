"""Checking formulas that move data: finding their shapes, and judging their indices."""

import numpy as np
import pytest

import tilewright as tw
from tilewright import lang
from tilewright.verify.columns import graph_of
from tilewright.verify.judge.precision import Evaluation


@tw.operator
def scaled_lookup(x, scale, index, *, groups):
    rows = lang.index_select(x * scale[:, None], 0, index)
    return lang.cumsum(lang.unflatten(rows, 0, (groups, -1)), 1)


def test_shapes_attributes_and_indices_are_found():
    result = tw.check(scaled_lookup, on="cpu", dtypes=["float32"], max_elements=20_000)
    assert result.counts["passed"] > 30
    assert not any("index" in reason for reason in result.skipped)


@tw.operator(examples=[[(5, 4, 7), (4,), {"order": order}] for order in [(2, 0, 1), (0, 2, 1)]])
def permuted(x, scale, *, order):
    return lang.permute(x * scale[:, None], order)


def test_cases_grow_from_examples():
    seen = set()

    def reference(x, scale, order):
        seen.add((x.shape, order))
        return (x * scale[:, None]).transpose(order)

    tw.check(permuted, against=reference, on="cpu", dtypes=["float32"], max_elements=6000)
    assert {order for _, order in seen} == {(2, 0, 1), (0, 2, 1)}
    assert {(0, 4, 7), (184, 4, 7), (5, 4, 65)} <= {shape for shape, _ in seen}


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (3, "no list of calls"),
        ([(2, 3)], r"examples\[0\] is \(2, 3\); give a shape for each of x"),
        ([[np.ones(3)]], "give a shape"),
        ([[(2,), {"dims": 0}]], "no attribute 'dims'; its attributes are dim"),
    ],
)
def test_a_malformed_example_is_refused(examples, message):
    with pytest.raises(TypeError, match=message):
        tw.operator(lambda x, *, dim: lang.flip(x, dim), examples=examples)


@pytest.mark.parametrize("op", [tw.fast_gelu, scaled_lookup, permuted], ids=repr)
def test_cases_of_values_are_cut_to_the_elements_asked_for(op):
    result = tw.check(op, on="cpu", dtypes=["float32"], only="zeros", max_elements=300)
    assert result.counts["passed"] == 1


def test_a_wrong_view_fails():
    shifted = tw.operator(lambda x: lang.flip(x, -1)[..., 1:])
    result = tw.check(shifted, np.float32([[1, 2, 4]]), against=lambda x: x[:, 1:], strict=False)
    assert (result.failures[0].mismatch.actual, result.failures[0].mismatch.expected) == (1, 4)


NEAR = np.nextafter(np.float32(0.5), 1)


@pytest.mark.parametrize(
    ("order", "certain"),
    [
        (lambda y: lang.argmax(y, 0, True), [False]),
        (lambda y: lang.argmin(y, 0, True), [True]),
        (lambda y: lang.sort(y).indices, [True, True, False, False]),
        (lambda y: lang.topk(y, 3).indices, [False, False, True]),
        (lambda y: lang.cummax(y, 0).indices, [True, True, False, False]),
        (lambda y: lang.cummin(y, 0).indices, [True] * 4),
    ],
)
def test_an_index_is_uncertain_only_between_computed_values_that_nearly_tie(order, certain):
    x = np.float32([0.25, 0.5, NEAR, -1])
    for formula, wanted in (lambda x: order(lang.exp(x)), certain), (order, [True] * len(certain)):
        graph = graph_of(tw.operator(formula), [x], {})
        ((low, high, _),) = Evaluation(graph, [x], {}).intervals()
        assert (low == high).tolist() == wanted
