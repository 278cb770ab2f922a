"""Runs a whole program, with every launch under the sanitizer.

The program is a child process. It sends a message for each call of the runtime, and the service of
that name answers it.
"""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load.child import Invocation, Limits
from tilewright.ascend.load.programs.aclnn import AclnnRuntime, LaunchOptions
from tilewright.ascend.load.programs.build import build
from tilewright.ascend.load.programs.memory import DeviceMemory, service
from tilewright.ascend.load.programs.operators import Operators
from tilewright.ascend.load.project import Project
from tilewright.ascend.load.session import Session
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import Finding, Report
from tilewright.ascend.sim.launch import Launch
from tilewright.ascend.sim.machine import Machine


class ProgramRun(NamedTuple):
    status: int | None  # the program's exit status; None if a finding has ended it
    findings: list[Finding]
    launches: list[Launch]
    commands: dict[str, bool]  # what it has run with system(), and whether that ever failed


@dataclass(frozen=True)
class WholeProgram:
    sources: Sequence[Path]
    operators: Operators
    chip: Chip
    flags: tuple[str, ...]
    limits: Limits
    options: LaunchOptions

    def run(self, invocation: Invocation) -> ProgramRun:
        executable = build(self.sources, self.operators, self.chip, self.flags)
        report = Report()
        machine = Machine(self.chip, Site(str(self.sources[0]), 0), report, self._auto_sync())
        session = Session(machine, executable, self.limits)
        memory = DeviceMemory(session)
        commands: dict[str, bool] = {}

        def note_command(_: Site, command: str, has_failed: int) -> None:
            commands[command] = commands.get(command, False) or bool(has_failed)

        def skip_declarations(_: Site) -> None:
            while session.child.receive()[0] != "EndDeclarations":
                pass

        session.services = {
            **memory.services,
            **AclnnRuntime(session, memory, self.operators, self.options).services,
            "Command": service(note_command),
            "BeginDeclarations": service(skip_declarations),
        }
        environment = {**self._environment(), **invocation.environment}
        status = session.run_main(invocation._replace(environment=environment))
        return ProgramRun(status, report.findings, session.launches, commands)

    def _auto_sync(self) -> bool:
        """For the program's own launches: as the operator's build has it, or else its own."""
        if self.options.auto_sync is not None:
            return self.options.auto_sync
        projects = self.operators.projects
        project = projects[0] if projects else Project(self.sources[0].parent)
        return project.auto_sync(self.chip, self.operators.first_type)

    def _environment(self) -> dict[str, str]:
        # Tests make their data with system("python3 ..."), and this Python has NumPy.
        path = [os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
        roots = [p.repository.root for p in self.operators.projects if p.repository]
        checkout = {"OPS_NN_ROOT": str(roots[0])} if roots else {}  # where tests find their scripts
        return {"PATH": os.pathsep.join(path), **checkout}
