"""The catalogue of errors. A message names the argument, the value and the fix."""

from collections.abc import Sequence
from typing import Any


class Error(Exception):
    """Base of every error that Tilewright raises on purpose."""


class ArgumentTypeError(Error, TypeError):
    """An argument is missing, unknown, or the wrong kind of object."""


class ArgumentValueError(Error, ValueError):
    """An argument is the right kind of object, but its value is not allowed."""


class DTypeError(ArgumentTypeError):
    """A tensor has a dtype that the operator does not take."""


class ShapeError(ArgumentValueError):
    """Shapes do not fit together, or an axis does not exist."""


class IndexRangeError(ArgumentValueError, IndexError):
    """An index tensor has a value outside the axis that it indexes."""


class GradientError(ArgumentValueError):
    """A call would drop the gradient of a tensor that requires one."""


class FileError(Error, ValueError):
    """A file cannot be read or written."""


class SettingError(Error, ValueError):
    """An environment variable has a value that makes no sense."""


class FormulaError(Error, TypeError):
    """A formula does something that cannot be traced. `file` and `line` say where."""

    def __init__(
        self, problem: str, fix: str = "", file: str = "", line: int = 0, source: str = ""
    ) -> None:
        super().__init__(problem, fix, file, line, source)
        self.problem, self.fix = problem, fix
        self.file, self.line, self.source = file, line, source

    def __str__(self) -> str:
        lines = [f"{self.file}:{self.line}: {self.problem}" if self.file else self.problem]
        if self.source:
            lines.append(f"    {self.source}")
        if self.fix:
            lines.append(f"Fix: {self.fix}")
        return "\n".join(lines)


class OperandTypeError(FormulaError, DTypeError):
    """An operation of a formula does not take the dtype that it meets in this call."""


class KernelError(FormulaError):
    """A kernel does something that cannot be traced, or that the chip has no instruction for."""


class UnsupportedError(ArgumentValueError):
    """An operator has no kernel for this chip, or a formula has no pattern on the AI Core."""


class TilingError(ArgumentValueError):
    """A kernel's host tiling refuses the call's shapes or attributes."""


class ExportError(ArgumentValueError):
    """An operator cannot be written as Ascend C, for example because of a name."""


class SanitizerError(Error, RuntimeError):
    """A simulated kernel has faults. `findings` holds all of them, warnings too."""

    def __init__(self, message: str, findings: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


class CheckError(Error, AssertionError):
    """An operator fails its check. `result` holds the failures and the totals."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class WorkerError(Error, RuntimeError):
    """A process that was running cases has died."""


class CompileError(Error, ValueError):
    """Ascend C does not compile, or there is no C++ compiler."""


class MissingApiError(CompileError):
    """Ascend C uses an API that Tilewright's stand-in headers lack. The code may well be right."""


class ExportWarning(UserWarning):
    """An export is written, but something about it needs a look."""
