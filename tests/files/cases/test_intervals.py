"""Ranges that leave out an end."""

import json

import numpy as np
import pytest

from tests.files.cases.support import cases_of
from tests.support import wide
from tilewright.errors import FileError


def drawn(tmp_path, text, dtype):
    tensor = {"type": "tensor", "dtype": dtype, "shape": [5000], "range_values": text}
    path = tmp_path / "atk.json"
    path.write_text(json.dumps([{"aclnn_name": "FastGelu", "inputs": [tensor]}]))
    return wide(cases_of(path)[0].tensors()[0])


@pytest.mark.parametrize(
    ("text", "dtype", "values"),
    [
        ("[ -3, 0 )", "int8", [-3, -2, -1]),
        (["( 0, 2 ]"], "int32", [1, 2]),
        ("(0, 3)", "int64", [1, 2]),
        ("[0, 2]", "int8", [0, 1, 2]),
        ("[256, 260)", "bf16", [256, 258]),
        ("(2048, 2052]", "fp16", [2050, 2052]),
    ],
)
def test_a_round_bracket_leaves_its_end_out(tmp_path, text, dtype, values):
    assert np.unique(drawn(tmp_path, text, dtype)).tolist() == values


def test_an_open_infinite_end_gives_no_infinity(tmp_path):
    values = drawn(tmp_path, "(0, inf)", "fp16")
    assert 0 < values.min() < values.max() <= 65504


def test_an_empty_interval_is_refused(tmp_path):
    with pytest.raises(FileError, match="is empty"):
        drawn(tmp_path, "[1, 1)", "fp32")


def test_our_own_format_takes_one_for_each_input(tmp_path):
    case = {"op": "fast_gelu_grad", "shapes": [[99]] * 2, "dtypes": ["int8"] * 2}
    (tmp_path / "c.jsonl").write_text(json.dumps(case | {"ranges": ["[0, 1)", "(4, 5]"]}))
    dy, x = cases_of(tmp_path / "c.jsonl")[0].tensors()
    assert (set(dy), set(x)) == ({0}, {5})
