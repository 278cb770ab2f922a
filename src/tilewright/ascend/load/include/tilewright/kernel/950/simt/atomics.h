// Atomics, and the loads and stores that choose their cache.
//
// One thread runs at a time, so an atomic is a plain read and write. It only has to be told apart
// from those, and so the runtime moves its bytes, where no hook sees them.
#pragma once

#include "vectors.h"

namespace tilewright::simt {

template <class T> T LoadPastCache(const volatile T* address, Access access = Access::kLoad) {
    T value;
    NoteAtomic((const void*)address, sizeof(T), access);
    ReadUnchecked(&value, (const void*)address, sizeof(T));
    return value;
}

// Stores `update(old)`, and gives `old`.
template <class T, class Update>
T Atomic(volatile T* address, Update update, Access access = Access::kUpdate) {
    const T old = LoadPastCache(address, access), fresh = update(old);
    ReadUnchecked((void*)address, &fresh, sizeof(T));
    return old;
}

template <class T> T Larger(T a, T b) { return b > a || a != a ? b : a; }
template <class T> T Smaller(T a, T b) { return b < a || a != a ? b : a; }
template <class T> Vector<T, 2> Larger(Vector<T, 2> a, Vector<T, 2> b) {
    return {Larger(a.x, b.x), Larger(a.y, b.y)};
}
template <class T> Vector<T, 2> Smaller(Vector<T, 2> a, Vector<T, 2> b) {
    return {Smaller(a.x, b.x), Smaller(a.y, b.y)};
}

}  // namespace tilewright::simt

#define TILEWRIGHT_THREAD_ATOMIC(name, fresh)                                                      \
    template <class T> T asc_atomic_##name(volatile T* address, tilewright::NonDeduced<T> value) { \
        return tilewright::simt::Atomic(address, [&](T old) -> T { return fresh; });               \
    }
TILEWRIGHT_THREAD_ATOMIC(add, old + value)
TILEWRIGHT_THREAD_ATOMIC(sub, old - value)
TILEWRIGHT_THREAD_ATOMIC(max, tilewright::simt::Larger(old, value))
TILEWRIGHT_THREAD_ATOMIC(min, tilewright::simt::Smaller(old, value))
TILEWRIGHT_THREAD_ATOMIC(and, old & value)
TILEWRIGHT_THREAD_ATOMIC(or, old | value)
TILEWRIGHT_THREAD_ATOMIC(xor, old ^ value)
TILEWRIGHT_THREAD_ATOMIC(inc, old >= value ? 0 : old + 1)
TILEWRIGHT_THREAD_ATOMIC(dec, old == 0 || old > value ? value : old - 1)

template <class T> T asc_atomic_exch(volatile T* address, tilewright::NonDeduced<T> value) {
    using namespace tilewright::simt;
    return Atomic(address, [&](T) { return value; }, Access::kStore);
}
template <class T>
T asc_atomic_cas(volatile T* address, tilewright::NonDeduced<T> expected,
                 tilewright::NonDeduced<T> value) {
    return tilewright::simt::Atomic(address, [&](T old) {
        return tilewright::ToBits(old) == tilewright::ToBits(expected) ? value : old;
    });
}

template <class T> T asc_ldcg(const T* address) { return tilewright::simt::LoadPastCache(address); }
template <class T> T asc_ldca(const T* address) { return *address; }
template <class T> void asc_stcg(T* address, tilewright::NonDeduced<T> value) { *address = value; }
template <class T> void asc_stwt(T* address, tilewright::NonDeduced<T> value) { *address = value; }
