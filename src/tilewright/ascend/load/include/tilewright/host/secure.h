// The C library's functions that also take the destination's capacity.
#pragma once

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#define EOK 0
using errno_t = int;

inline errno_t memset_s(void* dst, size_t capacity, int byte, size_t count) {
    return dst && count <= capacity ? (std::memset(dst, byte, count), EOK) : ERANGE;
}

inline errno_t memcpy_s(void* dst, size_t capacity, const void* src, size_t count) {
    return dst && src && count <= capacity ? (std::memmove(dst, src, count), EOK) : ERANGE;
}

inline errno_t memmove_s(void* dst, size_t capacity, const void* src, size_t count) {
    return memcpy_s(dst, capacity, src, count);
}

inline errno_t strcpy_s(char* dst, size_t capacity, const char* src) {
    return memcpy_s(dst, capacity, src, src ? std::strlen(src) + 1 : 0);
}

inline errno_t strcat_s(char* dst, size_t capacity, const char* src) {
    const size_t used = dst ? strnlen(dst, capacity) : capacity;
    return used < capacity ? strcpy_s(dst + used, capacity - used, src) : ERANGE;
}

template <class... Args> int sprintf_s(char* dst, size_t capacity, const char* format, Args... args) {
    const int length = std::snprintf(dst, capacity, format, args...);
    return size_t(length) < capacity ? length : -1;
}

inline int vsnprintf_s(char* dst, size_t capacity, size_t count, const char* format, va_list args) {
    const size_t room = count < capacity ? count + 1 : capacity;
    const int length = std::vsnprintf(dst, room, format, args);
    return size_t(length) < room ? length : -1;
}

template <class... Args>
int snprintf_s(char* dst, size_t capacity, size_t count, const char* format, Args... args) {
    return sprintf_s(dst, count < capacity ? count + 1 : capacity, format, args...);
}
