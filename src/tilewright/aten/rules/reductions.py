"""Reductions, scans and sorts."""

from collections.abc import Callable
from typing import Any

from tilewright import lang
from tilewright.aten.rules.table import Operands, rule
from tilewright.aten.rules.views import along
from tilewright.lang.expr import Expr, Operand

for _names, _function in {
    "sum": lang.sum,
    "mean": lang.mean,
    "prod": lang.prod,
    "logsumexp": lang.logsumexp,
    "amax max.default": lang.max,
    "amin min.default": lang.min,
}.items():
    rule(_names, Operands.CONVERTED)(_function)

rule("cumsum", Operands.CONVERTED)(lambda x, dim: lang.cumsum(x, dim))
for _name in "argmax", "argmin", "cummax", "cummin", "topk":
    rule(_name)(getattr(lang, _name))


@rule("max.dim")
def max_along(x: Expr, dim: int, keepdim: bool) -> tuple[Expr, Expr]:
    return lang.max(x, dim, keepdim), lang.argmax(x, dim, keepdim)


@rule("min.dim")
def min_along(x: Expr, dim: int, keepdim: bool) -> tuple[Expr, Expr]:
    return lang.min(x, dim, keepdim), lang.argmin(x, dim, keepdim)


def _logical(reduce: Callable[..., Expr]) -> Callable[..., Expr]:
    """Unlike other reductions, these reduce nothing for an empty list of axes."""

    def function(x: Expr, dim: Any = None, keepdim: bool = False) -> Expr:
        return lang.cast(x, "bool") if dim == [] else reduce(x, dim, keepdim)

    return function


rule("any")(_logical(lang.any))
rule("all")(_logical(lang.all))


@rule("var.correction")
def var(x: Expr, dim: Any, *, correction: Operand | None, keepdim: bool) -> Expr:
    return lang.var(x, dim, keepdim=keepdim, correction=correction)


@rule("std.correction")
def std(x: Expr, dim: Any, *, correction: Operand | None, keepdim: bool) -> Expr:
    return lang.sqrt(var(x, dim, correction=correction, keepdim=keepdim))


@rule("var_mean.correction")
def var_mean(x: Expr, dim: Any, *, correction: Operand | None, keepdim: bool) -> tuple[Expr, Expr]:
    return var(x, dim, correction=correction, keepdim=keepdim), lang.mean(x, dim, keepdim)


@rule("linalg_vector_norm", Operands.CONVERTED)
def vector_norm(x: Expr, order: Operand, dim: Any, keepdim: bool) -> Expr:
    return lang.norm(x, order, dim, keepdim)


@rule("kthvalue.default")
def kthvalue(x: Expr, k: Any, dim: int, keepdim: bool) -> Any:
    last = slice(k - 1, k) if keepdim else k - 1
    return [along(each, dim, last) if x.ndim else each for each in lang.topk(x, k, dim, False)]


@rule("sort.default")
def sort(x: Expr, dim: int, descending: bool) -> Any:
    return lang.sort(x, dim, descending)


@rule("sort.stable")
def stable_sort(x: Expr, *, stable: bool | None, dim: int, descending: bool) -> Any:
    return lang.sort(x, dim, descending)
