// The channel to Python. Native code sends lines of text, such as
//     Add 0:57 Local:2,0,0 Local:0,512,0 Local:1,1024,0 Number:3,128
// which hold a name, a file and line, and tagged lists of integers. Python answers in 64-bit words.
#pragma once

#include <initializer_list>

#include "numbers.h"

namespace tilewright {

// A place in the source. As a default argument, Site() is the file and line of the call.
struct Site {
    const char* file;
    int line;
    explicit constexpr Site(const char* f = __builtin_FILE(), int l = __builtin_LINE())
        : file(f), line(l) {}

    // Python looks this return address up. Code is linked at low addresses, so it fits in `line`.
    static Site OfCode(const void* address) { return Site("<code>", int(intptr_t(address))); }
};

// Writes one line: Begin, a Token or Bytes for each operand, and End. Each kind of operand has an
// overload of Put that does that for it.
struct Wire {
    void Begin(const char* name, Site site) const;
    void Token(const char* tag, std::initializer_list<int64_t> values) const;
    void Bytes(const void* data, size_t size) const;
    void End() const;
};

void Receive(void* data, size_t size);  // first sends what is buffered

inline int64_t ReceiveWord() {
    int64_t word;
    Receive(&word, sizeof word);
    return word;
}

// Ends the run: the code has reached `what`, which Tilewright does not have.
[[noreturn]] void Missing(const char* what);

template <class T, std::enable_if_t<kIsNumber<T>, int> = 0> void Put(Wire wire, const T& value) {
    wire.Token("Number", {DTypeCode<T>(), ToBits(value)});
}

inline void Put(Wire wire, const char* text) { wire.Bytes(text, __builtin_strlen(text)); }

template <class T> struct DType {};
template <class T> void Put(Wire wire, DType<T>) { wire.Token("DType", {DTypeCode<T>()}); }

template <class... Args> void Send(const char* name, Site site, const Args&... args) {
    const Wire wire;
    wire.Begin(name, site);
    (Put(wire, args), ...);
    wire.End();
}

// The simulated chip, as host code may ask about it.
struct Chip {
    int64_t vectorCores, ubBytes, l2Bytes, systemWorkspaceBytes, socVersion;
};
const Chip& TheChip();

}  // namespace tilewright
