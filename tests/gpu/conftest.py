"""Runs operators through the CUDA target: on a GPU if there is one, or in Triton's interpreter."""

import math
from functools import cache

import ml_dtypes
import numpy as np
import pytest
import torch

from tilewright.call import tensors
from tilewright.call.signature import Arguments
from tilewright.gpu import execute
from tilewright.torch import calling, library, on_gpu

triton = pytest.importorskip("triton")

LIBDEVICE = {
    name: getattr(np, name)
    for name in ("exp", "expm1", "log", "log1p", "tanh", "rint", "floor", "ceil", "trunc")
} | {
    "sin": np.sin,
    "cos": np.cos,
    "fmod": np.fmod,
    "pow": np.float_power,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "round": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),  # exact for float32 in float64
}


@pytest.fixture
def _interpreter(monkeypatch):
    """It lacks libdevice, and truncates to bfloat16 where a GPU rounds; this makes up for both."""
    import triton.language as tl
    from triton.language.extra import libdevice
    from triton.runtime import interpreter

    def stand_in(function):
        def call(*args):
            data, kind = args[0].handle.data, args[0].type
            result = function(*(arg.handle.data.astype(np.float64) for arg in args))
            return tl.tensor(interpreter.TensorHandle(result.astype(data.dtype), kind.scalar), kind)

        return call

    def convert(data, source, target, rounding_mode):
        if target == tl.bfloat16:
            return data.astype(ml_dtypes.bfloat16).view(np.uint16)
        return data.view(ml_dtypes.bfloat16).astype(np.float32).view(np.uint32)

    for name, function in LIBDEVICE.items():
        monkeypatch.setattr(libdevice, name, stand_in(function))
    monkeypatch.setattr(interpreter, "_convert_float", convert)
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def launched(monkeypatch):
    """The kernel of each launch so far."""
    kernels, real = [], execute.function
    monkeypatch.setattr(execute, "function", lambda k, batch: kernels.append(k) or real(k, batch))
    return kernels


@pytest.fixture
def on_device(request, monkeypatch):
    """on_device(op, *arrays or lists of them, **attributes), giving arrays."""
    device = torch.device("cpu" if triton.knobs.runtime.interpret else "cuda")
    if device.type == "cpu":
        request.getfixturevalue("_interpreter")
        monkeypatch.setattr(library, "_run_on_device", lambda *call: on_gpu.run_on(device, *call))

    def convert(value, leaf):
        return (
            type(value)(convert(v, leaf) for v in value)
            if isinstance(value, list | tuple)
            else leaf(value)
        )

    def upload(array):
        return (array if torch.is_tensor(array) else tensors.to_torch(array)).to(device)

    caller_of = cache(lambda op: calling.TorchCaller(op._formula))

    def call(op, *arrays, **attributes):
        arguments = Arguments(convert(arrays, upload), attributes, None)
        results = caller_of(op).call(arguments)
        return convert(results, lambda tensor: tensors.as_array("result", tensor.cpu()))

    return call
