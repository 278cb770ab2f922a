// half and bfloat16_t, and the code that Ascend gives each dtype.
// The two floats are classes, because no built-in spelling works on both x86-64 and aarch64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// The sanitizer sees raw accesses through hooks that g++ inserts. It inserts none where a struct is
// loaded as a call's argument, or stored as its result, as in y[i] = f(x[i]). Overload resolution
// prefers these templates for both copies, and they do get hooks. The type stays trivial.
#define TILEWRIGHT_HOOKED_COPIES(Type)                                                  \
    explicit Type(const Type&) = default;                                               \
    Type& operator=(const Type&) = default;                                             \
    template <class Same, std::enable_if_t<std::is_same_v<Same, Type>, char> = 0>       \
    constexpr Type(const Same& other) : Type(other) {}                                  \
    template <class Same, std::enable_if_t<std::is_same_v<Same, Type>, char> = 0>       \
    constexpr Type& operator=(Same&& other) { return *this = static_cast<const Type&>(other); }

namespace tilewright {

// A 16-bit float. It computes as float, and rounds to nearest even when it is stored.
template <int kFractionBits> struct ShortFloat {
    uint16_t bits;

    ShortFloat() = default;
    TILEWRIGHT_HOOKED_COPIES(ShortFloat)
    template <class T, std::enable_if_t<!std::is_same_v<T, ShortFloat> &&
                                            std::is_convertible_v<T, double>, int> = 0>
    constexpr ShortFloat(const T& value) : bits(Round(static_cast<double>(value))) {}

    constexpr operator float() const {
        const int exponent = (bits & 0x7fff) >> kFractionBits, fraction = bits & (kOne - 1);
        float size = fraction ? __builtin_nanf("") : __builtin_inff();
        if ((bits & kInfinity) != kInfinity) {
            size = exponent ? (fraction + kOne) * Step(exponent) : fraction * Step(1);
        }
        return bits >> 15 ? -size : size;
    }

    constexpr ShortFloat operator-() const { return -float(*this); }
    // As on the device, two of one type give that type.
#define TILEWRIGHT_SHORT_ARITHMETIC(op)                                          \
    template <class T, std::enable_if_t<std::is_same_v<T, ShortFloat>, int> = 0> \
    constexpr ShortFloat operator op(const T& other) const {                     \
        return float(*this) op float(other);                                     \
    }
    TILEWRIGHT_SHORT_ARITHMETIC(+)
    TILEWRIGHT_SHORT_ARITHMETIC(-)
    TILEWRIGHT_SHORT_ARITHMETIC(*)
    TILEWRIGHT_SHORT_ARITHMETIC(/)
    constexpr ShortFloat& operator+=(float other) { return *this = *this + other; }
    constexpr ShortFloat& operator-=(float other) { return *this = *this - other; }
    constexpr ShortFloat& operator*=(float other) { return *this = *this * other; }
    constexpr ShortFloat& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr int kOne = 1 << kFractionBits;
    static constexpr int kInfinity = 0x8000 - kOne;
    static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;

    // The distance between neighbours that have this stored exponent.
    static constexpr double Step(int exponent) {
        return __builtin_bit_cast(double, uint64_t(exponent - kBias - kFractionBits + 1023) << 52);
    }

    static constexpr uint16_t Round(double value) {
        const uint64_t wide = __builtin_bit_cast(uint64_t, value);
        const int sign = (wide >> 63) << 15;
        if (value != value) return sign | kInfinity | kOne / 2;
        int exponent = int(wide >> 52 & 0x7ff) - 1023 + kBias;
        if (exponent > 2 * kBias) return sign | kInfinity;
        if (exponent < 1) exponent = 1;
        const double steps = (sign ? -value : value) / Step(exponent);
        int whole = int(steps);
        whole += steps - whole > 0.5 || (steps - whole == 0.5 && whole % 2);
        return sign | ((exponent - 1) * kOne + whole);  // a carry moves into the exponent
    }
};

// No class can stand beside a number in `?:`, so a kernel that writes this gets the built-in type.
#if defined(TILEWRIGHT_BUILT_IN_HALF) && defined(__aarch64__)
using Half = __fp16;
#elif defined(TILEWRIGHT_BUILT_IN_HALF) && defined(__FLT16_MAX__)
using Half = _Float16;
#else
using Half = ShortFloat<10>;
#endif
using BFloat16 = ShortFloat<7>;

// A dtype that kernels may name, but that is not simulated.
template <int kCode> struct Unsimulated {
    uint8_t bits;
};

// A byte that only moves, and that Cast converts: an 8-bit float, or two values of 4 bits.
template <int kCode> struct Packed {
    uint8_t bits;

    Packed() = default;
    constexpr Packed(int bits) : bits(bits) {}
};
using Float8E5M2 = Packed<35>;
using Float8E4M3 = Packed<36>;
using Float8E8M0 = Packed<37>;
template <class T> constexpr int kPackedCode = 0;
template <int kCode> constexpr int kPackedCode<Packed<kCode>> = kCode;

// One value from -8 to 7. In a tensor, a byte holds two of them.
struct Int4 {
    uint8_t bits;

    Int4() = default;
    constexpr Int4(int value) : bits(value & 15) {}
    constexpr operator int() const { return int8_t(bits << 4) >> 4; }
};
template <class T> constexpr bool kIsInt4 = std::is_same_v<std::remove_cv_t<T>, Int4>;

// The bytes that `count` elements of a tensor take.
template <class T> constexpr int64_t BytesOf(int64_t count) {
    return kIsInt4<T> ? count / 2 : count * int64_t(sizeof(T));
}

constexpr int kUndefinedDType = 28;

// Of an integer of 1, 2, 4 or 8 bytes.
constexpr int IntegerCode(size_t bytes, bool isSigned) {
    switch (bytes) {
        case 1: return isSigned ? 2 : 4;
        case 2: return isSigned ? 6 : 7;
        case 4: return isSigned ? 3 : 8;
        default: return isSigned ? 9 : 10;
    }
}
template <class T> constexpr int kIntegerCode = IntegerCode(sizeof(T), std::is_signed_v<T>);

// The number that ge::DataType has for a C++ type; codes.h lists them.
template <class Type> constexpr int DTypeCode() {
    using T = std::remove_cv_t<Type>;
    if constexpr (std::is_same_v<T, float>) return 0;
    else if constexpr (std::is_same_v<T, Half>) return 1;
    else if constexpr (std::is_same_v<T, double>) return 11;
    else if constexpr (std::is_same_v<T, bool>) return 12;
    else if constexpr (std::is_same_v<T, BFloat16>) return 27;
    else if constexpr (kPackedCode<T> >= 35 && kPackedCode<T> <= 37) return kPackedCode<T>;
    else if constexpr (kIsInt4<T> || kPackedCode<T>) return DTypeCode<uint8_t>();  // as bytes
    else if constexpr (std::is_enum_v<T>) return DTypeCode<std::underlying_type_t<T>>();
    else if constexpr (std::is_integral_v<T>) return kIntegerCode<T>;
    else return kUndefinedDType;
}

template <class T> constexpr bool kIsNumber = DTypeCode<T>() != kUndefinedDType;

// The way back, from a code to its type.
template <int kCode, class... Candidates> struct FindType {
    using type = std::conditional_t<(kCode >= 34 && kCode <= 41), Packed<kCode>, Unsimulated<kCode>>;
};
template <int kCode, class First, class... Rest> struct FindType<kCode, First, Rest...> {
    using type = std::conditional_t<DTypeCode<First>() == kCode, First,
                                    typename FindType<kCode, Rest...>::type>;
};
template <> struct FindType<29> {
    using type = Int4;
};
template <int kCode>
using TypeOfCode = typename FindType<kCode, float, Half, BFloat16, double, bool, int8_t, uint8_t,
                                     int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>::type;

// A parameter of this type takes no part in deducing T, so that it converts what it is given.
template <class T> using NonDeduced = typename std::enable_if<true, T>::type;

// A parameter that takes a user-defined conversion, which overload resolution ranks last. So a
// project's own function of the same name wins over our helper, even if its parameters need
// converting. The toolkit may not have the helper where we do, so the project's is the one meant.
template <class T> struct Fallback {
    T value;
    template <class U, class = decltype(static_cast<T>(std::declval<const U&>()))>
    constexpr Fallback(const U& given) : value(static_cast<T>(given)) {}
};

template <class T> T FromBits(int64_t bits) {
    T value;
    __builtin_memcpy(&value, &bits, sizeof(T) < sizeof bits ? sizeof(T) : sizeof bits);
    return value;
}

template <class T> int64_t ToBits(const T& value) {
    int64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T) < sizeof bits ? sizeof(T) : sizeof bits);
    return bits;
}

}  // namespace tilewright
