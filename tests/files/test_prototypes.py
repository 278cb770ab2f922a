import json
import math

import pytest

from tilewright.errors import FileError
from tilewright.files.prototypes import read_prototype
from tilewright.ir.attributes import REQUIRED

TASK = """
operator:
  name: MaskedSum3D
  inputs:
  - {name: x, dtype: [float16, float32]}
  - {name: w, dtype: [float32, float16]}
  - {name: mask, dtype: [int8, bool]}
  outputs:
  - {name: y, dtype: [float16, float32]}
  attrs:
  - {name: dims, type: "int[]"}
  - {name: eps, type: float, default: 1e-6}
  - {name: mode, type: str, default: none}
  - {name: keep, type: BOOL}
  schema: >
    masked_sum_3d(Tensor[] x, Tensor[] w, Tensor? mask, int[] dims, float eps=1e-6,
    str mode="none", bool keep=True) -> Tensor[] y
"""
DEFINITION = """
#include "register/op_def_registry.h"
ge::graphStatus ShapeIsElsewhere(gert::InferShapeContext *);
namespace ops {
struct Blend : OpDef {
    explicit Blend(const char *name) : OpDef(name) {
        const std::vector<ge::DataType> types = {ge::DT_BF16, ge::DT_INT32};
        Input("xs").ParamType(DYNAMIC).DataType(types);
        Input("w").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_FLOAT});
        Output("ys").ParamType(DYNAMIC).DataType(types);
        Attr("eps").AttrType(OPTIONAL).Float(1e-5f);
        Attr("axes").AttrType(REQUIRED).ListInt();
        SetInferShape(ShapeIsElsewhere);
    }
};
OP_ADD(Blend);
}
"""


def read(folder, name, text, wanted=""):
    (folder / name).write_text(text)
    return read_prototype(folder / name, wanted)


def attributes(prototype):
    return [(each.name, each.type.method, each.default) for each in prototype.attributes]


def columns(prototype):
    return [" ".join(map(str, column)) for column in prototype.input_columns()]


def msopgen(op="Scale", types=("fp16", "float"), **attribute):
    tensors = [{"name": "x", "type": types}, {"name": "n", "type": ["int32", "int64"]}]
    attr = [{"name": "a", "type": "int"} | attribute]
    return {
        "op": op,
        "input_desc": tensors,
        "output_desc": {"name": "y", "type": "bool"},
        "attr": attr,
    }


def test_a_task_takes_from_its_schema_what_its_lists_lack(tmp_path):
    task = read(tmp_path, "proto.yaml", TASK)
    assert (task.type, task.function) == ("MaskedSum3D", "masked_sum_3d")
    assert [each[:3] for each in task.inputs + task.outputs] == [
        ("x", True, False),
        ("w", True, False),
        ("mask", False, True),
        ("y", True, False),
    ]
    assert attributes(task) == [
        ("dims", "ListInt", REQUIRED),
        ("eps", "Float", 1e-6),
        ("mode", "String", "none"),
        ("keep", "Bool", True),
    ]
    assert columns(task) == [
        f"{x} {x} {m}" for x in ("float16", "float32") for m in ("int8", "bool")
    ]


def test_a_definition_is_read_without_its_project(tmp_path):
    found = read(tmp_path, "blend_def.cpp", DEFINITION)
    assert [each[:3] for each in found.inputs] == [("xs", True, False), ("w", False, True)]
    assert columns(found) == ["bfloat16 float32", "int32 float32"]
    assert attributes(found) == [("eps", "Float", 1e-5), ("axes", "ListInt", REQUIRED)]


def test_a_name_picks_one_of_several_operators(tmp_path):
    text = json.dumps([msopgen("First"), msopgen("SecondV2")])
    found = read(tmp_path, "ops.json", text, "second_v2")
    assert (found.type, columns(found)) == ("SecondV2", ["float16 int32", "float32 int64"])
    with pytest.raises(FileError, match="declares 'First', 'SecondV2'; give the name"):
        read(tmp_path, "ops.json", text, "third")


@pytest.mark.parametrize(
    ("kind", "written", "default"),
    [
        ("int", "9007199254740993", 2**53 + 1),
        ("int", -1.0, -1),
        ("float", "0.5f", 0.5),
        ("float", "-inf", -math.inf),
        ("bool", "False", False),
        ("listInt", "[1, -2]", (1, -2)),
        ("list_int", "{1, -2}", (1, -2)),
        ("list_float", [], ()),
        ("string", "", ""),
        ("string", " (a) ", " (a) "),
    ],
)
def test_defaults_as_people_write_them(kind, written, default, tmp_path):
    found = read(tmp_path, "op.json", json.dumps(msopgen(type=kind, default_value=written)))
    assert repr(found.attributes[0].default) == repr(default)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([], "declares no operator"),
        (msopgen(types=["fp16"] * 3), "'n' has 2 types, but another tensor has 3"),
        (msopgen(types=["complex64"]), "complex64 is not supported"),
        (msopgen(types=[]), "give at least one dtype"),
        (msopgen(type="list_list_int"), "'list_list_int' cannot be exported"),
        (msopgen(default_value=1.5), "1.5 is no integer"),
        (msopgen(param_type="maybe"), "one of required, optional, dynamic"),
        (msopgen() | {"input_desc": []}, "input_desc is empty"),
    ],
)
def test_a_faulty_prototype_is_refused_with_its_cause(record, message, tmp_path):
    with pytest.raises(FileError, match=f"op.json.*{message}"):
        read(tmp_path, "op.json", json.dumps(record))
