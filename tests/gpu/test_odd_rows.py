"""Rows that are cut into a head, an aligned body and a tail. Each element must count once."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tilewright import lang


@tw.operator
def centred(x, weight):
    total = lang.sum(x * weight, -1, True)
    return x * weight - total, lang.max(x, -1), lang.argmax(x, -1)


def whole_numbers(*shape):
    return torch.randint(1, 99, shape, generator=torch.Generator().manual_seed(shape[-1]))


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: whole_numbers(17, 129), id="every length of head"),
        pytest.param(lambda: whole_numbers(3, 2049), id="one more than a step"),
        pytest.param(lambda: whole_numbers(2, 16_391), id="chunks"),
        pytest.param(lambda: whole_numbers(3, 5, 131)[:, 1:4, 2:], id="other strides than y"),
    ],
)
def test_every_element_counts_once(on_device, launched, make):
    x = make()
    weight = whole_numbers(x.shape[-1])
    expected = x * weight - (x * weight).sum(-1, True), x.amax(-1), x.argmax(-1)
    for found, wanted in zip(on_device(centred, x, weight), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    assert any(kernel.aligned for kernel in launched)


def test_windows_that_start_at_different_elements(on_device, launched):
    x = whole_numbers(5, 203).float()
    found = on_device(tw.operator(lambda x: lang.sum(x[:, 3:] * x[:, :-3], -1)), x)
    np.testing.assert_array_equal(found, (x[:, 3:] * x[:, :-3]).sum(-1))
    assert [len(kernel.aligned) for kernel in launched] == [1]


def test_aligned_rows_are_not_cut(on_device, launched):
    x = whole_numbers(3, 144)
    np.testing.assert_array_equal(on_device(tw.operator(lambda x: lang.sum(x, -1)), x), x.sum(-1))
    assert [kernel.aligned for kernel in launched] == [()]
