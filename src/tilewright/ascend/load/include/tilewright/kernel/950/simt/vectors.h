// Short vectors, such as float4 and half2, which a thread moves in one access.
#pragma once

#include "launch.h"

namespace tilewright::simt {

template <class T, int kCount> struct Vector;

template <class T> struct Vector<T, 1> {
    T x;
};
template <class T> struct alignas(2 * sizeof(T)) Vector<T, 2> {
    T x, y;
    Vector() = default;
    constexpr Vector(T x, T y) : x(x), y(y) {}
    TILEWRIGHT_HOOKED_COPIES(Vector)
};
template <class T> struct Vector<T, 3> {
    T x, y, z;
    Vector() = default;
    constexpr Vector(T x, T y, T z) : x(x), y(y), z(z) {}
    TILEWRIGHT_HOOKED_COPIES(Vector)
};
template <class T> struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Vector<T, 4> {
    T x, y, z, w;
    Vector() = default;
    constexpr Vector(T x, T y, T z, T w) : x(x), y(y), z(z), w(w) {}
    TILEWRIGHT_HOOKED_COPIES(Vector)
};

#define TILEWRIGHT_PAIR_OPERATOR(op)                                                        \
    template <class T> Vector<T, 2> operator op(const Vector<T, 2>& a, const Vector<T, 2>& b) { \
        return {T(a.x op b.x), T(a.y op b.y)};                                              \
    }                                                                                       \
    template <class T> Vector<T, 2>& operator op##=(Vector<T, 2>& a, const Vector<T, 2>& b) {  \
        return a = a op b;                                                                  \
    }
TILEWRIGHT_PAIR_OPERATOR(+)
TILEWRIGHT_PAIR_OPERATOR(-)
TILEWRIGHT_PAIR_OPERATOR(*)
TILEWRIGHT_PAIR_OPERATOR(/)

}  // namespace tilewright::simt

#define TILEWRIGHT_VECTOR(name, T, count)            \
    using name = tilewright::simt::Vector<T, count>; \
    template <class... Args> name make_##name(Args... args) { return {static_cast<T>(args)...}; }
#define TILEWRIGHT_VECTORS(name, T)                                   \
    TILEWRIGHT_VECTOR(name##1, T, 1) TILEWRIGHT_VECTOR(name##2, T, 2) \
    TILEWRIGHT_VECTOR(name##3, T, 3) TILEWRIGHT_VECTOR(name##4, T, 4)

TILEWRIGHT_VECTORS(char, signed char)
TILEWRIGHT_VECTORS(uchar, unsigned char)
TILEWRIGHT_VECTORS(short, short)
TILEWRIGHT_VECTORS(ushort, unsigned short)
TILEWRIGHT_VECTORS(int, int)
TILEWRIGHT_VECTORS(uint, unsigned)
TILEWRIGHT_VECTORS(long, long)
TILEWRIGHT_VECTORS(ulong, unsigned long)
TILEWRIGHT_VECTORS(longlong, long long)
TILEWRIGHT_VECTORS(ulonglong, unsigned long long)
TILEWRIGHT_VECTORS(float, float)
TILEWRIGHT_VECTOR(half2, half, 2)
TILEWRIGHT_VECTOR(bfloat16x2_t, bfloat16_t, 2)
template <class... Args> bfloat16x2_t make_bfloat162(Args... args) { return make_bfloat16x2_t(args...); }
