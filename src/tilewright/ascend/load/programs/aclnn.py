"""Python's half of aclnn: it plans and runs the steps that runtime/aclnn.cpp describes.

An operator is launched as `tw.load` launches it, in a child process and a GM of its own, so that
findings name its parameters and hold it to each tensor's bounds. The caller's bytes are copied in,
with the record of which are written, and whatever the kernel stores is copied back.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from tilewright.ascend.load import wire
from tilewright.ascend.load.child import Failure
from tilewright.ascend.load.diagnostics import missing_api
from tilewright.ascend.load.host import Tiled
from tilewright.ascend.load.programs.caller_launch import AclnnStep, CallerLauncher, Groups
from tilewright.ascend.load.programs.memory import DeviceMemory, Unreachable, service
from tilewright.ascend.load.programs.operators import Operators
from tilewright.ascend.load.programs.streams import DeviceAccess
from tilewright.ascend.load.programs.tensors import AclTensor, Elements, Storages
from tilewright.ascend.load.session import Service, Session
from tilewright.ascend.program.source import Site
from tilewright.errors import ArgumentTypeError, DTypeError, TilingError

# Values of aclnnStatus
_SUCCESS, _NULL_ARGUMENT, _INVALID_ARGUMENT, _TILING_ERROR = 0, 161001, 161002, 561002


class LaunchOptions(NamedTuple):
    """As for `tw.load` and `tw.simulate`."""

    auto_sync: bool | None = None
    writes_inputs: bool = False
    zero_workspace: bool = False


class AclnnRuntime:
    def __init__(
        self, session: Session, memory: DeviceMemory, operators: Operators, options: LaunchOptions
    ) -> None:
        self._session, self._memory, self._operators = session, memory, operators
        self._options = options
        self._sections: list[Groups] = []  # of the step that is being described
        self._built: set[object] = set()
        self._begin_steps(Site("", 0), None, 0, 0)
        self.services: dict[str, Service] = {
            "Section": service(lambda _: self._sections.append([])),
            "Group": service(lambda _: self._sections[-1].append([])),
            "Tensor": lambda *message: self._sections[-1][-1].append(AclTensor.read(*message)),
            "BeginSteps": service(self._begin_steps),
            "PlanOperator": self._request(self._plan),
            "InferShapes": self._request(self._infer_shapes),
            "RunOperator": self._request(self._run),
            "Assign": self._request(self._assign),
        }

    def _begin_steps(self, site: Site, caller: int | None, workspace: int, size: int) -> None:
        self._site = self._memory.caller(caller) if caller else site
        self._storages = Storages(self._memory, "the aclnn call", self._site)
        self._workspace = range(workspace, workspace + size) if workspace else range(0)

    def _request(self, handle: Callable[[AclnnStep], Sequence[int]]) -> Service:
        """Answers with a status. As on the toolkit, it is for the program to act on a refusal."""

        def serve(site: Site, tokens: list[bytes]) -> bytes:
            operator_type, is_generated = map(wire.plain, tokens)
            step, self._sections = AclnnStep(operator_type, is_generated, *self._sections), []
            try:
                return wire.words(_SUCCESS, *handle(step))
            except (ArgumentTypeError, TilingError) as refusal:
                print(refusal, file=sys.stderr, flush=True)
                status = {DTypeError: _INVALID_ARGUMENT, TilingError: _TILING_ERROR}
                return wire.words(status.get(type(refusal), _NULL_ARGUMENT))
            except Failure as failure:  # of the operator's host code
                self._session.machine.report.add(failure.finding(site))
                return wire.words(_TILING_ERROR)
            except Unreachable:
                return wire.words(_INVALID_ARGUMENT)

        return serve

    # The first phase: aclnnOpGetWorkspaceSize

    def _plan(self, step: AclnnStep) -> list[int]:
        with self._session.child.clock_stopped():
            launcher = self._launcher(step, _without_device_values)
        tiled = launcher.tiled
        return [tiled.system_bytes + tiled.workspace_bytes if tiled else 0]

    def _infer_shapes(self, step: AclnnStep) -> list[int]:
        with self._session.child.clock_stopped():
            launcher = self._launcher(step, _without_device_values)
        shapes = launcher.host.infer_shapes(launcher.call)
        return [word for shape in shapes for word in (len(shape), *shape)]

    # The second phase: aclnnOp

    def _assign(self, step: AclnnStep) -> list[int]:
        self._storages.assign(step.outputs[0][0], step.inputs[0][0])
        return []

    def _run(self, step: AclnnStep) -> list[int]:
        try:
            self._launch(step, self._launcher(step, self._storages.open))
        except TilingError as refusal:  # the program has had its status, and cannot be told
            problem = f"{step.operator_type} cannot be launched: {refusal}"
            self._memory.report("bad-argument", self._site, problem, "see its tiling function")
        return []

    def _launch(self, step: AclnnStep, launcher: CallerLauncher) -> None:
        report, tiled = self._session.machine.report, launcher.tiled
        if tiled is None:
            return
        launcher.workspace = self._own_workspace(tiled)
        launcher.zero_workspace = self._options.zero_workspace
        launcher.writes_inputs = self._options.writes_inputs
        # A kernel's first launch includes its build, which is not the program's time.
        kernel = step.operator_type, tuple(launcher.column), tiled.key
        with nullcontext() if kernel in self._built else self._session.child.clock_stopped():
            _, launches = launcher.simulate(report, self._options.auto_sync)
        self._built.add(kernel)
        self._session.launches += launches
        launcher.copy_back(self._storages, report, self._site)
        # Many operators ask for a workspace that they never touch, and their callers pass none.
        is_used = any(launch.stored_bytes.get("workspace") for launch in launches)
        if is_used and launcher.workspace is None:
            self._memory.report(
                "overrun",
                self._site,
                f"{step.operator_type} writes to its workspace of "
                f"{tiled.system_bytes + tiled.workspace_bytes} bytes, but the call passes "
                f"{len(self._workspace)} of device memory",
                "allocate and pass the size that GetWorkspaceSize gives",
            )

    def _own_workspace(self, tiled: Tiled) -> Elements | None:
        """The operator's part of the caller's workspace. None if that is not all there."""
        addresses = self._workspace[tiled.system_bytes :][: tiled.workspace_bytes]
        if not addresses or len(addresses) < tiled.workspace_bytes:
            return None
        use = DeviceAccess("the aclnn call", self._site, True, None)
        found = self._memory.reach(addresses.start, len(addresses), use)
        return None if found is None else Elements(found.data, found.unwritten)

    def _launcher(self, step: AclnnStep, open: Callable[[AclTensor], Elements]) -> CallerLauncher:
        found = self._operators.find(step.operator_type)
        if found is None:
            raise missing_api(f"the operator {step.operator_type}", "an aclnn function")
        return CallerLauncher.of(step, *found, self._session.machine.chip, open)


def _without_device_values(tensor: AclTensor) -> Elements:
    """The first phase runs on the host, and can read only constants."""
    values = np.broadcast_to(np.zeros((), tensor.dtype), tensor.shape)
    if tensor.is_constant and tensor.size and len(tensor.constant) >= tensor.span().stop:
        values = np.frombuffer(tensor.constant, tensor.dtype, tensor.size, tensor.span().start)
    return Elements(values.reshape(tensor.shape), np.broadcast_to(np.uint8(0), tensor.shape))
