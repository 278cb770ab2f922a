"""Records what a release promises, for later versions to be tested against.

From the repository's root, with the release first on the path:

    PYTHONPATH=RELEASE/src python -m tests.releases.record tests/releases/NAME

It uses only what every release has. A recorded folder is never changed afterwards.
"""

import importlib
import inspect
import json
import sys
import tempfile
from pathlib import Path

import typer

import tilewright as tw
from tilewright import lang, reference
from tilewright.cli import app
from tilewright.ops import BUILT_IN

MODULES = ["tilewright"] + [f"tilewright.{n}" for n in ("lang", "kernel", "reference", "aclnn")]


@tw.operator
def leaky(x, *, slope=0.25):
    return lang.where(x > 0, x, slope * x)


@tw.operator
def scaled(x, scale):
    return x * scale


@tw.operator
def softmax(x, *, dim=-1, power=1):
    e = lang.exp(x - lang.max(x, dim, keepdim=True))
    return (e / lang.sum(e, dim, keepdim=True)) ** power


@tw.operator
def mixed(x, y, *, gain, count=3, mode="plain", twice=False, spare=2, axes=None):
    chosen = lang.switch(mode, {"plain": x, "both": x * y})
    return lang.where(twice, 2 * chosen, chosen) * gain, lang.where(x > 0, count + 1, 0) * y


def operators():
    own = [leaky, scaled, softmax, mixed, tw.grad(leaky), tw.grad(softmax), tw.foreach(scaled)]
    return {op.__name__: op for op in [*BUILT_IN.values(), *reference.KERNELS.values(), *own]}


def prototype(op):
    with tempfile.TemporaryDirectory() as folder:
        (path,) = tw.export(op, folder).glob("[!.]*.json")
        return json.loads(path.read_text())[0]


def parameters(function):
    """Each as "name kind default", where only a plain default is spelled out."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, int | float | str | None) else "optional"

    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [" ".join([each.name, each.kind.name, default(each.default)]) for each in found]


def public_names():
    modules = map(importlib.import_module, MODULES)
    return {
        f"{module.__name__}.{name}": parameters(getattr(module, name))
        for module in modules
        for name in module.__all__
    }


def flags():
    root = typer.main.get_command(app)
    return {
        name: [flag for each in command.params for flag in each.opts if flag.startswith("-")]
        for name, command in {"": root, **root.commands}.items()
    }


def save_program(path):
    import torch

    class Model(torch.nn.Module):
        def forward(self, x, halves, integers):
            return (
                softmax(x, dim=0),
                tw.fast_gelu(x),
                tw.grad(leaky)(x, x, slope=0.5),
                tw.lp_norm(x, p=3, dim=1),
                scaled(halves, 1e5),
                tw.foreach_round_off_number([integers, integers[:1]], round_mode="floor"),
                tw.foreach_round_off_number([integers], round_mode="frac"),
            )

    inputs = torch.ones(2, 3), torch.ones(2).half(), torch.ones(3).short()
    program = torch.export.export(Model(), inputs)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it names the files of whoever records it
    torch.export.save(program, path)


def write_json(path, entries):
    """One entry a line."""
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    tw.export(leaky, folder / "leaky")
    write_json(folder / "names.json", public_names())
    write_json(folder / "flags.json", flags())
    write_json(folder / "prototypes.json", {n: prototype(op) for n, op in operators().items()})
    save_program(folder / "program.pt2")
