// Cores that wait for each other. Each publishes its number, waits, and copies another's to y.
// The tests find a case's line by its name.
#include "kernel_operator.h"

using namespace AscendC;

#define CASE(name) else if (!strcmp(which, #name))
#define DRAIN PipeBarrier<PIPE_ALL>()
#define CLEAN(at) DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(flags[16 * (at)])

extern "C" __global__ __aicore__ void cores(const char* which, __gm__ int32_t* rawFlags,
                                            __gm__ int32_t* rawData, __gm__ int32_t* out, int step) {
    TPipe pipe;
    TBuf<> tileBuf, flagBuf;
    pipe.InitBuffer(tileBuf, 512), pipe.InitBuffer(flagBuf, 4096);
    const auto tile = tileBuf.Get<int32_t>(), seen = flagBuf.Get<int32_t>();
    GlobalTensor<int32_t> flags, data, y;
    flags.SetGlobalBuffer(rawFlags), data.SetGlobalBuffer(rawData), y.SetGlobalBuffer(out);
    const int own = GetBlockIdx(), count = GetBlockNum(), other = (own + count + step) % count;
    const auto raise = [&](int at) { flags.SetValue(16 * at, 1), CLEAN(at); };
    const auto store = [&](int at) { Duplicate(seen, 1, 16), DRAIN, DataCopy(flags[16 * at], seen, 16), DRAIN; };
    const auto load = [&](int at, int n) { DataCopy(seen, flags[16 * at], 16 * n), DRAIN; };
    const auto publish = [&] { Duplicate(tile, own + 1, 128), DRAIN, DataCopy(data[128 * own], tile, 128); };
    if (strncmp(which, "chain", 5)) publish();
    if (strncmp(which, "early", 5)) DRAIN;
    if (false) {}
    CASE(scalar_poll) { raise(own); while (flags.GetValue(16 * other) != 1) CLEAN(other); }
    CASE(raw_poll) { rawFlags[16 * own] = 1, dcci(rawFlags + 16 * own, 0); while (!*(volatile int32_t*)&rawFlags[16 * other]) dcci(nullptr, 1); }
    CASE(uncached_poll) { WriteGmByPassDCache(rawFlags + own, 1); while (!ReadGmByPassDCache(rawFlags + other)) {} }
    CASE(copy_poll) { store(own); do load(other, 1); while (seen.GetValue(0) != 1); }
    CASE(one_way_poll) { raise(own); if (other != own + step) return; while (flags.GetValue(16 * other) != 1) CLEAN(other); }
    CASE(barrier) { store(own); for (int up = 0; up < count;) { load(0, count), up = 0; for (int i = 0; i < count; ++i) up += seen(16 * i); } }
    CASE(counter) { SetAtomicAdd<int32_t>(), store(0), SetAtomicNone(); do load(0, 1); while (seen(0) < count); }
    CASE(chain_of_polls) { if (own) while (flags.GetValue(16 * (own - 1)) != 1) CLEAN(own - 1); publish(), DRAIN, raise(own); while (flags.GetValue(16 * (count - 1)) != 1) CLEAN(count - 1); }
    CASE(cross_core_flag) CrossCoreSetFlag<0, PIPE_MTE3>(3), CrossCoreWaitFlag(3);
    CASE(early_cross_core_flag) CrossCoreSetFlag<0, PIPE_MTE3>(3), CrossCoreWaitFlag(3);
    CASE(mailbox) IBSet(flags, seen, own, 0), IBWait(flags, seen, other, 0);
    CASE(chain_of_blocks) { InitDetermineComputeWorkspace(flags, seen); WaitPreBlock(flags, seen), publish(), NotifyNextBlock(flags, seen); WaitPreBlock(flags, seen), NotifyNextBlock(flags, seen); }
    CASE(group) { GroupBarrier<PipeMode::MTE3_MODE> all((GM_ADDR)rawFlags, count, count); all.Arrive(own), all.Wait(own); }
    CASE(some_cores) { if (own == count - 1 || other == count - 1) { if (own < count - 1) SyncAll(flags, seen, count - 1); return; } SyncAll(flags, seen, count - 1); }
    CASE(own_layouts) { TBuf<> many[60]; for (int i = 0; i < 60; ++i) pipe.InitBuffer(many[i], i == 50 ? 32 + own / 2 * 64 : 32); Duplicate(tile, int(many[59].Get<int32_t>().GetPhyAddr() - tile.GetPhyAddr()), 8), DRAIN, DataCopy(y[8 * own], tile, 8); return; }

    CASE(late_overrun) { TBuf<> last; pipe.InitBuffer(last, own == count - 1 ? 32 : 64); Duplicate(last.Get<int32_t>(), 0, 16), DataCopy(y[8 * own], tile, 8); return; }
    CASE(late_foreign_tensor) { TQue<TPosition::VECIN, 1> two[2]; const int odd = own == count - 1; for (int i : {odd, 1 - odd}) pipe.InitBuffer(two[i], 1, 32); auto taken = two[odd].AllocTensor<int32_t>(); two[0].FreeTensor(taken), DataCopy(y[8 * own], tile, 8); return; }
    CASE(late_crash) { if (own == count - 1) *(volatile int*)nullptr = 0; return; }
    CASE(looks_once) { raise(own); if (flags.GetValue(16 * other) == 7) return; }
    CASE(never_cleans) { raise(own); while (flags.GetValue(16 * other) != 1) {} }
    CASE(never_raised) while (flags.GetValue(16 * other) != 1) CLEAN(other);
    CASE(early_flag) { raise(own); while (flags.GetValue(16 * other) != 1) CLEAN(other); DRAIN; }
    CASE(early_flag_of_another_pipe) CrossCoreSetFlag<0, PIPE_MTE2>(3), CrossCoreWaitFlag(3), DRAIN;
    CASE(one_core_sets_no_flag) { if (own) CrossCoreSetFlag<0, PIPE_MTE3>(3); CrossCoreWaitFlag(3); }
    CASE(wrong_mailbox) IBSet(flags, seen, own, 0), IBWait(flags, seen, other, 1);
    else Trap();
    DataCopy(tile, data[128 * other], 128), DRAIN;  // the_copy
    DataCopy(y[8 * own], tile, 8);
}
