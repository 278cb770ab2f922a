// The rounding helpers that operator repositories share between host code and kernels.
#pragma once

#include "numbers.h"

namespace Ops::Base {

template <class T> constexpr T FloorDiv(T a, tilewright::Fallback<tilewright::NonDeduced<T>> b) {
    return b.value == 0 ? a : a / b.value;
}
template <class T> constexpr T CeilDiv(T a, tilewright::Fallback<tilewright::NonDeduced<T>> b) {
    return b.value == 0 ? a : a / b.value + (a % b.value != 0 && (a > 0) == (b.value > 0));
}
template <class T> constexpr T FloorAlign(T a, tilewright::Fallback<tilewright::NonDeduced<T>> b) {
    return b.value == 0 ? 0 : a / b.value * b.value;
}
template <class T> constexpr T CeilAlign(T a, tilewright::Fallback<tilewright::NonDeduced<T>> b) {
    return Base::CeilDiv<T>(a, b) * b.value;
}

}  // namespace Ops::Base
