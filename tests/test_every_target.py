"""Random typed formulas give PyTorch's values on every target."""

import pytest

import tilewright as tw
from tests.gpu.conftest import _interpreter, on_device  # noqa: F401 - fixtures
from tests.typed_formulas import TypedFormula


def seeds(quick, all_of_them=60):
    slow = (pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, all_of_them))
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


@seeds(12)
def test_on_the_cpu(seed):
    formula = TypedFormula(seed)
    formula.check(formula.operator(*formula.inputs))


@seeds(6)
def test_in_triton(seed, on_device):  # noqa: F811
    formula = TypedFormula(seed)
    formula.check(on_device(formula.operator, *formula.inputs))


@seeds(9)
def test_on_the_simulator(seed):
    formula = TypedFormula(seed)
    run = tw.simulate(formula.operator, *formula.inputs, chip=["910B2", "910B4"][seed % 2])
    assert run.findings == []
    formula.check(run.output)


@seeds(3, 20)
def test_exported_and_reloaded(seed, tmp_path):
    formula = TypedFormula(seed)
    project = tw.export(formula.operator, tmp_path / "project", like=[formula.inputs])
    run = tw.simulate(tw.load(project), *formula.inputs)
    assert run.findings == []
    formula.check(run.output)
