"""Exports of formulas that move data: the ranks and sizes that they serve, and their refusals."""

import numpy as np
import pytest

import tilewright as tw
from tests.gallery_tasks import EXAMPLES as TASKS
from tests.support import normal
from tilewright import lang
from tilewright.errors import Error, UnsupportedError

pytestmark = pytest.mark.usefixtures("without_cases")


def assert_gives(loaded, expected, *tensors, **attributes):
    run = tw.simulate(loaded, *tensors, **attributes)
    assert run.findings == []
    np.testing.assert_allclose(run.output, expected, 1e-5, 1e-5)


@tw.operator
def picked(x, index, *, groups):
    grouped = lang.unflatten(x[index], -1, (groups, -1))
    return lang.transpose(grouped - lang.max(grouped, -1, True), -1, -2)


def test_an_export_serves_every_size_of_its_examples_ranks(tmp_path):
    index = np.int32([2, 0, 2, 1])
    like = [[normal(shape, np.float32), index, {"groups": 2}] for shape in [(3, 4), (3, 4, 6)]]
    loaded = tw.load(tw.export(picked, tmp_path, like=like))
    for shape, groups in ((5, 210), 7), ((9, 3, 40), 4), ((3, 1), 1):
        x = normal(shape, np.float32)
        grouped = x[index].reshape(4, *shape[1:-1], groups, -1)
        expected = (grouped - grouped.max(-1, keepdims=True)).swapaxes(-1, -2)
        assert_gives(loaded, expected, x, index, groups=groups)
    for shape, groups, message in [
        ((3, 10), 4, r"x.shape\[1\]\) cannot be viewed as .*groups"),
        ((3, 10), 0, "divides the size x.shape.1. by 0"),
        ((0, 10), 2, "every index is out of range"),
        ((3, 2, 2, 2), 2, r"pass \(x, index\) with the ranks \(2, 1\) or \(3, 1\)"),
    ]:
        with pytest.raises(Error, match=message):
            tw.simulate(loaded, np.ones(shape, np.float32), index, groups=groups)


@pytest.mark.slow
def test_one_export_gathers_across_few_rows_and_across_many(tmp_path):
    op = tw.operator(lambda x, index: lang.gather(x, 0, index))
    like = [[np.ones((3, 4), np.float32), np.zeros((2, 4), np.int32)]]
    loaded = tw.load(tw.export(op, tmp_path, name="Picks", like=like))
    for rows in 30, 7001:
        x = normal((rows, 21), np.float32)
        index = np.random.default_rng(0).integers(0, rows, (800, 21), np.int32)
        assert_gives(loaded, np.take_along_axis(x, index, 0), x, index)


@pytest.mark.slow
def test_without_examples_the_usual_ranks_are_served(tmp_path):
    loaded = tw.load(tw.export(tw.operator(lambda x, w: x[..., 1:] * w), tmp_path, name="Tail"))
    for shape in (9,), (2, 9), (2, 1, 3, 2, 9):
        x, w = normal(shape, np.float32), normal(8, np.float32, 1)
        assert_gives(loaded, x[..., 1:] * w, x, w)


@pytest.mark.slow
def test_sizes_that_python_read_are_served_as_in_the_examples(tmp_path):
    @tw.operator
    def rows_summed(x):
        return sum(x[row] for row in range(x.shape[0]))

    like = [[np.ones((rows, 4), np.float32)] for rows in (2, 3)]
    loaded = tw.load(tw.export(rows_summed, tmp_path, like=like))
    for rows in 2, 3:
        x = normal((rows, 50), np.float32)
        assert_gives(loaded, x.sum(0), x)
    with pytest.raises(Error, match=r"range\(x.shape\[0\]\).* was traced for other sizes"):
        tw.simulate(loaded, np.ones((4, 4), np.float32))


@pytest.mark.slow
def test_a_formula_that_only_reads_the_rank_serves_each_examples_rank(tmp_path):
    op = tw.operator(lambda x, *, dim=0: lang.sum(x, dim) * x.ndim)
    tensors = [normal(shape, np.float32) for shape in [(3, 4), (3, 4, 5)]]
    loaded = tw.load(tw.export(op, tmp_path, like=[[x] for x in tensors], name="Ranked"))
    for x in tensors:
        assert_gives(loaded, x.sum(0) * x.ndim, x)


@pytest.mark.ci
def test_a_transpose_goes_by_patches(tmp_path):
    op = tw.operator(lambda x: lang.transpose(x, 0, 1))
    tensors = [normal((70, 150), dtype) for dtype in (np.float16, np.float32)]
    loaded = tw.load(tw.export(op, tmp_path, like=[[x] for x in tensors], name="Turned"))
    for x in tensors:
        run = tw.simulate(loaded, x)
        assert run.findings == []
        np.testing.assert_array_equal(run.output, x.T)
        assert "TransDataTo5HD" in {line.instruction for line in run.lines}


def test_lists_are_refused(tmp_path):
    with pytest.raises(UnsupportedError, match="cannot take lists"):
        tw.export(tw.foreach(lambda x: x[1:]), tmp_path, name="Tails")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("apply_rotary_pos_emb", {"layout": "ops-nn"}),
        ("cross_entropy_loss", {"chip": "310B"}),
        ("resize_bilinear", {"chip": "950"}),
    ],
)
def test_tasks_in_other_layouts_and_for_other_chips(name, options, tmp_path):
    tasks = [task for task in TASKS if task.name == name]
    like = [[*task.tensors, task.attributes] for task in tasks]
    loaded = tw.load(tw.export(tasks[0].op, tmp_path, like=like, name="Task", **options))
    for task in tasks:
        run = tw.simulate(loaded, *task.tensors, **task.attributes)
        assert run.findings == []
        task.assert_gives(run.output)
