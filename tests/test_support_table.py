"""Tries each cell of the table in docs/support.md: "yes" gives right values, "no" is refused."""

import operator
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilewright as tw
from examples.kernels import Scale
from tests.gpu.conftest import _interpreter, on_device  # noqa: F401 - fixtures
from tilewright import kernel as k
from tilewright import lang

PAGE = Path(__file__).parents[1] / "docs/support.md"
X = np.float32([[3, -1, 2], [0, 5, -4]])
ROWS = np.int64([1, 0, 1])
QUICK = "CPU", "910B"  # the other targets' "yes" cells are tried in CI
TRIALS = {}  # by a row's label: its function, and whether that is slow


def trial(label, slow=False):
    """Registers the trial of a row. It gets the target, and asserts or raises."""

    def register(function):
        TRIALS[label] = function, slow
        return function

    return register


def formula(label, function, inputs, expected):
    op = function if isinstance(function, tw.Operator) else tw.operator(function)
    trial(label)(lambda target: np.testing.assert_array_equal(target(op, *inputs), expected))


def as_each(*names):
    return [np.array([0, 1, 1]).astype(getattr(ml_dtypes, name, name)) for name in names]


formula(
    "float16, bfloat16, float32",
    lambda a, b, c: a + b + c,
    as_each("float16", "bfloat16", "float32"),
    [0, 3, 3],
)
formula("float64", lambda x: x + 2.0**-40, as_each("float64"), np.add([0, 1, 1], 2.0**-40))
formula(
    "bool, int8, uint8, int16, int32, int64",
    lambda a, b, c, d, e, f: a + b + c + d + e + f,
    as_each("bool", "int8", "uint8", "int16", "int32", "int64"),
    [0, 6, 6],
)
formula(
    "uint16, uint32, uint64, read beside a float",
    lambda x, a, b, c: x + a + b + c,
    as_each("float32", "uint16", "uint32", "uint64"),
    [0, 4, 4],
)
formula("elementwise work, with broadcasting", lambda x, row: x * row, [X, ROWS], X * ROWS)
formula(
    "reductions, also over different axes",
    lambda x: lang.sum(x, 0, True) + lang.max(x, 1, True),
    [X],
    X.sum(0, keepdims=True) + X.max(1, keepdims=True),
)
formula("views and joins", lambda x: lang.cat([x[:, 1:], x], 1), [X], np.hstack([X[:, 1:], X]))
formula("gathers", lambda x, rows: lang.index_select(x, 0, rows), [X, ROWS], X[ROWS])
formula(
    "scatters",
    lambda x, rows: lang.scatter(x, 0, rows, 9.0),
    [X, ROWS[None]],
    [[3, 9, 2], [9, 5, 9]],
)
formula("scans", lambda x: lang.cumsum(x, 1), [X], X.cumsum(1))
formula("sorts", lambda x: lang.sort(x).values, [X], np.sort(X))
formula("lists of tensors", tw.foreach(lambda x: -x), [[X, 2 * X]], [-X, -2 * X])
formula("derived gradients", tw.grad(tw.operator(lambda x: x * x)), [X + 1, X], 2 * X * (X + 1))
formula("matrix products", lambda a, b: a @ b, [X, X.T], X @ X.T)
formula("shapes that depend on values", lambda x: x[x > 0], [X], X[X > 0])


@trial("float8, int4, complex")
def other_dtypes(target):
    """Any one of them that is taken would make the row wrong."""
    refusals = []
    for x in as_each("float8_e4m3fn", "int4", "complex64"):
        try:
            return target(tw.operator(lambda x: x), x)
        except (tw.Error, TypeError) as refusal:  # PyTorch has no such int4, so it is never sent
            refusals.append(refusal)
    raise refusals[-1]


@trial("optional tensors, and results in place")
def in_place(target):
    op = tw.operator(lambda x, y=None: 2 * x if y is None else x + y, outputs=["x"])
    np.testing.assert_array_equal(target(op, X.copy(), 2 * X), 3 * X)


@trial("Python kernels")
def python_kernel(target):
    np.testing.assert_array_equal(target(Scale, X), 2 * X)


class Waiting(Scale):
    def Process(self):
        k.SyncAll()


@trial("`SyncAll` in them")
def synchronising_kernel(target):
    tw.estimate(Waiting, X, chip=target.chip)


def cpp(label, body):
    """`body` leaves eight sevens in the LocalTensor `t`."""

    @trial(label, slow=True)
    def run(target):
        source = target.folder / "fill.cpp"
        source.write_text(FILL.replace("BODY", body))
        y = np.empty(8, np.float32)
        assert target(tw.load(source, "fill"), y, blocks=1, outputs=[0]).tolist() == [7] * 8


FILL = """
#include "kernel_operator.h"
using namespace AscendC;
__global__ __aicore__ void fill(GM_ADDR y) {
    TPipe pipe;
    TQue<TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 1, 256);
    LocalTensor<float> t = queue.AllocTensor<float>();
    BODY
    queue.EnQue(t);
    t = queue.DeQue<float>();
    GlobalTensor<float> out;
    out.SetGlobalBuffer((__gm__ float*)y);
    DataCopy(out, t, 8);
    queue.FreeTensor(t);
}
"""
cpp("Ascend C, on tensors", "Duplicate(t, 7.0f, 8);")
cpp(
    "Ascend C with registers",
    """__ubuf__ float* at = (__ubuf__ float*)t.GetPhyAddr();
    __VEC_SCOPE__ {
        Reg::RegTensor<float> sevens;
        Reg::MaskReg all = Reg::CreateMask<float>();
        Reg::Duplicate(sevens, 7.0f);
        Reg::StoreAlign(at, sevens, all);
    }""",
)
cpp("Ascend C with Matmul", "MatmulType<TPosition::GM, CubeFormat::ND, half> a;")


def layout(name):
    @trial(f"`{name}`", slow=name == "ops-nn")
    def export(target):
        negate = tw.operator(lambda x: -x)
        options = {"name": "Negate", "like": [[X]], "layout": name, "chip": target.chip}
        assert list(tw.export(negate, target.folder, **options).rglob("negate*"))


for name in "standalone", "ops-nn", "direct":
    layout(name)


class Simulator:
    def __init__(self, chip, folder):
        self.chip, self.folder = chip, folder

    def __call__(self, op, *inputs, **options):
        return tw.simulate(op, *inputs, chip=self.chip, **options).output


def cells():
    lines = [line for line in PAGE.read_text().splitlines() if line.startswith("| ")]
    (_, *targets), *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    for label, *answers in rows:
        label = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", label)
        for target, answer in zip(targets, answers, strict=True):
            if answer:
                is_quick = not TRIALS[label][1] and (target in QUICK or answer == "no")
                marks = [] if is_quick else [pytest.mark.ci]
                yield pytest.param(label, target, answer, marks=marks, id=f"{label}-{target}")


@pytest.mark.parametrize(("label", "column", "answer"), list(cells()))
def test_cell(label, column, answer, request, tmp_path):
    if column == "CPU":
        target = operator.call
    elif column == "CUDA":
        target = request.getfixturevalue("on_device")
    else:
        target = Simulator(column, tmp_path)
    run, _ = TRIALS[label]
    if answer == "yes":
        run(target)
    else:
        assert answer == "no"
        with pytest.raises(tw.Error):
            run(target)
