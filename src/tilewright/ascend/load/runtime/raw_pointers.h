// Sees every load and store of the foreign code, which is compiled with -fsanitize=thread.
//
// That flag only makes the compiler call a hook before each access. The hooks are ours, and the
// sanitizer's own library is not linked. Unlike -fsanitize=address, it reports both halves of
// `*p += 1`. The linker sends memcpy and its kin here too.
#pragma once

#include "footprints.h"

#ifdef TILEWRIGHT_THREADS
#include "thread_accesses.h"
#endif

namespace tilewright {
namespace {

// Only threads treat a volatile access differently, and so only theirs keep kAtomic.
void Hook(const void* address, size_t size, int kind, int align, Source source) {
#ifdef TILEWRIGHT_THREADS
    if (simt::block && size) return simt::Touch((char*)address, size, kind, align, source);
#endif
    TouchRaw(address, size, kind & kWrites, align, source);
}

constexpr int kVolatile = kAtomic | kUncached;

}  // namespace
}  // namespace tilewright

// The caller's caller is asked for too, since the access may be in a library's header. Only kernels
// are sure to have the frame pointer that this takes.
#define TILEWRIGHT_CHECK(address, size, kind, align)                                         \
    if (tilewright::gm.Holds(address)) {                                                     \
        const void* caller = tilewright::core ? __builtin_return_address(1) : nullptr;       \
        const tilewright::Source where{__builtin_return_address(0), intptr_t(caller)};     \
        tilewright::Hook(address, size, kind, align, where);                               \
    }

#define TILEWRIGHT_HOOK(name, size, kind, align) \
    void __tsan_##name##size(void* address) { TILEWRIGHT_CHECK(address, size, kind, align) }
#define TILEWRIGHT_HOOKS(size, align)                         \
    TILEWRIGHT_HOOK(read, size, 0, align)                     \
    TILEWRIGHT_HOOK(write, size, tilewright::kWrites, align)  \
    TILEWRIGHT_HOOK(volatile_read, size, tilewright::kVolatile, align) \
    TILEWRIGHT_HOOK(volatile_write, size, tilewright::kVolatile | tilewright::kWrites, align) \
    TILEWRIGHT_HOOK(unaligned_read, size, 0, 1)               \
    TILEWRIGHT_HOOK(unaligned_write, size, tilewright::kWrites, 1)

// The compiler hands atomic operations over whole. Only host code has them.
#define TILEWRIGHT_FETCH(bits, op)                                                    \
    uint##bits##_t __tsan_atomic##bits##_fetch_##op(uint##bits##_t* at, uint##bits##_t value) { \
        return __atomic_fetch_##op(at, value, __ATOMIC_SEQ_CST);                      \
    }
#define TILEWRIGHT_ATOMICS(bits, Word)                                                           \
    TILEWRIGHT_FETCH(bits, add) TILEWRIGHT_FETCH(bits, sub) TILEWRIGHT_FETCH(bits, and)          \
    TILEWRIGHT_FETCH(bits, or) TILEWRIGHT_FETCH(bits, xor) TILEWRIGHT_FETCH(bits, nand)          \
    Word __tsan_atomic##bits##_load(Word* at) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); }  \
    Word __tsan_atomic##bits##_exchange(Word* at, Word value) {                                  \
        return __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST);                                 \
    }                                                                                            \
    void __tsan_atomic##bits##_store(Word* at, Word value) {                                     \
        __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                           \
    }                                                                                            \
    Word __tsan_atomic##bits##_compare_exchange_val(Word* at, Word expected, Word value) {       \
        return __sync_val_compare_and_swap(at, expected, value);                                 \
    }                                                                                            \
    int __tsan_atomic##bits##_compare_exchange_strong(Word* at, Word* expected, Word value) {    \
        return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST,         \
                                           __ATOMIC_SEQ_CST);                                    \
    }                                                                                            \
    int __tsan_atomic##bits##_compare_exchange_weak(Word* at, Word* expected, Word value) {      \
        return __tsan_atomic##bits##_compare_exchange_strong(at, expected, value);               \
    }

extern "C" {

TILEWRIGHT_HOOKS(1, 1)
TILEWRIGHT_HOOKS(2, 2)
TILEWRIGHT_HOOKS(4, 4)
TILEWRIGHT_HOOKS(8, 8)
TILEWRIGHT_HOOKS(16, 1)
void __tsan_read_range(void* address, size_t size) { TILEWRIGHT_CHECK(address, size, 0, 1) }
void __tsan_write_range(void* address, size_t size) {
    TILEWRIGHT_CHECK(address, size, tilewright::kWrites, 1)
}

TILEWRIGHT_ATOMICS(8, uint8_t)
TILEWRIGHT_ATOMICS(16, uint16_t)
TILEWRIGHT_ATOMICS(32, uint32_t)
TILEWRIGHT_ATOMICS(64, uint64_t)
void __tsan_atomic_thread_fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence() {}
void __tsan_init() {}
void __tsan_func_entry() {}
void __tsan_func_exit() {}
void __tsan_vptr_read() {}
void __tsan_vptr_update() {}

void* __real_memmove(void*, const void*, size_t);
void* __real_memset(void*, int, size_t);

void* __wrap_memmove(void* target, const void* source, size_t size) {
    TILEWRIGHT_CHECK(source, size, 0, 1)
    TILEWRIGHT_CHECK(target, size, tilewright::kWrites, 1)
    return __real_memmove(target, source, size);
}
void* __wrap_memset(void* target, int value, size_t size) {
    TILEWRIGHT_CHECK(target, size, tilewright::kWrites, 1)
    return __real_memset(target, value, size);
}
void* __wrap_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memmove(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memset(void*, int, size_t) __attribute__((alias("__wrap_memset")));

}  // extern "C"

void tilewright::ReadUnchecked(void* target, const void* source, size_t size) {
    EnsureShared(source);
    __real_memmove(target, source, size);
}
