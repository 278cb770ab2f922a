"""Cutting graphs into stages, for shapes that are known."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.support import assert_accurate, normal, wide
from tilewright import lang
from tilewright.ir.dtypes import TensorType
from tilewright.ir.nodes import walk
from tilewright.schedule.loops import number_inputs
from tilewright.schedule.specialise import specialise
from tilewright.schedule.stages import cut

STEPS = {
    "centre": lambda x: x - lang.mean(x, -1, True),
    "power": lambda x: (x + 1) ** x,
    "alternate": lambda x: (y := x / lang.sum(x, -1, True)) / lang.sum(y, -2, True),
}


def chain(step, count):
    def formula(x):
        for _ in range(count):
            x = step(x)
        return x

    return tw.operator(formula)


def stages_of(op, *shapes):
    return cut(
        specialise(
            op._graph, {}, [TensorType(np.dtype(np.float32), len(shape)) for shape in shapes]
        ).roots,
        shapes,
    )


@pytest.mark.parametrize("step", STEPS)
def test_a_long_chain_repeats_a_few_small_stages(step):
    stages = stages_of(chain(STEPS[step], 400), (3, 8))
    kernels = {number_inputs(tuple(stage.roots.values()))[0] for stage in stages}
    assert len(stages) > 10
    assert len(kernels) <= 12
    assert max(len(walk(roots)) for roots in kernels) < 160
    assert len({tensor for stage in stages for tensor in stage.roots}) <= 8


def test_a_short_chain_is_one_stage():
    assert len(stages_of(chain(STEPS["centre"], 6), (3, 8))) == 1


def test_segments_hand_on_values_and_conditions():
    def formula(x, m):
        positive, first = x > 0, m.norm(x, 2, -1, True)
        for _ in range(5):
            x = m.where(positive, x / m.norm(x, 2, -1, True), x - m.mean(x, -1, True))
            x = x - m.mean(x, -1, True)
        return x, x * first

    x = normal((5, 40))
    found = tw.operator(lambda x: formula(x, lang))(x)
    for result, wanted in zip(found, formula(torch.from_numpy(wide(x)), torch), strict=True):
        assert_accurate(result, wanted.numpy(), absolute=1e-5)
