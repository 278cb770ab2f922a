// Stores from registers.
#pragma once

#include "access.h"
#include "shuffles.h"

namespace tilewright::reg {
namespace {

enum StorePattern { kInPlace, kFirst, kPack, kPack4, kZip };  // the high digit of a StoreDist

// An unaligned store keeps back the bytes after its last whole block. Here they go to UB at once,
// and it is noted that they are owed, which the next store or StoreUnAlignPost settles.
struct Owed {
    const PartialBlock* partial;
    Line* line;
    int64_t end;
    int bytes;
};
constexpr int kMaxOwed = 32;
Owed owed[kMaxOwed];
int owedCount;

// `next` is where the run goes on, or -1 if it ends well.
void Settle(const PartialBlock* partial, int64_t next) {
    for (Owed* each = owed; each < owed + owedCount; ++each) {
        if (each->partial != partial) continue;
        if (next >= 0 && next != each->end) {
            Complain(*each->line, kHeldBack, false, "dropped-bytes",
                     "end each run of unaligned stores with StoreUnAlignPost",
                     "the last %d bytes of StoreUnAlign stay in its UnalignReg, and never reach UB",
                     each->bytes);
        }
        *each = owed[--owedCount];
        return;
    }
}

void ReportHeldBackBytes() {
    while (owedCount) Settle(owed[0].partial, INT64_MAX);
}

void Append(Access& access, const Lanes& lanes, PartialBlock* partial, int64_t length) {
    if (length > lanes.Total()) {
        Complain(access.line, kLanes, true, "bad-argument", "store at most one register at a time",
                 "%s is asked for %lld bytes, and its register has %d", access.name,
                 (long long)length, lanes.Total());
        length = lanes.Total();
    }
    access.Store(access.start, lanes, 0, length);
    if (!partial || !length) return;
    Settle(partial, access.start);
    const int64_t end = access.start + length;
    if (end % kBlock && owedCount < kMaxOwed) {
        owed[owedCount++] = {partial, &access.line, end, int(end % kBlock)};
    }
}

// If what a mask leaves out reaches an output unwritten, the finding names the mask's maker.
void NoteSkipped(Access& access, const Predicate& mask, int pitch, int64_t length) {
    if (!mask.isSpent && mask.width <= pitch) return;
    Line& line = access.line;
    const int64_t end = access.start + length, last = buffers[line.buffer].end;
    if (access.start < 0 || access.start >= last) return;
    line.skipped.Add(access.start, end < last ? end : last);
    line.maskSite = mask.madeAt, line.maskWidth = mask.isSpent ? 0 : mask.width;
}

// One bit of every `step`.
Lanes PackedBits(const Lanes& bits, int step) {
    Lanes packed(1);
    for (int n = 0; n * step < kRegisterBytes; ++n) {
        packed.bytes[n / 8] |= bits.bytes[n * step] << n % 8, packed.flaws[n / 8] |= bits.flaws[n * step];
    }
    return packed;
}

}  // namespace

void Store(StoreDist dist, int size, Address address, Operand src, Operand second,
           const Predicate& mask, At at) {
    const int pattern = int(dist) >> 4, width = int(dist) & 15 ? int(dist) & 15 : size;
    Access access("StoreAlign", true, address, pattern == kFirst ? width : kBlock, src.registers, at);
    Lanes lanes = access.Read(src);
    if (pattern == kFirst) return access.Store(access.start, lanes, 0, width);
    if (pattern == kZip) {
        Lanes zipped[] = {Lanes(width), Lanes(width)};
        ZipLanes(false, zipped, lanes, access.Read(second));
        access.Store(access.start, zipped[0], 0, kRegisterBytes);
        return access.Store(access.start + kRegisterBytes, zipped[1], 0, kRegisterBytes);
    }
    const int count = lanes.Total() / width, pitch = kRegisterBytes / count;
    const int kept = pattern == kPack ? width / 2 : pattern == kPack4 ? 1 : width;  // of each lane
    for (int k = 1; kept < width && k < count; ++k) lanes.Take(k * kept, lanes, k * width, kept);
    NoteSkipped(access, mask, pitch, count * kept);
    if (IsFull(&mask, pitch)) return access.Store(access.start, lanes, 0, count * kept);
    const Lanes on = access.Read(mask);
    lanes.size = kept;
    for (int k = 0; k < count; ++k) {
        const int first = k;
        for (; k < count && on.bytes[k * pitch]; ++k) lanes.AddFlaw(k, on.flaws[k * pitch]);
        access.Store(access.start + first * kept, lanes, first * kept, (k - first) * kept);
    }
}

void StoreMask(MaskDist dist, const Predicate& mask, Address address, At at) {
    const int step = dist == MaskDist::DIST_NORM ? 1 : 2, length = kBlock / step;
    Access access("StoreAlign", true, address, length, const_cast<Register*>(&mask.bits), at);
    access.Store(access.start, PackedBits(access.Read(mask), step), 0, length);
}

void StoreAnywhere(Operand src, PartialBlock* partial, Address address, int64_t bytes, At at) {
    Access access("StoreUnAlign", true, address, 1, src.registers, at);
    Append(access, access.Read(src), partial, bytes);
}

void StoreSqueezed(Operand src, PartialBlock& partial, const void* base, At at) {
    StoreAnywhere(src, &partial, {base, core->squeezedBytes}, squeezed, at);
    core->squeezedBytes += squeezed;
}

void StoreMaskAnywhere(const Predicate& mask, int width, PartialBlock& partial, Address address, At at) {
    Access access("StoreUnAlign", true, address, 1, const_cast<Register*>(&mask.bits), at);
    Append(access, PackedBits(access.Read(mask), width), &partial, kBlock / width);
}

void FinishStores(PartialBlock& partial, At at) {
    RequireScope("StoreUnAlignPost", at);
    ++effort.stores;
    Settle(&partial, -1);
}

}  // namespace tilewright::reg
