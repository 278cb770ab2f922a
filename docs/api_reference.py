"""Writes api.md from the signatures and docstrings of the public names.

    python docs/api_reference.py

A test fails while the page is out of date. Where a docstring names a page of the manual, as
docs/check.md, that becomes a link.
"""

import enum
import inspect
import itertools
import re
import textwrap
from pathlib import Path

import numpy as np

import tilewright as tw
from tilewright import aclnn, kernel, lang, reference
from tilewright.ascend.isa.architectures import ARCHITECTURES
from tilewright.ascend.isa.instructions.base import STORABLE, Instruction

PAGE = Path(__file__).with_name("api.md")
WIDTH = 100  # of a signature
OPENING = """\
# API reference

<!-- Written by api_reference.py. Change the docstring, and run that script. -->

Every public name, with its docstring: [`tilewright`](#tilewright), [`lang`](#tilewrightlang),
[`kernel`](#tilewrightkernel), [`reference`](#tilewrightreference) and [`aclnn`](#tilewrightaclnn).
Later releases keep these working, as they do the command line and `import tilewright.torch`."""
# The headings of `lang`, by the module that defines the functions.
LANG_TOPICS = {
    "elementwise": "Elementwise functions",
    "reductions": "Reductions",
    "views": "Views",
    "assembling": "Assembling",
    "indexing": "Indexing",
    "ordering": "Order",
    "branching": "Attributes and requirements",
}


def public(module):
    return {name: getattr(module, name) for name in module.__all__}


def take(names, belongs):
    """Move the entries that belong together out of `names`, so that none is shown twice."""
    return {name: names.pop(name) for name, value in list(names.items()) if belongs(value)}


def described(value):
    """The docstring as Markdown."""
    text = inspect.cleandoc(value.__doc__ or "")
    return re.sub(r"docs/([\w-]+\.md)(#[\w-]+)?", r"[\1](\1\2)", escaped(text))


def summary(value):
    """The first paragraph. The others tell how it works."""
    return described(value).partition("\n\n")[0]


def escaped(text):
    """Outside code spans, a formula's * and [i](j) must not become emphasis or links."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*<]|\](?=\())", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def call(name, function):
    """The signature without annotations, which mostly name internal types."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return name + re.sub(r"<[\w. ]*object at \w+>|<factory>", "...", str(inspect.Signature(plain)))


def table(columns, rows):
    def line(cells):
        cells = (" ".join(cell.split()).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(cells)} |"

    return "\n".join([line(columns), "|---" * len(columns) + "|", *map(line, rows)])


def listed(lead, items):
    return f"{lead} {', '.join(f'`{item}`' for item in items)}."


def functions(entries, heading="Function"):
    return table(
        [heading, "Description"], [(f"`{call(n, f)}`", described(f)) for n, f in entries.items()]
    )


def classes(entries):
    return table(["Class", "Description"], [(f"`{n}`", described(c)) for n, c in entries.items()])


def main_package():
    names = public(tw)
    yield "## tilewright"
    yield "`import tilewright as tw`. The release is `tw.__version__`."
    for name, function in take(names, inspect.isfunction).items():
        signature = textwrap.fill(call(f"tw.{name}", function), WIDTH, subsequent_indent="    ")
        yield from (f"### tw.{name}", f"```py\n{signature}\n```", described(function))
    yield from ("### tw.Operator", described(names.pop("Operator")))
    yield "These are [built in](operators.md):"
    yield functions(take(names, lambda value: isinstance(value, tw.Operator)), "Operator")
    yield from ("### Errors", classes(take(names, inspect.isclass)))
    yield "The other errors that the manual names derive from `Error`, in `tilewright.errors`."
    assert set(names) == {"__version__", "lang"}, names


def formula_language():
    names = public(lang)
    yield from ("## tilewright.lang", described(lang))
    for module, heading in LANG_TOPICS.items():
        module = getattr(lang, module)
        found = take(names, lambda f, m=module: inspect.isfunction(f) and inspect.getmodule(f) is m)
        yield from (f"### {heading}", summary(module))
        if plain := take(found, lambda function: not function.__doc__):
            yield listed("As in PyTorch:", itertools.starmap(call, plain.items()))
        yield functions(found)
    yield from ("### Types", classes({"Expr": names.pop("Expr")}))
    yield listed("For annotations there are also", names)


def kernel_language():
    names = public(kernel)
    yield from ("## tilewright.kernel", described(kernel))
    instructions = take(names, lambda value: isinstance(value, Instruction))
    choices = take(names, lambda value: isinstance(value, enum.EnumType))
    yield from (
        "### Classes",
        table(["Class or method", "Description"], members(take(names, inspect.isclass))),
    )
    yield from ("### Functions", functions(take(names, inspect.isfunction)))
    yield "### Instructions"
    yield "With the dtypes that each takes (f16 is float16, u8 uint8). A dash: the chip lacks it."
    rows = [
        (f"`{usage(each)}`", *(dtypes_on(each, chip) for chip in ARCHITECTURES))
        for each in instructions.values()
    ]
    yield table(["Instruction", *ARCHITECTURES], rows)
    yield "### Constants"
    rows = [(f"`{name}`", ", ".join(f"`{m.name}`" for m in each)) for name, each in choices.items()]
    yield table(["Enum", "Members"], rows)
    yield listed("The dtypes are", take(names, lambda value: isinstance(value, np.dtype)))
    positions = take(names, lambda value: isinstance(value, kernel.Position))
    yield listed("These positions need no prefix:", positions)
    yield "`CHIPS` has each `Chip` by its name. `Number` is a `Scalar` or a Python number."
    assert set(names) == {"CHIPS", "Number"}, names


def members(entries):
    """A row for each class, and one for each of its methods that has a docstring."""
    for name, cls in entries.items():
        is_made_by_users = issubclass(cls, tuple | kernel.Chip | kernel.Timing | kernel.TQue)
        yield f"`{call(name, cls) if is_made_by_users else name}`", described(cls)
        for label, method in inspect.getmembers(cls, inspect.isfunction):
            if not label.startswith("_") and method.__doc__:
                yield f"`{call(f'{name}.{label}', method)}`", described(method)


def usage(instruction):
    names = (f"[{name}]" if kind.endswith("?") else name for name, kind in instruction.parameters)
    return f"{instruction.name}({', '.join(names)})"


def dtypes_on(instruction, architecture):
    if (dtypes := instruction.dtypes.get(architecture)) is None:
        return "-"
    if instruction is kernel.Cast:  # what counts there is the pair of dtypes, and the mode
        return "yes"
    if set(dtypes) >= set(STORABLE):
        return "all"
    ordered = sorted(dtypes, key=lambda each: ("float" not in each.name, each.itemsize, each.name))
    return (
        " ".join(re.sub("loat|nt", "", each.name).replace("ui", "u") for each in ordered) or "yes"
    )


def reference_kernels():
    yield from ("## tilewright.reference", described(reference))
    rows = [(f"`{n}`", summary(c)) for n, c in public(reference).items()]
    yield table(["Kernel class", "Description"], rows)


def aclnn_calls():
    names = public(aclnn)
    yield from ("## tilewright.aclnn", described(aclnn))
    rows = []
    for first in [name for name in names if name.endswith("GetWorkspaceSize")]:
        second = names.pop(first.removesuffix("GetWorkspaceSize")).__name__
        rows.append((f"`{first}`, `{second}`", described(names.pop(first))))
    yield table(["The two phases", "Description"], rows)
    yield functions(take(names, inspect.isfunction))
    yield classes(names)


def page():
    parts = main_package, formula_language, kernel_language, reference_kernels, aclnn_calls
    return "\n\n".join([OPENING, *(block for part in parts for block in part())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
