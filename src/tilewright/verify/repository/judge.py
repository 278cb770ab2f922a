"""Decides what one run of an example or a test shows.

An exit status of 0 shows little: many of these programs compare nothing, and those that do often
only print the verdict, or leave it to a script whose status they ignore. So the program's text, its
output and the commands that it has run are all read.
"""

import re

from tilewright.api.execute import Execution
from tilewright.errors import (
    CompileError,
    Error,
    FileError,
    MissingApiError,
    UnsupportedError,
)
from tilewright.verify.repository.survey import Kind

_MAX_REASON = 160
_NO_MODULE = re.compile(r"No module named '(\w+)")
_MODULE_NAMES = {"tensorflow": "TensorFlow", "torch": "PyTorch"}
_COMPARES = re.compile(r"(compare|verify|check)\w*\.(py|sh)\b", re.IGNORECASE)
_MAKES_DATA = re.compile(r"\b(cp|python3?)\s")
_SAYS_FAILED = re.compile(
    r"^.*(?<!\b0 )\b(FAIL|FAILED|[Ff]ailed)\b(?!(?: \w+)? ?[:=] ?0\b).*", re.MULTILINE
)
_SAYS_PASSED = re.compile(r"\bpass(ed)?\b", re.IGNORECASE)
_HAS_EXPECTED_VALUES = re.compile(r"\b(expect|golden|want)\w*\s*[\[=(;{]", re.IGNORECASE)
_ASSERTION = re.compile(r"\b(?:(?:EXPECT|ASSERT)_\w+|assert)\s*\(([^;]*)")
# Assertions about a test's own setting up, or about nothing.
_NOT_ABOUT_VALUES = re.compile(
    r"nullptr|NULL|(Read|Write)File|GenData|gen_data|Setup|ExecuteTiling|^\s*(true|\d+, *\d+)\s*\)"
)


def of_error(error: Error) -> tuple[str, str]:
    """The status and the reason of a program that could not be run to its end."""
    text = str(error)
    if lacked := re.search(r"Tilewright does not have (.*?)\. If", text):
        return "missing", f"Tilewright lacks {lacked[1]}"
    if isinstance(error, MissingApiError | UnsupportedError | FileError):
        return "missing", _short(text.partition(";")[0])
    if isinstance(error, CompileError):
        complaint = re.search(r"([^/\s]+:\d+):\d+: (?:fatal )?error: (.*)|undefined ref.*", text)
        said = f"{complaint[1]}: {complaint[2]}" if complaint and complaint[1] else ""
        return "does not compile", _short(f"does not compile: {said or (complaint or [text])[0]}")
    return "failed", _short(text)


def of_run(kind: Kind, code: str, run: Execution, output: str) -> tuple[str, str]:
    """`code` is the program's text, and `output` all that it has printed."""
    errors = dict.fromkeys(each.kind for each in run.findings if each.severity == "error")
    lacked = _lacked(run, output)
    # A program that has no data often crashes, which is no fault of the kernel's.
    if errors and not (lacked and errors.keys() <= {"crash"}):
        return "findings", "; ".join(filter(None, [", ".join(errors), lacked]))
    if lacked:
        return "missing", lacked
    if complaint := _SAYS_FAILED.search(output):
        return "failed", _short(f'prints "{complaint[0].strip()}"')
    if run.status:
        return "failed", f"exit status {run.status}"
    comparisons = {c: has_failed for c, has_failed in run.commands.items() if _COMPARES.search(c)}
    if failed := [command for command, has_failed in comparisons.items() if has_failed]:
        return "failed", _short(f"`{failed[0]}` fails")
    if not run.launches:
        return "ran", "launches no kernel, so checks nothing"
    return (
        ("passed", "") if comparisons or _checks(kind, code, output) else ("ran", "checks nothing")
    )


def _lacked(run: Execution, output: str) -> str:
    if module := _NO_MODULE.search(output):
        return f"needs {_MODULE_NAMES.get(module[1], f'the Python module {module[1]}')}"
    for command, has_failed in run.commands.items():
        if has_failed and _MAKES_DATA.search(command) and not _COMPARES.search(command):
            return _short(f"has no data, as `{command}` fails")
    return ""


def _checks(kind: Kind, code: str, output: str) -> bool:
    if any(not _NOT_ABOUT_VALUES.search(subject) for subject in _ASSERTION.findall(code)):
        return True
    return kind == "example" and bool(
        _SAYS_PASSED.search(output) or _HAS_EXPECTED_VALUES.search(code)
    )


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MAX_REASON else f"{line[: _MAX_REASON - 3]}..."
