"""The instruction sets, as data: what kinds of core each has, and where they behave differently.

A new one is a row here, and its dtypes in the rows of the instruction table. Code asks for a
property by name, and never compares an architecture's name.
"""

from collections.abc import Mapping
from typing import NamedTuple

from tilewright.ascend.isa.operands import PIPES, Pipe


class CoreKind(NamedTuple):
    name: str
    pipes: tuple[Pipe, ...]
    event_ids: int  # for each pair of pipes
    max_buffers: int
    # For each pipe, those that the compiler's automatic synchronisation keeps it in order with.
    automatic_order: Mapping[Pipe, tuple[Pipe, ...]]
    in_order: tuple[Pipe, ...] = (Pipe.S,)  # pipes that finish one instruction before the next


VECTOR_CORE = CoreKind(
    "vector",
    PIPES,
    event_ids=8,
    max_buffers=64,
    automatic_order={
        Pipe.S: PIPES,
        Pipe.V: (Pipe.S, Pipe.V),
        Pipe.MTE2: (Pipe.S,),
        Pipe.MTE3: (Pipe.S,),
    },
)


class Architecture(NamedTuple):
    name: str
    socs: Mapping[str, int]  # what build scripts call its chips, and their SocVersion in C++
    macros: Mapping[str, int]  # that its compiler defines
    system_workspace_bytes: int
    core: CoreKind = VECTOR_CORE
    extends: str = ""  # whose dtypes it has, in each row of the table that does not name it
    folder: str = ""  # for its code, in a project that has several architectures
    # The names of a project's folders and files that hold code for other architectures.
    foreign_names: str = r"arch3[58]|.*_(arch35|regbase|apt)(_\w+)?\.\w+"
    compares_any_count: bool = False  # otherwise only whole repeats
    has_registers: bool = False  # vector functions and threads
    nan_is_unequal: bool = False  # otherwise every comparison with NaN is false, NE too
    ignores_empty_calls: bool = True  # whether a vector call with a count of 0 does nothing
    reduces_extremes_in_work: bool = True  # whether ReduceMax and ReduceMin overwrite `work`
    repeats_chunks: bool = False  # whether the srcStride of a load may be negative
    has_direct_launch: bool = True
    has_local_copy: bool = True  # DataCopy within UB
    has_every_reduce_order: bool = True  # otherwise the value always comes first
    orders_int32: bool = False  # otherwise Compare has only EQ for it
    fills_masked_blocks: bool = False  # BlockReduce writes the identity for a block with no lane
    # ReduceSum of a count adds its repeats in order; the scalar pipe stores a tensor's reduction.
    reduces_by_accumulator: bool = True


ARCHITECTURES: dict[str, Architecture] = {
    architecture.name: architecture
    for architecture in (
        Architecture(
            "910B",
            {"ascend910b": 1, "ascend910_93": 4},
            {"__CCE_AICORE__": 220, "__NPU_ARCH__": 2201, "__DAV_C220_VEC__": 1},
            system_workspace_bytes=16 << 20,
            folder="arch22",
        ),
        Architecture(
            "310B",
            {"ascend310b": 3},
            {"__CCE_AICORE__": 300, "__NPU_ARCH__": 3002, "__DAV_M300__": 1},
            system_workspace_bytes=2 << 20,
            has_direct_launch=False,
            has_local_copy=False,
            has_every_reduce_order=False,
            orders_int32=True,
            fills_masked_blocks=True,
            reduces_by_accumulator=False,
        ),
        Architecture(
            "950",
            {"ascend950": 5},
            {"__CCE_AICORE__": 310, "__NPU_ARCH__": 3510, "__DAV_C310__": 1, "__DAV_C310_VEC__": 1},
            system_workspace_bytes=16 << 20,
            core=VECTOR_CORE._replace(in_order=(Pipe.S, Pipe.V)),
            extends="910B",
            folder="arch35",
            foreign_names=r"arch(2\d|3[028])|.*_arch(2\d|32)(_\w+)?\.\w+",
            compares_any_count=True,
            has_registers=True,
            nan_is_unequal=True,
            ignores_empty_calls=False,
            reduces_extremes_in_work=False,
            repeats_chunks=True,
            orders_int32=True,
            reduces_by_accumulator=False,
        ),
    )
}
