import pytest

import tilewright as tw
from tests.ascend.export.kernels import FirstOfEach
from tilewright import kernel as k
from tilewright import lang
from tilewright.ascend.export.names import fresh, operator_names
from tilewright.errors import ExportError


def formula(name="twice", parameters="x"):
    namespace = {}
    exec(f"def made({parameters}): return 2 * {parameters.split(',')[0]}", namespace)
    namespace["made"].__name__ = name
    return tw.operator(namespace["made"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lp_norm_v3", ("LpNormV3", "lp_norm_v3")),
        ("LpNormV3", ("LpNormV3", "lp_norm_v3")),
        ("l2_norm", ("L2Norm", "l2_norm")),
        ("add_3", ("Add3", "add3")),
        ("RMSNorm", ("RmsNorm", "rms_norm")),
        ("x_log_y", ("XlogY", "xlog_y")),
    ],
)
def test_the_kernels_name_follows_from_the_type_by_either_rule(name, expected):
    assert operator_names(name) == expected


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (formula("<lambda>"), "'<lambda>' is not safe in C\\+\\+: a name is ASCII"),
        (formula("../up"), "a name is ASCII"),
        (formula("归一化"), "a name is ASCII"),
        (formula("a" * 300), "longer than 100"),
        (formula("std"), "has it already; rename it, for example to std_custom"),
        (formula("main"), "has it already"),
        (formula("switch"), "keyword"),
        (formula(parameters="half"), "the input 'half' .* a type in Ascend C; rename it"),
        (formula(parameters="int8_t"), "a type in Ascend C"),
        (formula(parameters="_x"), "starts with a letter"),
        (formula(parameters="a__b"), "single underscores"),
        (formula(parameters="workspace"), "has a parameter of that name"),
        (formula(parameters="x, *, default=1.0"), "the attribute 'default' .* keyword"),
        (formula(parameters="x, *, β=1.0"), "ASCII"),
        (formula(parameters="x, *, EOF=1.0"), "may be a macro"),
        (formula(parameters="x, X"), "'x' and 'X', which CANN's build cannot tell apart"),
        (formula(parameters="x, *, modes=('a', 'b')"), "modes=.* has no type in Ascend C"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_nothing_is_written(op, message, tmp_path):
    with pytest.raises(ExportError, match=message):
        tw.export(op, tmp_path / "project")
    assert list(tmp_path.iterdir()) == []


def test_a_default_of_all_axes_but_some_is_refused(tmp_path):
    others = lang.all_but(0).node.value

    @tw.operator
    def total(x, *, dim=others):
        return lang.sum(x, dim)

    with pytest.raises(ExportError, match="all axes but some"):
        tw.export(total, tmp_path)


@pytest.mark.parametrize(
    ("tiling", "message"),
    [
        (lambda self, host: k.let("a; exit(1)", host.cores), "the name 'a; exit.1.' is not safe"),
        (lambda self, host: setattr(self.tiling, "long", 1), "the tiling field 'long'"),
        (lambda self, host: host.launch(1, key=host.cores), "tiling keys of Odd cannot be listed"),
    ],
)
def test_a_kernels_own_mistakes_are_refused(tiling, message, tmp_path):
    class Odd(FirstOfEach):
        def Tiling(self, host):
            super().Tiling(host)
            if isinstance(value := tiling(self, host), k.Scalar):
                self.tiling.count = value

    with pytest.raises(ExportError, match=message):
        tw.export(Odd, tmp_path)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [("tile", "tile"), ("half", "halfValue"), ("i", "i3"), ("x1", "x1_2"), ("_y_", "y")],
)
def test_inner_names_give_way(wanted, expected):
    assert fresh(wanted, {"i", "i2", "x1"}) == expected
