"""Round trips: an exported project must do exactly what its tile program does."""

import numpy as np

import tilewright as tw
from tests.support import assert_same_bits
from tilewright.api.core_calls import CoreCall
from tilewright.ascend.export.names import SPELLINGS
from tilewright.ascend.export.signature import Signature
from tilewright.ascend.isa.chips import find_chip
from tilewright.ir.nodes import Axes

LIST_LENGTH = 4  # of every list that is launched directly


def flat(value):
    """The arrays in a call's arguments or results."""
    if isinstance(value, list | tuple):
        return [array for item in value for array in flat(item)]
    return [value]


def assert_same_results(found, expected):
    assert expected.findings == found.findings == [], [*expected.findings, *found.findings]
    for result, wanted in zip(flat(found.output), flat(expected.output), strict=True):
        assert_same_bits(result, wanted)


def assert_round_trip(op, loaded, tensors, attributes, chip="910B2"):
    expected = tw.simulate(op, *tensors, chip=chip, **attributes)
    found = tw.simulate(loaded, *tensors, chip=chip, **attributes)
    assert_same_results(found, expected)
    for launch, wanted in zip(found.launches, expected.launches, strict=True):
        assert_same_tiling(launch.tiling, wanted.tiling)
        assert [b[1:] for b in launch.buffers] == [b[1:] for b in wanted.buffers]


def assert_same_tiling(found, expected):
    for what in ("cores", "key", "workspace_bytes"):
        assert getattr(found, what) == getattr(expected, what), what
    assert set(found) >= set(expected)
    for name in found:  # one struct serves all dtypes, and another's fields stay zero
        np.testing.assert_array_equal(found[name], expected.get(name, 0), err_msg=name)


class DirectLaunch:
    """Calls a direct project as its binding does: InferShape, Tiling, and then a launcher."""

    def __init__(self, op, folder):
        self.op, self.folder = op, tw.export(op, folder, layout="direct")
        self.drivers = {}

    def assert_round_trip(self, tensors, attributes):
        expected = tw.simulate(self.op, *tensors, **attributes)
        (launcher,) = CoreCall.of(self.op, tensors, dict(attributes), find_chip("910B2")).launchers
        program, inputs = launcher.program, flat(list(tensors))
        if program.dtype not in self.drivers:
            self.drivers[program.dtype] = self._driver(program)
        words = [expected.tiling.cores, expected.tiling.workspace_bytes]
        for array in inputs:
            words += [array.ndim, *array.shape]
        for attribute in program.attributes:
            value = attribute.parse(attributes.get(attribute.name, attribute.default))
            words += [len(value.dims), *value.dims] if isinstance(value, Axes) else [value or 0]
        outputs = [np.empty_like(array) for array in flat(expected.output)]
        found = tw.simulate(
            self.drivers[program.dtype],
            *inputs,
            *outputs,
            np.empty(max(expected.tiling.workspace_bytes, 1), np.uint8),
            np.resize(np.array(words, np.float64), 64).tobytes(),
            outputs=list(range(len(inputs), len(inputs) + len(outputs))),
        )
        assert_same_results(found, expected)

    def _driver(self, program):
        op, lines, pointers, arguments = Signature([program]), [], [], []
        for tensor in op.tensors:
            names = [f"{tensor.name}_{i}" for i in range(LIST_LENGTH if tensor.is_list else 1)]
            shapes = ", ".join("next()" for _ in names) if tensor in op.inputs else ""
            kind = "std::vector<Shape>" if tensor.is_list else "Shape"
            lines.append(f"{kind} {tensor.shape}{{{shapes}}};")
            pointers += names
            arguments.append(f"&{tensor.address}" if tensor.is_list else names[0])
            if tensor.is_list:
                addresses = ", ".join(f"(uint64_t){name}" for name in names)
                lines.append(f"{op.type}TensorList {tensor.address}{{{{{addresses}}}}};")
        lines += [f"given.{a.name} = {'next()' if a.is_list else '*at++'};" for a in op.attributes]
        call = f"DataType::{SPELLINGS[program.dtype].torch}, given, "
        call += ", ".join(tensor.shape for tensor in op.tensors)
        path = self.folder / f"drive_{program.dtype}.cpp"
        path.write_text(f"""
            #include <cstdlib>
            #include "csrc/ops/{op.name}/op_kernel/{op.name}_kernel.cpp"
            using namespace {op.type}Host;
            struct Words {{ double all[64]; }};
            extern "C" void drive(uint8_t *{", uint8_t *".join(pointers)}, uint8_t *work, Words w)
            {{
                const double *at = w.all + 2;
                auto next = [&] {{ int n = *at++; at += n; return Shape(at - n, at); }};
                Attributes given;
                Plan plan;
                {" ".join(lines)}
                if (InferShape({call}) || Tiling({call}, plan)) std::abort();
                if (plan.blockDim != w.all[0] || plan.workspaceBytes != w.all[1]) std::abort();
                launch_{op.name}_{program.dtype}({", ".join(arguments)}, work, &plan, nullptr);
            }}
        """)
        return tw.load(path, "drive")
