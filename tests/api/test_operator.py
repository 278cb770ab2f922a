import copy
import inspect
import pickle

import numpy as np
import pytest

import tilewright as tw
from tests.support import assert_accurate, run_python

A, B = np.float32([1, 2]), np.float32([10, 20])


def test_arguments_by_position_or_name():
    op = tw.operator(lambda a, b, *, scale=1.0: (a - b) * scale)
    for _ in range(2):  # the second round meets remembered plans
        assert op(A, B, 2).tolist() == op(A, b=B, scale=2).tolist() == [-18, -36]
        assert op(b=A, a=A).tolist() == [0, 0]
        assert op(b=A, a=B).tolist() == [9, 18]
        assert op(A, B, out=None).tolist() == [-9, -18]


def test_attributes_that_python_calls_equal_stay_apart():
    assert tw.softplus_v2(A, beta=0.0)[0] == np.inf
    assert tw.softplus_v2(A, beta=-0.0)[0] == -np.inf
    for p, expected in (1, 3), (np.inf, 2):
        assert tw.lp_norm(A, p=np.array(float(p))) == tw.lp_norm(A, p=np.float32(p)) == expected


@pytest.mark.ci
def test_more_shapes_than_plans_are_kept():
    x = np.ones(1200, np.float32)
    assert_accurate(np.array([tw.lp_norm(x[:n], p=1) for n in range(1200)]), range(1200))


def test_an_operator_behaves_as_a_function():
    assert str(inspect.signature(tw.normalize)) == "(x, *, p=2.0, dim=1, eps=1e-12, out=None)"
    assert "torch.nn.functional.normalize" in tw.normalize.__doc__
    for op in tw.fast_gelu, tw.foreach_round_off_number:
        assert pickle.loads(pickle.dumps(op)) is copy.deepcopy(op) is op
    assert pickle.loads(pickle.dumps(tw.foreach(tw.lp_norm)))([A], p=1) == [3]


def test_a_scripts_operators_pickle_as_its_functions_do(tmp_path):
    path = str(tmp_path / "operators.pickle")
    run_python(f"""
        import pickle, cloudpickle, tilewright as tw
        @tw.operator
        def twice(x): return 2 * x
        @tw.operator(grad=lambda dy, x: 5 * dy)
        def thrice(x): return twice(x) + x
        foreach_twice = tw.foreach(twice)
        for op in twice, thrice, foreach_twice:
            for protocol in 2, 5:
                assert pickle.loads(pickle.dumps(op, protocol)) is op
        with open({path!r}, "wb") as file:
            cloudpickle.dump([twice, thrice, foreach_twice, tw.grad(twice)], file)
    """)
    with open(path, "rb") as file:
        twice, thrice, each, slope = pickle.load(file)
    assert (twice(A).tolist(), thrice(A).tolist(), twice.__name__) == ([2, 4], [3, 6], "twice")
    assert (each([A])[0].tolist(), slope(B, A).tolist()) == ([2, 4], [20, 40])
    assert tw.grad(thrice)(B, A).tolist() == [50, 100]


def test_names_that_load_on_first_use_are_offered_for_completion():
    assert set(tw.__all__) <= set(dir(tw))
