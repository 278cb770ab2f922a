"""Views, gathers and argmax on the simulated AI Core, held to PyTorch and NumPy."""

import pytest

import tilewright as tw
from tests.movement import EXAMPLES, assert_matches, tensors_for

_STEPS = ("scatter", "index_add", "cum", "sort", "topk")
VIEWS = [name for name in EXAMPLES if not name.startswith(_STEPS)]


def simulated(op, *tensors, **options):
    run = tw.simulate(op, *tensors, auto_sync=False, **options)
    assert run.findings == []
    return run


@pytest.mark.parametrize("name", VIEWS)
def test_values(name):
    example = EXAMPLES[name]
    tensors = tensors_for(example)
    assert_matches(example, tensors, simulated(tw.operator(example.formula), *tensors).output)
