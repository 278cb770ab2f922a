// `dst = a + b` and the like, on whole tensors.
#pragma once

#include "vector.h"

namespace tilewright {

// An operator takes no default argument, so its right operand notes the place of the call.
template <class T> struct Located {
    AscendC::LocalTensor<T> tensor;
    Site site;

    Located(const AscendC::LocalTensor<T>& tensor, TILEWRIGHT_SITE) : tensor(tensor), site(site) {}
};

}  // namespace tilewright

namespace AscendC {

#define TILEWRIGHT_OPERATOR(op, Name, ...)                                                        \
    template <class T>                                                                            \
    auto operator op(const LocalTensor<T>& a, tilewright::NonDeduced<tilewright::Located<T>> b) { \
        const auto into = [=](auto& dst) { Name(dst, a, b.tensor, __VA_ARGS__, b.site); };        \
        return tilewright::Pending<decltype(into)>{into};                                         \
    }
TILEWRIGHT_OPERATOR(+, Add, dst.GetSize())
TILEWRIGHT_OPERATOR(-, Sub, dst.GetSize())
TILEWRIGHT_OPERATOR(*, Mul, dst.GetSize())
TILEWRIGHT_OPERATOR(/, Div, dst.GetSize())
TILEWRIGHT_OPERATOR(&, And, dst.GetSize())
TILEWRIGHT_OPERATOR(|, Or, dst.GetSize())
TILEWRIGHT_OPERATOR(<, Compare, CMPMODE::LT, a.GetSize())
TILEWRIGHT_OPERATOR(>, Compare, CMPMODE::GT, a.GetSize())
TILEWRIGHT_OPERATOR(==, Compare, CMPMODE::EQ, a.GetSize())
TILEWRIGHT_OPERATOR(<=, Compare, CMPMODE::LE, a.GetSize())
TILEWRIGHT_OPERATOR(>=, Compare, CMPMODE::GE, a.GetSize())
TILEWRIGHT_OPERATOR(!=, Compare, CMPMODE::NE, a.GetSize())

}  // namespace AscendC
