"""`check`, the Python side of `tilewright check`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar, overload

from tilewright.api.core_calls import chip_for
from tilewright.api.load import Loaded
from tilewright.api.operator import Operator
from tilewright.ascend.isa.chips import Chip
from tilewright.call.tensors import as_array
from tilewright.errors import ArgumentValueError, CheckError
from tilewright.files.destinations import PAGE, check_outputs
from tilewright.ir.dtypes import DType, as_dtype
from tilewright.kernel import Kernel
from tilewright.verify.cases.options import CaseOptions
from tilewright.verify.judge.verdict import Rule
from tilewright.verify.repository.check import RepositoryCheck, refuse_for_repository
from tilewright.verify.repository.result import RepositoryResult
from tilewright.verify.result import CheckResult
from tilewright.verify.session import Request, Session
from tilewright.verify.subject import for_each
from tilewright.verify.targets import parse_targets

_Result = TypeVar("_Result", CheckResult, RepositoryResult)


@overload
def check(op: str | os.PathLike[str], /, **options: Any) -> RepositoryResult: ...
@overload
def check(
    op: Operator | type[Kernel] | Loaded | None = None, /, *inputs: Any, **options: Any
) -> CheckResult: ...
def check(
    op: Any = None,
    /,
    *inputs: Any,
    against: Any = None,
    on: str | Sequence[str] | None = None,
    cases: str | os.PathLike[str] | None = None,
    dtypes: Sequence[Any] = (),
    shapes: Sequence[Sequence[int]] = (),
    value_range: tuple[float, float] | None = None,
    only: str | int | Sequence[str | int] = (),
    max_elements: int | None = None,
    rule: str = "mere",
    chip: Chip | str | None = None,
    seed: int = 0,
    jobs: int = 1,
    executor: Executor | None = None,
    save: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    strict: bool = True,
    **attributes: Any,
) -> CheckResult | RepositoryResult:
    """Hold an operator, a kernel class or a loaded project against a reference.

    The cases are `inputs`, those of the file `cases`, or else generated ones. `against` is an
    operator, a NumPy or PyTorch function, or the golden result of `inputs`; by default it is the
    formula in float64. A failure raises `CheckError`, unless `strict` is False.

    If `op` is the path of a repository, each operator under it runs its own examples and kernel
    tests. `jobs` processes share the work, or any `concurrent.futures` `executor` does.

    docs/check.md#from-python has the other options, and the result.
    """
    __tracebackhide__ = True  # pytest shows the failure, not this function
    lists = [list(each) if isinstance(each, tuple) else each for each in inputs]
    picked = [str(each) for each in ([only] if isinstance(only, str | int) else only)]
    if isinstance(op, str | os.PathLike) and os.path.isdir(op):
        others = {"inputs": inputs, "against": against, "on": on, "cases": cases, "dtypes": dtypes}
        others |= {"shapes": shapes, "value_range": value_range, "max_elements": max_elements}
        others |= {"rule": rule != "mere", "seed": seed, "save": save, "report": report}
        refuse_for_repository({**others, **dict.fromkeys(attributes, True)})
        repository = RepositoryCheck(Path(op), picked, chip, None, jobs, executor)
        return _judged(repository.run(), strict)
    request = Request(
        op,
        for_each(lambda tensor: as_array("an input", tensor), lists),
        None if cases is None else Path(cases),
        against,
        None if on is None else parse_targets(on),
        chip_for(op, chip),
        Rule.parse(rule),
        CaseOptions(seed, attributes, _dtypes(dtypes), shapes, value_range, picked, max_elements),
        jobs,
        None if save is None else Path(save),
        executor=executor,
    )
    if report is not None:
        goldens = against if isinstance(against, list | tuple) else [against]
        check_outputs([("report", Path(report), PAGE)], [cases, *goldens])
    with ExitStack() as cleanup:
        session = Session(request, cleanup)
        result = session.run()
        if report is not None:
            from tilewright.verify.report.page import write_check_report

            write_check_report(Path(report), result, session.exhibits())
    return _judged(result, strict)


def _judged(result: _Result, strict: bool) -> _Result:
    __tracebackhide__ = True
    if strict and result.verdict == "INCOMPLETE":
        raise ArgumentValueError(f"{result.refusal}\n{result.totals}")
    if strict and not result.passed:
        raise CheckError(str(result), result)
    return result


def _dtypes(given: Any) -> list[DType]:
    return list(map(as_dtype, given if isinstance(given, list | tuple) else [given]))
