"""An operator in a checkout is found whole from its own folder."""

import json

import numpy as np
import pytest

import tilewright as tw
from tilewright.ascend.isa.chips import find_chip
from tilewright.ascend.load.project import Project
from tilewright.errors import FileError, MissingApiError, TilingError

CONFIG = "scripts/kernel/binary_config/ascendc_config.json"
CHECKOUT = {
    CONFIG: '[{"name": "Root", "compute_units": ["ascend910b"], "auto_sync": false}]',
    "common/inc/op_host/tiling_util.h": "int Cores();",  # the checkout's own, not our stand-in
    "common/src/cores.cpp": "int Cores() { return 1; }",
    "common/inc/op_kernel/lanes.h": "constexpr int kLanes = 8;",
    "math/root/op_host/CMakeLists.txt": """
        set(CHIPS "ascend910b" "ascend950")  # (a comment)
        set(FOLDERS arch22 arch40)
        add_modules_sources(OPTYPE root COMPUTE_UNIT ${CHIPS} TILING_DIR ${FOLDERS}
                            DEPENDENCIES unary)""",
    "math/root/op_host/arch40/root_tiling.cpp": "#error for another chip",
    "math/root/op_host/root_def.cpp": """
        #include "register/op_def_registry.h"
        namespace ops {
        struct Root : OpDef {
            explicit Root(const char* name) : OpDef(name) {
                Input("x").DataType({ge::DT_INT8}), Output("y").DataType({ge::DT_INT8});
                OpAICoreConfig own;
                own.Input("x").DataType({ge::DT_FLOAT}), own.Output("y").DataType({ge::DT_FLOAT});
                AICore().AddConfig("ascend910b", own).AddConfig("ascend950");
            }
        };
        OP_ADD(Root);
        }""",
    "math/root/op_kernel/CMakeLists.txt": """
        add_kernel_sources(KERNEL_SRC arch22/entry.cpp COMPUTE_UNITS ascend910b OPTIONS -DBYTES=32)
        add_kernel_sources(COMPUTE_UNITS ascend950)""",
    "math/root/op_kernel/root.cpp": "#error for another chip",
    "math/root/op_kernel/arch22/entry.cpp": """
        #include "../../unary/compute.h"
        extern "C" __global__ void root(GM_ADDR x, GM_ADDR y) { Compute(x, y); }""",
    "shared/unary/CMakeLists.txt": "add_all_modules_sources(DEPENDENCIES sizes)",
    "shared/unary/op_host/other_tiling.cpp": "#error for another operator",
    "shared/unary/op_host/unary_tiling.cpp": """
        #include "op_host/tiling_util.h"
        #include "register/op_impl_registry.h"
        #include "sizes.h"
        static ge::graphStatus Tile(gert::TilingContext* context) {
            if (context->GetInputShape(0)->GetStorageShape().GetDimNum() > 1) ForNewChips();
            if (TakenByNewChips()) return ge::GRAPH_FAILED;
            return context->SetBlockDim(Cores()) | context->SetTilingKey(Key());
        }
        IMPL_OP_OPTILING(Root).Tiling(Tile);""",
    "shared/unary/op_kernel/compute.h": """
        #include "../inc/lanes.h"
        using namespace AscendC;
        inline void Compute(GM_ADDR xAt, GM_ADDR yAt) {
            TPipe pipe;
            TBuf<> buffer;
            pipe.InitBuffer(buffer, BYTES);
            const auto a = buffer.Get<float>();
            GlobalTensor<float> x, y;
            x.SetGlobalBuffer((float*)xAt), y.SetGlobalBuffer((float*)yAt);
            DataCopy(a, x, kLanes), PipeBarrier<PIPE_ALL>();
            Abs(a, a, kLanes);
            Sqrt(a, a, kLanes);
            PipeBarrier<PIPE_ALL>(), DataCopy(y, a, kLanes);
        }""",
    "shared/sizes/op_host/sizes.h": """
        #include "../op_kernel/arch35/formula.h"
        int Key();
        void ForNewChips();
        bool TakenByNewChips();
        struct NewTiling { Ops::Base::EleBaseTilingDataV2 base; };
        void Plan(Ops::Base::ElewiseBaseTiling&);""",
    "shared/sizes/op_kernel/arch35/formula.h": """
        #ifndef FORMULA_H
        #define FORMULA_H
        #include "atvoss/util/dag.h"
        template <class T> struct Formula { using One = MAKE_CONST(T, 1); };
        #endif""",
    "shared/sizes/op_host/choice_regbase.cpp": "bool TakenByNewChips() { return false; }",
    "shared/sizes/op_host/sizes_tiling.cpp": "int Key() { return 7; }",
    "shared/sizes/op_host/sizes_tiling_arch35.cpp": "void ForNewChips() { Unknown(); }",
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def test_an_operator_runs_from_its_checkout(tmp_path):
    write(tmp_path, CHECKOUT)
    root, x = tw.load(tmp_path / "math/root"), -(np.arange(8, dtype=np.float32) ** 2)
    run = tw.simulate(root, x, strict=False)
    assert (run.output.tolist(), run.tiling.key) == (list(range(8)), 7)
    (race,) = run.findings
    header = tmp_path / "shared/unary/op_kernel/compute.h"
    assert (race.kind, race.file) == ("race", str(header))
    assert "Sqrt" in header.read_text().splitlines()[race.line - 1]
    assert tw.simulate(root, x, auto_sync=True).findings == []
    with pytest.raises(MissingApiError, match=r"unary_tiling.cpp:6: .*ForNewChips"):
        root(x.reshape(2, 4))


def entry(**settings):
    return json.dumps([{"name": "Root", "compute_units": ["ascend910b", "ascend310b"]} | settings])


@pytest.mark.parametrize(
    ("script", "config", "automatic"),
    [
        ("", "[]", [True, True]),
        ("add_kernel_sources(KERNEL_SRC root.cpp AUTO_SYNC false)", "[]", [False, False]),
        ('\ufeffADD_KERNEL_SOURCES (\r\n AUTO_SYNC "False"\r\n)', "[]", [False, False]),
        ("# add_kernel_sources(AUTO_SYNC false)", "[]", [True, True]),
        ("#[[\nadd_kernel_sources(AUTO_SYNC false)\n]]", "[]", [True, True]),
        ("add_kernel_sources(COMPUTE_UNITS ascend310b AUTO_SYNC false)", "[]", [True, False]),
        (
            "add_kernel_sources(AUTO_SYNC false)\nadd_kernel_sources(COMPUTE_UNITS ascend310b)",
            "[]",
            [False, True],
        ),
        (
            "set(OFF --cce-auto-sync=off)\n"
            "npu_op_kernel_options(k ALL COMPUTE_UNIT Ascend910B OPTIONS ${OFF})",
            "[]",
            [False, True],
        ),
        ("", entry(auto_sync=False), [False, False]),
        ("", "\ufeff" + entry(auto_sync={"ascend310b": False}), [True, False]),
        ("", entry(auto_sync=False, name="Other"), [True, True]),
        ("", entry(auto_sync=False, compute_units=["ascend950"]), [True, True]),
        ("add_kernel_sources(AUTO_SYNC false)", entry(auto_sync=True), [False, False]),
    ],
)
def test_synchronisation_is_per_chip(tmp_path, script, config, automatic):
    write(tmp_path, {CONFIG: config, "math/root/op_kernel/CMakeLists.txt": script})
    project = Project(tmp_path / "math/root")
    assert [project.auto_sync(find_chip(chip), "Root") for chip in ("910B3", "310B")] == automatic


def test_a_damaged_configuration_is_named(tmp_path):
    write(tmp_path, {CONFIG: "[{"})
    with pytest.raises(FileError, match=r"ascendc_config.json is no JSON list"):
        Project(tmp_path / "math/root").auto_sync(find_chip("910B3"), "Root")


def test_a_neighbour_wins_over_its_namesake_elsewhere(tmp_path):
    script = "add_modules_sources(DEPENDENCIES base)"
    files = {CONFIG: "[]"}
    for tree in "", "experimental/":
        files |= {f"{tree}a/op/op_host/CMakeLists.txt": script, f"{tree}b/base/op_host/x.h": ""}
    write(tmp_path, files)
    for tree in tmp_path, tmp_path / "experimental":
        assert Project(tree / "a/op").dependencies == [Project(tree / "b/base")]


def test_the_shared_host_helpers(tmp_path):
    host = """
        #include "register/op_def_registry.h"
        #include "util/const_util.h"
        BEGIN_TILING_DATA_DEF(Plan)
        TILING_DATA_FIELD_DEF(int64_t, axis);
        TILING_DATA_FIELD_DEF(int64_t, hidden);
        END_TILING_DATA_DEF;
        REGISTER_TILING_DATA_CLASS(Sum, Plan)
        static ge::graphStatus Infer(gert::InferShapeContext* context) {
            gert::Shape axes;
            Ops::Base::GetConstIntToShape(context, 1, axes);
            return Ops::Base::ReduceDimsWithKeepDims<int64_t>(
                context->GetInputShape(0), &axes[0], axes.GetDimNum(), context->GetOutputShape(0));
        }
        static ge::graphStatus Tile(gert::TilingContext* context) {
            Plan plan;
            plan.SetDataPtr(context->GetRawTilingData()->GetData());
            int64_t axis;
            Ops::Base::GetConstInt(context, 1, axis);
            plan.set_axis(axis), plan.set_hidden(*context->GetAttrs()->GetInt(1));
            context->GetRawTilingData()->SetDataSize(plan.GetDataSize());
            return context->SetBlockDim(1);
        }
        IMPL_OP(Sum).InferShape(Infer).Tiling(Tile).PrivateAttr("hidden", 9);
        struct Sum : ops::OpDef {
            explicit Sum(const char* name) : OpDef(name) {
                Input("x").DataType({ge::DT_FLOAT}), Input("axes").DataType({ge::DT_INT32});
                Output("y").DataType({ge::DT_FLOAT});
                Attr("out").Int(0);
            }
        };
        OP_ADD(Sum);"""
    kernel = """
        namespace for_other_chips { struct Plan { char other; }; }
        __global__ void sum(GM_ADDR, GM_ADDR, GM_ADDR, GM_ADDR, GM_ADDR tiling) {
            GET_TILING_DATA(plan, tiling);
        }"""
    write(tmp_path, {"sum/op_host/sum.cpp": host, "sum/op_kernel/sum.cpp": kernel})
    x, axes = np.ones((2, 3, 4), np.float32), np.int32([-1, 0])
    run = tw.simulate(tw.load(tmp_path / "sum"), x, axes, out=1, strict=False)
    assert run.output.shape == x.sum((-1, 0), keepdims=True).shape
    assert dict(run.tiling) == {"axis": -1, "hidden": 9}


def test_a_project_that_names_only_the_950_loads_for_it(tmp_path):
    write(
        tmp_path,
        {
            "op_host/arch22/where_tiling.cpp": "#error for another chip",
            "op_host/where_def.cpp": """
                #include "register/op_def_registry.h"
                struct Where : ops::OpDef {
                    explicit Where(const char* name) : OpDef(name) {
                        Input("x").DataType({ge::DT_INT32}), Output("y").DataType({ge::DT_INT32});
                        ops::OpAICoreConfig own;
                        AICore().AddConfig("ascend950", own.ExtendCfgInfo("opFile.value", "w_apt"));
                    }
                };
                OP_ADD(Where);""",
            "op_host/arch35/where_tiling.cpp": """
                #include "register/op_impl_registry.h"
                static ge::graphStatus Tile(gert::TilingContext* context) {
                    context->SetTilingKey(Ops::Base::IsRegbaseSocVersion(context));
                    return context->SetBlockDim(1);
                }
                IMPL_OP_OPTILING(Where).Tiling(Tile);""",
            "op_kernel/where.cpp": "#error for another chip",
            "op_kernel/w_apt.cpp": """
                __global__ void where(GM_ADDR x, GM_ADDR y) { *(int*)y = __NPU_ARCH__; }""",
        },
    )
    run = tw.simulate(tw.load(tmp_path), np.zeros(1, np.int32))
    assert (run.chip.name, run.tiling.key, run.output.tolist()) == ("950", 1, [3510])


POOLED = """
#include "register/op_def_registry.h"
#include "log/log.h"
static ge::graphStatus Tile(gert::TilingContext* context) {
    const int x = context->GetInputDesc(0)->GetStorageFormat();
    OP_LOGE(context, "formats %d and %d", x, int(context->GetOutputDesc(0)->GetStorageFormat()));
    return ge::GRAPH_FAILED;
}
struct Pooled : ops::OpDef {
    explicit Pooled(const char* name) : OpDef(name) {
        const std::vector formats = {ge::FORMAT_NCDHW, ge::FORMAT_NCHW, ge::FORMAT_NHWC};
        Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT, ge::DT_FLOAT}).Format(formats);
        Output("y").DataType({ge::DT_FLOAT, ge::DT_FLOAT, ge::DT_FLOAT}).Format(formats);
        Attr("data_format").AttrType(ops::OPTIONAL).String("NCHW");
#ifdef INFERS
        SetInferShape([](gert::InferShapeContext* context) -> ge::graphStatus {
            OP_LOGE(context, "origin %d", int(context->GetInputDesc(0)->GetOriginFormat()));
            return ge::GRAPH_FAILED;
        });
#endif
        AICore().SetTiling(Tile).AddConfig("ascend910b");
    }
};
OP_ADD(Pooled);
"""


def test_rank_chooses_the_format_and_a_refusal_names_guessed_shapes(tmp_path):
    write(tmp_path, {"op_host/pooled.cpp": POOLED, "op_kernel/pooled.cpp": ""})
    pooled = tw.load(tmp_path)
    for rank, code in (4, 0), (5, 30), (2, 30):  # NCHW is 0, and NCDHW 30
        x = np.ones((2,) * rank, np.float32)
        with pytest.raises(TilingError, match=rf"formats {code} and {code} .*\(2, 2.*pass out="):
            pooled(x)
    with pytest.raises(TilingError) as refusal:
        pooled(x, out=x.copy())
    assert "InferShape" not in str(refusal.value)
    x = np.ones((2, 2, 2, 2), np.float32)
    for name, code in ("NHWC", 1), ("HWCN", 0):  # the definition does not list HWCN, which is 16
        with pytest.raises(TilingError, match=f"formats {code} and {code} "):
            pooled(x, data_format=name)
    with pytest.raises(TilingError, match="origin 16 "):
        tw.load(tmp_path, flags=["-DINFERS"])(x, data_format="HWCN")
