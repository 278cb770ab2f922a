from tilewright.ascend.export.code import Compound, Line, Number, Type, fill
from tilewright.ascend.export.merge import Feature, Selector, merge_body
from tilewright.ir.dtypes import bfloat16, float16, float32, int16

DTYPES = (float16, float32, bfloat16)


def merged(body, dtypes=DTYPES):
    selector = Selector("if", [Feature("T", "IS_{0.code}", "!IS_{0.code}")], "SIZE")
    printed = merge_body({(dtype,): body(dtype) for dtype in dtypes}, selector)
    return " ".join(printed.split()), selector.aliases


def line(pattern, *args, declares=""):
    return Line(fill(pattern, *args), declares)


def test_numbers_are_put_in_terms_of_the_dtype():
    def body(dtype):
        size = dtype.itemsize
        numbers = map(Number, (size, 3 * size, 32 // size, 7, size + 1))
        return [line("f({0}, {1}, n / {2}, {3}, n * {4});", *numbers)]

    assert merged(body)[0] == "f(SIZE, 3 * SIZE, n / (32 / SIZE), 7, n * (IS_FLOAT ? 5 : 3));"


def test_types_become_t_or_an_alias():
    def body(dtype):
        raw = int16 if dtype == bfloat16 else dtype
        return [line("f<{0}, {1}, {2}>();", Type(dtype), Type(float32), Type(raw))]

    aliases = {"std::conditional_t<IS_BF16, int16_t, T>": "Stored"}
    assert merged(body) == ("f<T, float, Stored>();", aliases)


def test_what_differs_stands_under_a_test_inside_the_shared_loop():
    def body(dtype):
        widen = [] if dtype == float32 else [line("widen();")]
        return [Compound(((("for (;;)",), [line("load();"), *widen, line("store();")]),))]

    assert merged(body)[0] == "for (;;) { load(); if (!IS_FLOAT) { widen(); } store(); }"


def test_a_variable_stays_in_scope_until_its_last_use():
    def body(dtype):
        first = line("int a = f();" if dtype == float32 else "int a = g();", declares="a")
        return [first, line("b();"), line("c();"), line("d();"), line("use(a);"), line("e();")]

    rest = "b(); c(); d(); use(a);"
    expected = f"if (IS_FLOAT) {{ int a = f(); {rest} }} else {{ int a = g(); {rest} }} e();"
    assert merged(body)[0] == expected
