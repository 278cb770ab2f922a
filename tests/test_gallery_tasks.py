"""The gallery's formulas for cann-bench's tasks give PyTorch's values."""

import ast
import re

import pytest

import tilewright as tw
from tests.gallery_tasks import EXAMPLES, FOLDER

FIRST = {example.name: example for example in reversed(EXAMPLES)}  # of each task


@pytest.mark.parametrize(
    "example",
    [pytest.param(e, marks=() if e is FIRST[e.name] else pytest.mark.slow) for e in EXAMPLES],
    ids=lambda example: example.name,
)
def test_on_the_cpu(example):
    example.assert_gives(example.op(*example.tensors, **example.attributes))


@pytest.mark.slow
@pytest.mark.parametrize("name", FIRST)
def test_check_finds_cases_by_itself(name):
    assert tw.check(FIRST[name].op, on="cpu", only="zeros").counts["passed"] >= 3


def test_every_task_has_an_example():
    assert set(FIRST) == {path.stem for path in FOLDER.glob("*.py")}


def code_lines(path):
    """After the imports, without blank lines."""
    text = path.read_text()
    imports = [n for n in ast.parse(text).body if isinstance(n, ast.Import | ast.ImportFrom)]
    return sum(bool(line.strip()) for line in text.splitlines()[imports[-1].end_lineno :])


def test_the_docs_list_each_with_its_length():
    page = (FOLDER.parents[2] / "docs" / "gallery.md").read_text()
    rows = re.findall(r"^\| \[(\w+)\]\(.*/tasks/.*?\) \| \d \| (\d+) \|", page, re.MULTILINE)
    assert dict(rows) == {path.stem: str(code_lines(path)) for path in FOLDER.glob("*.py")}
