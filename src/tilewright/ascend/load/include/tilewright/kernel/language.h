// What the device compiler has built in: qualifiers, types, macros and global names.
#pragma once

#include <cstdio>
#include <cstring>
#include <limits>

#include "../library_tiling.h"
#include "../standard.h"
#include "../tiling_key.h"
#include "../wire.h"

#ifndef __CCE_AICORE__
#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201
#endif

#ifndef __global__  // a build defines it as a mark, by which it finds the entries
#define __global__
#endif
#define __aicore__
#define __vector__
#define __mix__(...)
#define __schedmode__(mode)
#define __host__
#define __host_aicore__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __gm__
#ifndef __ubuf__  // likewise, for a chip with threads
#define __ubuf__
#endif
#define __BLOCK_LOCAL__
#define __forceinline__ inline
#define __bf16 ::tilewright::BFloat16
#define __fp16 ::tilewright::Half
#define GM_ADDR uint8_t*

using half = tilewright::Half;
using bfloat16_t = tilewright::BFloat16;
using float16_t = half;
using float32_t = float;
using int4b_t = tilewright::Int4;

// Every simulated core is a vector core.
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_NOT_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)

// A block is one vector core here. These three task types give a block none, or two.
namespace tilewright {
inline bool CheckTaskType(const char* type) {
    for (const char* other : {"AIC_ONLY", "MIX_AIC_1_0", "MIX_AIC_1_2"}) {
        if (std::strstr(type, other)) Missing(type);
    }
    return true;
}
}  // namespace tilewright
#define TILEWRIGHT_ONCE(number, check) static const bool TILEWRIGHT_JOIN(tilewright_, number) = check;
#define KERNEL_TASK_TYPE_DEFAULT(type) TILEWRIGHT_ONCE(__COUNTER__, ::tilewright::CheckTaskType(#type))
#define KERNEL_TASK_TYPE(key, type) \
    TILEWRIGHT_ONCE(__COUNTER__, TILING_KEY_IS(key) && ::tilewright::CheckTaskType(#type))

// As on the device, these do nothing.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)
#define PRELOAD(...)  // of instructions, which changes no value

enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };
enum event_t : int {
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7
};

// The unused pack ranks these below any function of the same name that a kernel defines itself.
template <class A, class B, class... None> constexpr auto min(A a, B b, None...) {
    if constexpr (std::is_same_v<A, B>) return b < a ? b : a;
    else return b < a ? decltype(a + b)(b) : decltype(a + b)(a);
}
template <class A, class B, class... None> constexpr auto max(A a, B b, None...) {
    if constexpr (std::is_same_v<A, B>) return a < b ? b : a;
    else return a < b ? decltype(a + b)(b) : decltype(a + b)(a);
}
template <class T, class... None> constexpr auto abs(T value, None...) {
    return +value > 0 ? +value : 0 - value;
}
template <class T, class... None> auto sqrt(T value, None...) {
    if constexpr (std::is_same_v<decltype(value * 1.0f), double> || std::is_integral_v<T>)
        return __builtin_sqrt(value);
    else return __builtin_sqrtf(value);
}

namespace tilewright {

// The 950's loop mode, which repeats each copy of one direction. Strides count bytes.
struct CopyLoops {
    Site since{"", 0};
    int64_t sizes[2] = {1, 1}, srcStrides[2] = {}, dstStrides[2] = {};  // the inner loop first
};

struct Layout;  // of its queues in UB; see runtime/queues.h

// The state of a core that native code keeps itself, so that it need not ask the simulator.
struct Core {
    char* ub;
    Layout* layout;
    bool hasReadJunk;  // whether a scalar read has met unwritten memory
    int64_t index, count;
    int64_t names;  // how many pipes, queues and buffers have been given a number
    void* pipe;
    uint8_t takenEvents[5 * 5];  // for each pair of pipes, a bit for each allocated event id
    uint64_t mask[2];
    bool maskCounts;  // whether the mask register is in counter mode
    Site maskCountsSince{"", 0};
    float deqScale;
    bool saturatesHalves, wrapsCasts;
    bool keepsNanInFloat8, saturatesIntegers, castsChooseSaturation;  // the 950's other control bits
    int64_t squeezedBytes;
    // Of the last tensors that were laid out by address, and whose address the kernel has asked for.
    int64_t tensorEnds[16], tensorEndCount;
    uint64_t takenMutexes;
    CopyLoops copyLoops[2];  // of stores, and of loads
    bool hasPadValue;
    int64_t padBits;
    int64_t merged[4];  // what the last MrgSort has taken from each list
};
extern Core* core;
extern uint8_t* workspace;

void HandOver();  // waits until the simulator has caught up, and other cores have had their turn

}  // namespace tilewright

namespace AscendC {

using ::abs, ::max, ::min, ::printf, ::sqrt;
using ::bfloat16_t;
using ::event_t, ::pipe_t;
using ::PIPE_ALL, ::PIPE_MTE2, ::PIPE_MTE3, ::PIPE_S, ::PIPE_V;
using ::half;
using ::int4b_t;
using namespace tiling;

constexpr int32_t ONE_BLK_SIZE = 32;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr int32_t ONE_BLK_HALF_NUM = 16, ONE_REPEAT_HALF_SIZE = 128;
constexpr int32_t BLOCK_CUBE = 16;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
constexpr uint16_t DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0;
constexpr uint64_t FULL_MASK = ~uint64_t(0);
constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr int32_t DEFAULT_REPEAT_STRIDE = 8;
constexpr int32_t HALF_DEFAULT_REPEAT_STRIDE = 4;
constexpr int32_t MAX_REPEAT_TIMES = 255;
constexpr int32_t B16_BYTE_SIZE = 2;
constexpr int32_t B32_BYTE_SIZE = 4;
constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16;
constexpr int32_t B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128;
constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t B8_DATA_NUM_PER_BLOCK = 32, ONE_BLOCK_SIZE = 32;
constexpr uint32_t TOTAL_UB_SIZE = (__CCE_AICORE__ == 220 ? 192 : 248) << 10;
constexpr uint32_t TMP_UB_SIZE = 8 << 10;
constexpr uint32_t TOTAL_VEC_LOCAL_SIZE = (__CCE_AICORE__ == 220 ? 184 : 248) << 10;
constexpr uint32_t F32_INF = 0x7f800000, F32_NEG_INF = 0xff800000, F32_NAN = 0x7fc00000;
constexpr int32_t AIC = 1, AIV = 2, g_coreType = AIV;

inline int64_t GetBlockIdx() { return tilewright::core->index; }
inline int64_t GetBlockNum() { return tilewright::core->count; }
inline int64_t GetSubBlockIdx() { return 0; }
inline int64_t GetSubBlockNum() { return 1; }
inline int64_t GetTaskRation() { return 1; }
inline int64_t GetTaskRatio() { return 1; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

// The entry's workspace argument already lies past the system's part.
inline GM_ADDR GetUserWorkspace(GM_ADDR given) {
    return tilewright::workspace ? tilewright::workspace : given;
}
inline void SetSysWorkspace(GM_ADDR) {}
inline void SetSysWorkspaceForce(GM_ADDR) {}
inline void SetSysWorkSpacePtr(GM_ADDR) {}

template <class A, class B> struct IsSameType : std::is_same<A, B> {};
template <class T, class... Options> constexpr bool SupportType() {
    return (std::is_same_v<T, Options> || ...);
}
template <bool kFirst, class A, class B> struct Conditional : std::conditional<kFirst, A, B> {};
template <class T> using PrimT = T;

namespace Std {
using ::abs, ::max, ::min, ::sqrt;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v;
using std::is_floating_point, std::is_floating_point_v, std::is_integral, std::is_integral_v;
using std::is_const, std::is_const_v, std::is_pointer, std::is_pointer_v;
using std::is_same, std::is_same_v, std::remove_cv, std::remove_cv_t;
using std::remove_const, std::remove_const_t, std::remove_reference, std::remove_reference_t;
using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t;
using std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_pointer, std::add_pointer_t;
using std::add_rvalue_reference, std::add_rvalue_reference_t, std::add_volatile, std::add_volatile_t;
using std::is_array, std::is_array_v, std::is_reference, std::is_reference_v;
using std::is_void, std::is_void_v, std::remove_pointer, std::remove_pointer_t;
using std::remove_volatile, std::remove_volatile_t;
using std::is_signed, std::is_signed_v, std::is_unsigned, std::is_unsigned_v;
template <class T, class... Options> constexpr bool is_one_of_v = SupportType<T, Options...>();
}  // namespace Std

}  // namespace AscendC

using AscendC::g_coreType;
extern int64_t block_idx, block_num;  // built-in variables, which older kernels read
inline int64_t get_block_idx() { return AscendC::GetBlockIdx(); }
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_block_num() { return AscendC::GetBlockNum(); }
inline GM_ADDR GetSysWorkSpacePtr() { return tilewright::workspace; }

// The type of a template parameter that names a constant struct. g++ 12 crashes on a reference to
// a template's own constant, if the call depends on nothing else. Then the build takes a value.
#ifdef TILEWRIGHT_CONFIGS_BY_VALUE
#define TILEWRIGHT_CONFIG(Struct) Struct
#else
#define TILEWRIGHT_CONFIG(Struct) const Struct&
#endif

// The last parameter of every call that the simulator sees.
#define TILEWRIGHT_SITE ::tilewright::Site site = ::tilewright::Site()
