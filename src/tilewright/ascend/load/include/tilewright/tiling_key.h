// Templated tiling keys. The host packs a key from the declared parameters, and the kernel's
// entry is instantiated with what the same declaration unpacks from it.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "codes.h"
#include "numbers.h"

namespace tilewright {

constexpr uint64_t kInvalidKey = ~uint64_t(0);
constexpr int64_t kTypeOfTensor = 100000000;  // from here on, values are ASCENDC_TPL_INPUT(i)

// One template parameter and its values, as they are declared or selected. Every list is in
// braces, so it may end in a comma.
struct KeyParameter {
    enum Form { kRange, kList, kMix };
    const char* name = "";
    int bits = 0;
    bool storesIndex = false;  // a UINT stores its index; the other kinds store their value
    std::initializer_list<int64_t> list = {};  // a UINT's starts with its Form

    // The value at `index` among those declared, or -1. After its Form, a UINT that is no plain
    // list has the number of its ranges, and then the two ends of each. Single values follow them.
    constexpr int64_t At(int64_t index) const {
        const int64_t* next = list.begin();
        int64_t ranges = 0;
        if (storesIndex) {
            const int64_t form = *next++;
            if (form != kList) ranges = *next++;
        }
        for (int range = 0; range < ranges; ++range, next += 2) {
            if (index <= next[1] - next[0]) return next[0] + index;
            index -= next[1] - next[0] + 1;
        }
        return index < list.end() - next ? next[index] : -1;
    }

    constexpr int64_t IndexOf(int64_t value) const {
        for (int64_t index = 0; At(index) >= 0; ++index) {
            if (At(index) == value || (!storesIndex && At(index) >= kTypeOfTensor)) return index;
        }
        return -1;
    }
};
using KeyParameters = std::initializer_list<KeyParameter>;

constexpr uint64_t DropBits(uint64_t key, int bits) { return bits < 64 ? key >> bits : 0; }

// The first parameter lies in the lowest bits. -1 if the key holds no declared value.
constexpr int64_t Unpack(KeyParameters parameters, uint64_t key, size_t index) {
    const KeyParameter* parameter = parameters.begin();
    for (; index > 0; --index) key = DropBits(key, parameter++->bits);
    const int64_t stored = key & DropBits(kInvalidKey, 64 - parameter->bits);
    if (parameter->storesIndex) return parameter->At(stored);
    return parameter->IndexOf(stored) < 0 ? -1 : stored;
}

constexpr uint64_t PackKey(KeyParameters parameters, std::initializer_list<uint64_t> values) {
    uint64_t key = 0;
    for (size_t index = values.size(); index-- > 0;) {
        if (index >= parameters.size()) continue;
        const KeyParameter& parameter = parameters.begin()[index];
        const int64_t value = values.begin()[index];
        const int64_t stored = parameter.storesIndex ? parameter.IndexOf(value) : value;
        if (stored < 0 || DropBits(stored, parameter.bits)) return kInvalidKey;
        key = key << parameter.bits | stored;
    }
    return key;
}

constexpr bool IsDeclared(KeyParameters parameters, uint64_t key) {
    uint64_t rest = key;
    for (size_t index = 0; index < parameters.size(); ++index) {
        if (Unpack(parameters, key, index) < 0) return false;
        rest = DropBits(rest, parameters.begin()[index].bits);
    }
    return rest == 0;
}

// The toolkit builds a kernel for the selected combinations alone.
constexpr bool IsSelected(KeyParameters parameters, uint64_t key,
                          std::initializer_list<KeyParameters> selections) {
    for (KeyParameters selection : selections) {
        bool matches = true;
        for (const KeyParameter& selected : selection) {
            for (size_t index = 0; matches && index < parameters.size(); ++index) {
                if (__builtin_strcmp(parameters.begin()[index].name, selected.name) == 0)
                    matches = selected.IndexOf(Unpack(parameters, key, index)) >= 0;
            }
        }
        if (matches) return true;
    }
    return selections.size() == 0;
}

}  // namespace tilewright

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7
#define ASCENDC_TPL_INPUT(index) (::tilewright::kTypeOfTensor + (index))
#define ASCENDC_TPL_OUTPUT(index) (2 * ::tilewright::kTypeOfTensor + (index))

#define ASCENDC_TPL_ARGS_DECL(op, ...) \
    static constexpr ::tilewright::KeyParameters tilewright_key_parameters = {__VA_ARGS__};
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) {#name, bits, true, {__VA_ARGS__}}
#define ASCENDC_TPL_BOOL_DECL(name, ...) {#name, 1, false, {__VA_ARGS__}}
#define ASCENDC_TPL_DTYPE_DECL(name, ...) {#name, 8, false, {__VA_ARGS__}}
#define ASCENDC_TPL_DATATYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL

// The selection may depend on the kernel's macros, so it is checked in the kernel's build.
// kernel_build.py knows this failure by the words "no kernel".
#if defined(TILEWRIGHT_OPERATOR_KERNEL) && !defined(TILEWRIGHT_SELECTS_ALL)
#define ASCENDC_TPL_SEL(...)                                                                      \
    static_assert(                                                                                \
        !::tilewright::IsDeclared(tilewright_key_parameters, TILING_KEY_VAR) ||                   \
            ::tilewright::IsSelected(tilewright_key_parameters, TILING_KEY_VAR, {__VA_ARGS__}), \
        "no kernel: ASCENDC_TPL_SEL does not select its values");
#else
#define ASCENDC_TPL_SEL(...)
#endif
#define ASCENDC_TPL_ARGS_SEL(...) ::tilewright::KeyParameters{__VA_ARGS__}
#define ASCENDC_TPL_UINT_SEL(name, ...) {#name, 0, true, {__VA_ARGS__}}
#define ASCENDC_TPL_BOOL_SEL ASCENDC_TPL_BOOL_DECL
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL ASCENDC_TPL_DTYPE_DECL
// These are no part of the key.
#define ASCENDC_TPL_KERNEL_TYPE_SEL(...) ::tilewright::KeyParameter{}
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) ::tilewright::KeyParameter{}
#define ASCENDC_TPL_TILING_STRUCT_SEL(...) ::tilewright::KeyParameter{}

#define GET_TPL_TILING_KEY(...) ::tilewright::PackKey(tilewright_key_parameters, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
