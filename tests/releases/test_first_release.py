"""Programs and files of the first release, 687c707, still work. `record.py` made the files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from tests.releases import record
from tilewright.errors import FileError

RELEASE = Path(__file__).with_name("first")
QUICK = {"foreach_round_off_number", "FastGeluGrad", "mixed", "leaky_grad"}


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


def test_public_names_take_the_same_arguments():
    now = record.public_names()
    for name, before in recorded("names").items():
        if name == "tilewright.Operator":  # made by operator, foreach and grad, never directly
            assert name in now
            continue
        by_position = [each for each in before if "POSITIONAL" in each]
        assert now[name][: len(by_position)] == by_position, name
        assert set(before) <= set(now[name]), name
        added = set(now[name]) - set(before)
        assert not [each for each in added if each.endswith(" required") and "VAR_" not in each]


def test_commands_have_the_same_flags():
    now = record.flags()
    for command, flags in recorded("flags").items():
        assert set(flags) <= set(now[command]), command


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[] if n in QUICK else pytest.mark.slow) for n in recorded("prototypes")],
)
def test_an_export_keeps_its_prototype(name):
    assert record.prototype(record.operators()[name]) == recorded("prototypes")[name]


def test_its_export_loads_and_runs():
    run = tw.simulate(tw.load(RELEASE / "leaky"), np.float16([-4, 3]), slope=0.5)
    assert (run.output.tolist(), run.findings) == ([-2, 3], [])


def test_exporting_over_its_export_keeps_the_users_edits(tmp_path):
    folder = Path(shutil.copytree(RELEASE / "leaky", tmp_path / "leaky"))
    host, notes = folder / "op_host/leaky.cpp", folder / "notes.md"
    original = host.read_text()
    host.write_text(original + "// mine\n")
    notes.write_text("mine")
    with pytest.raises(FileError, match=r"would overwrite changes in op_host/leaky\.cpp;"):
        tw.export(record.leaky, folder)
    assert host.read_text() == original + "// mine\n"

    host.write_text(original)
    tw.export(record.leaky, folder)
    fresh = tw.export(record.leaky, tmp_path / "fresh")
    assert notes.read_text() == "mine"
    for path in fresh.glob("op_*/*"):
        assert (folder / path.relative_to(fresh)).read_text() == path.read_text()


def test_its_saved_pytorch_program_gives_the_same_values_and_gradients():
    torch = pytest.importorskip("torch")
    import tilewright.torch  # noqa: F401 - it registers the operator that the program calls

    model = torch.export.load(RELEASE / "program.pt2").module()
    x = torch.tensor([[-1.0, 0.5, 2.0], [3.0, -2.0, 0.25]], requires_grad=True)
    halves, integers = (
        torch.tensor([2.0**-7, -0.5]).half(),
        torch.tensor([-32768, 7, 32767]).short(),
    )
    *floats, product, floors, fractions = model(x, halves, integers)

    exact = x.detach().double().requires_grad_()
    expected = [
        exact.softmax(0),
        exact * torch.sigmoid(1.702 * exact),
        torch.where(exact > 0, exact, 0.5 * exact),
        torch.linalg.vector_norm(exact, 3, dim=1),
    ]
    for found, wanted in zip(floats, expected, strict=True):
        torch.testing.assert_close(found, wanted.float())
        (gradient,) = torch.autograd.grad((found * found).sum(), x)
        (exact_gradient,) = torch.autograd.grad((wanted * wanted).sum(), exact)
        torch.testing.assert_close(gradient, exact_gradient.float())
    torch.testing.assert_close(product, (halves.double() * 1e5).half())
    torch.testing.assert_close(floors, [integers, integers[:1]])
    torch.testing.assert_close(fractions, [torch.zeros_like(integers)])
