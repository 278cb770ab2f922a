"""What formulas with views trace, refuse and give as dtypes, and how they are saved."""

import re

import numpy as np
import pytest
import torch

import tilewright as tw
from tilewright import lang
from tilewright.errors import DTypeError, FormulaError, ShapeError

X = np.arange(12, dtype=np.float32).reshape(3, 4)
INDEX = np.array([[0, 2]])


def counted(formula):
    traces = []

    def counting(x, *, k=1):
        traces.append(x.ndim)
        return formula(x, k)

    return tw.operator(counting), traces


def test_sizes_and_integer_attributes_are_not_traced_again():
    op, traces = counted(lambda x, k: lang.topk(x[..., k : x.shape[-1] - 1], k).values)
    assert op(X).tolist() == [[2], [6], [10]]
    assert op(X.reshape(2, 6), k=2).tolist() == [[4, 3], [10, 9]]
    assert op(X[0]).tolist() == [2]
    assert traces == [2, 1]


def test_a_size_that_python_reads_is_traced_for_each_value():
    op, traces = counted(lambda x, k: sum(x[row] for row in range(x.shape[0])))
    assert [op(x).tolist() for x in (X, X[:2], X[:, :1])] == [[12, 15, 18, 21], [4, 6, 8, 10], [12]]
    assert len(traces) == 2
    outer = tw.operator(lambda x: op(lang.cat([x, x])))
    assert [outer(x).tolist() for x in (X[:1], X[:2])] == [[0, 2, 4, 6], [8, 12, 16, 20]]


def test_a_rank_may_depend_on_attributes():
    op = tw.operator(lambda x, *, dim, keepdim: lang.unsqueeze(lang.sum(x, dim, keepdim), -1))
    shapes = [op(X, dim=d, keepdim=k).shape for d, k in ((0, False), (0, True), (None, False))]
    assert shapes == [(4, 1), (1, 4, 1), (1,)]


def test_negative_steps_are_numpys():
    for key in np.s_[::-1], np.s_[:, 2::-2], np.s_[-1:0:-1, -9::-1], np.s_[7:-9:-2]:
        np.testing.assert_array_equal(tw.operator(lambda x: x[key])(X), X[key])  # noqa: B023


@pytest.mark.parametrize(
    ("formula", "dtype"),
    [
        (lambda x, i: lang.cast(x, "int8")[1:], "int8"),
        (lambda x, i: lang.pad(lang.cast(x, "float32"), (1, 1), value=2), "float32"),
        (lambda x, i: lang.pad(x > 3, (1, 1)), "float16"),
        (lambda x, i: lang.gather(x, 0, i), "float16"),
        (lambda x, i: lang.argmax(x, 0) + 1, "int64"),
        (lambda x, i: lang.cumsum(x > 0, 0), "float16"),
        (lambda x, i: lang.zeros(2, dtype="int32"), "int32"),
    ],
)
def test_dtypes_beside_a_float(formula, dtype):
    assert tw.operator(formula)(X.astype(np.float16), INDEX).dtype == dtype


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64"])
def test_without_a_float_dtypes_and_values_are_pytorchs(dtype):
    def formula(t, x, i):
        taken = t.gather(x, 0, i)
        return t.cat([x, x]), taken, t.scatter(x, 0, i, taken), t.cumsum(x, 1), t.cummax(x, 1)[0]

    x, index = torch.tensor(X % 3).to(getattr(torch, dtype)), torch.tensor(INDEX)
    found = tw.operator(lambda x, i: formula(lang, x, i))(x, index)
    torch.testing.assert_close(found, formula(torch, x, index))


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        (lambda x: lang.reshape(x, (5, -1)), ShapeError, r"\(3, 4\) cannot be viewed as \(5, -1\)"),
        (lambda x: lang.reshape(x, (x.shape[0] / 3, 12)), ShapeError, "divide sizes with //"),
        (lambda x: lang.unflatten(x, 1, (0, -1)), ShapeError, "divides the size 4 by 0"),
        (lambda x: x[3], ShapeError, r"axis 0 of shape \(3, 4\) does not have 1 .* position 3"),
        (lambda x: x[0, 0, 0], ShapeError, "rank 2 is given 3 indices"),
        (lambda x: lang.cat([x, x[1:]], 1), ShapeError, "cannot be joined along axis 1"),
        (lambda x: lang.expand(x, 6, 4), ShapeError, "only a size of 1 can grow"),
        (lambda x: lang.permute(x, 0, 0), ShapeError, "name each once"),
        (lambda x: lang.split(x, [1, 1]), ShapeError, "add up to the axis"),
        (lambda x: lang.split(x, -2), FormulaError, "is given the size -2"),
        (lambda x: lang.topk(x, 5), ShapeError, "k is 5, but axis 1 has 4"),
        (lambda x: lang.argmax(x[:0], 0), ShapeError, "has no element to return"),
        (lambda x: lang.unfold(x, 1, 5, 1), ShapeError, "a window of 5 does not fit"),
        (lambda x: lang.pad(x, (4, 0), "reflect"), ShapeError, "does not have 4"),
        (lambda x: lang.sort(x, 2), ShapeError, "axis 2 does not exist"),
        (lambda x: x[(None,) * 7], ShapeError, "above the limit of 8"),
        (lambda x: lang.gather(x, 0, x), DTypeError, "does not take float32 as an index"),
        (lambda x: x[x > 0], FormulaError, "for a mask use lang.where"),
        (lambda x: lang.cat(x), FormulaError, "no list of tensors"),
        (lambda x: lang.reshape(x, lang.argmax(x)), FormulaError, "a size is a tensor"),
        (lambda x: x.view(-1), FormulaError, r"lang\.reshape"),
    ],
)
def test_what_does_not_fit_is_refused(formula, error, message):
    with pytest.raises(error, match=message):
        tw.operator(formula)(X)


@tw.operator
def pairs(x):
    lang.require(x.shape[-1] % 2 == 0, "make the last axis even")
    return lang.sum(lang.unflatten(lang.transpose(x, 0, 1), 0, (-1, 2)), 1) / x.shape[0]


def test_a_saved_program_keeps_its_sizes_free_and_its_requirements(tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            return pairs(x)

    sizes = {"x": {0: torch.export.Dim.DYNAMIC}}
    program = torch.export.export(Model(), (torch.ones(3, 4),), dynamic_shapes=sizes)
    torch.export.save(program, tmp_path / "saved.pt2")
    x = torch.arange(20.0).reshape(5, 4)
    found = torch.export.load(tmp_path / "saved.pt2").module()(x)
    torch.testing.assert_close(found, (x[:, ::2] + x[:, 1::2]).T / 5)
    with pytest.raises(ShapeError, match=r"x of shape \(5, 3\) cannot be used; make the last axis"):
        pairs(x[:, :3].requires_grad_())


def test_a_named_gradient_may_have_views():
    op = tw.operator(lambda x: x[1:], grad=lambda dy, x: lang.cat([x[:1], dy[: x.shape[0] - 1]]))
    x = torch.tensor([[5.0], [6.0]], requires_grad=True)
    op(x).sum().backward()
    assert x.grad.tolist() == [[5], [1]]


def test_the_result_of_an_operator_with_a_named_gradient_can_be_measured():
    inner = tw.operator(lambda x: lang.sum(x, 1, True), grad=lambda dy, x: 2 * dy + 0 * x)
    x = torch.ones(2, 3, requires_grad=True)
    y = tw.operator(lambda x: lang.squeeze(inner(x)) * inner(x).shape[0])(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.unique().tolist()) == ([6, 6], [4])


def test_the_gradient_of_a_formula_that_reads_the_dtype_of_a_gather():
    op = tw.operator(lambda x, i: lang.cast(taken := lang.gather(x, 0, i), taken.dtype))
    dx, _ = tw.grad(op)(np.ones(3, np.float32), X[0], np.array([1, 1, 3]))
    assert dx.tolist() == [0, 2, 0, 1]


def halves_multiplied(x):
    a, b = lang.split(x, 2, -1)  # unpacks only if the axis has 3 or 4 elements
    return a * b


def test_the_gradient_of_a_formula_that_takes_only_some_sizes():
    def named(dy, x):
        a, b = lang.split(x, 2, -1)
        return lang.cat([dy * b, dy * a], -1)

    dy, expected = np.ones((3, 2), np.float32), X[:, [2, 3, 0, 1]].tolist()
    assert tw.grad(tw.operator(halves_multiplied))(dy, X).tolist() == expected
    assert tw.grad(tw.operator(halves_multiplied, grad=named))(dy, X).tolist() == expected


def test_a_gradient_takes_as_many_gradients_as_the_call_has_results():
    backward = tw.grad(tw.operator(lambda x, *, n=2: lang.split(x, n, -1)))
    halves, columns = np.split(-X, 2, -1), np.split(2 * X, 4, -1)
    assert backward(*halves, X).tolist() == (-X).tolist()
    assert backward(*columns, X, n=1).tolist() == (2 * X).tolist()
    assert backward(-X, X, 4).tolist() == (-X).tolist()
    assert tw.simulate(backward, *halves, X).output.tolist() == (-X).tolist()
    with pytest.raises(tw.Error, match="has 2 results in this call, but its gradient is given 1"):
        backward(halves[0], X)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(
    "size",
    [
        lambda n, k: n & 3,
        lambda n, k: n & ~(k + 1),
        lambda n, k: k | 1,
        lambda n, k: 1 if n & 1 else 2,
        lambda n, k: 1 if k & 1 else 2,
        lambda n, k: 1 if (k > 1) & (n > 9) | (k < 0) else 2,
    ],
)
def test_bit_operators_on_sizes_are_those_of_python(size, dtype):
    op = tw.operator(lambda x, *, k=2: x[: size(x.shape[0], k)])
    assert len(op(np.zeros(10, dtype))) == size(10, 2)


def test_a_size_that_is_cast_to_bool_is_1():
    assert len(tw.operator(lambda x: x[: lang.cast(x.shape[0], "bool") + 1])(X)) == 2


def test_an_export_of_a_gradient_takes_its_number_of_gradients_from_the_example(tmp_path):
    backward = tw.grad(tw.operator(lambda x: lang.split(x, 2, -1)))
    folder = tw.export(backward, tmp_path / "op", name="Parts", like=[[X[:, :2], X[:, 2:], X]])
    definition = next(folder.glob("op_host/*.cpp")).read_text()
    assert re.findall(r'Input\("(\w+)"\)', definition) == ["dy0", "dy1", "x"]
