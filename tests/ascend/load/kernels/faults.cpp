// One case for each way to go wrong. The tests find a case's line by its name.
#include <cstdlib>

#include "kernel_operator.h"

using namespace AscendC;

#define CASE(name) else if (!strcmp(which, #name))

int Recurse(int depth) { return Recurse(depth + 1) + 1; }  // stack_overflow

extern "C" __global__ __aicore__ void faults(const char* which, __gm__ float* x, int zero) {
    TPipe pipe;
    TBuf<> buffer;
    TQue<TPosition::VECIN, 1> queue, other, forgotten;
    pipe.InitBuffer(buffer, 256);
    pipe.InitBuffer(queue, 1, 256);
    const LocalTensor<float> a = buffer.Get<float>();
    LocalTensor<float> blank;
    GlobalTensor<float> gm, unset;
    gm.SetGlobalBuffer(x);
    if (false) {}
    CASE(null_pointer) *(volatile int*)(intptr_t)zero = 1;
    CASE(stack) Recurse(0);
    CASE(too_much_memory) memset(malloc(1 << 29), 1, 1 << 29);
    CASE(trap) assert(zero == 1, "not one");
    CASE(exit) exit(0);
    CASE(silent_loop) for (volatile int spin = 0;;) spin = spin + 1;
    CASE(busy_loop) while (true) Duplicate(a, 0.0f, 8);
    CASE(wait_without_set) WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
    CASE(empty_queue) queue.DeQue<float>();
    CASE(skipped_sync) { if (GetBlockIdx() == 0) SyncAll(); }
    CASE(blank_local) Duplicate(blank, 0.0f, 8);
    CASE(blank_global) DataCopy(a, unset, 8);
    CASE(blank_queue) forgotten.AllocTensor<float>();
    CASE(empty_buffers) pipe.InitBuffer(other, 2, zero), gm.SetValue(16 * GetBlockIdx(), 5);
    CASE(too_many_bytes) { TBuf<> big, last; pipe.InitBuffer(big, 196608), pipe.InitBuffer(last, 32); Duplicate(last.Get<float>(), 5.0f, 8); DataCopy(a, last.Get<float>(), 8); gm.SetValue(16 * GetBlockIdx(), a(7)); }
    CASE(far_too_many_bytes) pipe.InitBuffer(other, 2, 1 << 20);
    CASE(two_sets_two_waits) { for (int n = 0; n < 4; ++n) n < 2 ? set_flag(PIPE_V, PIPE_S, 0) : wait_flag(PIPE_V, PIPE_S, 0); gm.SetValue(16 * GetBlockIdx(), 5); }
    CASE(wrong_queue) { pipe.InitBuffer(other, 1, 32); other.FreeTensor(queue.AllocTensor<float>()); gm.SetValue(16 * GetBlockIdx(), 5); }
    CASE(two_cores_a_block) { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2); }
    CASE(set_value_past_the_end) a.SetValue(64, 1.0f);
    CASE(get_value_unwritten) a.GetValue(3);
    CASE(get_value_far_away) gm.GetValue(1 << 28);
    CASE(tile_past_the_end) DataCopy(a, gm[128], 64);
    CASE(shared_line) gm.SetValue(GetBlockIdx(), 1.0f);
    CASE(raw_write) x[GetBlockIdx()] = 5;
    CASE(raw_past_the_end) x[1 << 17] = 5;
    CASE(illegal_cast) Cast(a, a, RoundMode::CAST_NONE, 8);
    CASE(wide_mask) Duplicate(a, 1.0f, 128, 1, 1, 8);
    CASE(lacked_api) Scatter(a, a, a, 0, 8);
    CASE(lacked_template) CrossCoreSetFlag<2, PIPE_MTE3>(1);
    CASE(full_ub) { TBuf<> rest; pipe.InitBuffer(rest, 196608 - 512); Tanh(a, a, 8); }
    CASE(prints) Duplicate(a, 1.5f, 8), DumpTensor(a, 7, 2), printf("core %d\n", (int)GetBlockIdx());
}
