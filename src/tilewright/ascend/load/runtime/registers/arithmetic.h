// Instructions that work lane by lane. Floats of 16 bits compute as floats, and are rounded once.
#pragma once

#include "formats.h"

namespace tilewright::reg {
namespace {

// NaN wins, and +0 is above -0.
float Greater(float a, float b) {
    if (a == b) return __builtin_signbit(a) ? b : a;
    return a > b || a != a ? a : b;
}
float Lesser(float a, float b) { return -Greater(-a, -b); }

bool IsBitwise(Op op) { return (op >= Op::And && op <= Op::Not) || op == Op::Move; }
bool IsSlow(Op op) { return op == Op::Div || (op >= Op::ExpSub && op <= Op::Sqrt); }

constexpr int kFloats = kRegisterBytes / sizeof(float);

void Flush(float* values, float least) {
    for (int n = 0; n < kFloats; ++n) {
        const uint32_t kept = __builtin_fabsf(values[n]) < least ? 0x80000000 : ~0u;
        reinterpret_cast<uint32_t*>(values)[n] &= kept;
    }
}

// The sum is rounded to odd, so that rounding it again gives what one rounding would.
double MultiplyAdd(double a, double b, double c) {
    const double product = a * b, sum = product + c, part = sum - product;
    const double error = (product - (sum - part)) + (c - part);
    if (error == 0 || error != error || ToBits(sum) & 1) return sum;
    return FromBits<double>(ToBits(sum) + ((error > 0) == (sum > 0) ? 1 : -1));
}

bool ReadsDst(Op op) { return op == Op::MulAddDst || op == Op::MulDstAdd; }

// 64 floats of `x` become the results. False for an operation that floats do not have.
bool ComputeFloats(Op op, float* __restrict x, float* __restrict y, float least, Options options) {
    const bool flushes = IsSlow(op) && !options.keepsSubnormals;
    if (flushes) Flush(x, least), Flush(y, least);
#define TILEWRIGHT_EACH(op, value)                      \
    case Op::op:                                        \
        for (int n = 0; n < kFloats; ++n) x[n] = value; \
        break;
    switch (op) {
        TILEWRIGHT_EACH(Add, x[n] + y[n])
        TILEWRIGHT_EACH(Sub, x[n] - y[n])
        TILEWRIGHT_EACH(Mul, x[n] * y[n])
        TILEWRIGHT_EACH(Div, x[n] / y[n])
        TILEWRIGHT_EACH(Max, Greater(x[n], y[n]))
        TILEWRIGHT_EACH(Min, Lesser(x[n], y[n]))
        TILEWRIGHT_EACH(Abs, __builtin_fabsf(x[n]))
        TILEWRIGHT_EACH(Neg, -x[n])
        TILEWRIGHT_EACH(Relu, Greater(x[n], 0))
        TILEWRIGHT_EACH(Prelu, x[n] > 0 ? x[n] : x[n] * y[n])
        TILEWRIGHT_EACH(AbsSub, __builtin_fabsf(x[n] - y[n]))
        TILEWRIGHT_EACH(ExpSub, __builtin_expf(x[n] - y[n]))
        TILEWRIGHT_EACH(Exp, __builtin_expf(x[n]))
        TILEWRIGHT_EACH(Ln, __builtin_logf(x[n]))
        TILEWRIGHT_EACH(Log2, __builtin_log2f(x[n]))
        TILEWRIGHT_EACH(Log10, __builtin_log10f(x[n]))
        TILEWRIGHT_EACH(Sqrt, __builtin_sqrtf(x[n]))
        TILEWRIGHT_EACH(Truncate, ToWhole(x[n], options.rounding))
        default: return false;
    }
#undef TILEWRIGHT_EACH
    if (flushes) Flush(x, least);
    return true;
}

bool ComputeReals(Op op, Lanes& result, Reals x, Reals y, const Lanes& old, Options options) {
    if (ReadsDst(op)) {
        const Reals d(old);
        const float *factor = op == Op::MulAddDst ? y.at : d.at, *addend = op == Op::MulAddDst ? d.at : y.at;
        for (int n = 0; n < result.count; ++n) SetReal(result, n, MultiplyAdd(x.at[n], factor[n], addend[n]));
        return true;
    }
    const float least = result.code == kHalf ? 0x1p-14f : 0x1p-126f;
    for (int first = 0; first < result.count; first += kFloats) {
        if (!ComputeFloats(op, x.at + first, y.at + first, least, options)) return false;
    }
    for (int n = 0; n < result.count; ++n) SetReal(result, n, x.at[n]);
    return !(result.code == kBrain && IsSlow(op));
}

// The two sources of an instruction on floats that have no flaw, which is most of a kernel's work.
struct CleanFloats {
    alignas(16) float x[kFloats], y[kFloats];

    static bool Suit(Operand a, Operand b, const Predicate* mask) {
        return a.code == kFloat && IsClean(a) && IsClean(b) && IsFull(mask, sizeof(float));
    }
    CleanFloats(Step& step, Operand a, Operand b, Number scalar) {
        CopyRegister(x, step.ReadClean(*a.registers));
        if (b.registers) CopyRegister(y, step.ReadClean(*b.registers));
        else FillRegister(y, Repeated(ToBits(scalar.isReal ? float(scalar.real) : float(scalar.integer)), 4));
    }
};

int64_t Clamped(__int128 value, int code, int size) {
    const int bits = 8 * size - IsSigned(code);
    const __int128 most = (__int128(1) << bits) - 1, least = IsSigned(code) ? -most - 1 : 0;
    return value > most ? most : value < least ? least : value;
}

// 128 bits hold a signed or an unsigned lane of any width.
__int128 Whole(const Lanes& lanes, int lane) {
    return IsSigned(lanes.code) ? __int128(lanes.Integer(lane)) : __int128(lanes.Bits(lane));
}

bool ComputeIntegers(Op op, Lanes& result, const Lanes& a, const Lanes& b, const Lanes& old) {
    const bool saturates = core->saturatesIntegers && op <= Op::Mul;
    for (int n = 0; n < result.count; ++n) {
        const __int128 x = Whole(a, n), y = Whole(b, n);
        const bool shiftsOut = y < 0 || y >= 8 * result.size;
        __int128 z;
        switch (op) {
            case Op::Add: z = x + y; break;
            case Op::Sub: z = x - y; break;
            case Op::Mul: z = x * y; break;
            case Op::Div: z = y ? x / y : -1; break;
            case Op::Max: z = x > y ? x : y; break;
            case Op::Min: z = x < y ? x : y; break;
            case Op::Abs: z = x < 0 ? -x : x; break;
            case Op::Neg: z = -x; break;
            case Op::Relu: z = x < 0 ? 0 : x; break;
            case Op::AbsSub: z = x < y ? y - x : x - y; break;
            case Op::ShiftLeft: z = shiftsOut ? 0 : x << y; break;
            case Op::ShiftRight: z = x >> (shiftsOut ? 64 : int(y)); break;
            case Op::MulAddDst: z = Whole(old, n) + x * y; break;
            case Op::MulDstAdd: z = Whole(old, n) * x + y; break;
            default: return false;
        }
        result.Set(n, saturates ? Clamped(z, result.code, result.size) : z);
    }
    return true;
}

// Flaws stay in their own bytes, and And clears them with a byte that is known to be 0.
void ComputeBits(Op op, Lanes& result, const Lanes& a, const Lanes& b) {
    for (int n = 0; n < result.Total(); ++n) {
        const uint8_t x = a.bytes[n], y = b.bytes[n];
        result.bytes[n] = op == Op::And ? x & y : op == Op::Or ? x | y : op == Op::Xor ? x ^ y
                          : op == Op::Not ? ~x : x;
        const bool isCleared = op == Op::And && (!(x | a.flaws[n]) || !(y | b.flaws[n]));
        result.flaws[n] = isCleared ? 0 : a.flaws[n] | b.flaws[n];
    }
}

int CyclesOf(Op op, Operand dst) {
    if (IsSlow(op)) return dst.size == 2 ? 8 : 4;
    const bool isArithmetic = op <= Op::Mul || ReadsDst(op);
    const int cycles = op == Op::Truncate || (isArithmetic && !IsReal(dst.code)) ? 2 : 1;
    return cycles * dst.count;
}

// `total += x` under a tail mask clears the other lanes' totals. That shows when they are reduced.
void NoteWipedTotals(Step& step, Operand dst, const Lanes& before, const Predicate& mask) {
    Register& total = dst.registers[0];
    for (int lane = 0; lane < before.count; ++lane) {
        if (mask.bits.bytes[lane * before.pitch] || !before.Bits(lane)) continue;
        total.flaws[lane * before.pitch] |= kWiped;
        total.history.faultFrom = &step.Here(), total.isClean = false;
    }
}

// `mode` is a CMPMODE: LT, GT, EQ, LE, GE or NE. Without branches, a loop over it is vectorised.
template <class T> bool Holds(int mode, T a, T b) {
    const bool ifLess = mode == 0 || mode == 3, ifGreater = mode == 1 || mode == 4;
    const bool ifEqual = mode >= 2 && mode <= 4;
    return ((a < b) & ifLess) | ((a > b) & ifGreater) | ((a == b) & ifEqual) | ((a != b) & (mode == 5));
}

}  // namespace

void Compute(const char* name, Op op, Operand dst, Operand a, Operand b, Number scalar,
             const Predicate* mask, Options options, Site site) {
    Step step(name, site);
    effort.paired += CyclesOf(op, dst);
    const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
    if (a.code != dst.code || (b.registers && (shifts ? b.size != a.size : b.code != a.code))) {
        return step.RefuseType("registers of different types");
    }
    const bool accumulates = (op == Op::Add || op == Op::Max || op == Op::Min) && b.registers &&
                             (dst.registers == a.registers || dst.registers == b.registers);
    if (CleanFloats::Suit(a, b, mask)) {
        if (CleanFloats floats(step, a, b, scalar); ComputeFloats(op, floats.x, floats.y, 0x1p-126f, options)) {
            step.WriteClean(*dst.registers, floats.x);
            dst.registers->isRunningTotal = accumulates;
            return;
        }
    }
    const Lanes x = step.Read(a), y = b.registers ? step.Read(b) : Filled(a, scalar);
    const Lanes old = ReadsDst(op) ? step.Read(dst) : Lanes(1);
    Lanes result(dst);
    if (IsBitwise(op)) {
        ComputeBits(op, result, x, y);
    } else {
        const bool isKnown = IsReal(dst.code)
                                 ? ComputeReals(op, result, Reals(x), Reals(y), old, options)
                                 : IsInteger(dst.code) && ComputeIntegers(op, result, x, y, old);
        if (!isKnown) step.RefuseType("lanes of this type");
        result.Inherit(x), result.Inherit(y), result.Inherit(old);
    }
    const bool mayWipe = accumulates && dst.registers->isRunningTotal && !options.merges;
    step.WriteMasked(dst, result, mask, options.merges);
    if (mayWipe && mask->width) NoteWipedTotals(step, dst, dst.registers == a.registers ? x : y, *mask);
    dst.registers->isRunningTotal = accumulates;
}

void Compare(int mode, Predicate& dst, Operand a, Operand b, Number scalar, const Predicate& mask,
             Site site) {
    Step step("Compare", site);
    effort.paired += a.count;
    if (CleanFloats::Suit(a, b, &mask)) {
        const CleanFloats floats(step, a, b, scalar);
        uint32_t answers[kFloats];
        for (int n = 0; n < kFloats; ++n) answers[n] = Holds(mode, floats.x[n], floats.y[n]);
        step.WriteClean(dst.bits, answers);
        dst.width = dst.fullFor = 0, dst.isSpent = false;
        return;
    }
    Lanes x = step.Read(a), bits(1);
    const Lanes y = b.registers ? step.Read(b) : Filled(a, scalar), on = step.Read(mask);
    if (IsReal(a.code)) {
        const Reals p(x), q(y);
        for (int n = 0; n < x.count; ++n) bits.bytes[n * x.pitch] = Holds(mode, p.at[n], q.at[n]);
    } else {
        for (int n = 0; n < x.count; ++n) bits.bytes[n * x.pitch] = Holds(mode, Whole(x, n), Whole(y, n));
    }
    x.Inherit(y);
    const bool hasFlaws = AnyOf(x.flaws, x.Total());
    for (int n = 0, at = 0; n < x.count; ++n, at += x.pitch) {
        bits.bytes[at] &= on.bytes[at];
        bits.flaws[at] = on.flaws[at] | (hasFlaws && on.bytes[at] ? x.FlawOf(n) : 0);
    }
    step.Write(dst, bits);
}

void Select(Operand dst, Operand a, Operand b, const Predicate& mask, Site site) {
    Step step("Select", site);
    effort.paired += dst.count;
    if (CleanFloats::Suit(a, b, nullptr) && mask.bits.isClean) {
        CleanFloats floats(step, a, b, {});
        uint32_t on[kFloats];
        CopyRegister(on, step.ReadClean(mask.bits));
        for (int n = 0; n < kFloats; ++n) floats.x[n] = on[n] & 1 ? floats.x[n] : floats.y[n];
        return step.WriteClean(*dst.registers, floats.x);
    }
    const Lanes x = step.Read(a), y = step.Read(b), on = step.Read(mask);
    Lanes result(dst);
    const Lanes* const sources[] = {&y, &x};
    for (int lane = 0; lane < result.count; ++lane) {
        result.TakeLane(lane, *sources[on.bytes[lane * result.pitch] & 1], lane);
        result.AddFlaw(lane, on.flaws[lane * result.pitch]);
    }
    step.Write(dst, result);
}

// A subtraction carries when it does not borrow.
void Carry(bool subtracts, Predicate& carry, Operand dst, Operand a, Operand b,
           const Predicate* carried, const Predicate& mask, Site site) {
    Step step(subtracts ? "SubC" : "AddC", site);
    effort.paired += 2;
    const Lanes x = step.Read(a), y = step.Read(b), on = step.Read(mask);
    const Lanes before = carried ? step.Read(*carried) : Lanes(1);
    Lanes result(dst), bits(1);
    result.Inherit(x), result.Inherit(y);
    for (int lane = 0, at = 0; lane < result.count; ++lane, at += result.pitch) {
        const uint32_t second = subtracts ? ~y.Bits(lane) : y.Bits(lane);
        const uint64_t sum = x.Bits(lane) + second + (carried ? before.bytes[at] : subtracts);
        result.Set(lane, sum), result.AddFlaw(lane, before.flaws[at]);
        if (on.bytes[at]) bits.bytes[at] = sum >> 32, bits.flaws[at] = result.FlawOf(lane);
    }
    step.WriteMasked(dst, result, &mask);
    step.Write(carry, bits);
}

void MultiplyWide(Operand low, Operand high, Operand a, Operand b, const Predicate& mask, Site site) {
    Step step("Mull", site);
    effort.paired += 2;
    const Lanes x = step.Read(a), y = step.Read(b);
    for (int half = 0; half < 2; ++half) {
        Lanes result(low);
        for (int n = 0; n < result.count; ++n) {
            result.Set(n, Whole(x, n) * Whole(y, n) >> half * 8 * result.size);
        }
        result.Inherit(x), result.Inherit(y);
        step.WriteMasked(half ? high : low, result, &mask);
    }
}

}  // namespace tilewright::reg
