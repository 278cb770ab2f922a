"""Bad arguments are named, and refused before anything is written."""

import numpy as np
import pytest

import tilewright as tw
from tests import formulas
from tilewright import lang

X = np.ones((2, 3), np.float32)
rounding = tw.foreach_round_off_number

REFUSED = [
    (tw.fast_gelu, [X.astype(np.int32)], {}, TypeError, "x has dtype int32.*float16"),
    (tw.fast_gelu, [X.astype(np.int16)], {}, TypeError, "x has dtype int16"),
    (tw.fast_gelu, [X.astype(np.complex64)], {}, TypeError, "x has dtype complex64"),
    (tw.fast_gelu, [X.astype(object)], {}, TypeError, "x has dtype object"),
    (tw.fast_gelu, [X.tolist()], {}, TypeError, r"x is a list.*numpy\.asarray"),
    (tw.fast_gelu, [np.ma.array(X)], {}, TypeError, "masked"),
    (tw.fast_gelu, [np.ones((1,) * 9)], {}, ValueError, "x has rank 9"),
    (tw.fast_gelu, [X, X], {}, TypeError, r"given 2 arguments; call fast_gelu\(x\)"),
    (tw.fast_gelu_grad, [X], {}, TypeError, "tensor x is missing"),
    (tw.fast_gelu_grad, [X, X], {"x": X}, TypeError, "x is given twice"),
    (tw.fast_gelu_grad, [X, X.T], {}, ValueError, r"\(2, 3\) \(from dy\).*\(3, 2\) \(from x\)"),
    (tw.softplus_v2, [X], {"betta": 2}, TypeError, "no attribute 'betta'.*beta, threshold"),
    (tw.softplus_v2, [X], {"beta": "2"}, TypeError, "beta='2'.*a number"),
    (tw.softplus_v2, [X], {"beta": 10**400}, ValueError, "beta is too large"),
    (tw.normalize, [X], {"dim": 2}, ValueError, "dim=2.*from -2 to 1"),
    (tw.normalize, [X], {"dim": [1, 1]}, ValueError, "twice"),
    (tw.normalize, [X], {"dim": 1.0}, TypeError, "dim=1.0"),
    (tw.normalize, [X], {"dim": True}, TypeError, "dim=True"),
    (tw.lp_norm, [X], {"keepdim": "yes"}, TypeError, "keepdim='yes'"),
    (tw.lp_norm_v3, [X], {"axis": 2}, ValueError, "axis=2.*-1, 0, 1"),
    (tw.lp_norm_v3, [X], {"p": 0}, ValueError, "p=0.0.*neither 0 nor NaN"),
    (tw.lp_norm_v3, [X], {"p": np.nan}, ValueError, "p=nan"),
    (tw.lp_norm_v3, [X[None]], {}, ValueError, "rank 3.*rank 1 or 2"),
    (formulas.softmax, [X[:, :0]], {}, ValueError, "max over axes .* has no element"),
    (rounding, [iter([X])], {}, TypeError, r"takes a list of tensors; pass list\(x\)"),
    (tw.operator(lambda x: lang.relu(x)), [X], {}, TypeError, r"(?s)lang has no relu.*lang\.clamp"),
    (rounding, [[X]], {"round_mode": "nearest"}, ValueError, "'nearest'.*'rint'"),
    (rounding, [[X]], {"round_mode": 257}, ValueError, "round_mode=257.*int8"),
    (rounding, [[X]], {"round_mode": 1.5}, TypeError, "round_mode=1.5"),
    (rounding, [[X.astype(np.uint32)]], {}, TypeError, "uint32.*int32 or int64"),
    (rounding, [X], {}, TypeError, r"list of tensors; pass \[x\]"),
]


@pytest.mark.parametrize(("op", "args", "attributes", "kind", "message"), REFUSED)
def test_refused(op, args, attributes, kind, message):
    out = np.full_like(X, 7)
    with pytest.raises(kind, match=message) as caught:
        op(*args, **attributes, out=[out] if op is rounding else out)
    assert isinstance(caught.value, tw.Error)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (X.astype(np.float16), "out has dtype float16.*float32"),
        (X.T.copy(), r"out has shape \(3, 2\).*\(2, 3\)"),
        (np.frombuffer(bytes(24), np.float32).reshape(2, 3), "read-only"),
        (np.lib.stride_tricks.as_strided(X.copy(), strides=(4, 4)), "may share memory"),
        ([X], "out is a list"),
    ],
)
def test_bad_out(out, message):
    tw.fast_gelu(X, out=X.copy())  # a remembered plan must not let the next one through
    with pytest.raises(tw.Error, match=message):
        tw.fast_gelu(X, out=out)


def test_a_late_member_spoils_nothing():
    outs = [np.full_like(X, 7), np.full_like(X, 7)]
    for xs, message in [
        ([X, X.astype(np.float16)], r"x\[1\] has dtype float16"),
        ([X, X.T], r"out\[1\] has shape"),
        ([X, None], r"x\[1\] is a NoneType"),
        ([X], "out has 2 tensors, but x has 1"),
    ]:
        with pytest.raises(tw.Error, match=message):
            rounding(xs, out=outs)
    assert np.all(np.array(outs) == 7)


def test_results_may_not_overwrite_each_other():
    two, x = tw.operator(lambda x: (x + 1, x * 3)), np.ones(4, np.float32)
    memory = np.zeros(8, np.float32)
    for outs in (memory[:4], memory[:4]), (memory[3:7], memory[:4]), (memory[:4], memory[3::-1]):
        with pytest.raises(tw.Error, match=r"out\[.\] and out\[.\] share memory"):
            two(x, out=outs)
    with pytest.raises(tw.Error, match=r"out\[0\] and out\[1\] share memory"):
        tw.foreach_round_off_number([x, 2 * x], out=[memory[:4]] * 2)
    with pytest.raises(tw.Error, match=r"out\[0\] and out\[1\] share memory"):
        tw.simulate(two, x, out=(memory[:4], memory[:4]))
    assert not memory.any()
    two(x, out=(memory[::2], memory[1::2]))
    assert memory.tolist() == [2, 3] * 4
    tied = np.float32([1.5, -0.5])
    tw.foreach_round_off_number([tied, tied], out=[tied, tied])
    assert tied.tolist() == [1, -1]


def test_a_broadcast_too_large_to_count():
    column = np.broadcast_to(np.float32(1), (1 << 40, 1))
    for op in tw.fast_gelu_grad, tw.operator(lambda a, b: lang.sum(a * b)):
        with pytest.raises(tw.Error, match=r"broadcast to shape .* limit of 2\*\*56"):
            op(column, column.T)
