"""An index with no values beside it is right if it points at an extreme."""

import numpy as np
import pytest

from tilewright.files.cases.judging import IndexGather, Output
from tilewright.verify.judge.indices import relaxed
from tilewright.verify.judge.references import Answer
from tilewright.verify.judge.verdict import Expected, Rule, judge

X = np.float32([[7, 1, 7], [2, np.nan, np.nan]])


@pytest.mark.parametrize(
    ("found", "wrong"),
    [([2, 2], None), ([1, 1], [True, False]), ([3, -1], [True, True]), ([0, 0], [False, True])],
)
def test_any_of_the_largest_is_right(found, wrong):
    output, found = Output(False, IndexGather(0, "dim", None, "amax")), np.int64(found)
    first = Answer([(2,)], Expected(np.int64([0, 1])), [found.dtype])
    (answer,) = relaxed([output], [first], [[found]], [X], {"dim": -1})
    flags = judge(found, answer.expected, Rule()).wrong
    assert wrong == (None if flags is None else flags.tolist())
