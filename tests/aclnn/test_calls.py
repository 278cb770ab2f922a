import numpy as np
import pytest
import torch

from tests.ops import exact
from tests.support import assert_accurate, bfloat16, normal
from tilewright import aclnn
from tilewright.aclnn import aclDataType
from tilewright.errors import ArgumentValueError

NULL, INVALID, TILING = 161001, 161002, 561002


def plan(name, *args, **options):
    return getattr(aclnn, f"aclnn{name}GetWorkspaceSize")(*args, **options)


def call(name, *args, **options):
    status, size, executor = plan(name, *args, **options)
    assert status == 0, aclnn.aclGetRecentErrMsg()
    assert getattr(aclnn, f"aclnn{name}")(bytearray(size), size, executor, None) == 0


def t(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


@pytest.fixture(params=["cpu", "sim"])
def on(request):
    return request.param


def test_activations(on):
    dy, x, out = normal((7, 9), seed=1), normal((7, 9)), t(9, 7).T
    call("Softplus", x, 2.0, 5, out, on=on)
    assert_accurate(out, exact.softplus_v2(x, 2, 5))
    call("SoftplusBackward", dy, x, 2.0, 5, out, on=on)
    assert_accurate(out, *exact.softplus_v2_grad(dy, x, 2, 5))
    call("FastGelu", x, out, on=on)
    assert_accurate(out, *exact.fast_gelu(x))
    call("FastGeluBackward", dy, x, out, on=on)
    assert_accurate(out, exact.fast_gelu_grad(dy, x)[0], 2e-7 * abs(dy))


def test_softplus_backward_computes_mixed_dtypes_in_float32(on):
    out = t(3, dtype=np.float64)
    call("SoftplusBackward", np.float64([1, 2, 3]), np.int8([0, 1, 30]), 1, 20, out, on=on)
    np.testing.assert_allclose(out, [0.5, 1.4621172, 3], rtol=2e-7)
    assert (out == out.astype(np.float32)).all()


def test_rounding(on):
    x, out = [np.float32([2.5, -2.5]), t(0)], [t(2), t(0)]
    call("ForeachRoundOffNumberV2", x, np.int8(4), out, on=on)
    assert out[0].tolist() == [3, -3]
    roomy = [t(2, 2), t(1)]
    call("ForeachRoundOffNumber", x, np.int8([2]), roomy, on=on)
    assert [member.tolist() for member in roomy] == [[[2, -3], [1, 1]], [1]]
    whole = [t(3, dtype=np.int16)]
    call("ForeachRoundOffNumberV2", [np.int16([-32768, 0, 5])], 7, whole, on=on)
    assert whole[0].tolist() == [0, 0, 0]


def test_norms(on):
    x, out, scalar = np.float32([[3, -4], [6, 8]]), t(2, 2), t()
    call("LpNormV3", x, 2.0, 0, out, on=on)
    assert_accurate(out, [[0.6, -0.8], [0.6, 0.8]])
    call("Norm", x, -2147483648, [], False, scalar, on=on)
    assert scalar == 3
    wide, big = t(1), np.float16([60000, 60000])
    call("LinalgVectorNorm", big, 1, [-1], True, aclDataType.ACL_FLOAT, wide, on=on)
    assert wide == 120000


def test_empty_inputs_succeed_without_workspace(on):
    assert plan("FastGelu", t(0, 3), t(0, 3), on=on)[:2] == (0, 0)
    call("ForeachRoundOffNumberV2", [], 1, [], on=on)
    norms = t(4)
    call("Norm", t(4, 0), -np.inf, [1], False, norms, on=on)
    assert norms.tolist() == [0] * 4


def test_inputs_are_read_when_the_executor_runs_and_it_runs_once():
    x, out = torch.zeros(3), torch.empty(3)
    _, size, executor = plan("FastGelu", x, out)
    x += 30
    assert aclnn.aclnnSoftplus(None, size, executor, None) == INVALID
    assert aclnn.aclnnFastGelu(None, size, executor, None) == 0
    assert out.tolist() == [30] * 3
    assert aclnn.aclnnFastGelu(None, size, executor, None) == INVALID
    assert "has run already" in aclnn.aclGetRecentErrMsg()
    assert aclnn.aclnnFastGelu(None, size, None, None) == NULL


def test_a_workspace_that_is_too_small_is_refused():
    out = t()
    _, size, executor = plan("Norm", t(250_000), 2, [], False, out, on="sim")
    assert size > 0
    assert aclnn.aclnnNorm(None, size, executor, None) == NULL
    assert aclnn.aclnnNorm(bytearray(size), size - 1, executor, None) == INVALID
    assert aclnn.aclnnNorm(bytearray(size - 1), size, executor, None) == INVALID
    assert out == 1
    assert aclnn.aclnnNorm(np.empty(size, np.uint8), size, executor, None) == 0
    assert out == 500


HALF, BRAIN, WHOLE, DEEP = t(2, dtype="f2"), t(2, dtype=bfloat16), t(2, dtype="i4"), t(*[1] * 9)
REFUSED = [
    ("SoftplusBackward", (WHOLE, t(2), None, 20, t(3)), NULL, "beta is or holds None"),
    ("SoftplusBackward", (WHOLE, t(2), 1, 20, t(3)), INVALID, "gradOutput has dtype int32"),
    ("SoftplusBackward", (t(2), t(1), 1, 20, t(2)), INVALID, "one shape"),
    ("SoftplusBackward", (DEEP, DEEP, 1, 20, DEEP), INVALID, "rank 9"),
    ("Softplus", (t(2), 1, 20, WHOLE), INVALID, "out has dtype int32"),
    ("Softplus", (t(0, dtype="i4"), 1, 20, t(0)), INVALID, "self has dtype int32"),
    ("Softplus", (t(2), "1", 20, t(2)), INVALID, "pass a number"),
    ("FastGelu", (t(2), np.broadcast_to(t(), 2)), INVALID, "read-only"),
    ("FastGeluBackward", (t(2), HALF, t(2)), INVALID, "one dtype"),
    ("ForeachRoundOffNumberV2", ([t(2), None], 1, [t(2), t(2)]), NULL, "x is or holds None"),
    ("ForeachRoundOffNumberV2", ([WHOLE], 1, [WHOLE]), INVALID, "has dtype int32"),
    ("ForeachRoundOffNumberV2", ([t(2)], 1.0, [t(2)]), INVALID, "int8 or int64"),
    ("ForeachRoundOffNumberV2", ([t(2)], 258, [t(2)]), INVALID, "within int8"),
    ("ForeachRoundOffNumberV2", ([t(2), HALF], 1, [t(2), HALF]), INVALID, "one dtype"),
    ("ForeachRoundOffNumberV2", ([t(2)], 1, [t(3)]), INVALID, "one shape"),
    ("ForeachRoundOffNumberV2", ([t(2)], 1, []), INVALID, "one length"),
    ("ForeachRoundOffNumberV2", ([t(2)], 1, [t(4)[::2]]), INVALID, "not contiguous"),
    ("ForeachRoundOffNumber", ([t(2)], np.int8([1]), [HALF]), INVALID, "one dtype"),
    ("ForeachRoundOffNumber", ([t(2), HALF], np.int8([1]), [t(2), HALF]), TILING, "one dtype"),
    ("ForeachRoundOffNumber", ([DEEP], np.int8([1]), [DEEP]), TILING, "rank 9"),
    ("ForeachRoundOffNumber", ([t(2)], np.int8([1]), [t(1)]), TILING, "at least 2"),
    ("ForeachRoundOffNumber", ([t(2)], np.int8([1, 1]), [t(2)]), TILING, "has 2 elements"),
    ("LpNormV3", (BRAIN, 2, -1, BRAIN), INVALID, "has dtype bfloat16"),
    ("LpNormV3", (t(), 2, -1, t()), INVALID, "rank 1 or 2"),
    ("LpNormV3", (t(2), 0, -1, t(2)), INVALID, "neither 0 nor NaN"),
    ("LpNormV3", (t(2), 2, 2, t(2)), INVALID, "axis=2"),
    ("Norm", (t(2, 2), 2, None, False, t()), NULL, "dim is or holds None"),
    ("Norm", (t(2, 2), 2, [1, -1], False, t(2)), INVALID, "twice"),
    ("Norm", (t(2, 2), 2, [2], False, t(2)), INVALID, "does not exist"),
    ("Norm", (t(2, 2), 2, [1], True, t(2)), INVALID, "the result has (2, 1)"),
    ("LinalgVectorNorm", (t(2, 2), 2, [0], False, 1, HALF), INVALID, "either self's or ACL_FLOAT"),
]


@pytest.mark.parametrize(("name", "args", "status", "message"), REFUSED)
def test_refusals(name, args, status, message):
    assert plan(name, *args) == (status, 0, None)
    assert message in aclnn.aclGetRecentErrMsg()


@pytest.mark.parametrize(
    ("name", "args", "has", "lacks"),
    [
        ("FastGelu", (t(2), t(2)), "910_93", "310B"),
        ("SoftplusBackward", (BRAIN, BRAIN, 1, 20, BRAIN), "310B", "910"),
        ("ForeachRoundOffNumberV2", ([t(2, dtype="i2")], 1, [t(2, dtype="i2")]), "910B3", "950"),
        ("LpNormV3", (t(2), 2, -1, t(2)), "310B", "910_93"),
        ("Norm", (BRAIN, 2, [], False, t()), "950", "310P"),
        ("LinalgVectorNorm", (t(2), 2, [], False, 0, t()), "910", "310P"),
    ],
)
def test_each_chip_has_its_own_table(name, args, has, lacks):
    assert plan(name, *args, chip=has).status == 0
    assert plan(name, *args, chip=lacks).status == INVALID
    assert f"chip {lacks}" in aclnn.aclGetRecentErrMsg()


@pytest.mark.parametrize("options", [{"on": "npu"}, {"chip": "911"}, {"chip": "910", "on": "sim"}])
def test_our_own_options_raise(options):
    with pytest.raises(ArgumentValueError):
        plan("FastGelu", t(2), t(2), **options)
