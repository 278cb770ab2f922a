"""The expected layouts are those of clang-format 18 in the style of ops-nn."""

# ruff: noqa: E501 (its lines have 120 columns)

import pytest

from tilewright.ascend.export.formatting import tidy

A, B, C = "a" * 50, "b" * 50, "c" * 50
MESSAGE = '"' + "word, " * 15 + '"'


@pytest.mark.parametrize(
    "lines",
    [
        [f"REQUIRE(Max({A}, b) > 0,", f"        {MESSAGE});"],
        [f"Call({A}, {B},", f"     {C});"],
        [f"const int64_t sum = {A} * 2 +", f"                    {B} * 3;"],
        [f"return ok ? {A}{A} :", f"            {B};"],
        [f"ASSERT({A}, {B})", '    << "at element " << index;'],
        [f"using {A}, {B},", f"    {C};"],
    ],
)
def test_a_long_line_continues_under_what_it_continues(lines):
    assert tidy(" ".join(map(str.strip, lines))).splitlines() == lines


def test_a_long_list_stands_in_columns():
    lines = [
        "    output.values = {0.135559, -0.272198, -0.0266821, 0.392529,  -2.91066, 0.0334255, 0.375,    2.58356,",
        "                     0.204473, -1.53864,  0,          -0.155388, 3.73723,  -2.52267,  0.0719371};",
    ]
    given = "    " + " ".join(" ".join(lines).split())
    assert tidy(f"{{\n{given}\n}}").splitlines()[1:-1] == lines


def test_pointers_stand_with_their_type_but_text_and_products_stay():
    given = 'T *f(const V<T> &v, U **u) { return *cast<T *>(a * b, &c, "x *y"); } // x *y'
    wanted = 'T* f(const V<T>& v, U** u) { return *cast<T*>(a * b, &c, "x *y"); } // x *y'
    assert tidy(given) == wanted + "\n"


def test_neighbouring_comments_line_up():
    given = 'int a; // one\nint bcd; // two\nf("// no");\nint e; // three\n'
    assert tidy(given) == given.replace("a; ", "a;   ")
