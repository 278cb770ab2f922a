"""Evaluates a tile program's host code for one call."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.program.program import Program
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.translate import RunError, Table
from tilewright.errors import TilingError
from tilewright.ir.attributes import Value
from tilewright.ir.nodes import Axes
from tilewright.ir.shapes import Shape

MAX_CORES = 65535
MAX_ROUNDS = 1_000_000  # of one k.loop_while


@dataclass(frozen=True, eq=False)
class Tiling(Mapping[str, Any]):
    """What the host decided. The fields of the tiling data are its items and its attributes."""

    cores: int
    key: int
    workspace_bytes: int
    fields: Mapping[str, Any]
    schedule_mode: int = 0  # 1 is batch mode: the kernel starts once all its cores are free

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __getattr__(self, name: str) -> Any:
        if name == "fields" or name not in self.fields:
            raise AttributeError(f"the tiling data has no field {name!r}")
        return self.fields[name]


def rounds(site: Site) -> Iterator[int]:
    yield from range(MAX_ROUNDS)
    raise RunError(f"the loop at {site} has run {MAX_ROUNDS} times, and seems endless")


class HostPlatform:
    """Answers host code's queries. `shapes` has a list for each tensor: one shape, or a list's."""

    steps = range
    rounds = staticmethod(rounds)

    def __init__(
        self, program: Program, shapes: Mapping[str, Sequence[Shape]], values: Mapping[str, Value]
    ) -> None:
        self.program, self.values = program, values
        self.shapes = {name: Table(name, members) for name, members in shapes.items()}
        self._launch: tuple[int, int, int] | None = None
        self.launch_site = program.site

    def infer_shapes(self, function: Callable[..., None]) -> None:
        for output in self.program.outputs:
            like = self.shapes[self.program.inputs[0].name]
            self.shapes[output.name] = Table(output.name, like if output.is_list else like[:1])
        self._run(function, {})

    def tile(self, function: Callable[..., None]) -> tuple[Tiling, dict[str, Any]]:
        """The tiling for users, and its fields as the kernel reads them."""
        zeros = {float: np.float32(0), int: 0, bool: False}
        fields: dict[str, Any] = {
            f.name: Table(f.name, [zeros[f.type]] * f.length) if f.length else zeros[f.type]
            for f in self.program.fields
        }
        self._run(function, fields)
        cores, key, workspace_bytes = self._launch or (0, 0, 0)
        self.require(
            0 < cores <= MAX_CORES and workspace_bytes >= 0,
            f"Tiling asks for {cores} cores and {workspace_bytes} bytes of workspace; "
            f"pass host.launch from 1 to {MAX_CORES} cores",
        )
        plain = {name: np.array(value).tolist() for name, value in fields.items()}
        return Tiling(cores, key, workspace_bytes, plain, int(self.program.syncs_cores)), fields

    def _run(self, function: Callable[..., None], fields: dict[str, Any]) -> None:
        try:
            with np.errstate(all="ignore"):
                function(self, fields)
        except TilingError:
            raise
        except (RunError, ArithmeticError, ValueError) as error:
            raise TilingError(
                f"the host code of {self.program.name} ({self.program.site}) fails: {error}; "
                "refuse such a call with host.require"
            ) from None

    def cores(self) -> int:
        return self.program.chip.vector_cores

    def ub_bytes(self) -> int:
        return self.program.chip.ub_bytes - self.program.chip.ub_held_back

    def length(self, name: str) -> int:
        return len(self.shapes[name])

    def rank(self, name: str, member: int) -> int:
        return len(self.shapes[name].get(member))

    def same_shape(self, first: str, second: str, member: int) -> bool:
        return tuple(self.shapes[first].get(member)) == tuple(self.shapes[second].get(member))

    def size(self, name: str, member: int) -> int:
        return int(math.prod(self.shapes[name].get(member)))

    def dim(self, name: str, member: int, axis: int) -> int:
        return int(Table(f"the shape of {name}", self.shapes[name].get(member)).get(axis))

    def attribute(self, name: str) -> Any:
        value = self.values[name]
        return np.float32(value) if isinstance(value, float) else value

    def axis_count(self, name: str) -> int:
        return len(self._axes(name))

    def axis(self, name: str, index: int) -> int:
        return int(self._axes(name).get(index))

    def _axes(self, name: str) -> Table:
        axes = self.values[name]
        assert isinstance(axes, Axes)
        return Table(name, axes.dims)

    def require(self, holds: bool, message: str) -> None:
        if not holds:
            shapes = ", ".join(
                f"{argument.name} of shape {members[0]}"
                for argument in self.program.inputs
                if len(members := self.shapes[argument.name]) == 1
            )
            given = [f"{n}={v}" for n, v in self.values.items() if isinstance(v, int | float)]
            call = ", ".join(filter(None, [shapes, *given])) or "this call"
            raise TilingError(f"{self.program.name} refuses {call}: {message}")

    def set_shape(self, output: str, member: int | None, rank: int, dims: Table) -> None:
        shape = tuple(dims.get(axis) for axis in range(len(dims) - rank, len(dims)))
        self.require(min(shape, default=0) >= 0, f"InferShape gives {output} the shape {shape}")
        for index in range(len(self.shapes[output])) if member is None else [member]:
            self.shapes[output].put(index, shape)

    def launch(self, cores: int, key: int, workspace_bytes: int, site: Site) -> None:
        self._launch, self.launch_site = (cores, key, workspace_bytes), site
