"""The PyTorch functions that the gallery's tasks are tested against also serve as operators."""

import pytest

import tilewright as tw
from tests.gallery_tasks import EXAMPLES


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_it_gives_its_own_values(example):
    op = tw.from_torch(example.reference, *example.tensors, **example.attributes)
    example.assert_gives(op(*example.tensors, **example.attributes))
