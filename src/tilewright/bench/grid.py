"""The benchmark's cases."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewright.bench.subjects import OTHERS, find_subject
from tilewright.errors import ArgumentValueError
from tilewright.ir.dtypes import FLOATS, Array, parse_dtype
from tilewright.ir.shapes import Shape, output_shapes

# Cases alternate between the round shape and the odd one.
SHAPES = {
    "1K": ((32, 32), (31, 33)),
    "256K": ((512, 512), (499, 525)),
    "16M": ((4096, 4096), (4099, 4093)),
}
DTYPES = ("float32", "float16", "bfloat16")
LIST_LENGTHS = (4, 1000)

_VARIANTS: dict[str, list[dict[str, Any]]] = {
    "softplus_v2_grad": [{}],
    "fast_gelu_grad": [{}],
    "foreach_round_off_number": [{"round_mode": "rint"}],
    "lp_norm_v3": [
        {"p": p, "axis": axis} for p in (1.0, 2.0, 3.0, math.inf) for axis in (0, 1, -1)
    ],
    "lp_norm": [{"p": 2.0, "dim": dim} for dim in (1, 0, None)],
    **{name: [{}] for name in OTHERS},
}


class Case(NamedTuple):
    operator: str
    attributes: dict[str, Any]
    dtype: str
    size: str
    shape: Shape  # of every tensor
    list_length: int  # 0 for a plain operator
    parameters: int
    result_elements: int
    device: str = "cpu"

    @property
    def label(self) -> str:
        return " ".join([self.operator, *(f"{k}={v}" for k, v in self.attributes.items())])

    @property
    def shape_text(self) -> str:
        shape = "x".join(map(str, self.shape))
        return f"{self.list_length} of {shape}" if self.list_length else shape

    @property
    def input_elements(self) -> int:
        return math.prod(self.shape) * self.parameters * max(self.list_length, 1)

    @property
    def only_reads(self) -> bool:
        return self.result_elements * 16 <= self.input_elements

    def arrays(self) -> list[list[Array]]:
        """The same values for every contender: by parameter, then by position in the list."""
        random, dtype = np.random.default_rng(0), parse_dtype(self.dtype)
        return [
            [
                (random.random(self.shape, np.float32) * 8 - 4).astype(dtype)
                for _ in range(max(self.list_length, 1))
            ]
            for _ in range(self.parameters)
        ]


def cases(
    name: str | None,
    attributes: dict[str, Any],
    sizes: Sequence[str] | None = None,
    dtypes: Sequence[str] | None = None,
) -> list[Case]:
    if attributes and name is None:
        raise ArgumentValueError("-a needs an operator; write `tilewright bench OP -a NAME=VALUE`")
    sizes = [size.upper() for size in sizes or SHAPES]
    for size in sizes:
        if size not in SHAPES:
            raise ArgumentValueError(f"--size {size} is not valid; use {', '.join(SHAPES)}")
    chosen = [parse_dtype(dtype) for dtype in dtypes or DTYPES]
    for dtype in chosen:
        if dtype not in FLOATS:
            raise ArgumentValueError(f"--dtype {dtype} is not valid; use a float dtype")
    return [
        case
        for size in sizes
        for operator in ([name] if name else _VARIANTS)
        for dtype in chosen
        for case in _cases_of(operator, attributes, size, dtype.name, FLOATS.index(dtype))
    ]


def _cases_of(name: str, given: dict[str, Any], size: str, dtype: str, turn: int) -> Iterator[Case]:
    op = find_subject(name)
    variants = [given] if given else _VARIANTS.get(name, [{}])
    for attributes in variants:
        for length in LIST_LENGTHS if op._over_lists else (0,):
            turn += 1
            shape: Shape = SHAPES[size][turn % 2]
            if length:
                shape = (math.prod(shape) // length,)
            parameters = len(op._graph.inputs)
            results = output_shapes(op._graph, op._graph.bind(attributes), [shape] * parameters)
            elements = sum(map(math.prod, results)) * max(length, 1)
            yield Case(name, attributes, dtype, size, shape, length, parameters, elements)
