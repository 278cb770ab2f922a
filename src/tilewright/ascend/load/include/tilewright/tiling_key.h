// Templated tiling keys. The host packs a key from the declared parameters, and the kernel's
// entry is instantiated with what the same declaration unpacks from it.
#pragma once

#include <cstdint>

#include "numbers.h"

namespace tilewright {

constexpr uint64_t kInvalidKey = ~uint64_t(0);

struct KeyParameter {
    enum Form { kRange, kList, kMix, kValue };
    int bits;
    int form;
    int count;
    int64_t values[64];

    template <class... Values>
    constexpr KeyParameter(int bits, int form, Values... values)
        : bits(bits), form(form), count(sizeof...(values)), values{int64_t(values)...} {}

    // Ranges come as their number and then pairs of ends. Single values follow them.
    constexpr int64_t Unpack(int64_t stored) const {
        if (form == kValue) return stored;
        int next = form != kList;
        for (int range = 0; form != kList && range < values[0]; ++range, next += 2) {
            if (stored <= values[next + 1] - values[next]) return values[next] + stored;
            stored -= values[next + 1] - values[next] + 1;
        }
        return next + stored < count ? values[next + stored] : -1;
    }

    constexpr int64_t Pack(int64_t value) const {
        for (int64_t stored = 0; stored < int64_t(1) << bits && Unpack(stored) >= 0; ++stored) {
            if (Unpack(stored) == value) return stored;
        }
        return -1;
    }
};

constexpr int64_t Unpack(const KeyParameter* parameters, uint64_t key, size_t index) {
    for (size_t before = 0; before < index; ++before) key >>= parameters[before].bits;
    return parameters[index].Unpack(key & ((uint64_t(1) << parameters[index].bits) - 1));
}

template <const auto& kParameters, uint64_t kKey, size_t kIndex> constexpr int64_t KeyValue() {
    constexpr int64_t value = Unpack(kParameters, kKey, kIndex);
    static_assert(value >= 0, "the tiling key stands for no value of ASCENDC_TPL_ARGS_DECL");
    return value;
}

template <size_t kCount, class... Values>
constexpr uint64_t PackKey(const KeyParameter (&parameters)[kCount], Values... given) {
    const int64_t values[] = {int64_t(given)...};
    if (sizeof...(given) > kCount) return kInvalidKey;
    uint64_t key = 0;
    for (size_t index = sizeof...(given); index-- > 0;) {
        const int64_t stored = parameters[index].Pack(values[index]);
        if (stored < 0) return kInvalidKey;
        key = key << parameters[index].bits | stored;
    }
    return key;
}

}  // namespace tilewright

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_INPUT(index) (100 + (index))
#define ASCENDC_TPL_OUTPUT(index) (200 + (index))

#define ASCENDC_TPL_ARGS_DECL(op, ...) \
    static constexpr ::tilewright::KeyParameter tilewright_key_parameters[] = {__VA_ARGS__};
#define TILEWRIGHT_KEY_VALUE(bits) ::tilewright::KeyParameter(bits, ::tilewright::KeyParameter::kValue)
#define ASCENDC_TPL_UINT_DECL(name, ...) ::tilewright::KeyParameter(__VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) TILEWRIGHT_KEY_VALUE(1)
#define ASCENDC_TPL_DTYPE_DECL(name, ...) TILEWRIGHT_KEY_VALUE(8)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) TILEWRIGHT_KEY_VALUE(8)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) TILEWRIGHT_KEY_VALUE(8)

// The selection lists the instances to build ahead of time. Here each is built when it is needed.
#define ASCENDC_TPL_SEL(...)

#define GET_TPL_TILING_KEY(...) ::tilewright::PackKey(tilewright_key_parameters, __VA_ARGS__)
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

#define C_DT_FLOAT 0
#define C_DT_FLOAT16 1
#define C_DT_INT8 2
#define C_DT_INT32 3
#define C_DT_UINT8 4
#define C_DT_INT16 6
#define C_DT_UINT16 7
#define C_DT_UINT32 8
#define C_DT_INT64 9
#define C_DT_UINT64 10
#define C_DT_DOUBLE 11
#define C_DT_BOOL 12
#define C_DT_BF16 27
#define C_FORMAT_NCHW 0
#define C_FORMAT_NHWC 1
#define C_FORMAT_ND 2
