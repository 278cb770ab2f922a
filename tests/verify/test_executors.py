import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import tilewright as tw
from tilewright import lang
from tilewright.errors import ArgumentTypeError, ArgumentValueError

OPTIONS = {"dtypes": ["float32"], "max_elements": 300, "strict": False}


@pytest.mark.parametrize(
    "make",
    [
        lambda: ThreadPoolExecutor(3),
        lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
    ],
)
def test_an_executor_changes_no_outcome(make):
    gap = tw.operator(lambda x: lang.where(x > 1, x, 0))
    alone = tw.check(gap, against=lambda x: x.clip(0), **OPTIONS)
    with make() as executor:
        shared = tw.check(gap, against=lambda x: x.clip(0), executor=executor, **OPTIONS)
    assert alone.counts["failed"] > 1
    assert (shared.as_json(), str(shared)) == (alone.as_json(), str(alone))


def test_only_an_executor_is_taken_and_not_with_jobs():
    with pytest.raises(ArgumentTypeError, match="get_executor"):
        tw.check(tw.fast_gelu, executor=4)
    with ThreadPoolExecutor() as pool, pytest.raises(ArgumentValueError, match="jobs=2"):
        tw.check(tw.fast_gelu, executor=pool, jobs=2)
