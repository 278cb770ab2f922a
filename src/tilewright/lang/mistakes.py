"""Reporting a mistake in a formula: at the author's line, and with the likely fix.

The line is the innermost one of the traceback that is outside Tilewright and installed libraries.
"""

import inspect
import linecache
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilewright import lang
from tilewright.errors import Error, FormulaError
from tilewright.lang.expr import Expr

# What to write for the methods of PyTorch and NumPy that have no function of their name in `lang`.
_INSTEAD = {
    name: fix
    for names, fix in {
        "clamp clip": "lang.clamp(x, low, high), or lang.minimum and lang.maximum",
        "clamp_min relu": "lang.clamp(x, min=0), or lang.maximum",
        "clamp_max": "lang.clamp(x, max=high), or lang.minimum",
        "to astype type type_as float half bfloat16 double int long bool": "lang.cast(x, dtype)",
        "add sub mul div pow neg square reciprocal": "Python's operators: + - * / **",
        "lt le gt ge eq ne": "Python's comparisons: < <= > >= == !=",
        "logical_and logical_or logical_not": "the operators & | ~",
        "amax": "lang.max(x, dim)",
        "amin": "lang.min(x, dim)",
        "std": "lang.sqrt(lang.var(x, dim))",
        "masked_fill": "lang.where(mask, value, x)",
        "softmax log_softmax": "x - lang.logsumexp(x, dim, True), and lang.exp of that",
        "size dim numel": "x.shape and x.ndim",
        "view view_as reshape_as": "lang.reshape(x, shape)",
        "narrow select": "x[...] with slices",
        "t T mT": "lang.transpose(x, -1, -2)",
        "contiguous clone": "x itself; views cost nothing, and results are always new",
        "expand_as broadcast_to": "lang.expand(x, shape)",
        "argsort": "lang.sort(x, dim).indices",
        "scatter_add": 'lang.scatter_reduce(x, dim, index, src, "sum")',
    }.items()
    for name in names.split()
}


def explain(error: Exception) -> FormulaError:
    if isinstance(error, AttributeError) and isinstance(error.obj, Expr):
        name = error.name or ""
        same = f"lang.{name}(x, ...)" if name in lang.__all__ else "the lang functions"
        return FormulaError(f"a traced value has no .{name}", f"use {_INSTEAD.get(name, same)}")
    if isinstance(error, AttributeError) and error.obj is lang:
        other = "its other functions, or write the formula in PyTorch for tw.from_torch"
        fix = _INSTEAD.get(error.name or "", other)
        return FormulaError(f"lang has no {error.name}", f"use {fix}")
    return FormulaError(
        str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    )


def located(
    error: FormulaError, formula: Callable[..., Any], cause: Exception | None = None
) -> FormulaError:
    """`error` at the innermost line of the user's code, or else at the formula's definition."""
    code = getattr(inspect.unwrap(formula), "__code__", None)
    file, line = (code.co_filename, code.co_firstlineno) if code else ("", 0)
    own_file = file
    libraries = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))
    for frame, number in traceback.walk_tb((cause or error).__traceback__):
        name = frame.f_code.co_filename
        if name == own_file or not name.startswith(libraries):
            file, line = name, number
    return FormulaError(error.problem, error.fix, file, line, linecache.getline(file, line).strip())
