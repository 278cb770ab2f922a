// An instruction's view of its registers: their lanes in a row, each byte with its flaws.
//
// Kernels compute on lanes that they do not need all the time, so reading a flawed byte is no fault.
// The flaw travels with the value, and is reported only if it reaches a result.
#pragma once

#include "function.h"

namespace tilewright::reg {
namespace {

enum Flaw : uint8_t {
    kUnwritten = 1,
    kOvertaken = 2,  // loaded from where a store may not have arrived yet
    kWiped = 4,      // part of a running total that a mask has cleared
};

constexpr int kFloat = DTypeCode<float>(), kHalf = DTypeCode<Half>(), kBrain = DTypeCode<BFloat16>();
constexpr int kMaxBytes = 2 * kRegisterBytes;

bool IsReal(int code) { return code == kFloat || code == kHalf || code == kBrain; }
bool IsSigned(int code) {
    return code == DTypeCode<int8_t>() || code == DTypeCode<int16_t>() ||
           code == DTypeCode<int32_t>() || code == DTypeCode<int64_t>();
}
bool IsInteger(int code) { return code <= DTypeCode<bool>() && !IsReal(code) && code != DTypeCode<double>(); }

uint8_t AnyOf(const uint8_t* bytes, int count) {
    uint8_t any = 0;
    for (int n = 0; n < count; ++n) any |= bytes[n];
    return any;
}

struct Lanes {
    int code, size, count;
    int pitch;  // between the lanes' bits in a mask
    alignas(16) uint8_t bytes[kMaxBytes], flaws[kMaxBytes];

    // All 0.
    explicit Lanes(int size, int total = kRegisterBytes, int code = 0)
        : code(code), size(size), count(total / size), pitch(kRegisterBytes / count) {
        memset(bytes, 0, total), memset(flaws, 0, total);
    }
    explicit Lanes(Operand like) : Lanes(like.size, like.count * kRegisterBytes, like.code) {}

    int Total() const { return size * count; }
    uint8_t FlawOf(int lane) const { return AnyOf(flaws + lane * size, size); }
    void AddFlaw(int lane, uint8_t flaw) {
        for (int n = 0; flaw && n < size; ++n) flaws[lane * size + n] |= flaw;
    }

    // Widened by sign if the type has one.
    int64_t Integer(int lane) const {
        const int spare = 64 - 8 * size;
        return IsSigned(code) ? int64_t(Bits(lane) << spare) >> spare : Bits(lane);
    }
    uint64_t Bits(int lane) const {
        switch (size) {
            case 1: return bytes[lane];
            case 2: return As<uint16_t>()[lane];
            case 4: return As<uint32_t>()[lane];
            default: return As<uint64_t>()[lane];
        }
    }
    void Set(int lane, uint64_t bits) {
        switch (size) {
            case 1: bytes[lane] = bits; break;
            case 2: As<uint16_t>()[lane] = bits; break;
            case 4: As<uint32_t>()[lane] = bits; break;
            default: As<uint64_t>()[lane] = bits;
        }
    }
    template <class T> T* As() const { return reinterpret_cast<T*>(const_cast<uint8_t*>(bytes)); }

    void Take(int at, const Lanes& source, int from, int length) {
        for (int n = 0; n < length; ++n) {
            bytes[at + n] = source.bytes[from + n], flaws[at + n] = source.flaws[from + n];
        }
    }
    void TakeLane(int lane, const Lanes& source, int from) {
        Take(lane * size, source, from * size, size);
    }
    void Clear(int lane) {
        for (int n = lane * size; n < (lane + 1) * size; ++n) bytes[n] = flaws[n] = 0;
    }

    // Each lane that is flawed in `source` is flawed here, in all its bytes.
    void Inherit(const Lanes& source) {
        if (!AnyOf(source.flaws, source.Total())) return;
        for (int lane = 0; lane < count; ++lane) AddFlaw(lane, source.FlawOf(lane));
    }
};

// Whether every lane is on for certain, which is the usual case.
bool IsFull(const Lanes& mask, int pitch) {
    const uint64_t wanted = ~uint64_t(0) / (~uint64_t(0) >> (64 - 8 * pitch));
    uint64_t all = wanted;
    for (int word = 0; word < kRegisterBytes / 8; ++word) all &= mask.As<uint64_t>()[word];
    return all == wanted && !AnyOf(mask.flaws, kRegisterBytes);
}

// One instruction. It gathers the history of what it reads, and gives that to what it writes.
struct Step {
    const char* name;
    Site site;
    History history;

    Step(const char* name, Site site) : name(name), site(site) { RequireScope(name, site); }

    Line& Here() const { return LineOf(name, site); }

    void Follow(const History& other) {
        if (other.afterLoad > history.afterLoad) history.afterLoad = other.afterLoad;
        if (other.afterStore > history.afterStore) history.afterStore = other.afterStore;
    }

    Lanes Read(Operand operand) {
        Lanes lanes(operand);
        for (int half = 0; half < operand.count; ++half) {
            const Register& source = operand.registers[half];
            Follow(source.history);
            // A reduction that has mixed junk in is the likeliest cause, so it wins.
            Line* junk = source.isSet ? source.history.junkFrom : &Here();
            if (junk && (!history.junkFrom || junk->junkFrom)) history.junkFrom = junk;
            if (!history.faultFrom) history.faultFrom = source.history.faultFrom;
            if (!source.isSet) {
                memset(lanes.bytes, 0xFF, lanes.Total());
                memset(lanes.flaws, kUnwritten, lanes.Total());
                break;
            }
            if (operand.count == 1) {
                memcpy(lanes.bytes, source.bytes, kRegisterBytes);
                memcpy(lanes.flaws, source.flaws, kRegisterBytes);
                break;
            }
            for (int n = 0; n < kRegisterBytes; ++n) {
                const int at = InPair(n, half, operand.size);
                lanes.bytes[at] = source.bytes[n], lanes.flaws[at] = source.flaws[n];
            }
        }
        return lanes;
    }

    void Write(Operand operand, const Lanes& lanes) {
        const uint8_t flaws = AnyOf(lanes.flaws, operand.count * kRegisterBytes);
        for (int half = 0; half < operand.count; ++half) {
            Register& target = operand.registers[half];
            Follow(target.history);
            target.history = history, target.isSet = true, target.isRunningTotal = false;
            if (!(flaws & kUnwritten)) target.history.junkFrom = nullptr;
            if (!(flaws & ~kUnwritten)) target.history.faultFrom = nullptr;
            if (operand.count == 1) {
                memcpy(target.bytes, lanes.bytes, kRegisterBytes);
                memcpy(target.flaws, lanes.flaws, kRegisterBytes);
                break;
            }
            for (int n = 0; n < kRegisterBytes; ++n) {
                const int at = InPair(n, half, operand.size);
                target.bytes[n] = lanes.bytes[at], target.flaws[n] = lanes.flaws[at];
            }
        }
    }

    Lanes Read(const Predicate& mask) { return Read(BitsOf(mask)); }
    void Write(Predicate& mask, const Lanes& bits) {
        Write(BitsOf(mask), bits);
        mask.width = 0, mask.isSpent = false;
    }

    // Lanes that are off become 0, or keep what `dst` holds.
    void WriteMasked(Operand dst, Lanes& result, const Predicate* mask, bool merges = false) {
        if (mask) {
            const Lanes on = Read(*mask);
            if (!IsFull(on, result.pitch)) {
                const Lanes rest = merges ? Read(dst) : Lanes(dst);
                for (int lane = 0; lane < result.count; ++lane) {
                    if (!on.bytes[lane * result.pitch]) result.TakeLane(lane, rest, lane);
                    result.AddFlaw(lane, on.flaws[lane * result.pitch]);
                }
            }
        }
        Write(dst, result);
    }

    void RefuseType(const char* what) const {
        Complain(Here(), kTypes, false, "bad-argument", "Cast the registers to a type that it takes",
                 "the register call %s does not take %s", name, what);
    }

private:
    // Where byte `n` of one register of a pair lies, once the halves of its lanes are joined.
    static int InPair(int n, int half, int size) {
        const int part = size / 2;
        return n / part * size + half * part + n % part;
    }

    static Operand BitsOf(const Predicate& mask) {
        Operand bits;
        bits.registers = const_cast<Register*>(&mask.bits);
        bits.code = DTypeCode<uint8_t>(), bits.size = bits.count = 1;
        return bits;
    }
};

}  // namespace
}  // namespace tilewright::reg
