// Checks of arguments that C++ would convert in silence, before the simulator could see them:
// an integer that its narrow parameter cannot hold, and a scalar of another type than its tensor.
#pragma once

#include "language.h"

namespace tilewright {

// Adds a finding of this kind. The run goes on.
template <class... Args>
void Report(Site site, const char* kind, const char* fix, const char* format, Args... args) {
    char problem[256];
    std::snprintf(problem, sizeof problem, format, args...);
    Send("Finding", site, kind, static_cast<const char*>(problem), fix);
}

template <class T> constexpr const char* TypeName() {
    switch (DTypeCode<T>()) {
        case DTypeCode<bool>(): return "bool";
        case DTypeCode<int8_t>(): return "int8_t";
        case DTypeCode<uint8_t>(): return "uint8_t";
        case DTypeCode<int16_t>(): return "int16_t";
        case DTypeCode<uint16_t>(): return "uint16_t";
        case DTypeCode<int32_t>(): return "int32_t";
        case DTypeCode<uint32_t>(): return "uint32_t";
        case DTypeCode<int64_t>(): return "int64_t";
        case DTypeCode<uint64_t>(): return "uint64_t";
        case DTypeCode<Half>(): return "half";
        case DTypeCode<BFloat16>(): return "bfloat16_t";
        case DTypeCode<float>(): return "float";
        case DTypeCode<double>(): return "double";
        default: return "other type";
    }
}

// The right side of an assignment, with its place: an operator takes no default argument.
struct Assigned {
    int64_t value;
    Site site;

    template <class U, std::enable_if_t<std::is_convertible_v<U, int64_t>, int> = 0>
    constexpr Assigned(const U& value, TILEWRIGHT_SITE) : value(value), site(site) {}
};

// An integer of the hardware's width, which wraps as it does there. It remembers what it was
// given and where, so that the instruction that uses it can blame that line.
template <class T> class Field {
public:
    Field() = default;
    constexpr Field(long double given, Site site)
        : value_(T(__int128(given))), given_(int64_t(__int128(given))), file_(site.file),
          line_(site.line) {}

    constexpr operator T() const { return value_; }
    constexpr Field& operator=(Assigned other) { return *this = Field(other.value, other.site); }
#define TILEWRIGHT_UPDATE_FIELD(op)                               \
    constexpr Field& operator op##=(Assigned other) {             \
        return *this = Field(value_ op other.value, other.site); \
    }
    TILEWRIGHT_UPDATE_FIELD(+)
    TILEWRIGHT_UPDATE_FIELD(-)
    TILEWRIGHT_UPDATE_FIELD(*)
    TILEWRIGHT_UPDATE_FIELD(/)
    TILEWRIGHT_UPDATE_FIELD(%)
    TILEWRIGHT_UPDATE_FIELD(&)
    TILEWRIGHT_UPDATE_FIELD(|)
    TILEWRIGHT_UPDATE_FIELD(<<)
    TILEWRIGHT_UPDATE_FIELD(>>)
    constexpr T operator++() { return *this += Assigned(1, Site(file_, line_)); }
    constexpr T operator--() { return *this -= Assigned(1, Site(file_, line_)); }
    constexpr T operator++(int) { return ++*this - 1; }
    constexpr T operator--(int) { return --*this + 1; }

    // The value, for an instruction. A stride does not matter to one that takes a single step.
    T Use(const char* name, bool matters = true) const {
        if (given_ == value_) return value_;
        Report(Site(file_, line_), matters ? "wrapped" : "narrowing",
               matters ? "split the work into calls whose numbers fit"
                       : "pass 0, as this call does not use it",
               "%s is given %lld, which becomes %lld in a %s", name, (long long)given_,
               (long long)value_, TypeName<T>());
        return value_;
    }

private:
    T value_;
    int64_t given_;
    const char* file_;
    int line_;
};

// The same check, for a function's own parameter.
template <class T> T Narrowed(int64_t given, const char* name, Site site, bool matters = true) {
    return Field<T>(given, site).Use(name, matters);
}

// The parameter types of constructors that fill Fields. They are long double for two reasons. It
// holds every integer, so the value arrives whole. And an integer variable in braces draws g++'s
// narrowing warning, which spells the alias, and so tells diagnostics.py the toolkit's type.
using for_uint8_t = long double;
using for_uint16_t = long double;
using for_uint32_t = long double;

template <class T> struct IsField : std::false_type {};
template <class T> struct IsField<Field<T>> : std::true_type {};

// The type that an argument has on the device, where a Field or an Element is a plain number.
template <class T, class = void> struct Plain {
    using type = T;
};
template <class T> struct Plain<Field<T>> {
    using type = T;
};
template <class T> struct Plain<T, std::void_t<typename T::Stored>> {
    using type = typename T::Stored;
};

// Removes an overload if the call names a type, and that is not T.
template <class Named, class T>
using IfNamed = std::enable_if_t<std::is_void_v<Named> || std::is_same_v<Named, T>, Named>;

// A scalar beside tensors of T. The toolkit deduces T from both, so their types must agree, unless
// the call names T, as in Muls<float>. `Named` is that template argument, or void.
template <class T, class Named> class Scalar {
public:
    template <class U, std::enable_if_t<std::is_convertible_v<typename Plain<U>::type, T>, int> = 0>
    Scalar(const U& given) : value_(given) {
        using Given = typename Plain<U>::type;
        if (std::is_void_v<Named> && DTypeCode<Given>() != DTypeCode<T>())
            otherType_ = TypeName<Given>();
    }

    T Use(const char* function, Site site) const {
        if (otherType_) {
            Report(site, "bad-argument", "cast the scalar to the tensor's type",
                   "the scalar of %s has the type %s, and the tensor %s: the toolkit does not "
                   "compile that",
                   function, otherType_, TypeName<T>());
        }
        return value_;
    }

private:
    T value_;
    const char* otherType_ = nullptr;
};

template <class T> auto Printable(const T& value) {
    if constexpr (IsField<T>::value) return +value;
    else return value;
}

}  // namespace tilewright

// C's printf would be handed a Field's whole struct.
template <class... Args, std::enable_if_t<(tilewright::IsField<Args>::value || ...), int> = 0>
int printf(const char* format, const Args&... args) {
    return std::printf(format, tilewright::Printable(std::decay_t<const Args&>(args))...);
}

namespace AscendC {
using ::printf;
}
