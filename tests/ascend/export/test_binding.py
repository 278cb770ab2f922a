"""The binding, built against PyTorch and stand-ins for torch_npu, and run on meta tensors."""

import re
import subprocess
from pathlib import Path

import pytest

import tilewright as tw
from tests.ascend.export.kernels import FirstOfEach
from tests.ascend.export.test_project import INCLUDE, clip_sum
from tests.ascend.export.test_users_operators import clashing
from tests.ascend.export.test_versions import W32, X16, X32, momentum, polynomial, rms_norm
from tests.support import run_python

torch = pytest.importorskip("torch")

STAND_INS = {
    "platform/platform_ascendc.h": """
        namespace platform_ascendc {
        enum class CoreMemType { UB };
        struct PlatformAscendCManager {
            static PlatformAscendCManager *GetInstance() { return nullptr; }
            int GetCoreNumAiv() { return 0; }
            void GetCoreMemSize(CoreMemType, unsigned long &) {}
        };
        }""",
    "torch_npu/__init__.py": "",
    "torch_npu/csrc/core/npu/NPUStream.h": """
        namespace c10_npu {
        struct Stream { void *stream(bool) { return nullptr; } };
        inline Stream getCurrentNPUStream() { return {}; }
        }""",
    "torch_npu/csrc/framework/OpCommand.h": """
        namespace at_npu::native {
        struct OpCommand { static void RunOpApi(const std::string &, std::function<int()>) {} };
        }""",
}

LIKE = {
    rms_norm: [[X16, W32], [X32, W32, W32], [X16, W32, X16]],
    momentum: [[X32, X32, X16]],
    polynomial: [[X32], [X32, {"terms": [0.5], "kind": "negated", "limit": 1.0}]],
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "call", "printed"),
    [
        (tw.lp_norm, "lp_norm(new(3, 4, 5), dim=1, keepdim=True).shape", "torch.Size([3, 1, 5])"),
        (
            clip_sum,
            "clip_sum(x := new(3, 4), gain=2, dim=[0, 1], mode='squared').shape,"
            "*(torch.ops.cann_bench.clip_sum(x, gain=2, **given).shape for given in "
            "[{}, {'dim': -1, 'mode': 'squared', 'limit': 1.0}, {'mode': 1, 'limit': 1.0}])",
            "torch.Size([1, 1]) torch.Size([1, 4]) torch.Size([3, 1]) torch.Size([1, 4])",
        ),
        (clashing, "clashing(*[new(2, 3).t()] * 4)", "clashing: op must be contiguous"),
        (FirstOfEach, "first_of_each([new(7).half()] * 3)[1].shape", "torch.Size([3])"),
        (rms_norm, "rms_norm(new(2, 8).half(), new(8))[1].dtype", "torch.float32"),
        (momentum, "momentum(x := new(8), new(8), new(8).half())[0] is x", "True"),
        (
            polynomial,
            "polynomial(new(8), times=2, limit=None)",
            "polynomial: it was exported only for times=1; "
            "export it again with an example of this call",
        ),
    ],
)
def test_the_binding_checks_and_shapes(op, call, printed, tmp_path):
    tw.export(op, tmp_path, layout="direct", like=LIKE.get(op))
    for name, text in STAND_INS.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (kernel,), (plugin,) = tmp_path.rglob("*_kernel.cpp"), tmp_path.rglob("*_plugin.cpp")
    kernel.write_text(re.sub(r"\w+<[\w, ]+><<<[^;]*;", "", kernel.read_text()))
    root = Path(torch.__file__).parent
    library = tmp_path / f"cann_bench/lib{call.partition('(')[0]}.so"
    flags = [f"-I{folder}" for folder in (tmp_path, root / "include", INCLUDE)]
    flags += [f"-L{root / 'lib'}", "-ltorch_cpu", "-lc10", "-shared", "-fPIC", "-o", library]
    subprocess.run(["g++", "-std=c++20", kernel, plugin, *flags], check=True)
    script = f"""
        import torch, cann_bench
        new = lambda *shape: torch.empty(shape, device="meta")
        try:
            print(cann_bench.{call})
        except RuntimeError as error:
            print(error)
    """
    assert run_python(script, PYTHONPATH=str(tmp_path)) == printed
