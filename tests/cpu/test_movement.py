"""Views, indexing, scans and sorts on the CPU, held to PyTorch."""

from dataclasses import astuple, dataclass

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.movement import EXAMPLES, assert_matches, in_float64, listed, tensors_for
from tilewright import lang
from tilewright.cpu import machine
from tilewright.errors import IndexRangeError
from tilewright.ir import dtypes
from tilewright.ir.evaluate import evaluate


@pytest.mark.parametrize("name", EXAMPLES)
def test_values(name):
    example = EXAMPLES[name]
    op, tensors = tw.operator(example.formula), tensors_for(example)
    assert_matches(example, tensors, op(*tensors))
    graph = op._formula.graph_for(op._formula.signature.sort(tensors, {}))
    assert_matches(example, tensors, tuple(evaluate(graph, tensors, {})), 1e-6)


@pytest.mark.parametrize("name", EXAMPLES)
def test_gradients(name):
    example = EXAMPLES[name]
    found = []
    for function in tw.operator(example.formula), example.reference:
        tensors = in_float64(tensors_for(example))
        floats = [each.requires_grad_() for each in tensors if each.is_floating_point()]
        results = [each for each in listed(function(*tensors)) if each.is_floating_point()]
        total = sum((each * each).sum() for each in results) + 0 * floats[0].sum()
        found.append(torch.autograd.grad(total, floats))
    torch.testing.assert_close(*found)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in EXAMPLES if name != "topk"])
def test_16_bit_floats_in_any_layout(name):
    example = EXAMPLES[name]
    tensors = [np.asfortranarray(each[::-1])[::-1] for each in tensors_for(example, "float16")]
    assert_matches(example, tensors, tw.operator(example.formula)(*tensors), 4e-3)


@tw.operator
def orders(x, *, k, dim, largest):
    extreme = lang.cummax if largest else lang.cummin
    position = lang.argmax if largest else lang.argmin
    return *lang.topk(x, k, dim, largest), *extreme(x, dim), position(x, dim)


@pytest.mark.parametrize(
    ("dtype", "largest", "dim"),
    [("bfloat16", True, 1), ("float64", False, 0), ("int64", True, 0), ("uint8", False, 1)],
)
def test_ties_nans_and_extremes(dtype, largest, dim):
    rng = np.random.default_rng(1)
    kind = dtypes.parse_dtype(dtype)
    if dtypes.is_float(kind):
        pool = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, *range(-90, 90)]
    else:
        pool = [*dtypes.limits(kind), dtypes.limits(kind)[1] - 1, *range(40)]
    for length, k in (1, 1), (9, 9), (40, 0), (333, 5), (333, 333), (2000, 40):
        values = rng.choice(np.array(pool, kind), (length, 5) if dim == 0 else (5, length))
        x = torch.from_numpy(values.astype(np.float64) if dtypes.is_float(kind) else values)
        x = x.to(getattr(torch, dtype))
        ordered = [
            each.narrow(dim, 0, k) for each in x.sort(stable=True, dim=dim, descending=largest)
        ]
        running = x.cummax(dim) if largest else x.cummin(dim)
        expected = *ordered, *running, x.argmax(dim) if largest else x.argmin(dim)
        found = orders(x, k=k, dim=dim, largest=largest)
        torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("bad", [-1, 5, 2**40])
@pytest.mark.parametrize(
    "formula",
    [
        lambda x, index: lang.gather(x, 0, index),
        lambda x, index: lang.scatter(x, 0, index, 1.0),
        lambda x, index: lang.index_select(x, 0, index[:, 7]),
    ],
)
def test_a_bad_index_is_named_and_nothing_is_written(formula, bad):
    op, x, index = tw.operator(formula), np.ones((5, 20), np.float32), np.zeros((5, 20), np.int64)
    out = np.full_like(op(x, index), 7)
    index[3, 7] = bad
    for options in {}, {"out": out}:
        with pytest.raises(IndexRangeError, match=rf"value {bad} at position \[3.*from 0 to 4"):
            op(x, index, **options)
    assert (out == 7).all()


def test_a_view_of_a_tensor_may_be_written_into_it():
    x = np.arange(100, dtype=np.float32)
    tw.operator(lambda x: lang.flip(x, 0), outputs=("x",))(x)
    assert x.tolist() == list(range(99, -1, -1))


def test_each_member_of_a_list_has_its_own_sizes():
    op = tw.foreach(lambda x: x[1:] / x.shape[0])
    found = op([np.ones(2, np.float32), np.ones(4, np.float32)])
    assert [each.tolist() for each in found] == [[0.5], [0.25] * 3]


@pytest.mark.parametrize("dtype", ["int8", "float64"])
def test_transposes_steps_and_flips_at_odd_sizes(dtype):
    x = np.random.default_rng(0).integers(-100, 100, (2, 131, 2, 150)).astype(dtype)
    np.testing.assert_array_equal(
        tw.operator(lambda x: lang.permute(x, 0, 3, 2, 1))(x), x.transpose(0, 3, 2, 1)
    )
    swapped = tw.operator(lambda x: lang.flatten(lang.stack([x[::-1][:150], x[::2]], 1)))
    line = x.ravel()[:299]
    np.testing.assert_array_equal(swapped(line), np.stack([line[:148:-1], line[::2]], 1).ravel())


@pytest.mark.parametrize("width", [4, 8, 16])
def test_squares_are_transposed_at_every_vector_width(width, monkeypatch):
    """LLVM splits vectors that are wider than this processor's, so each width runs anywhere."""

    @dataclass(frozen=True)
    class Resized(machine.Machine):
        lanes: int = width

    tw.release_memory()  # loads the runtime, which is the host's
    resized = Resized(*astuple(machine.host()))
    monkeypatch.setattr(machine, "host", lambda: resized)
    op = tw.operator(lambda x: lang.transpose(x, 0, 1))
    for dtype in "int8", "int16", "int32", "int64":
        x = np.random.default_rng(0).integers(-100, 100, (147, 83)).astype(dtype)
        np.testing.assert_array_equal(op(x), x.T)


@pytest.mark.parametrize("terms", [1, 4, 8, 9])
def test_a_weighted_sum_of_gathered_rows(terms):
    """Up to eight terms are written out one by one."""
    op = tw.operator(lambda table, picks, w: lang.sum(table[picks] * w[..., None], 1) + 1)
    random = np.random.default_rng(terms)
    table, w = (random.integers(-9, 9, shape).astype("f") for shape in [(7, 131), (5, terms)])
    picks = random.integers(-7, 7, (5, terms))
    np.testing.assert_array_equal(op(table, picks, w), (table[picks] * w[..., None]).sum(1) + 1)
    picks[4, -1] = 7
    with pytest.raises(IndexError, match="7"):
        op(table, picks, w)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rows_chosen_through_another_table_and_shared_between_threads(dtype):
    """A thread's share may start in the middle of a row."""
    op = tw.operator(lambda table, names, picks, w: table[lang.cast(names, "int32")[picks]] * w)
    generator = torch.Generator().manual_seed(0)
    table = torch.randint(-9, 9, (7, 1003), generator=generator).to(dtype)
    names, picks = torch.tensor([6, 0, 3, 2]), torch.randint(4, (90,), generator=generator)
    w = torch.randint(-9, 9, (90, 1), generator=generator).to(dtype)
    assert torch.equal(op(table, names.to(dtype), picks, w), table[names[picks]] * w)


def test_indices_that_come_from_bfloat16_keep_their_order():
    look_up = tw.operator(lambda table, x: lang.gather(table, 0, lang.cast(x, "int64")) + x)
    table, x = torch.arange(50).flip(0) * 2, torch.arange(200) % 50
    assert torch.equal(look_up(table.bfloat16(), x.bfloat16()), (table[x] + x).bfloat16())


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int16])
def test_a_scatter_starts_from_its_tensor_on_every_line(dtype, dim):
    """Where the updates reach every line, the scatter's own tasks make the copy, or the zeros."""
    added = tw.operator(lambda x, index, terms: lang.scatter_reduce(x, dim, index, terms, "sum"))
    counted = tw.operator(
        lambda x, index, terms: added(lang.zeros(*x.shape, dtype=x.dtype), index, terms)
    )
    generator = torch.Generator().manual_seed(0)
    whole = torch.randint(-99, 99, (5, 6, 1302), generator=generator).to(dtype)
    for x in whole, whole[..., ::2], whole.mT.contiguous().mT:
        for short_axes in [dim], [0, 1, 2]:
            shape = [size - 2 * (axis in short_axes) for axis, size in enumerate(x.shape)]
            index = torch.randint(x.shape[dim], shape, generator=generator)
            terms = torch.randint(-9, 9, shape, generator=generator).to(dtype)
            assert torch.equal(added(x, index, terms), x.scatter_add(dim, index, terms))
            assert torch.equal(counted(x, index, terms), (x * 0).scatter_add(dim, index, terms))


@pytest.mark.parametrize("rows", [1, 3, 50])
@pytest.mark.parametrize("start", ["zeros", "copy", "computed"])
def test_tasks_share_out_the_rows_that_are_added_to(start, rows):
    def first(ops, x):
        if start == "zeros":
            return ops.zeros(*x.shape, dtype=x.dtype)
        return x if start == "copy" else x + 1

    op = tw.operator(lambda x, index, terms: lang.index_add(first(lang, x), 0, index, terms))
    generator = torch.Generator().manual_seed(rows)
    x, terms = (torch.randint(9, (n, 203), generator=generator).float() for n in (rows, 700))
    index = torch.randint(rows, (700,), generator=generator, dtype=torch.int32)
    assert torch.equal(op(x, index, terms), first(torch, x).index_add(0, index, terms))
    for bad in rows, -rows - 1:
        index[698] = bad
        with pytest.raises(IndexRangeError, match=rf"value {bad} at position \[698"):
            op(x, index, terms)


def test_a_scatter_into_negative_zeros_keeps_their_sign():
    op = tw.operator(lambda x, at: lang.scatter(lang.full((4, 300), -0.0), 1, at, x))
    found = op(np.ones((4, 1), np.float32), np.zeros((4, 1), np.int32))
    assert np.signbit(found).tolist() == [[False] + [True] * 299] * 4
