#include "axpy_tiling.h"
#include "data_utils.h"
#include "gtest/gtest.h"
#include "tikicpulib.h"

extern "C" __global__ __aicore__ void axpy(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR workspace,
                                           GM_ADDR tiling);

// Gives the last of the 100 results.
float RunAxpy(uint64_t length) {
    float* x = (float*)AscendC::GmAlloc(400);
    float* z = (float*)AscendC::GmAlloc(400);
    auto* tiling = (AxpyTiling*)AscendC::GmAlloc(sizeof(AxpyTiling));
    *tiling = {length, 256, 64, 2.0f};
    EXPECT_EQ(system("python3 -c \"import numpy; numpy.arange(100, dtype='f4').tofile('x.bin')\""), 0);
    size_t size;
    EXPECT_TRUE(ReadFile("x.bin", size, x, 400));
    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    ICPU_RUN_KF(axpy, 1, (GM_ADDR)x, (GM_ADDR)x, (GM_ADDR)z, nullptr, (GM_ADDR)tiling);
    const float last = z[99];
    AscendC::GmFree(x), AscendC::GmFree(z), AscendC::GmFree(tiling);
    return last;
}

TEST(Axpy, ScalesAndAdds) { EXPECT_EQ(RunAxpy(100), 3 * 99); }
TEST(Axpy, DISABLED_ExpectsTooMuch) { EXPECT_EQ(RunAxpy(100), 4 * 99); }
TEST(Axpy, DISABLED_Overruns) { EXPECT_EQ(RunAxpy(200), 3 * 99); }

TEST(Axpy, PicksItsBranchWhenItRuns) {
    int branch = 0;
    const auto kernel = [&](int base) { branch = base + (TILING_KEY_IS(7) ? 1 : 2); };
    ICPU_SET_TILING_KEY(7);
    ICPU_RUN_KF(kernel, 1, 10);
    EXPECT_EQ(branch, 11);
}
