"""The launch of an operator on the tensors of an aclnn call.

`tw.load` makes an operator's outputs itself, but here the caller has made them. So every tensor is
copied into the launch's GM, with the record of which bytes are written, and copied back afterwards.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.load import wire
from tilewright.ascend.load.definition import Attribute, Definition, Parameter
from tilewright.ascend.load.host import Described, Host, HostCall, Tiled
from tilewright.ascend.load.launchers import OperatorLauncher, Placed
from tilewright.ascend.load.programs.tensors import AclTensor, Elements, Storages
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import Finding, Report
from tilewright.ascend.sim.global_memory import Role
from tilewright.ascend.sim.machine import Machine
from tilewright.errors import ArgumentTypeError, DTypeError
from tilewright.ir.dtypes import DType

Groups = list[list[AclTensor]]  # for each argument: no tensor, one, or a list's
_Declared = TypeVar("_Declared", Parameter, Attribute)


class AclnnStep(NamedTuple):
    """A launch, as the API has recorded it. Numbers and arrays are constant tensors."""

    operator_type: str
    is_generated: bool  # such an API makes views contiguous by itself
    inputs: Groups
    attributes: Groups
    outputs: Groups


class _Operand(NamedTuple):
    tensor: AclTensor
    elements: Elements


@dataclass
class CallerLauncher(OperatorLauncher):
    """Outputs start as the caller has left them, and a tensor that is passed twice is one."""

    operands: Sequence[Sequence[_Operand]] = ()  # for each input, and then for each output
    workspace: Elements | None = None  # the operator's own part, if the caller has passed enough
    _placed_workspace: Placed | None = None
    _placed: dict[object, tuple[AclTensor, Placed]] = field(default_factory=dict)

    @staticmethod
    def of(
        step: AclnnStep,
        host: Host,
        definition: Definition,
        chip: Chip,
        open: Callable[[AclTensor], Elements],
    ) -> CallerLauncher:
        pairs = _paired(definition.inputs, step.inputs) + _paired(definition.outputs, step.outputs)
        for parameter, group in pairs:
            if not group and not parameter.optional and not parameter.is_list:
                raise ArgumentTypeError(f"{parameter.name} of {definition.name} is null")
        column = _column(definition, pairs, step.is_generated)
        operands = []
        for (_, group), dtype in zip(pairs, column, strict=True):
            views = group if step.is_generated else [tensor.dense() for tensor in group]
            operands.append([_Operand(view, _converted(open(view), dtype)) for view in views])
        # Tiling code sees the formats that the caller has given.
        parameters = tuple(
            parameter._replace(format=group[0].format)
            if group and group[0].format != wire.ND
            else parameter
            for parameter, group in pairs
        )
        count = len(definition.inputs)
        call = HostCall(
            replace(definition, inputs=parameters[:count], outputs=parameters[count:]),
            chip,
            [[each.elements.values for each in group] for group in operands[:count]],
            [[Described(t.dtype, t.shape) for t, _ in group] for group in operands[count:]],
            list(itertools.starmap(_attribute, _paired(definition.attributes, step.attributes))),
        )
        return CallerLauncher(host, call, column, None, operands=operands)

    def place(
        self, machine: Machine, clears_outputs: bool
    ) -> tuple[list[list[Placed]], list[list[Placed]]]:
        definition, count = self.call.definition, len(self.call.inputs)
        results = {each.tensor.identity() for group in self.operands[count:] for each in group}
        input_role = Role.INPUT if definition.outputs and not self.writes_inputs else Role.WORKSPACE
        groups: list[list[Placed]] = []
        parameters = definition.inputs + definition.outputs
        for index, (parameter, group) in enumerate(zip(parameters, self.operands, strict=True)):
            start = parameter.start_value
            if start is None and clears_outputs:
                start = 0
            for member, (tensor, elements) in enumerate(group):
                if tensor.identity() not in self._placed:
                    name = f"{parameter.name}[{member}]" if parameter.is_list else parameter.name
                    role = Role.OUTPUT if tensor.identity() in results else input_role
                    fill = start if index >= count else None
                    placed = _place(machine, name, role, elements, fill)
                    self._placed[tensor.identity()] = tensor, placed
            groups.append([self._placed[each.tensor.identity()][1] for each in group])
        return groups[:count], groups[count:]

    def place_workspace(self, machine: Machine, tiled: Tiled) -> Placed:
        if self.workspace is None or tiled.clears_outputs or self.zero_workspace:
            return super().place_workspace(machine, tiled)
        self._placed_workspace = _place(machine, "workspace", Role.WORKSPACE, self.workspace, None)
        return self._placed_workspace

    def copy_back(self, storages: Storages, report: Report, site: Site) -> None:
        if self.workspace is not None and self._placed_workspace:
            memory = self._placed_workspace.tensor
            self.workspace.values[:] = memory.data[: memory.size]
            self.workspace.unwritten[:] = memory.unwritten[: memory.size]
        count = len(self.call.inputs)
        inputs = {each.tensor.identity() for group in self.operands[:count] for each in group}
        for identity, (tensor, placed) in self._placed.items():
            memory = placed.tensor
            if tensor.is_constant or not (memory.stored_bytes or memory.role is Role.OUTPUT):
                continue
            into = storages.open(tensor, writes=True)
            if identity not in inputs and tensor.address and not into.unwritten.any():
                _warn_of_kept_values(placed, into, report, site)
            into.values[...] = placed.values()
            into.unwritten[...] = 0  # what the kernel has left unwritten is reported once


def _paired(
    declared: Sequence[_Declared], given: Groups
) -> list[tuple[_Declared, list[AclTensor]]]:
    """A hand-written API may leave the last arguments out."""
    return list(zip(declared, itertools.chain(given, itertools.repeat([])), strict=False))


def _column(
    definition: Definition, pairs: list[tuple[Parameter, list[AclTensor]]], converts: bool
) -> tuple[DType, ...]:
    """The definition's combination of dtypes. A generated API `converts` scalars to suit it."""
    columns = list(zip(*(parameter.dtypes for parameter, _ in pairs), strict=True))
    for lenient in (False, converts):  # an exact match comes first
        for column in columns:
            if all(
                tensor.dtype == dtype or (lenient and tensor.is_constant)
                for dtype, (_, group) in zip(column, pairs, strict=True)
                for tensor in group
            ):
                return column
    given = ", ".join(f"{p.name} of {t.dtype}" for p, group in pairs for t in group[:1])
    raise DTypeError(f"{definition.name} does not take {given}")


def _converted(elements: Elements, dtype: DType) -> Elements:
    if elements.values.dtype == dtype:
        return elements
    with np.errstate(all="ignore"):
        values = elements.values.astype(dtype)
    return Elements(values, np.zeros(values.shape, f"u{dtype.itemsize}"))


def _attribute(attribute: Attribute, given: list[AclTensor]) -> Any:
    if not given:
        return attribute.default
    if attribute.kind == "String":
        return given[0].constant.decode(errors="replace")
    values = np.frombuffer(given[0].constant, given[0].dtype).tolist()
    return values if attribute.kind.startswith("List") else values[0]


def _place(machine: Machine, name: str, role: Role, elements: Elements, fill: Any) -> Placed:
    values, unwritten = elements
    if fill is not None:
        return Placed.of(machine, name, role, np.full_like(values, fill))
    placed = Placed.of(machine, name, role, values)
    if unwritten.any():
        tensor = placed.tensor
        tensor.unwritten[: tensor.size] = np.ascontiguousarray(unwritten).ravel().view(np.uint8)
        tensor.is_pristine = False
    return placed


def _warn_of_kept_values(placed: Placed, before: Elements, report: Report, site: Site) -> None:
    """The caller has filled this output, so the device gives no garbage; but it may be stale."""
    memory = placed.tensor
    missed = memory.writers[: before.values.size] == 0
    missed &= placed.values().ravel() == before.values.ravel()  # else it was filled for the kernel
    if missed.any():
        report.add(
            Finding(
                "unwritten-output",
                *site,
                f"no core writes {missed.sum()} of the {missed.size} elements of {memory.name}, "
                f"from element {missed.argmax()} on; they keep what the caller has put there",
                "if that is not meant, check the cores' offsets and the length of the tail",
                buffer=memory.name,
                harmless=True,
            )
        )
