// Flags, barriers, atomic modes and the scalar cache.
#pragma once

#include "tensors.h"

namespace tilewright {

constexpr int kPipes = PIPE_ALL + 1;
constexpr int Event(pipe_t from, pipe_t to) { return from * kPipes + to; }

// A flag from a pipe to itself is a barrier on that pipe.
inline void Flag(bool waits, int event, int32_t id, Site site) {
    const int from = event / kPipes, to = event % kPipes;
    const Wire wire;
    if (from != to) {
        wire.Begin(waits ? "WaitFlag" : "SetFlag", site);
        wire.Token("HardEvent", {from, to});
        Put(wire, id);
        wire.End();
    } else if (waits) {
        wire.Begin("PipeBarrier", site);
        wire.Token("Pipe", {from});
        wire.End();
    }
}

inline void Put(Wire wire, pipe_t pipe) { wire.Token("Pipe", {pipe}); }

}  // namespace tilewright

inline void pipe_barrier(pipe_t pipe, TILEWRIGHT_SITE) { Send("PipeBarrier", site, pipe); }
inline void set_flag(pipe_t from, pipe_t to, int32_t id, TILEWRIGHT_SITE) {
    Flag(false, tilewright::Event(from, to), id, site);
}
inline void wait_flag(pipe_t from, pipe_t to, int32_t id, TILEWRIGHT_SITE) {
    Flag(true, tilewright::Event(from, to), id, site);
}

namespace AscendC {

#define TILEWRIGHT_EVENTS(from)                              \
    from##_S = tilewright::Event(PIPE_##from, PIPE_S),       \
    from##_V = tilewright::Event(PIPE_##from, PIPE_V),       \
    from##_MTE2 = tilewright::Event(PIPE_##from, PIPE_MTE2), \
    from##_MTE3 = tilewright::Event(PIPE_##from, PIPE_MTE3)
enum class HardEvent {
    TILEWRIGHT_EVENTS(S),
    TILEWRIGHT_EVENTS(V),
    TILEWRIGHT_EVENTS(MTE2),
    TILEWRIGHT_EVENTS(MTE3)
};
using TEventID = int8_t;

template <HardEvent kEvent> void SetFlag(int32_t id, TILEWRIGHT_SITE) {
    Flag(false, int(kEvent), id, site);
}
template <HardEvent kEvent> void WaitFlag(int32_t id, TILEWRIGHT_SITE) {
    Flag(true, int(kEvent), id, site);
}
template <pipe_t kPipe> void PipeBarrier(TILEWRIGHT_SITE) { pipe_barrier(kPipe, site); }

template <pipe_t kFrom, pipe_t kTo> struct TQueSync {
    void SetFlag(TEventID id, TILEWRIGHT_SITE) { set_flag(kFrom, kTo, id, site); }
    void WaitFlag(TEventID id, TILEWRIGHT_SITE) { wait_flag(kFrom, kTo, id, site); }
};

template <class... Args> void WaitForCores(const char* name, tilewright::Site site, Args... args) {
    Send(name, site, args...);
    tilewright::HandOver();
}

template <bool = true> void SyncAll(TILEWRIGHT_SITE) { WaitForCores("SyncAll", site); }

// The software form meets as the hardware form does. Its two buffers are left alone.
template <bool = true>
void SyncAll(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>&, int32_t usedCores = 0,
             TILEWRIGHT_SITE) {
    if (usedCores && usedCores != GetBlockNum()) WaitForCores("SyncSome", site, flags, usedCores);
    else if (GetBlockNum() == 1) PipeBarrier<PIPE_ALL>(site);
    else SyncAll(site);
}

template <uint8_t kMode, pipe_t kPipe> void CrossCoreSetFlag(uint16_t id, TILEWRIGHT_SITE) {
    if (kMode > 1) tilewright::Missing("CrossCoreSetFlag between a Cube core and vector cores");
    Send("CrossCoreSetFlag", site, kMode, kPipe, id);
}
template <uint8_t = 0, pipe_t = PIPE_S> void CrossCoreWaitFlag(uint16_t id, TILEWRIGHT_SITE) {
    WaitForCores("CrossCoreWaitFlag", site, id);
}

#define TILEWRIGHT_FLAGS const GlobalTensor<int32_t>&flags, const LocalTensor<int32_t>&
template <bool = true> void IBSet(TILEWRIGHT_FLAGS, int32_t block, int32_t id, TILEWRIGHT_SITE) {
    WaitForCores("IBSet", site, flags, block, id);
}
template <bool = true> void IBWait(TILEWRIGHT_FLAGS, int32_t block, int32_t id, TILEWRIGHT_SITE) {
    WaitForCores("IBWait", site, flags, block, id);
}
inline void InitDetermineComputeWorkspace(TILEWRIGHT_FLAGS, TILEWRIGHT_SITE) {
    PipeBarrier<PIPE_ALL>(site);
}
inline void WaitPreBlock(TILEWRIGHT_FLAGS, TILEWRIGHT_SITE) {
    WaitForCores("WaitPreBlock", site, flags);
}
inline void NotifyNextBlock(TILEWRIGHT_FLAGS, TILEWRIGHT_SITE) {
    Send("NotifyNextBlock", site, flags);
}

// One group of cores waits until all of another have arrived.
enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };
template <PipeMode> class GroupBarrier {
public:
    GroupBarrier(GM_ADDR workspace, uint32_t arrivers, uint32_t waiters)
        : arrivers_(arrivers), waiters_(waiters) {
        flags_.SetGlobalBuffer(workspace);
    }
    void Arrive(uint32_t index, TILEWRIGHT_SITE) { Send("GroupArrive", site, flags_, index); }
    void Wait(uint32_t index, TILEWRIGHT_SITE) {
        WaitForCores("GroupWait", site, flags_, index, arrivers_);
    }
    uint64_t GetWorkspaceLen() const { return 512 * uint64_t(::max(arrivers_, waiters_)); }

private:
    GlobalTensor<uint8_t> flags_;
    uint32_t arrivers_, waiters_;
};

// The simulated scalar pipe finishes each access before the next, and launches do not overlap.
enum class MemDsbT { ALL, DDR, UB, SEQ };
template <MemDsbT kMemory> void DataSyncBarrier(TILEWRIGHT_SITE) {
    if (kMemory == MemDsbT::ALL || kMemory == MemDsbT::UB) Send("DataSyncBarrier", site);
}
inline void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

template <class T> void SetAtomicAdd(TILEWRIGHT_SITE) {
    Send("SetAtomicAdd", site, tilewright::DType<T>());
}
template <class T> void SetAtomicMax(TILEWRIGHT_SITE) {
    Send("SetAtomicMax", site, tilewright::DType<T>());
}
template <class T> void SetAtomicMin(TILEWRIGHT_SITE) {
    Send("SetAtomicMin", site, tilewright::DType<T>());
}
inline void SetAtomicNone(TILEWRIGHT_SITE) { Send("SetAtomicNone", site); }
inline void DisableDmaAtomic(TILEWRIGHT_SITE) { SetAtomicNone(site); }

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
inline void Put(tilewright::Wire wire, CacheLine lines) { wire.Token("CacheLine", {int(lines)}); }

template <class T, CacheLine kLines, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, TILEWRIGHT_SITE) {
    // Cleaning the whole cache does not use the tensor, which kernels often leave blank.
    if (kLines == CacheLine::ENTIRE_DATA_CACHE) {
        Send("CleanEntireCache", site);
        tilewright::HandOver();  // it may be part of a poll
    } else {
        Send("DataCacheCleanAndInvalid", site, tensor, kLines);
    }
}

// Hints, which change no value and no estimate.
inline void ICachePreLoad(int64_t) {}
template <class T> void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}

inline void Trap(TILEWRIGHT_SITE) {
    Send("Trap", site);
    tilewright::ReceiveWord();  // no answer comes
}

constexpr void TrapUnless(bool holds, TILEWRIGHT_SITE) {
    if (!holds) Trap(site);
}

}  // namespace AscendC

// The intrinsic beneath DataCacheCleanAndInvalid, whose whole-cache form needs no address.
constexpr uint64_t SINGLE_CACHE_LINE = 0, ENTIRE_DATA_CACHE = 1;
constexpr uint64_t CACHELINE_ALL = 0, CACHELINE_OUT = 2;
inline void dcci(const volatile void* address, uint64_t entire, uint64_t = 0, TILEWRIGHT_SITE) {
    AscendC::GlobalTensor<uint8_t> line;
    line.SetGlobalBuffer((uint8_t*)address);
    using AscendC::CacheLine, AscendC::DataCacheCleanAndInvalid;
    if (entire) DataCacheCleanAndInvalid<uint8_t, CacheLine::ENTIRE_DATA_CACHE>(line, site);
    else DataCacheCleanAndInvalid<uint8_t, CacheLine::SINGLE_CACHE_LINE>(line, site);
}

// Kernels write these with and without AscendC:: before them.
using AscendC::TrapUnless;
#define ascendc_assert(condition, ...) TrapUnless(bool(condition))
#undef assert
#define assert ascendc_assert
