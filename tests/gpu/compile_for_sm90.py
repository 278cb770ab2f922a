"""Compiles what calls would launch, for an H100, and prints facts about the PTX as JSON."""

import json
import re

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

import tilewright as tw
from tests import formulas
from tests.movement import EXAMPLES, tensors_for
from tilewright import lang
from tilewright.call.signature import Arguments
from tilewright.gpu import execute, launches
from tilewright.torch import calling, library, on_gpu

texts, real_function = [], execute.function


class Compiler:
    """Stands in for a launch, and specialises arguments as Triton's launcher does."""

    def __init__(self, kernel, batch):
        self.function = real_function(kernel, batch)

    def __getitem__(self, grid):
        return self.compile

    def compile(self, *args, **options):
        signature, constants, hints = {}, {}, {}
        for index, (parameter, value) in enumerate(zip(self.function.params, args, strict=True)):
            is_fixed = not parameter.do_not_specialize
            if parameter.is_constexpr or (is_fixed and type(value) is int and value == 1):
                signature[parameter.name], constants[parameter.name] = "constexpr", value
                continue
            signature[parameter.name] = parameter.annotation_type or mangle_type(value)
            if is_fixed and (value.data_ptr() if torch.is_tensor(value) else value) % 16 == 0:
                hints[index,] = [["tt.divisibility", 16]]
        source = ASTSource(self.function, signature, constants, hints)
        texts.append(triton.compile(source, GPUTarget("cuda", 90, 32), options).asm["ptx"])


@tw.operator
def everything(x):
    smooth = lang.exp(x) + lang.log(x) + lang.tanh(x) + x**2.5 + lang.erf(x) + lang.log1p(x)
    whole = lang.rint(x) + lang.round_away(x) + lang.round_odd(x) + lang.ceil(x) + lang.frac(x)
    return lang.where(
        ~(x < 0) | (x <= 1), smooth + lang.expm1(x), lang.minimum(whole, lang.sqrt(x))
    )


@tw.operator
def integers(a, b, small, mask, x, *, seed=1):
    words = (a // b + a % b + lang.gcd(a, b)) ^ (a << b) ^ (a >> b) ^ seed
    narrow = lang.gcd(small, 6) + abs(-small) // 3
    periodic = lang.tan(x) + x % 2.5 + lang.exp2(lang.cast(x, "bfloat16"))
    return lang.cast(words, "int64"), lang.cast(narrow + periodic, "int8"), lang.isnan(x) | mask


@tw.operator
def monoids(a, small):
    x = lang.cast(a, "float32")
    return lang.sum(a), lang.prod(a), lang.max(small), lang.min(small), lang.prod(x), lang.var(x)


def facts(op, *inputs, **attributes):
    texts.clear()
    calling.TorchCaller(op._formula).call(Arguments(inputs, attributes, None))
    return {
        "sm_90": all(".target sm_90" in text for text in texts),
        "launches": len(texts),
        "wide_loads": bool(re.search(r"ld\.global\.(v4\.b32|v2\.b64)", texts[0])),
        "wide_stores": bool(re.search(r"st\.global\.(v4\.b32|v2\.b64)", texts[0])),
        "flushes": bool(re.search(r"cvt\.r[pmzn]i\.ftz", texts[0])),
    }


execute.function = Compiler
library._run_on_device = lambda *call: on_gpu.run_on(torch.device("cpu"), *call)


def arithmetic():
    x, odd = torch.empty(1024, 1024), torch.empty(100_003)
    halves = [odd.half(), odd[0].half(), x.half()]
    words, small = odd.long(), odd.to(torch.uint8)
    report = {
        "integers": facts(integers, words, words.int(), small, odd.bool(), odd),
        "monoids": facts(monoids, words, small),
        "softplus": facts(tw.softplus_v2_grad, odd.bfloat16(), odd.bfloat16()),
        "everything": facts(everything, odd),
        "float64": facts(tw.lp_norm, odd.double()[:900], p=2.5),
        "list": facts(tw.foreach_round_off_number, halves, round_mode="ceil"),
        "list of sums": facts(tw.foreach(lambda x: lang.sum(x)), [odd[:5], odd[:1001]]),
        "odd rows": facts(formulas.softmax, torch.empty(1000, 1001).half()),
        "ceil": facts(tw.foreach_round_off_number, [odd], round_mode="ceil"),
        "rows": facts(tw.lp_norm_v3, x.half(), axis=0),
        "columns": facts(tw.lp_norm_v3, x, axis=1, p=float("-inf")),
        "whole": facts(tw.lp_norm_v3, x, p=3),
        "backward": facts(tw.grad(formulas.layer_norm), x, x, x[0], x[0]),
    }
    launches.NARROW_LIMIT = 0
    report["64-bit"] = facts(formulas.softmax, x[:, :512])
    print(json.dumps(report))


def movement():
    names = "rotary", "positions", "gather rows", "cross entropy", "scatter prod", "index_add"
    report = {}
    for name in (*names, "argmax", "cumsum", "cummax", "sort"):
        example = EXAMPLES[name]
        inputs = map(torch.from_numpy, tensors_for(example, "float16"))
        report[name] = facts(tw.operator(example.formula), *inputs)
    print(json.dumps(report))
