"""A call of loaded code, in the form that the simulator's front end runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions.quantisation import pack_int4, unpack_int4
from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.load import computed_shapes
from tilewright.ascend.load.child import Failure, Limits
from tilewright.ascend.load.definition import Parameter
from tilewright.ascend.load.host import Described, Host, HostCall, Tiled
from tilewright.ascend.load.kernel_build import build_file, build_operator
from tilewright.ascend.load.programs.memory import DeviceMemory
from tilewright.ascend.load.session import Session, TensorList
from tilewright.ascend.load.wire import INT4
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.datapath import Progress
from tilewright.ascend.sim.findings import Report
from tilewright.ascend.sim.global_memory import GlobalTensor, Role
from tilewright.ascend.sim.launch import Launch
from tilewright.ascend.sim.machine import Machine
from tilewright.errors import ArgumentValueError, ShapeError, UnsupportedError
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import Shape

_BYTE = np.dtype(np.uint8)
# Many kernels move a whole tile past a tensor's end. That is an error, but the run can go on.
_SLACK, _TENSORS_WITH_SLACK = 256 << 10, 16
_MAX_BYTES = 4 << 30  # of one call's tensors and workspace


@dataclass(frozen=True)
class Placed:
    """An array in GM."""

    tensor: GlobalTensor
    dtype: DType
    shape: Shape

    @staticmethod
    def of(machine: Machine, name: str, role: Role, source: Array | Described) -> Placed:
        if source.dtype == INT4:
            return Placed(
                Placed.of(machine, name, role, _packed(name, source)).tensor, INT4, source.shape
            )
        size = math.prod(source.shape) * source.dtype.itemsize
        if size + sum(tensor.size for tensor in machine.memory.tensors) > _MAX_BYTES:
            raise UnsupportedError(
                f"{name} has {size:,} bytes, which takes the call past the {_MAX_BYTES:,} that "
                "loaded code is simulated with; use smaller shapes"
            )
        machine.slack = _SLACK if len(machine.memory.tensors) < _TENSORS_WITH_SLACK else 0
        if isinstance(source, Described):
            tensor = machine.allocate(name, role, source.dtype, math.prod(source.shape)).owner
        else:
            tensor = machine.upload(name, source).owner
        if role is not Role.INPUT and tensor.is_pristine:
            tensor.make_writable()
        tensor.role = role
        return Placed(tensor, source.dtype, source.shape)

    def values(self) -> Array:
        data = self.tensor.data
        if self.dtype == INT4:
            return unpack_int4(data[: math.prod(self.shape) // 2]).astype(INT4).reshape(self.shape)
        size = math.prod(self.shape) * self.dtype.itemsize
        values = data[:size].view(self.dtype).reshape(self.shape)
        return values if data.flags.owndata else values.copy()  # leaves the shared file behind


def _packed(name: str, source: Array | Described) -> Array | Described:
    count = math.prod(source.shape)
    if count % 2:
        raise ShapeError(
            f"{name} has {count} int4 elements, which fill no whole bytes; pass an even number"
        )
    return (
        Described(_BYTE, (count // 2,))
        if isinstance(source, Described)
        else pack_int4(source.ravel())
    )


class NativeLauncher:
    shapes: object = None  # one call has one launcher, so there is no other to compare it with

    def simulate(
        self, report: Report, auto_sync: bool | None = None, progress: Progress | None = None
    ) -> tuple[list[list[Array]], list[Launch]]:
        raise NotImplementedError

    def estimate(self, report: Report) -> list[Launch]:
        """Native loops cannot be sampled, so this is a whole simulation."""
        own = Report()
        _, launches = self.simulate(own)
        for finding in own.findings:
            if finding.kind in ("crash", "timeout", "deadlock", "bad-argument"):
                report.add(finding)
        return launches

    def expected_traffic(self) -> int:
        raise NotImplementedError


@dataclass
class OperatorLauncher(NativeLauncher):
    """`column` has the dtype of each input and output.

    `starts` has what the caller has put into the outputs: zeros if it is empty, nothing if None.
    """

    host: Host
    call: HostCall
    column: Sequence[DType]
    starts: Sequence[Sequence[Array]] | None
    writes_inputs: bool = False
    zero_workspace: bool = False

    @cached_property
    def tiled(self) -> Tiled | None:
        """A call with nothing to write launches nothing, unless the definition asks for it."""
        definition = self.call.definition
        sizes = [math.prod(member.shape) for group in self.call.outputs for member in group]
        is_launched = any(sizes) or not definition.outputs or definition.launches_empty
        return self.host.tile(self.call) if is_launched else None

    def expected_traffic(self) -> int:
        groups: list[Sequence[Array | Described]] = [*self.call.inputs, *self.call.outputs]
        return sum(math.prod(m.shape) * m.dtype.itemsize for group in groups for m in group)

    def simulate(
        self, report: Report, auto_sync: bool | None = None, progress: Progress | None = None
    ) -> tuple[list[list[Array]], list[Launch]]:
        call, definition, project = self.call, self.call.definition, self.host.project
        source = project.kernel_source(call.chip, definition.kernel_names(call.chip))
        if auto_sync is None:
            auto_sync = project.auto_sync(call.chip, definition.name)
        machine = Machine(call.chip, Site(str(source), 0), report, auto_sync, progress)
        try:
            tiled = self.tiled
        except Failure as failure:
            tiled = None
            report.add(failure.finding(Site(str(project.folder / "op_host"), 0)))
        inputs, outputs = self.place(machine, bool(tiled and tiled.clears_outputs))
        launches = []
        if tiled:
            flags = (*self.host.flags, *project.kernel_flags(call.chip, definition.name))
            left_out = [p.name for p, g in zip(definition.inputs, inputs, strict=True) if not g]
            variant = self.column, tiled.key, call.chip, flags
            program = build_operator(source, definition, *variant, project.find_header, left_out)
            parameters = zip(definition.inputs + definition.outputs, inputs + outputs, strict=True)
            arguments = [_argument(machine, parameter, group) for parameter, group in parameters]
            unsized = [
                g for p, g in zip(definition.outputs, outputs, strict=True) if p.computes_shape
            ]
            if unsized:
                arguments.append(table := _shape_table(machine, unsized))
            workspace = self.place_workspace(machine, tiled).tensor
            data = machine.upload("tiling", np.frombuffer(tiled.data or b"\0", _BYTE)).owner
            machine.schedule_mode, machine.stated_ub = tiled.schedule_mode, tiled.stated_ub
            session = Session(machine, program, self.host.limits)
            session.tiling_key, session.tiling_site = tiled.key, project.core_count_site(call.chip)
            session.run([*arguments, workspace, data], tiled.cores, workspace)
            if unsized and not report.stopped_early:
                _take_shapes(table, unsized, report, Site(str(source), 0))
            stores = _stores(machine, outputs)
            launches = [replace(launch, stores=stores) for launch in session.launches]
        if not definition.outputs:
            outputs = [[p for group in inputs for p in group if p.tensor.stored_bytes]]
        machine.name_results([[placed.tensor for placed in group] for group in outputs])
        return [[placed.values() for placed in group] for group in outputs], launches

    def place_workspace(self, machine: Machine, tiled: Tiled) -> Placed:
        scratch: Array | Described = Described(_BYTE, (tiled.workspace_bytes,))
        if tiled.clears_outputs or self.zero_workspace:
            scratch = np.broadcast_to(_BYTE.type(0), scratch.shape)
        return Placed.of(machine, "workspace", Role.WORKSPACE, scratch)

    def place(
        self, machine: Machine, clears_outputs: bool
    ) -> tuple[list[list[Placed]], list[list[Placed]]]:
        """An output that has an input's name is that input. Without outputs, any input may be."""
        definition = self.call.definition
        written = {output.name for output in definition.outputs}
        placed: dict[str, list[Placed]] = {}

        def place(parameter: Parameter, role: Role, members: Sequence[Any]) -> list[Placed]:
            name = parameter.name
            if name not in placed:
                placed[name] = [
                    Placed.of(machine, f"{name}[{i}]" if parameter.is_list else name, role, member)
                    for i, member in enumerate(members)
                ]
            return placed[name]

        inputs, outputs = [], []
        for parameter, arrays in zip(definition.inputs, self.call.inputs, strict=True):
            role = Role.INPUT if written and not self.writes_inputs else Role.WORKSPACE
            inputs.append(
                place(parameter, Role.OUTPUT if parameter.name in written else role, arrays)
            )
        for index, parameter in enumerate(definition.outputs):
            sources: Sequence[Any] = self.call.outputs[index]
            start = parameter.start_value
            if start is None and self.starts and not clears_outputs:
                sources = [
                    a.astype(m.dtype) for a, m in zip(self.starts[index], sources, strict=True)
                ]
            elif start is not None or clears_outputs or self.starts is not None:
                value = np.array(start or 0)
                sources = [np.broadcast_to(value.astype(m.dtype), m.shape) for m in sources]
            outputs.append(place(parameter, Role.OUTPUT, sources))
        return inputs, outputs


def _argument(machine: Machine, parameter: Parameter, members: list[Placed]) -> Any:
    tensors = [member.tensor for member in members]
    if parameter.is_list:
        return TensorList.of(machine, parameter.name, tensors, [m.shape for m in members])
    return tensors[0] if tensors else None


def _shape_table(machine: Machine, outputs: list[list[Placed]]) -> GlobalTensor:
    for placed in (each for group in outputs for each in group):
        placed.tensor.role = Role.WORKSPACE  # only its start has to be written
    words = Described(computed_shapes.WORD, (len(outputs), computed_shapes.WORDS))
    return Placed.of(machine, "the output shapes", Role.WORKSPACE, words).tensor


def _take_shapes(
    table: GlobalTensor, outputs: list[list[Placed]], report: Report, site: Site
) -> None:
    for row, group in enumerate(outputs):
        for member, placed in enumerate(group):
            size = placed.dtype.itemsize
            shape = computed_shapes.computed_shape(table, row, placed.tensor, size, report, site)
            group[member] = placed if shape is None else replace(placed, shape=shape)


def _stores(machine: Machine, outputs: list[list[Placed]]) -> tuple[tuple[Array, ...], ...]:
    return tuple(
        tuple(machine.who_wrote(View(Space.GM, p.tensor, 0, p.dtype)) for p in group)
        for group in outputs
    )


@dataclass
class FileLauncher(NativeLauncher):
    """With 0 `cores` the entry is a host function. `outputs` are positions among the arguments."""

    source: Path
    entry: str | None
    flags: Sequence[str]
    limits: Limits
    chip: Chip
    arguments: Sequence[Any]
    cores: int
    outputs: Sequence[int] | None

    def expected_traffic(self) -> int:
        return sum(value.nbytes for value in self.arguments if isinstance(value, np.ndarray))

    def simulate(
        self, report: Report, auto_sync: bool | None = None, progress: Progress | None = None
    ) -> tuple[list[list[Array]], list[Launch]]:
        program = build_file(self.source, self.entry, self.chip, self.flags)
        machine = Machine(
            self.chip, Site(str(self.source), 0), report, auto_sync is not False, progress
        )
        placed: dict[int, Placed] = {}
        for position, value in enumerate(self.arguments):
            if isinstance(value, np.ndarray) and id(value) not in placed:
                uses = [i for i, other in enumerate(self.arguments) if other is value]
                is_output = [i in (self.outputs or ()) for i in uses]
                # Nothing says which of the other arrays are inputs, so any of them may be written.
                role = Role.OUTPUT if any(is_output) else Role.WORKSPACE
                source = Described(value.dtype, value.shape) if all(is_output) else value
                placed[id(value)] = Placed.of(machine, f"argument {position}", role, source)
        session = Session(machine, program, self.limits)
        session.services = DeviceMemory(session).services
        ran = session.run(
            [placed[id(v)].tensor if id(v) in placed else v for v in self.arguments], self.cores
        )
        if ran and not any(machine.cores) and any(each.tensor.size for each in placed.values()):
            raise ArgumentValueError(
                f"{self.entry or self.source} returns without launching a kernel; pass blocks= if "
                "it is one itself, and otherwise arguments that it accepts"
            )
        results = [each for each in placed.values() if each.tensor.stored_bytes]
        if self.outputs is not None:
            results = [placed[id(self.arguments[position])] for position in self.outputs]
        machine.name_results([[result.tensor for result in results]])
        return [[result.values() for result in results]], session.launches
