// Loads into registers, and the moves that go either way.
#pragma once

#include "access.h"

namespace tilewright::reg {
namespace {

// The high digit of a LoadDist.
enum LoadPattern { kWhole, kBroadcast, kTwice, kEveryOther, kUnpack, kUnpack4, kToBlocks, kBlocks, kUnzip };

bool IsAnyOn(const Lanes& mask, int block) { return AnyOf(mask.bytes + block * kBlock, kBlock); }

}  // namespace

void Load(LoadDist dist, Operand dst, Operand second, Address address, At at) {
    const int pattern = int(dist) >> 4, width = int(dist) & 15, count = kRegisterBytes / width;
    const int lengths[] = {kRegisterBytes * dst.count, width, 128, 512, 128, 64, 8 * width, kBlock, 512};
    const int length = lengths[pattern];
    Access access("LoadAlign", false, address, length < kBlock ? length : kBlock, dst.registers, at);
    Lanes memory(width, length < kRegisterBytes ? kRegisterBytes : length);
    access.Load(access.start, memory, 0, length);
    if (pattern == kWhole) return access.Write(dst, memory);
    Lanes result(width, kRegisterBytes * dst.count);
    for (int k = 0; k < count; ++k) {
        switch (pattern) {
            case kBroadcast: result.TakeLane(k, memory, 0); break;
            case kTwice: result.TakeLane(k, memory, k / 2); break;
            case kUnpack: if (k % 2 == 0) result.TakeLane(k, memory, k / 2); break;
            case kUnpack4: if (k % 4 == 0) result.TakeLane(k, memory, k / 4); break;
            case kToBlocks: result.TakeLane(k, memory, k * width / kBlock); break;
            case kBlocks: result.TakeLane(k, memory, k % kBlock); break;
            default: result.TakeLane(k, memory, 2 * k);
        }
    }
    access.Write(dst, result);
    if (!second.registers) return;
    for (int k = 0; k < count; ++k) result.TakeLane(k, memory, 2 * k + 1);
    access.Write(second, result);
}

void LoadMask(MaskDist dist, Predicate& mask, Address address, At at) {
    const int length = dist == MaskDist::DIST_US ? 16 : dist == MaskDist::DIST_DS ? 64 : 32;
    Access access("LoadAlign", false, address, length < kBlock ? length : kBlock, &mask.bits, at);
    Lanes memory(1), bits(1);
    access.Load(access.start, memory, 0, length);
    for (int n = 0; n < kRegisterBytes; ++n) {
        const int bit = n * length / kBlock;
        bits.bytes[n] = memory.bytes[bit / 8] >> bit % 8 & 1, bits.flaws[n] = memory.flaws[bit / 8];
        // UB knows of each bit whether it is written, as a Compare may fill a part of a byte.
        const int64_t byte = access.start + bit / 8;
        const bool isInside = byte >= buffers[access.line.buffer].start && byte < buffers[access.line.buffer].end;
        if (isInside && !(core->ub[gm.bytes + byte] >> bit % 8 & 1)) bits.flaws[n] &= ~kUnwritten;
    }
    access.Write(mask, bits);
}

void Prime(PartialBlock& partial, Address address) {
    ++effort.loads;
    partial.primed[0] = partial.primed[1] = (UbAddress(uint64_t(address.base)) + address.offset) / kBlock;
}

void LoadAnywhere(Operand dst, PartialBlock* partial, Address address, int64_t step, At at) {
    Access access("LoadUnAlign", false, address, 1, dst.registers, at);
    Lanes result(dst);
    const int64_t start = access.start, block = start / kBlock;
    access.Load(start, result, 0, result.Total());
    if (partial) {
        if (start % kBlock && partial->primed[0] != block && partial->primed[1] != block) {
            Complain(access.line, kHeldBack, false, "misaligned",
                     "call LoadUnAlignPre with this pointer first",
                     "%s starts inside a block that its UnalignReg has not been primed with", access.name);
        }
        partial->primed[0] = (start + step) / kBlock;
        partial->primed[1] = (start + result.Total()) / kBlock;
    }
    access.Write(dst, result);
}

void MoveBlocks(bool stores, Operand data, Address address, int64_t stride, const Predicate& mask,
                At at) {
    Access access(stores ? "StoreAlign" : "LoadAlign", stores, address, kBlock, data.registers, at);
    effort.alone += 2;
    const Lanes on = access.Read(mask);
    Lanes lanes = stores ? access.Read(data) : Lanes(data);
    for (int block = 0; block < kRegisterBytes / kBlock; ++block) {
        const int64_t start = access.start + block * stride * kBlock;
        if (!stores && IsAnyOn(on, block)) access.Load(start, lanes, block * kBlock, kBlock);
        for (int n = 0; stores && n < kBlock; n += data.size) {
            if (on.bytes[block * kBlock + n]) access.Store(start + n, lanes, block * kBlock + n, data.size);
        }
    }
    if (!stores) access.Write(data, lanes);
}

// An element that is narrower than its index lies at the start of a lane of the index's width.
void MoveIndexed(bool stores, Operand data, const void* base, int size, Operand indices,
                 const Predicate& mask, At at) {
    Access access(stores ? "Scatter" : "Gather", stores, {base}, size, data.registers, at);
    effort.alone += 2;
    const Lanes where = access.Read(indices), on = access.Read(mask);
    const int width = size > indices.size || indices.size == 8 ? size : indices.size;
    Lanes lanes = stores ? access.Read(data) : Lanes(data);
    lanes.size = width, lanes.count = data.count * kRegisterBytes / width;
    const int pitch = kRegisterBytes / lanes.count;
    for (int k = 0; k < lanes.count && k < where.count; ++k) {
        const uint8_t doubt = on.flaws[k * pitch] | (on.bytes[k * pitch] ? where.FlawOf(k) : 0);
        if (on.bytes[k * pitch]) {
            const int64_t address = access.start + uint32_t(where.Bits(k) * size);
            if (stores) lanes.AddFlaw(k, doubt), access.Store(address, lanes, k * width, size);
            else access.Load(address, lanes, k * width, size);
        }
        lanes.AddFlaw(k, doubt);
    }
    if (!stores) access.Write(data, lanes);
}

void GatherBlocks(Operand dst, const void* base, Operand offsets, const Predicate& mask, At at) {
    Access access("GatherB", false, {base}, kBlock, dst.registers, at);
    effort.alone += 2;
    const Lanes where = access.Read(offsets), on = access.Read(mask);
    Lanes result(kBlock);
    for (int block = 0; block < result.count; ++block) {
        if (!IsAnyOn(on, block)) continue;
        access.RequireAlignment(access.start + where.Bits(block), kBlock);
        access.Load(access.start + where.Bits(block), result, block * kBlock, kBlock);
        result.AddFlaw(block, where.FlawOf(block));
    }
    access.Write(dst, result);
}

}  // namespace tilewright::reg
