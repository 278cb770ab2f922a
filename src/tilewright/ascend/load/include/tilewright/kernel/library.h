// The high-level APIs. Each is simulated as one step, after it has claimed its scratch memory.
#pragma once

#include "copies.h"
#include "pipe.h"
#include "shuffles.h"
#include "vector.h"

namespace tilewright {

// A routine's scratch memory: the tensor that it is given, or else the free end of UB.
struct Scratch {
    const AscendC::LocalTensor<uint8_t>* tensor = nullptr;

    template <class... Args> void Run(const char* name, Site site, const Args&... args) const {
        // The 950 keeps intermediate values in registers, except to sort.
        if (__NPU_ARCH__ != 3510 || std::strstr(name, "Sort")) {
            if (tensor) Send("LibraryScratch", site, *tensor);
            else Send("BorrowScratch", site, name);
        }
        Send(name, site, args...);
        Count(0);  // for its effect on the mask register, which a routine has too
    }
};

// Three arguments of a routine: rows that lie `pitch` apart, of which `columns` elements count.
struct Matrix {
    uint32_t rows, pitch, columns;
};
inline void Put(Wire wire, const Matrix& m) { Put(wire, m.rows), Put(wire, m.pitch), Put(wire, m.columns); }

// A tensor that a call's options leave out need not have memory. A number takes its place.
template <bool kIsLeftOut, class T> auto TensorOr(const AscendC::LocalTensor<T>& given, int number) {
    if constexpr (kIsLeftOut) return number;
    else return given;
}

}  // namespace tilewright

namespace AscendC {

// Defines Name(dst, operands[, tmp][, count]). The count is by default the size of `whole`.
#define TILEWRIGHT_ROUTINE(Name, whole, parameters, arguments)                                   \
    template <class Named = void, auto..., class T, class = tilewright::IfNamed<Named, T>>       \
    void Name(const LocalTensor<T>& dst, TILEWRIGHT_LIST parameters,                             \
              const LocalTensor<uint8_t>& tmp, uint32_t count, TILEWRIGHT_SITE) {                \
        tilewright::Scratch{&tmp}.Run(#Name, site, dst, TILEWRIGHT_LIST arguments, count);       \
    }                                                                                            \
    template <class Named = void, auto..., class T, class = tilewright::IfNamed<Named, T>>       \
    void Name(const LocalTensor<T>& dst, TILEWRIGHT_LIST parameters,                             \
              const LocalTensor<uint8_t>& tmp, TILEWRIGHT_SITE) {                                \
        tilewright::Scratch{&tmp}.Run(#Name, site, dst, TILEWRIGHT_LIST arguments,               \
                                      whole.GetSize());                                          \
    }                                                                                            \
    template <class Named = void, auto..., class T, class = tilewright::IfNamed<Named, T>>       \
    void Name(const LocalTensor<T>& dst, TILEWRIGHT_LIST parameters, uint32_t count,             \
              TILEWRIGHT_SITE) {                                                                 \
        tilewright::Scratch{}.Run(#Name, site, dst, TILEWRIGHT_LIST arguments, count);           \
    }                                                                                            \
    template <class Named = void, auto..., class T, class = tilewright::IfNamed<Named, T>>       \
    void Name(const LocalTensor<T>& dst, TILEWRIGHT_LIST parameters, TILEWRIGHT_SITE) {          \
        tilewright::Scratch{}.Run(#Name, site, dst, TILEWRIGHT_LIST arguments, whole.GetSize()); \
    }

#define TILEWRIGHT_FUNCTION(Name) TILEWRIGHT_ROUTINE(Name, src, (const LocalTensor<T>& src), (src))
TILEWRIGHT_FUNCTION_ROWS(TILEWRIGHT_FUNCTION)

#define TILEWRIGHT_BINARY_FUNCTION(Name) \
    TILEWRIGHT_ROUTINE(Name, a, (const LocalTensor<T>& a, const LocalTensor<T>& b), (a, b))
TILEWRIGHT_BINARY_FUNCTION_ROWS(TILEWRIGHT_BINARY_FUNCTION)

TILEWRIGHT_ROUTINE(Power, a, (const LocalTensor<T>& a, const LocalTensor<T>& b), (a, b))
TILEWRIGHT_ROUTINE(Power, a, (const LocalTensor<T>& a, TILEWRIGHT_SCALAR b),
                   (a, b.Use("Power", site)))
TILEWRIGHT_ROUTINE(Power, b, (TILEWRIGHT_SCALAR a, const LocalTensor<T>& b),
                   (a.Use("Power", site), b))
TILEWRIGHT_ROUTINE(SwiGLU, a, (const LocalTensor<T>& a, const LocalTensor<T>& b, float beta),
                   (a, b, beta))

// The high-level Exp is for accuracy, which the simulated instruction has at any number of terms.
template <class T, uint8_t kTerms, bool = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& tmp,
         uint32_t count, TILEWRIGHT_SITE) {
    tilewright::Scratch{&tmp}.Run("Exp", site, dst, src, count);
}
template <class T, uint8_t kTerms, bool kReusesSource>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, TILEWRIGHT_SITE) {
    tilewright::Scratch{}.Run("Exp", site, dst, src, count);
}

template <class T, class U, bool = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, tilewright::NonDeduced<U> scalar,
          const LocalTensor<uint8_t>& tmp, uint32_t count, TILEWRIGHT_SITE) {
    tilewright::Scratch{&tmp}.Run("Axpy", site, dst, src, scalar, count);
}

// These need no scratch memory.
#define TILEWRIGHT_PLAIN_FUNCTION(Name)                                                \
    template <class T, auto...>                                                        \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,    \
              TILEWRIGHT_SITE) {                                                       \
        Send(#Name, site, dst, src, tilewright::Count(count));                         \
    }                                                                                  \
    template <class T, auto...>                                                        \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, TILEWRIGHT_SITE) { \
        Name(dst, src, src.GetSize(), site);                                           \
    }
TILEWRIGHT_PLAIN_FUNCTION_ROWS(TILEWRIGHT_PLAIN_FUNCTION)

template <class Named = void, auto..., class T>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
           TILEWRIGHT_SCALAR beta, TILEWRIGHT_SITE) {
    Send("Swish", site, dst, src, beta.Use("Swish", site), tilewright::Count(count));
}

#define TILEWRIGHT_CLAMP(Name, Instruction)                                                      \
    template <class Named = void, auto..., class T>                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, TILEWRIGHT_SCALAR bound,     \
              uint32_t count, TILEWRIGHT_SITE) {                                                 \
        Instruction(dst, src, bound.Use(#Name, site), count, site);                              \
    }                                                                                            \
    template <class Named = void, auto..., class T>                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, \
              TILEWRIGHT_SCALAR bound, uint32_t count, TILEWRIGHT_SITE) {                        \
        Instruction(dst, src, bound.Use(#Name, site), count, site);                              \
    }
TILEWRIGHT_CLAMP(ClampMax, Mins)
TILEWRIGHT_CLAMP(ClampMin, Maxs)

template <class Named = void, class T>
void ArithProgression(const LocalTensor<T>& dst, TILEWRIGHT_SCALAR first, TILEWRIGHT_SCALAR step,
                      int32_t count, TILEWRIGHT_SITE) {
    CreateVecIndex<T>(dst, 0, count, site);
    PipeBarrier<PIPE_V>(site);
    Muls(dst, dst, step.Use("ArithProgression", site), count, site);
    PipeBarrier<PIPE_V>(site);
    Adds(dst, dst, first.Use("ArithProgression", site), count, site);
}

template <class Named = void, class T>
void Arange(const LocalTensor<T>& dst, TILEWRIGHT_SCALAR first, TILEWRIGHT_SCALAR step,
            int32_t count, TILEWRIGHT_SITE) {
    ArithProgression(dst, first.Use("Arange", site), step.Use("Arange", site), count, site);
}

// Defines Name(before..., after...) and Name(before..., tmp, after...), with the template parameters
// in `head`. The rest is their body, which may use the variable `scratch`.
#define TILEWRIGHT_WITH_SCRATCH(Name, head, before, after, ...)                                 \
    template <TILEWRIGHT_LIST head> void Name(TILEWRIGHT_LIST before, TILEWRIGHT_LIST after) {  \
        const tilewright::Scratch scratch;                                                      \
        __VA_ARGS__                                                                             \
    }                                                                                           \
    template <TILEWRIGHT_LIST head>                                                             \
    void Name(TILEWRIGHT_LIST before, const LocalTensor<uint8_t>& tmp, TILEWRIGHT_LIST after) { \
        const tilewright::Scratch scratch{&tmp};                                                \
        __VA_ARGS__                                                                             \
    }
// The same, for a body that is one call of scratch.Run. The rest are its arguments.
#define TILEWRIGHT_MAYBE_TMP(Name, head, before, after, ...) \
    TILEWRIGHT_WITH_SCRATCH(Name, head, before, after, scratch.Run(__VA_ARGS__);)

#define TILEWRIGHT_BROADCAST(Name)                                                               \
    TILEWRIGHT_MAYBE_TMP(Name, (class T, int32_t kRank, int32_t kAxis, bool = false),            \
                         (const LocalTensor<T>& dst, const LocalTensor<T>& src,                  \
                          const uint32_t* to, const uint32_t* from),                             \
                         (TILEWRIGHT_SITE), "Broadcast", site, dst, src, kRank == 1 ? 1 : to[0], \
                         to[kRank - 1], kRank == 1 ? 1 : from[0], from[kRank - 1])
TILEWRIGHT_BROADCAST(Broadcast)
TILEWRIGHT_BROADCAST(BroadCast)

// Rows of `inner` elements, of which the first `n` count.
struct SumParams {
    uint32_t outter = 1, inner = 0, n = 0;
};
TILEWRIGHT_MAYBE_TMP(Sum, (class T, auto...),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src),
                     (const SumParams& p, TILEWRIGHT_SITE), "Sum", site, dst, src, p.outter,
                     p.inner, p.n)

TILEWRIGHT_MAYBE_TMP(Mean, (class T, class = T, auto...),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src),
                     (const SumParams& p, TILEWRIGHT_SITE), "Mean", site, dst, src, p.outter,
                     p.inner, p.n)
using MeanParams = SumParams;

// Along the rows of a matrix (AR), or down its columns (RA). Rows are padded to whole blocks.
namespace Pattern::Reduce {
struct AR : std::integral_constant<int, 1> {};
struct RA : std::integral_constant<int, 0> {};
}  // namespace Pattern::Reduce

#define TILEWRIGHT_REDUCE_AXIS(Name, row)                                                       \
    TILEWRIGHT_MAYBE_TMP(Name, (class T, class Axis, bool = false),                             \
                         (const LocalTensor<T>& dst, const LocalTensor<T>& src),                \
                         (const uint32_t* shape, bool, TILEWRIGHT_SITE), row, site, dst, src,   \
                         shape[0], (shape[1] * sizeof(T) + 31) / 32 * 32 / sizeof(T), shape[1], \
                         Axis::value)
TILEWRIGHT_REDUCE_AXIS(ReduceSum, "Sum")
TILEWRIGHT_REDUCE_AXIS(ReduceMean, "Mean")
TILEWRIGHT_REDUCE_AXIS(ReduceMax, "AxisMax")
TILEWRIGHT_REDUCE_AXIS(ReduceMin, "AxisMin")
TILEWRIGHT_REDUCE_AXIS(ReduceProd, "AxisProd")
TILEWRIGHT_REDUCE_AXIS(ReduceAny, "AxisAny")
TILEWRIGHT_REDUCE_AXIS(ReduceAll, "AxisAll")

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = {};
};
constexpr CumSumConfig defaultCumSumConfig{true, false, true};

template <class T>
void CumSumWith(tilewright::Scratch scratch, const CumSumConfig& config, const LocalTensor<T>& dst,
                const LocalTensor<T>& lastRow, const LocalTensor<T>& src, CumSumInfo info,
                tilewright::Site site) {
    scratch.Run("CumSum", site, dst, src, info.outter, info.inner, config.isLastAxis);
    if (!config.outputLastRow) return;
    PipeBarrier<PIPE_V>(site);
    Adds<T>(lastRow, dst[(info.outter - 1) * info.inner], 0, info.inner, site);
}
template <class T, const CumSumConfig& kConfig = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const CumSumInfo& info, TILEWRIGHT_SITE) {
    CumSumWith({}, kConfig, dst, lastRow, src, info, site);
}
template <class T, const CumSumConfig& kConfig = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const LocalTensor<uint8_t>& tmp, const CumSumInfo& info, TILEWRIGHT_SITE) {
    CumSumWith({&tmp}, kConfig, dst, lastRow, src, info, site);
}

template <class Named = void, class T>
void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, TILEWRIGHT_SCALAR scalar,
                      TILEWRIGHT_SITE) {
    Send("InitGlobalMemory", site, dst, count, scalar.Use("InitGlobalMemory", site));
    tilewright::Count(0);  // for its effect on the mask register
}
template <class Named = void, class T>
void Fill(const GlobalTensor<T>& dst, uint64_t count, TILEWRIGHT_SCALAR value, TILEWRIGHT_SITE) {
    InitGlobalMemory(dst, count, value.Use("Fill", site), site);
}
template <class Named = void, class T>
void InitOutput(const GlobalTensor<T>& dst, uint32_t count, TILEWRIGHT_SCALAR value = T(0),
                TILEWRIGHT_SITE) {
    InitGlobalMemory(dst, count, value.Use("InitOutput", site), site);
}

}  // namespace AscendC
