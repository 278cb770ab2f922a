"""The gallery's formulas for cann-bench's tasks give PyTorch's values."""

import pytest

from tests.gallery_tasks import EXAMPLES, FOLDER


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_on_the_cpu(example):
    example.assert_gives(example.op(*example.tensors, **example.attributes))


def test_every_task_has_an_example():
    assert {example.name for example in EXAMPLES} == {path.stem for path in FOLDER.glob("*.py")}
