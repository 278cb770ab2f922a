// Scalar accesses to UB and GM. They happen here, at native speed, in memory that Python shares.
//
// Between two calls of the API, a core's clocks stand still, so the order of its scalar accesses
// does not matter to the sanitizer. They are gathered into footprints, one for each line, buffer and
// kind of access, and sent before the next message. An access first waits for Python if a call
// that it has yet to carry out names the same memory.
#pragma once

#include <cstdlib>

#include "process.h"
#include "tilewright/kernel/tensors.h"

namespace tilewright {
namespace {

// As in load/footprints.py.
enum Kind { kWrites = 1, kJunk = 2, kGlobal = 4, kRaw = 8, kUncached = 16, kNumbered = 32 };
enum ThreadKind { kThread = 64, kAtomic = 128, kUnchanged = 256 };

// A raw access has no Site, but the address of its code and that of the call around it.
struct Source {
    const void* fileOrCode;
    intptr_t lineOrCaller;
};

struct Footprint {
    Source source;
    int64_t owner;  // a buffer's number; in GM, a tensor's number or else an address
    int kind, align;
    int64_t times, runCount;
    uint64_t before[2];  // the bytes and shadow that the first write to GM has replaced
    int64_t runs[2048][2];
};

constexpr int kMaxFootprints = 32, kPendingSlots = 1024;
constexpr int64_t kAccessesPerTurn = 1 << 18, kCacheLine = 64;

Footprint footprints[kMaxFootprints];
int footprintCount, lastFootprint;
int64_t accessCount;
// Memory is pending while `answers` is what it was when a call named it.
int64_t ubPendingAt = -1, gmPendingAt[kPendingSlots];

void SendFootprints() {
    const int count = footprintCount;
    footprintCount = 0;
    for (const Footprint* f = footprints; f < footprints + count; ++f) {
        const bool isRaw = f->kind & kRaw;
        const Wire wire;
        wire.Begin("Footprint", isRaw ? Site()
                                      : Site(static_cast<const char*>(f->source.fileOrCode),
                                             f->source.lineOrCaller));
        wire.Token("Of", {f->owner, f->kind, f->align, f->times, int64_t(f->before[0]),
                          int64_t(f->before[1]), intptr_t(f->source.fileOrCode),
                          f->source.lineOrCaller});
        wire.Bytes(f->runs, f->runCount * sizeof f->runs[0]);
        wire.End();
    }
}

constexpr uint32_t kNotShared = 1u << 31;  // Python still has the tensor's bytes to itself

uint32_t TensorEntry(const void* address) {
    const uint64_t offset = static_cast<const char*>(address) - gm.base;
    return offset < uint64_t(gm.ubStart) ? gm.tensorNumbers[offset / gm.granule] : 0;
}

// Which tensor's surroundings an address lies in, or 0.
uint32_t TensorNumber(const void* address) { return TensorEntry(address) & ~kNotShared; }

void EnsureShared(const void* address) {
    if (!(TensorEntry(address) & kNotShared)) return;
    Send("Share", Site(), TensorNumber(address));
    ReceiveWord();
}

uint64_t Bits(const char* bytes, size_t size) {
    uint64_t bits = 0;
    for (size_t n = 0; n < size && n < sizeof bits; ++n) bits |= uint64_t(uint8_t(bytes[n])) << 8 * n;
    return bits;
}

void Fill(char* bytes, size_t size, char value) {
    for (size_t n = 0; n < size; ++n) bytes[n] = value;
}

// `data` is null if the access leaves the shared memory, and is not made.
void Record(Source source, int64_t owner, int kind, int64_t start, int64_t size, int align,
            const char* data) {
    const auto matches = [&](const Footprint& f) {
        return f.source.lineOrCaller == source.lineOrCaller && f.owner == owner && f.kind == kind &&
               f.source.fileOrCode == source.fileOrCode && f.align == align;
    };
    int index = lastFootprint;
    if (index >= footprintCount || !matches(footprints[index])) {
        for (index = 0; index < footprintCount && !matches(footprints[index]);) ++index;
    }
    if (index < footprintCount) {
        Footprint& f = footprints[lastFootprint = index];
        int64_t* last = f.runs[f.runCount - 1];
        if (start <= last[1] && last[0] <= start + size) {
            if (start < last[0]) last[0] = start;
            if (start + size > last[1]) last[1] = start + size;
            ++f.times;
            return;
        }
        if (f.runCount < int64_t(std::extent_v<decltype(f.runs)>)) {
            last[2] = start, last[3] = start + size;
            ++f.runCount, ++f.times;
            return;
        }
    }
    if (index < footprintCount || footprintCount == kMaxFootprints) SendFootprints();
    Footprint& f = footprints[lastFootprint = footprintCount++];
    f.source = source, f.owner = owner, f.kind = kind, f.align = align;
    f.times = f.runCount = 1;
    f.runs[0][0] = start, f.runs[0][1] = start + size;
    const bool mayBeFlag = data && (kind & kGlobal) && (kind & kWrites);
    f.before[0] = mayBeFlag ? Bits(data, size) : 0;
    f.before[1] = mayBeFlag ? Bits(data + gm.bytes, size) : 0;
}

// Python ends the run when it sees the footprint.
[[noreturn]] void RecordStray(Source source, int64_t owner, int kind, int64_t start, int64_t size) {
    Record(source, owner, kind, start, size, 1, nullptr);
    HandOver();
    abort();
}

// An integer that has some written bits is a mask, whose other bits the kernel can clear.
bool IsJunk(const char* shadow, size_t size, bool isFloat) {
    if (isFloat) return Bits(shadow, size) != 0;
    for (size_t n = 0; n < size; ++n) {
        if (shadow[n] != char(0xFF)) return false;
    }
    return true;
}

// Checks an access that is about to be made at `data`, and updates the shadow.
void Touch(Source source, int64_t owner, int kind, char* data, int64_t start, int64_t size,
           int align, bool isFloat) {
    if (!(kind & kWrites) && IsJunk(data + gm.bytes, size, isFloat)) {
        kind |= kJunk;
        core->hasReadJunk = true;
    }
    // Python checks the start of a footprint, so one that is misaligned stands alone.
    if (start & (align - 1)) SendFootprints();
    Record(source, owner, kind, start, size, align, data);
    if (start & (align - 1)) HandOver();
    if (kind & kWrites) Fill(data + gm.bytes, size, kind & kJunk ? 0xFF : 0);
}

// A loop of scalar accesses may be a poll, so now and then the other cores get a turn.
bool IsTurnOver() { return ++accessCount % kAccessesPerTurn == 0; }

char* TouchLocal(Source source, int64_t buffer, int kind, int64_t start, int64_t size, int align,
                 bool isFloat = false) {
    if (IsTurnOver() || ubPendingAt == answers) HandOver();
    if (start < 0 || start + size > gm.ubStride || buffer == Place::kNoBuffer) {
        RecordStray(source, buffer, kind, start, size);
    }
    Touch(source, buffer, kind, core->ub + start, start, size, align, isFloat);
    return core->ub + start;
}

char* TouchGlobal(Source source, const void* origin, int kind, char* data, int64_t size, int align,
                  bool isFloat = false) {
    const uint32_t number = TensorNumber(data), blamed = TensorNumber(origin);
    kind |= kGlobal;
    if (!number || (blamed && blamed != number) || TensorNumber(data + size - 1) != number) {
        RecordStray(source, intptr_t(origin), kind, intptr_t(data), size);
    }
    EnsureShared(data);
    if (IsTurnOver() || gmPendingAt[number % kPendingSlots] == answers) HandOver();
    // Another core has stored what may be a flag. Python decides whether this access sees it.
    const uint16_t writer = gm.flagWriters[(data - gm.base) / kCacheLine];
    if (writer && writer != core->index + 1) {
        const bool isCode = kind & kRaw;
        Send("Probe", isCode ? Site() : Site(static_cast<const char*>(source.fileOrCode),
                                             source.lineOrCaller),
             intptr_t(data), kind & kWrites || size > 8 ? 0 : size,
             isCode ? intptr_t(source.fileOrCode) : 0, source.lineOrCaller);
        AwaitTurn();
    }
    Touch(source, number, kind | kNumbered, data, intptr_t(data), size, align, isFloat);
    return data;
}

void TouchRaw(const void* address, size_t size, int kind, int align, Source source) {
    char* data = static_cast<char*>(const_cast<void*>(address));
    if (!core) {  // host code is not checked, but what it writes is written
        if (kind & kWrites) Fill(data + gm.bytes, size, 0);
    } else if (isWritingMessage || size == 0) {
        return;
    } else if (data < gm.base + gm.ubStart - gm.granule) {
        TouchGlobal(source, data, kind | kRaw, data, size, align);
    } else {
        TouchLocal(source, Place::kByAddress, kind | kRaw, data - core->ub, size, align);
    }
}

bool IsFloat(int code) {
    return code == DTypeCode<float>() || code == DTypeCode<Half>() ||
           code == DTypeCode<BFloat16>() || code == DTypeCode<double>();
}

int64_t Move(char* data, const ScalarMove& access) {
    if (!access.writes) return Bits(data, access.size);
    for (int n = 0; n < access.size; ++n) data[n] = access.bits >> 8 * n;
    return 0;
}

// Fresh memory is NaN, which scalar arithmetic keeps: that is how its trail is followed.
int KindOf(const ScalarMove& access) {
    return access.writes ? kWrites | (access.isNan && core->hasReadJunk ? kJunk : 0) : 0;
}

}  // namespace

int64_t AccessLocal(const Place& place, int64_t index, const ScalarMove& access, Site site) {
    const int64_t start = place.address + index * access.size;
    return Move(TouchLocal({site.file, site.line}, place.buffer, KindOf(access), start, access.size,
                           access.size, IsFloat(access.code)),
                access);
}

int64_t AccessGlobal(const void* origin, int64_t index, const ScalarMove& access, bool isCached,
                     Site site) {
    char* data = static_cast<char*>(const_cast<void*>(origin)) + index * access.size;
    const int kind = KindOf(access) | (isCached ? 0 : kUncached);
    return Move(TouchGlobal({site.file, site.line}, origin, kind, data, access.size, access.size,
                            IsFloat(access.code)),
                access);
}

void MarkUbPending() { ubPendingAt = answers; }

void MarkGmPending(const void* address) {
    gmPendingAt[TensorNumber(address) % kPendingSlots] = ubPendingAt = answers;
}

}  // namespace tilewright
