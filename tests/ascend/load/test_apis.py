"""Each stand-in API, called from C++, against NumPy or PyTorch in float64."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ascend.load.library_values import LIBRARY_VALUES, X, Y, placed, x, y
from tilewright.ascend.isa.instructions import TABLE
from tilewright.ascend.isa.instructions.control import Control

HERE = Path(__file__).parent
rows, lane, t = x.reshape(4, 64), np.arange(256) % 64, torch.from_numpy(x)
lists, merged = x[:96].reshape(3, 32), t[:128].half().view(2, 64).sort(descending=True, stable=True)
functional = torch.nn.functional


EXPECTED = {
    **LIBRARY_VALUES,
    "ClampMax": x.clip(None, 0.5),
    "Axpy": x / 2,
    "whole_tensor_with_tmp": t.sigmoid(),
    "powers": placed(at0=y[:64] ** x[:64], at64=y[:64] ** 3, at128=2 ** x[:64]),
    "swish": placed(
        at0=(t * (2 * t).sigmoid())[:128].numpy(), at128=(x * y / (1 + np.exp(-y)))[:128]
    ),
    "repeat_lanes": (x + y) * (lane < 10),
    "repeat_bits": 2 * x * (lane % 2 == 0),
    "repeat_broadcast": x - np.tile(y[:8], 32),
    "mask_register": placed(at0=abs(x[:3]), at64=abs(x[64:67])),
    "mask_helper": placed(at0=abs(x[:3])),
    "other_spellings": x + 192,
    "widened_from_upper_half": X.astype("f2"),
    "counter_mode": placed(at0=abs(x[:100]), at128=abs(x[:64]), at192=abs(x[128:164])),
    "counted_reduction": placed(at0=[x[:64].sum(), x[64:100].sum()]),
    "counted_copy": placed(at0=rows[:3, :16], at64=x[:70], at136=x[128:198]),
    "MulAddDst": x * y,
    "minima": placed(at0=x.reshape(-1, 8).min(1), at32=rows[:, :60].min(1)),
    "running_sums": placed(at0=y[:8] + x[:8] + np.r_[[0 * x[:8]], x[8:24].reshape(2, 8)]),
    "filled_gm": placed(at0=x[:32], at8=[4] * 9),
    "pools": placed(at0=abs(x[:8]) + 1),
    "copy": placed(at0=rows[::2], at128=[7] * 8, at192=[7] * 8),
    "select": placed(at0=np.minimum(x, y)[:128], at128=np.where(x > 0, x, -1)[:128]),
    "casts": placed(at0=X[:128].astype("f2"), at128=np.floor(x[:64]) / 4),
    "cleared_by_and": x,
    "reductions": placed(
        at0=[x[:200].sum(), x[:200].min(), rows[:, :10].sum()],
        at4=[x[:200].max(), x[:200].argmax()],
    ),
    "whole_reductions": placed(
        at0=rows.sum(1), at8=np.c_[rows.max(1), rows.argmax(1)], at16=rows[:, ::2].min(1)
    ),
    "block_reductions": placed(
        at0=x.reshape(-1, 8).sum(1), at32=[x[:8].max(), x[8:12].max()], at128=x[::2] + x[1::2]
    ),
    "gathers": placed(at0=x[63::-1], at64=x[:8].repeat(8), at128=x[1:128:2], at192=64),
    "gather_by_bits": placed(at0=x[:200][x[:200] > 0]),
    "transpose": X.astype("f2").reshape(16, 16).T,
    "broadcast": placed(at0=x[:8].repeat(16), at128=np.tile(x[:16], 8)),
    "row_statistics": placed(at0=rows[:, :50].sum(1), at8=rows[:, :50].mean(1)),
    "patterns": placed(at0=rows[:, :60].max(1), at64=rows[:, :60].sum(0)),
    "cumsum_rounds_each_sum": placed(at192=[2**24] * 64),  # 2^24 + 1 is no float32
    "new_scalars": np.full(256, -0.75 + 0.25 + 1.25 + 2.25),
    "cumsum": rows[[0, 1, 2, 2]].cumsum(1),
    "softmax": functional.pad(t.reshape(4, 64)[:, :50].softmax(1), (0, 14)),
    "padded_load": placed(at0=[9, *x[:3], 9, 9, 9, 9, 9, *x[4:7], 9, 9, 9, 9]),
    "column_fills_blocks": placed(at0=x[:64:16].repeat(8)),
    "strided_load": placed(at0=x[:8], at24=x[16:24]),
    "scalars": placed(at0=[x[3] + x[4], x[5] + 1, -3, 64 + 4 + 2.5]),
    "auto_copies_an_element": placed(at0=[x[1], x[0], x[0] + 1, 9 + 0.5 + 2 + 1]),
    "operators": (x * y - x) * (x < y),
    "repeated_gather": placed(at0=x[1:11], at128=x[65:75]),
    "accurate_exp": t.exp(),
    "idle_buffers": placed(at1=1),
    "clock": placed(at0=1),
    "sort": torch.cat(t[:128].sort(descending=True)),
    "merge_halves": placed(
        at0=merged.values.numpy(), at128=merged.indices.numpy() + np.array([[0], [64]])
    ),
    "merge_until_a_list_ends": placed(at0=(lists >= lists.min(1).max()).sum(1)),
    "transposed_blocks": x.reshape(16, 16).T,
    "transposed_halves": X.astype("f2").reshape(16, 16).T,
}


@cache
def simulated(case):
    apis, name = tw.load(HERE / "kernels" / "apis.cpp"), np.frombuffer(f"{case}\0".encode(), "u1")
    return tw.simulate(apis, name, X, Y, np.empty_like(X), blocks=1, outputs=[3])


@pytest.mark.parametrize("case", EXPECTED)
def test_an_api_gives_the_right_values_and_no_finding(case):
    run = simulated(case)
    assert run.findings == []
    np.testing.assert_allclose(run.output, np.asarray(EXPECTED[case]).ravel(), 1e-5, 1e-5)


def test_every_instruction_that_moves_data_has_a_value_test():
    tested = {span.name for case in EXPECTED for span in simulated(case).launches[0].spans()}
    rows = {name: row for name, row in TABLE.items() if "910B" in row.dtypes}  # else test_950.py
    by_hand = {name for name, row in rows.items() if not (row.form or isinstance(row, Control))}
    assert by_hand - tested == set()  # test_rows.py has the others
