"""A task as cann-bench gives it: a PyTorch function, a prototype and cases."""

from pathlib import Path

import numpy as np
import pytest

GOLDEN = """
import torch

def best(x: torch.Tensor, k: int, dim: int):
    assert x.dim() == 2 and x.shape[0] == 3  # so that no call can be guessed
    return torch.topk(x, k, dim)

def other_ties(x, k: int, dim: int):
    values, indices = x.flip(dim).topk(k, dim)
    return values, x.shape[dim] - 1 - indices

def late(dim: int, x: torch.Tensor, k: int):
    return x.topk(k, dim)

def astray(x, k: int, dim: int):
    values, indices = x.topk(k, dim)
    return values, indices // 2
"""
CASES = """
cases:
- {operator: Best, input_shape: [[3, 40]], dtype: [int32],
   attrs: {k: 5, dim: 1}, value_range: [0, 3]}
"""
GATHER = "index_gather: {input: x, dim_attr: dim, value_output: y}"
CHECK = "check golden.py:{} --against golden.py:best --cases cases.yaml --on cpu"


@pytest.fixture(autouse=True)
def _files(tilewright):
    Path("golden.py").write_text(GOLDEN)
    Path("cases.yaml").write_text(CASES)


def write_prototype(about_indices):
    outputs = f"[{{name: y}}, {{name: idx, {about_indices}}}]"
    text = f"operator: {{name: Best, inputs: [{{name: x}}], outputs: {outputs}}}"
    Path("proto.yaml").write_text(text)


def test_run_takes_a_pytorch_function(tilewright):
    np.save("x.npy", np.float32([[1, 5], [7, 2], [3, 4]]))
    tilewright("run golden.py:best x.npy -a k=1 -a dim=0 -o y.npy -o idx.npy")
    assert (np.load("y.npy").tolist(), np.load("idx.npy").tolist()) == ([[7, 5]], [[1, 0]])


def test_indices_of_equal_values_may_differ_if_the_task_says_so(tilewright):
    tilewright(CHECK.format("other_ties"), 1)
    write_prototype(f"compare: false, {GATHER}")
    assert "held to the values it points at" in tilewright(CHECK.format("other_ties"))
    assert "PASS: 1 passed" in tilewright(CHECK.format("best"))
    assert "out1[" in tilewright(CHECK.format("astray"), 1)
    write_prototype("compare: false")
    assert "not compared" in tilewright(CHECK.format("astray"))


def test_a_tensor_may_follow_an_attribute(tilewright):
    write_prototype(f"compare: false, {GATHER}")
    line = "check golden.py:late --against golden.py:late --cases cases.yaml --on cpu"
    assert "PASS: 1 passed" in tilewright(line)


def test_an_index_gather_must_name_what_is_declared(tilewright):
    write_prototype(GATHER.replace("input: x", "input: z"))
    assert "'z' is not declared; name one of x" in tilewright(CHECK.format("best"), 2)


LAYERS = """
import torch
from torch.nn.functional import silu

def _half(x):
    return x / 2

def gated(gate, up, beta=1.0):
    return silu(beta * gate) * _half(up)
"""


def test_a_file_of_pytorch_functions_is_listed_and_its_names_are_suggested(tilewright):
    Path("layers.py").write_text(LAYERS)
    assert tilewright("list layers.py") == "gated(gate, up, beta=1.0)\n"
    assert tilewright("sim layers.py --shape 8", 2).endswith("; use layers.py:gated\n")


def test_one_shape_serves_all_the_tensors_of_a_pytorch_function(tilewright):
    Path("layers.py").write_text(LAYERS)
    assert "Accuracy: ok" in tilewright("sim layers.py:gated --shape 3,10")
