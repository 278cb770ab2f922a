"""What follows from a row of the instruction table: its C++, its line in the manual, its values.

Set REFRESH_GOLDEN=1 to rewrite the first two after a change to the table.
"""

import os
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

import tilewright as tw
from tilewright.ascend.isa.instructions import TABLE
from tilewright.ascend.isa.instructions.base import Form
from tilewright.ascend.load import declarations

HERE = Path(__file__).parent
# A row is held to PyTorch's function of its name, unless it has another here.
PEERS = {
    "AddRelu": lambda a, b: (a + b).relu(),
    "Adds": torch.add,
    "And": torch.bitwise_and,
    "FasterGelu": lambda a: a * (1.702 * a).sigmoid(),
    "FasterGeluV2": lambda a: (
        a * (0.5 + a.sign() * (0.5 - 0.1444 * (1.769 - 0.7071 * a.abs()).relu() ** 2))
    ),
    "FusedMulAdd": lambda d, a, b: a * d + b,
    "FusedMulAddRelu": lambda d, a, b: (a * d + b).relu(),
    "GeGLU": lambda a, b: a * functional.gelu(b, approximate="tanh"),
    "Gelu": lambda a: functional.gelu(a, approximate="tanh"),
    "LeakyRelu": lambda a, slope: functional.leaky_relu(a, slope.item()),
    "Ln": torch.log,
    "Maxs": torch.maximum,
    "Mins": torch.minimum,
    "Muls": torch.mul,
    "Not": torch.bitwise_not,
    "Or": torch.bitwise_or,
    "ReGlu": lambda a, b: a * b.relu(),
    "ShiftLeft": torch.bitwise_left_shift,
    "ShiftRight": torch.bitwise_right_shift,
    "Silu": functional.silu,
    "SubRelu": lambda a, b: (a - b).relu(),
    "Xor": torch.bitwise_xor,
}
APPROXIMATE = ("Reciprocal", "Rsqrt")
CASES = [
    (name, dtype)
    for name, row in TABLE.items()
    for dtype in ("float32", "float16", "int16", "int32")
    if row.form and dtype in row.dtypes.get("910B", ())
]


@pytest.fixture(scope="module")
def rows():
    return tw.load(HERE / "kernels" / "rows.cpp")


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_a_row_agrees_with_pytorch(rows, name, dtype):
    row, scale = TABLE[name], 3 if "float" in dtype else 100
    a, b, start = np.random.default_rng(0).uniform(-scale, scale, (3, 128)).astype(dtype)
    b[0] = 3  # the scalar, if the row takes one
    names = (np.frombuffer(f"{text}\0".encode(), np.uint8) for text in (name, dtype))
    run = tw.simulate(rows, *names, a, b, start, np.empty_like(a), blocks=1, outputs=[5])
    assert {finding.kind for finding in run.findings} <= {"unread-load"}

    second = [b[:1]] if row.form is Form.WITH_SCALAR else [b] * (len(row.parameters) > 3)
    operands = [torch.from_numpy(x) for x in [start] * row.reads_dst + [a, *second]]
    peer = PEERS.get(name) or getattr(torch, name.lower())
    expected = peer(*(x.double() if x.is_floating_point() else x for x in operands))
    tolerance = {"float32": 1e-5, "float16": 4e-3}.get(dtype, 0) + 5e-3 * (name in APPROXIMATE)
    np.testing.assert_allclose(run.output, expected, tolerance, tolerance)


def assert_holds(path, text):
    if os.environ.get("REFRESH_GOLDEN"):
        path.write_text(text)
    assert path.read_text() == text, "run this test with REFRESH_GOLDEN=1"


def test_the_header_declares_the_tables_rows():
    assert_holds(declarations.HEADER, declarations.rows_header())


def test_the_manual_lists_the_tables_rows():
    page = HERE.parents[2] / "docs" / "ascendc-load.md"
    names = textwrap.fill(", ".join(f"`{name}`" for name in sorted(TABLE)) + ".", 100)
    listing = re.compile(r"(?<=The instruction table has:\n\n).*?(?=\n\n)", re.DOTALL)
    text, count = listing.subn(names, page.read_text())
    assert count == 1
    assert_holds(page, text)
