"""An export takes the interface of a prototype, or refuses it."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ascend.export.prototypes import attribute, export, tensor
from tilewright import lang, reference
from tilewright.errors import ExportError, TilingError, UnsupportedError

pytestmark = pytest.mark.filterwarnings("ignore::tilewright.errors.ExportWarning")
EXAMPLES = Path(__file__).parents[3] / "examples" / "prototypes"
X = torch.randn(5, 77, generator=torch.Generator().manual_seed(0)) * 3
F32 = ["float"]


def result(loaded, *tensors, chip="910B2", **attributes):
    run = tw.simulate(loaded, *tensors, chip=chip, **attributes)
    assert run.findings == []
    return run.output


def declared(folder):
    (path,) = folder.glob("[!.]*.json")
    return json.loads(path.read_text())[0]


@tw.operator
def pooled(x, bias=None, *, dim=0, how="max", scale=1):
    x = x * scale if bias is None else x * scale + bias
    return lang.switch(how, {"max": lang.max(x, dim), "sum": lang.sum(x, dim)})


def test_names_kinds_and_defaults_are_the_prototypes(tmp_path):
    # Its names for the tensors are the formula's, swapped. Its type is a function of C's.
    folder = export(
        pooled,
        tmp_path,
        [tensor("bias", F32), tensor("x", F32, "optional")],
        [tensor("out0", F32)],
        [attribute("axis", "int", -1), attribute("mode", "string", "SUM"), attribute("k", "float")],
        called="Exp",
    )
    loaded = tw.load(folder)
    assert loaded.__name__ == "Exp"
    assert [(each.name, each.optional) for each in loaded.inputs] == [("bias", False), ("x", True)]
    assert [each[:4] for each in loaded.attributes[:2]] == [
        ("axis", "Int", -1, False),
        ("mode", "String", "SUM", False),
    ]
    torch.testing.assert_close(result(loaded, X, k=0.5), (X.double() / 2).sum(-1).float())
    found = result(loaded, X, X[0], axis=0, mode="max", k=2)
    torch.testing.assert_close(found, (X * 2 + X[0]).amax(0))
    with pytest.raises(TilingError, match="pass mode as one of 'max', 'sum'"):
        loaded(X, mode="mean", k=1)


def test_the_mode_of_rounding_is_a_tensor(tmp_path):
    prototype = EXAMPLES / "foreach_round_off_number.json"
    loaded = tw.load(tw.export(tw.foreach_round_off_number, tmp_path, prototype=prototype))
    modes = {1: torch.round, 2: torch.floor, 7: torch.frac, 99: torch.clone}
    for dtype in torch.bfloat16, torch.int16:
        xs = [X.to(dtype), X[1, :9].to(dtype)]
        for mode, function in modes.items():
            found = result(loaded, xs, torch.tensor([mode], dtype=torch.int8))
            assert all(
                y.equal(function(x.float()).to(dtype)) for x, y in zip(xs, found, strict=True)
            )
    with pytest.raises(TilingError, match="pass one element in roundMode"):
        loaded(xs, torch.ones(2, dtype=torch.int8))


def test_tensors_stand_for_a_number_a_flag_and_the_order_of_a_norm(tmp_path):
    @tw.operator
    def shrunk(x, shift=None, *, p, gain=1.0, flip=False):
        y = x / lang.norm(x, p, -1, True) * lang.where(flip, -p, p * lang.exp(gain))
        return y if shift is None else y + shift

    inputs = [tensor("x", F32), tensor("shift", F32, "optional"), tensor("order", ["bf16"])]
    inputs.insert(1, tensor("flip", ["bool"]))
    folder = export(shrunk, tmp_path, inputs, [tensor("y", F32)], [attribute("gain", "float", 2)])
    loaded = tw.load(folder)
    for p, flip in (1, True), (2, False), (3, True):
        wanted = torch.nn.functional.normalize(X.double(), p, -1) * (-p if flip else p * np.exp(2))
        found = result(loaded, X, torch.tensor([flip]), None, torch.tensor(p).bfloat16())
        torch.testing.assert_close(found, wanted.float())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "chip", "attributes", "wanted"),
    [
        ("softplus_v2_grad", "910B2", {"beta": 2}, lambda g, x: g * torch.sigmoid(2 * x)),
        ("softplus_v2_grad", "310B", {"beta": 2}, lambda g, x: g * torch.sigmoid(2 * x)),
        (
            "fast_gelu_grad",
            "910B2",
            {},
            lambda g, x: torch.func.vjp(lambda x: x * torch.sigmoid(1.702 * x), x)[1](g)[0],
        ),
        ("lp_norm_v3", "910B2", {"p": 1, "axis": 1}, lambda x: x / (x.abs().sum(0) + 1e-6)),
    ],
)
def test_the_example_prototypes_give_right_values(name, chip, attributes, wanted, tmp_path):
    prototype = EXAMPLES / f"{name}.json"
    folder = tw.export(getattr(tw, name), tmp_path, prototype=prototype, chip=chip)
    assert declared(folder) == json.loads(prototype.read_text())[0]
    loaded = tw.load(folder)
    for dtype in loaded.inputs[0].dtypes:
        xs = [x.to(getattr(torch, str(dtype))) for x in (X, X.flip(0))[: len(loaded.inputs)]]
        expected = wanted(*(x.double() for x in xs)).to(xs[0].dtype)
        torch.testing.assert_close(result(loaded, *xs, chip=chip, **attributes), expected)


def test_examples_add_variants_and_a_name_replaces_the_type(tmp_path):
    @tw.operator
    def repeated(x, *, rounds=5, negate=False):
        for _ in range(rounds):
            x = x * x
        return -x if negate else x

    attributes = [attribute("n", "int", 1), attribute("minus", "bool", False)]
    like = [[X, {"rounds": 2}], [X.half(), {"n": 3}]]
    folder = export(
        repeated, tmp_path, [tensor("a")], [tensor("b")], attributes, like=like, name="Mine"
    )
    assert declared(folder)["op"] == "Mine"
    readme = (folder / "README.md").read_text()
    assert all(f"| n={n}, minus={minus} |" in readme for n in (1, 2, 3) for minus in (False, True))
    assert "n=5" not in readme


def test_a_float_attribute_serves_integer_columns(tmp_path):
    scaled = tw.operator(lambda x, *, alpha: x * alpha)
    types = ["float", "int32"]
    folder = export(
        scaled, tmp_path, [tensor("x", types)], [tensor("y", types)], [attribute("a", "float")]
    )
    assert declared(folder)["output_desc"][0]["type"] == types
    assert "a a whole number" in (folder / "README.md").read_text()


def test_a_kernel_class_takes_names_and_some_of_its_columns(tmp_path):
    attributes = [attribute("order", "float", 1), attribute("dim", "int", 0)]
    folder = export(
        reference.LpNormV3, tmp_path, [tensor("a", F32)], [tensor("b", F32)], attributes
    )
    found = declared(folder)
    assert [(each["name"], each["type"]) for each in found["input_desc"]] == [("a", F32)]
    assert [(each["name"], each["default_value"]) for each in found["attr"]] == [
        ("order", 1),
        ("dim", 0),
    ]


def test_a_mismatch_shows_both_signatures(tmp_path):
    with pytest.raises(ExportError) as refusal:
        export(tw.lp_norm_v3, tmp_path, [tensor("a")], [tensor("b")], [attribute("q", "float", 2)])
    assert [line.split() for line in str(refusal.value).splitlines()[1:]] == [
        ["prototype", "Prescribed", "operator", "lp_norm_v3"],
        ["input", "a", "(float16/float32)", "x"],
        ["output", "b", "(float16/float32)", "y"],
        ["attribute", "Float", "q=2.0", "p=2.0"],
        ["attribute", "-", "axis=-1"],
    ]
    assert not (tmp_path / "project").exists()


P, AXIS = attribute("p", "float"), attribute("axis", "int")
A, B = tensor("a"), tensor("b")


@pytest.mark.parametrize(
    ("inputs", "outputs", "attributes", "message"),
    [
        ([A, tensor("c")], [B], [P, AXIS], "number of inputs is 2 there and 1 here"),
        ([A], [B, tensor("c")], [P, AXIS], "number of outputs is 2 there and 1 here"),
        ([tensor("a", kind="dynamic")], [B], [P, AXIS], "a is a list, but x is one tensor"),
        ([tensor("a", kind="optional")], [B], [P, AXIS], "a is optional, but x is not"),
        ([A], [tensor("b", F32)], [P, AXIS], "with a of float16 it gives b of float16"),
        ([tensor("a", F32)], [B], [P, AXIS], "several dtypes of results for a of float32"),
        ([tensor("a", ["double"])], [tensor("b", ["double"])], [P, AXIS], "no float64"),
        ([A], [B], [attribute("p", "string"), AXIS], "p is declared as String"),
        ([A], [B], [P, attribute("axis", "list_int")], "axis is declared as ListInt"),
        ([A], [B], [P, attribute("axis", "int", 5)], "axis=5 is not valid"),
        ([A, tensor("axis")], [B], [P], "a choice is an integer"),
    ],
)
def test_what_does_not_fit_is_refused(inputs, outputs, attributes, message, tmp_path):
    with pytest.raises(ExportError, match=f"(?s){message}.*prototype Prescribed +operator"):
        export(tw.lp_norm_v3, tmp_path, inputs, outputs, attributes)


def test_an_example_outside_the_columns_is_refused(tmp_path):
    with pytest.raises(ExportError, match=r"like\[0\] has a of bfloat16, as no column has"):
        export(tw.fast_gelu, tmp_path, [A], [B], like=[[X.bfloat16()]])


def test_what_the_host_must_know_cannot_be_a_tensor(tmp_path):
    with pytest.raises(UnsupportedError, match=r"axis is a tensor.* shapes"):
        export(tw.lp_norm_v3, tmp_path, [A, tensor("axis", ["int32"])], [B], [P])
    decayed = tw.operator(lambda x, *, rate: x * lang.exp(rate))
    with pytest.raises(UnsupportedError, match=r"rate is a tensor.* has no exp"):
        export(decayed, tmp_path, [A, tensor("rate", F32)], [B])
