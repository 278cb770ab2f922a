"""Runs one program of an operator, in a scratch copy and in a Python process of its own.

Whatever becomes of that process, the check goes on. Sources are compiled where they lie, so that
builds are cached and findings name the real files; only the run needs the copy.
"""

from __future__ import annotations

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tilewright.api.execute import Invocation, LaunchOptions, execute, prepare
from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.project import Project
from tilewright.ascend.load.sources import with_includes
from tilewright.errors import Error
from tilewright.verify.repository import judge
from tilewright.verify.repository.result import ProgramOutcome
from tilewright.verify.repository.survey import OwnProgram

# Tests name their data from there, as ../../../../category/operator/tests/...
_WORKING_FOLDER = Path("build/tests/ut/op_kernel")
_NAMED_FOLDER = re.compile(r'["/ ](\w+(?:/\w+)*/tests(?:/\w+)+)')
_OUTPUT_READ, _OUTPUT_KEPT = 16 << 20, 4000
_START = "from tilewright.verify.repository.worker import main; main()"


class Settings(NamedTuple):
    root: Path
    chip: Chip | None  # by default each operator's own
    timeout: float
    options: LaunchOptions


def run_program(operator: Path, program: OwnProgram, settings: Settings) -> ProgramOutcome:
    blank = ProgramOutcome(str(program.source.relative_to(operator)), program.kind, "crashed")
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
        log, answer = Path(folder, "log"), Path(folder, "answer")
        with log.open("ab") as printed:
            # -P keeps the working folder, which may be the repository, off the module path.
            worker = subprocess.run(
                [sys.executable, "-P", "-c", _START],
                input=pickle.dumps((operator, program, settings, blank, Path(folder))),
                stdout=printed,
                stderr=printed,
                env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
            )
        if answer.exists():
            outcome: ProgramOutcome = pickle.loads(answer.read_bytes())
            return outcome
        output = _end_of(log)[-_OUTPUT_KEPT:]
    last_words = output.strip().rpartition("\n")[2] if worker.returncode > 0 else "it was killed"
    return replace(blank, reason=f"the simulator's process has died: {last_words}", output=output)


def main() -> None:
    operator, program, settings, blank, folder = pickle.load(sys.stdin.buffer)
    try:
        outcome = _run(operator, program, settings, blank, folder)
    except Error as error:
        status, reason = judge.of_error(error)
        outcome = replace(blank, status=status, reason=reason, output=str(error)[:_OUTPUT_KEPT])
    (folder / "answer").write_bytes(pickle.dumps(outcome))


def _run(
    operator: Path, program: OwnProgram, settings: Settings, blank: ProgramOutcome, folder: Path
) -> ProgramOutcome:
    repository = Project(operator).repository
    root, copy = repository.root if repository else settings.root, folder / "copy"
    code = "\n".join(
        text
        for path, text in with_includes([program.source], []).items()
        if not any(path.is_relative_to(operator / part) for part in ("op_kernel", "op_host"))
    )
    for each in [operator, *(root / name for name in _NAMED_FOLDER.findall(code))]:
        if each.is_dir() and not (target := copy / each.relative_to(root)).exists():
            ignored = shutil.ignore_patterns(".*", "build", "build_out")
            shutil.copytree(each, target, ignore=ignored, ignore_dangling_symlinks=True)
    (copy / _WORKING_FOLDER).mkdir(parents=True)

    built = prepare(
        [program.source],
        folders=[operator],
        chip=settings.chip,
        options=settings.options,
        timeout=settings.timeout,
    )
    if "__FILE__" in code:  # a program that finds its data beside itself must find the copy
        beside = os.path.relpath(program.source, root / _WORKING_FOLDER)
        built = replace(built, flags=(f"-D__FILE__={json.dumps(beside, ensure_ascii=False)}",))
    environment = {"OPS_NN_ROOT": str(copy)}
    run = execute(built, Invocation((), copy / _WORKING_FOLDER, environment, subprocess.DEVNULL))
    sys.stderr.flush()
    output = _end_of(folder / "log")
    status, reason = judge.of_run(program.kind, code, run, output)
    launches, kept = len(run.launches), output[-_OUTPUT_KEPT:]
    return ProgramOutcome(blank.path, blank.kind, status, reason, launches, run.findings, kept)


def _end_of(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - _OUTPUT_READ))
        return stream.read().decode(errors="replace")
