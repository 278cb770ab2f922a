// What the 950 adds to the memory-based APIs: dtypes, calls, and forms of the older calls.
#pragma once

#include "../sync.h"
#include "../vector.h"
#include "modes.h"

using fp8_e4m3fn_t = tilewright::Float8E4M3;
using fp8_e5m2_t = tilewright::Float8E5M2;
using fp8_e8m0_t = tilewright::Float8E8M0;
using hifloat8_t = tilewright::Packed<34>;
using fp4x2_e2m1_t = tilewright::Packed<40>;
using fp4x2_e1m2_t = tilewright::Packed<41>;
using int4x2_t = tilewright::Packed<29>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;
using complex32 = tilewright::Unsimulated<33>;
using complex64 = tilewright::Unsimulated<16>;

namespace AscendC {

using ::complex32, ::complex64, ::hifloat8_t, ::int4x2_t;
using ::fp4x2_e1m2_t, ::fp4x2_e2m1_t, ::fp8_e4m3fn_t, ::fp8_e5m2_t, ::fp8_e8m0_t;

// With a config that keeps subnormals, each is another row of the table.
#define TILEWRIGHT_CONFIGURED(Name, Params, parameters, ...)                                     \
    template <class T, TILEWRIGHT_CONFIG(Name##Config) kConfig>                                              \
    void Name(TILEWRIGHT_LIST parameters, int32_t count, TILEWRIGHT_SITE) {                      \
        Send(KeepsSubnormals(kConfig.algo) ? "Gradual" #Name : #Name, site, __VA_ARGS__,         \
             tilewright::Count(count));                                                          \
    }                                                                                            \
    template <class T, bool kSetMask, TILEWRIGHT_CONFIG(Name##Config) kConfig>                               \
    void Name(TILEWRIGHT_LIST parameters, TILEWRIGHT_REPEATS(Params)) {                          \
        Send(KeepsSubnormals(kConfig.algo) ? "Gradual" #Name : #Name, site, __VA_ARGS__,         \
             TILEWRIGHT_REPEAT);                                                                 \
    }
#define TILEWRIGHT_ONE_SOURCE (const LocalTensor<T>& dst, const LocalTensor<T>& src)
#define TILEWRIGHT_TWO_SOURCES \
    (const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b)
TILEWRIGHT_CONFIGURED(Exp, UnaryRepeatParams, TILEWRIGHT_ONE_SOURCE, dst, src)
TILEWRIGHT_CONFIGURED(Ln, UnaryRepeatParams, TILEWRIGHT_ONE_SOURCE, dst, src)
TILEWRIGHT_CONFIGURED(Sqrt, UnaryRepeatParams, TILEWRIGHT_ONE_SOURCE, dst, src)
TILEWRIGHT_CONFIGURED(Rsqrt, UnaryRepeatParams, TILEWRIGHT_ONE_SOURCE, dst, src)
TILEWRIGHT_CONFIGURED(Reciprocal, UnaryRepeatParams, TILEWRIGHT_ONE_SOURCE, dst, src)
TILEWRIGHT_CONFIGURED(Div, BinaryRepeatParams, TILEWRIGHT_TWO_SOURCES, dst, a, b)

#define TILEWRIGHT_SCALAR_FIRST(Name, row)                                                    \
    template <class Named = void, bool = true, class T>                                       \
    void Name(const LocalTensor<T>& dst, TILEWRIGHT_SCALAR scalar, const LocalTensor<T>& src, \
              int32_t count, TILEWRIGHT_SITE) {                                               \
        Send(row, site, dst, src, scalar.Use(#Name, site), tilewright::Count(count));         \
    }
TILEWRIGHT_SCALAR_FIRST(Adds, "Adds")
TILEWRIGHT_SCALAR_FIRST(Muls, "Muls")
TILEWRIGHT_SCALAR_FIRST(Maxs, "Maxs")
TILEWRIGHT_SCALAR_FIRST(Mins, "Mins")
TILEWRIGHT_SCALAR_FIRST(Ands, "Ands")
TILEWRIGHT_SCALAR_FIRST(Ors, "Ors")
TILEWRIGHT_SCALAR_FIRST(Subs, "ReversedSubs")
TILEWRIGHT_SCALAR_FIRST(Divs, "ReversedDivs")

#define TILEWRIGHT_SHIFT_BY_TENSOR(Name)                                                        \
    template <class T, class U>                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits, \
              int32_t count, TILEWRIGHT_SITE) {                                                 \
        Send(#Name "ByTensor", site, dst, src, LocalTensor<T>(bits.place), tilewright::Count(count)); \
    }
TILEWRIGHT_SHIFT_BY_TENSOR(ShiftLeft)
TILEWRIGHT_SHIFT_BY_TENSOR(ShiftRight)

template <class T, bool = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, TILEWRIGHT_SITE) {
    Send("Copy", site, dst, src, tilewright::Count(count));
}

template <class T, RoundMode kMode>
void Truncate(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, TILEWRIGHT_SITE) {
    Send("Cast", site, dst, src, kMode, tilewright::Count(count));
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, TILEWRIGHT_SITE) {
    Send("DuplicateFirst", site, dst, src, count);
}

#define TILEWRIGHT_TWO_RESULTS(Name)                                                             \
    template <class T>                                                                           \
    void Name(const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& a, \
              const LocalTensor<T>& b, int32_t count, TILEWRIGHT_SITE) {                         \
        Send(#Name, site, first, second, a, b, count);                                           \
    }
TILEWRIGHT_TWO_RESULTS(Interleave)
TILEWRIGHT_TWO_RESULTS(DeInterleave)
TILEWRIGHT_TWO_RESULTS(Mull)

template <class T>
void DeInterleave(const LocalTensor<T>& first, const LocalTensor<T>& second,
                  const LocalTensor<T>& src, int32_t count, TILEWRIGHT_SITE) {
    Send("DeInterleave", site, first, second, src, count / 2);
}

template <class T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count, TILEWRIGHT_SITE) {
    Send("Scatter", site, dst, src, offsets, base, count);
}

// Sections under one id run in program order, whichever pipes they are on.
using MutexID = uint8_t;
struct Mutex {
    template <pipe_t kPipe> static void Lock(MutexID id, TILEWRIGHT_SITE) {
        Send("Lock", site, int(kPipe), id);
    }
    template <pipe_t kPipe> static void Unlock(MutexID id, TILEWRIGHT_SITE) {
        Send("Unlock", site, int(kPipe), id);
    }
};
inline MutexID AllocMutexID() {
    const int id = __builtin_ctzll(~tilewright::core->takenMutexes);
    tilewright::core->takenMutexes |= uint64_t(1) << id;
    return id;
}
inline void ReleaseMutexID(MutexID id) { tilewright::core->takenMutexes &= ~(uint64_t(1) << id); }

}  // namespace AscendC
