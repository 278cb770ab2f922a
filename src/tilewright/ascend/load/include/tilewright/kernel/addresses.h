// Lets a kernel take the address of an API, as in Apply<Abs<float>>(b, a).
//
// Each of our functions ends in a Site parameter, so none has the toolkit's exact type. The
// overloads here take on whatever type the pointer has. They never match a call, because only a
// pointer's type can deduce a parameter as a reference.
#pragma once

#include "library.h"
#include "reductions.h"
#include "sorting.h"

namespace tilewright {

template <class T> using IfTensorReference = std::enable_if_t<
    std::is_reference_v<T>, decltype(void(std::declval<T>().GetSize()))>;

}  // namespace tilewright

// A call through a pointer has no default arguments, so its line is found from its return address.
#define TILEWRIGHT_CALLER ::tilewright::Site::OfCode(__builtin_return_address(0))

// The template arguments are types, or else a type and then values.
#define TILEWRIGHT_ADDRESSABLE(Name)                                                       \
    template <class... Types, class First, class... Rest,                                  \
              class = tilewright::IfTensorReference<First>>                                \
    void Name(First first, Rest... rest) {                                                 \
        if constexpr (sizeof...(Types) == 0) AscendC::Name(first, rest..., TILEWRIGHT_CALLER); \
        else AscendC::Name<Types...>(first, rest..., TILEWRIGHT_CALLER);                   \
    }                                                                                      \
    template <class T, auto kValue, auto... kValues, class First, class... Rest,           \
              class = tilewright::IfTensorReference<First>>                                \
    void Name(First first, Rest... rest) {                                                 \
        AscendC::Name<T, kValue, kValues...>(first, rest..., TILEWRIGHT_CALLER);           \
    }

namespace AscendC {

TILEWRIGHT_ROWS(TILEWRIGHT_ADDRESSABLE)
TILEWRIGHT_ADDRESSABLE(AddReluCast)
TILEWRIGHT_ADDRESSABLE(Arange)
TILEWRIGHT_ADDRESSABLE(ArithProgression)
TILEWRIGHT_ADDRESSABLE(Axpy)
TILEWRIGHT_ADDRESSABLE(BlockReduceMax)
TILEWRIGHT_ADDRESSABLE(BlockReduceMin)
TILEWRIGHT_ADDRESSABLE(BlockReduceSum)
TILEWRIGHT_ADDRESSABLE(Brcb)
TILEWRIGHT_ADDRESSABLE(BroadCast)
TILEWRIGHT_ADDRESSABLE(Broadcast)
TILEWRIGHT_ADDRESSABLE(Cast)
TILEWRIGHT_ADDRESSABLE(ClampMax)
TILEWRIGHT_ADDRESSABLE(ClampMin)
TILEWRIGHT_ADDRESSABLE(Compare)
TILEWRIGHT_ADDRESSABLE(CompareScalar)
TILEWRIGHT_ADDRESSABLE(Compares)
TILEWRIGHT_ADDRESSABLE(Copy)
TILEWRIGHT_ADDRESSABLE(CreateVecIndex)
TILEWRIGHT_ADDRESSABLE(DataCopy)
TILEWRIGHT_ADDRESSABLE(DataCopyPad)
TILEWRIGHT_ADDRESSABLE(Duplicate)
TILEWRIGHT_ADDRESSABLE(Fill)
TILEWRIGHT_ADDRESSABLE(Gather)
TILEWRIGHT_ADDRESSABLE(GatherMask)
TILEWRIGHT_ADDRESSABLE(InitGlobalMemory)
TILEWRIGHT_ADDRESSABLE(Mean)
TILEWRIGHT_ADDRESSABLE(MulAddDst)
TILEWRIGHT_ADDRESSABLE(MulAddRelu)
TILEWRIGHT_ADDRESSABLE(MulCast)
TILEWRIGHT_ADDRESSABLE(PairReduceSum)
TILEWRIGHT_ADDRESSABLE(Power)
TILEWRIGHT_ADDRESSABLE(ReduceMax)
TILEWRIGHT_ADDRESSABLE(ReduceMin)
TILEWRIGHT_ADDRESSABLE(ReduceSum)
TILEWRIGHT_ADDRESSABLE(Select)
TILEWRIGHT_ADDRESSABLE(Sort)
TILEWRIGHT_ADDRESSABLE(Sort32)
TILEWRIGHT_ADDRESSABLE(SubReluCast)
TILEWRIGHT_ADDRESSABLE(Sum)
TILEWRIGHT_ADDRESSABLE(SwiGLU)
TILEWRIGHT_ADDRESSABLE(Swish)
TILEWRIGHT_ADDRESSABLE(Transpose)
TILEWRIGHT_ADDRESSABLE(WholeReduceMax)
TILEWRIGHT_ADDRESSABLE(WholeReduceMin)
TILEWRIGHT_ADDRESSABLE(WholeReduceSum)

}  // namespace AscendC
