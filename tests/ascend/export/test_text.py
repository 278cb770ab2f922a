import numpy as np
import pytest

from tests.support import any_bits
from tilewright.ascend.export import text


def test_float_literals_read_back_to_the_same_bits():
    for value in any_bits(np.float32, 2000):
        if np.isfinite(value):
            literal = text.number(float(value))
            assert set(literal) & set(".e")
            assert np.float32(literal.removesuffix("f")).tobytes() == value.tobytes()


@pytest.mark.parametrize(
    ("given", "literal"),
    [('a"b\\', r'"a\"b\\"'), ("??/\n1", r'"\?\?/\0121"'), ("é\0", r'"\303\251\000"')],
)
def test_strings_stay_strings(given, literal):
    assert text.string(given) == literal


def test_comments_stay_comments():
    lines = text.comment("a\\\nb??/ \rc\0d\u2028e\u202e")
    assert lines == ["// a\\ //", "// b??/ //", "// c d", "// e"]


@pytest.mark.parametrize(
    ("code", "found"),
    [("a + p;", True), ("t->p + s.p + N::p + pp", False), ('f("p"); // p', False), ("a>p", True)],
)
def test_a_mention_is_a_use_of_the_bare_name(code, found):
    assert text.mentions(code, "p") is found
