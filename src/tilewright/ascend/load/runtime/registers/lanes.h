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

// memcpy and memset take longer to start than a register takes to move.
using Chunk = uint64_t __attribute__((vector_size(16), aligned(1)));
constexpr int kChunks = kRegisterBytes / sizeof(Chunk);

void CopyRegister(void* target, const void* source) {
#pragma GCC unroll 16
    for (int n = 0; n < kChunks; ++n) static_cast<Chunk*>(target)[n] = static_cast<const Chunk*>(source)[n];
}
void FillRegister(void* target, uint64_t word) {
#pragma GCC unroll 16
    for (int n = 0; n < kChunks; ++n) static_cast<Chunk*>(target)[n] = Chunk{word, word};
}

// All the bits that are set in any of the bytes.
uint8_t AnyOf(const uint8_t* bytes, int count) {
    Chunk chunks{};
    int n = 0;
    for (; n + 16 <= count; n += 16) chunks |= *reinterpret_cast<const Chunk*>(bytes + n);
    uint64_t any = chunks[0] | chunks[1];
    for (; n < count; ++n) any |= bytes[n];
    any |= any >> 32, any |= any >> 16;
    return any | any >> 8;
}

struct Lanes {
    int code, size, count;
    int pitch;  // between the lanes' bits in a mask
    alignas(16) uint8_t bytes[kMaxBytes], flaws[kMaxBytes];

    // All 0.
    explicit Lanes(int size, int total = kRegisterBytes, int code = 0)
        : code(code), size(size), count(total / size), pitch(kRegisterBytes / count) {
        for (int at = 0; at < total; at += kRegisterBytes) FillRegister(bytes + at, 0), FillRegister(flaws + at, 0);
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
        const auto move = [&](int known) {  // so that the compiler sees a constant length
            memmove(bytes + at, source.bytes + from, known), memmove(flaws + at, source.flaws + from, known);
        };
        length == 4 ? move(4) : length == 2 ? move(2) : length == 1 ? move(1) : move(length);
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

// Whether every lane is known to be on. No mask stands for all.
bool IsFull(const Predicate* mask, int pitch) { return !mask || (mask->fullFor && mask->fullFor <= pitch); }

bool IsClean(Operand operand) { return !operand.registers || operand.registers->isClean; }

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
                CopyRegister(lanes.bytes, source.bytes);
                if (!source.isClean) CopyRegister(lanes.flaws, source.flaws);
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
            target.history = history, target.isRunningTotal = false;
            target.isSet = true, target.isClean = !flaws;
            if (!(flaws & kUnwritten)) target.history.junkFrom = nullptr;
            if (!(flaws & ~kUnwritten)) target.history.faultFrom = nullptr;
            if (operand.count == 1) {
                CopyRegister(target.bytes, lanes.bytes), CopyRegister(target.flaws, lanes.flaws);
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
        mask.width = mask.fullFor = 0, mask.isSpent = false;
    }

    // Lanes that are off become 0, or keep what `dst` holds.
    void WriteMasked(Operand dst, Lanes& result, const Predicate* mask, bool merges = false) {
        if (!IsFull(mask, result.pitch)) {
            const Lanes on = Read(*mask), rest = merges ? Read(dst) : Lanes(dst);
            for (int lane = 0; lane < result.count; ++lane) {
                if (!on.bytes[lane * result.pitch]) result.TakeLane(lane, rest, lane);
                result.AddFlaw(lane, on.flaws[lane * result.pitch]);
            }
        }
        Write(dst, result);
    }

    // The short cut for the usual case, in which nothing has a flaw.
    const void* ReadClean(const Register& source) { return Follow(source.history), source.bytes; }
    void WriteClean(Register& target, const void* bytes) {
        CopyRegister(target.bytes, bytes);
        if (!target.isClean) FillRegister(target.flaws, 0);
        Follow(target.history);
        target.history = history, target.isSet = target.isClean = true, target.isRunningTotal = false;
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
