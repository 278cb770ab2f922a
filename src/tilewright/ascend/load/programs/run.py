"""Runs a whole program, with every launch under the sanitizer."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.child import Invocation, Limits
from tilewright.ascend.load.programs.build import build
from tilewright.ascend.load.programs.memory import DeviceMemory
from tilewright.ascend.load.session import Session
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import Finding, Report
from tilewright.ascend.sim.launch import Launch
from tilewright.ascend.sim.machine import Machine


class ProgramRun(NamedTuple):
    status: int | None  # the program's exit status; None if a finding has ended it
    findings: list[Finding]
    launches: list[Launch]


@dataclass(frozen=True)
class Program:
    sources: Sequence[Path]
    chip: Chip
    flags: tuple[str, ...]
    limits: Limits
    auto_sync: bool | None = None  # by default as the build scripts have it

    def run(self, invocation: Invocation) -> ProgramRun:
        executable = build(self.sources, self.chip, self.flags)
        report = Report()
        site = Site(str(self.sources[0]), 0)
        machine = Machine(self.chip, site, report, self.auto_sync is not False)
        session = Session(machine, executable, self.limits)
        session.services = DeviceMemory(session).services
        status = session.run_main(_with_our_python(invocation))
        return ProgramRun(status, report.findings, session.launches)


def _with_our_python(invocation: Invocation) -> Invocation:
    """Tests make their data with `system("python3 ...")`, and this Python has NumPy."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    return invocation._replace(environment={"PATH": path, **invocation.environment})
