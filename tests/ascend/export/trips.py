"""Round trips: an exported project must do exactly what its tile program does."""

import numpy as np

import tilewright as tw
from tests.support import assert_same_bits
from tilewright.api.core_calls import CoreCall
from tilewright.api.export import kernel_versions
from tilewright.api.export_versions import formula_versions
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.names import SPELLINGS
from tilewright.ascend.isa.chips import find_chip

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
    """Calls a direct project as its binding does: host functions, and then a launcher."""

    def __init__(self, op, folder, like=None):
        self.op, self.folder = op, tw.export(op, folder, layout="direct", like=like)
        chip = find_chip("910B2")
        if isinstance(op, tw.Operator):
            self.declared = Declaration(*formula_versions(op._formula, like, chip))
        else:
            self.declared = Declaration(*kernel_versions(op, like, chip))
        self.drivers = {}

    def assert_round_trip(self, tensors, attributes):
        op, inputs = self.declared, [array for array in flat(list(tensors)) if array is not None]
        copies = [np.copy(t) if isinstance(t, np.ndarray) else t for t in tensors]
        expected = tw.simulate(self.op, *copies, **attributes)
        (launcher,) = CoreCall.of(self.op, tensors, dict(attributes), find_chip("910B2")).launchers
        (key,) = (key for key, each in op.versions.items() if each.program is launcher.program)
        if key not in self.drivers:
            self.drivers[key] = self._driver(key)
        words = [expected.tiling.cores, expected.tiling.workspace_bytes]
        for array in inputs:
            words += [array.ndim, *array.shape]
        for option in op.attributes:
            name = option.name
            value = option.passed(attributes[name]) if name in attributes else option.default
            words += [len(value), *value] if option.is_list else [value]
        outputs = [np.empty_like(array) for array in flat(expected.output)]
        found = tw.simulate(
            self.drivers[key],
            *inputs,
            *outputs,
            np.empty(max(expected.tiling.workspace_bytes, 1), np.uint8),
            np.resize(np.array(words, np.float64), 64).tobytes(),
            outputs=list(range(len(inputs), len(inputs) + len(outputs))),
        )
        assert_same_results(found, expected)

    def _driver(self, key):
        op, lines, pointers, arguments = self.declared, [], [], []
        for tensor, own in zip(op.tensors, op.versions[key].names(), strict=True):
            count = 0 if own is None else LIST_LENGTH if tensor.is_list else 1
            names = [f"{tensor.local}_{i}" for i in range(count)]
            shapes = ", ".join("next()" for _ in names) if tensor in op.inputs else ""
            kind = "std::vector<Shape>" if tensor.is_list else "Shape"
            lines.append(f"{kind} {tensor.shape}{{{shapes}}};")
            pointers += names
            arguments.append(f"&{tensor.address}" if tensor.is_list else [*names, "nullptr"][0])
            if tensor.is_list:
                addresses = ", ".join(f"(uint64_t){name}" for name in names)
                lines.append(f"{op.type}TensorList {tensor.address}{{{{{addresses}}}}};")
        lines += [f"given.{a.name} = {'next()' if a.is_list else '*at++'};" for a in op.attributes]
        dtypes = [f"DataType::{SPELLINGS[dtype].torch}" for dtype in key[: len(op.leaders)]]
        if op.checks_variant:
            left_out = op.versions[key].variant.left_out
            flags = [str(t.position not in left_out).lower() for t in op.inputs if t.optional]
            choice = ", ".join([*dtypes, "given", *flags, "variant"])
            lines.append(f"int64_t variant; if (ChooseVariant({choice})) std::abort();")
        shapes = [tensor.shape for tensor in op.tensors]
        call = ", ".join([*dtypes, *["variant"] * op.numbers_variants, "given", *shapes])
        path = self.folder / f"drive_{op.launcher(key)}.cpp"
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
                {op.launcher(key)}({", ".join(arguments)}, work, &plan, nullptr);
            }}
        """)
        return tw.load(path, "drive")
