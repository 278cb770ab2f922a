// A load's or a store's way into UB, with the checks that it needs.
//
// Instructions of a vector function issue out of order. Registers keep their order, and UB does not.
// So two accesses to the same bytes, one of them a store, need a LocalMemBar between them, unless
// they use one register or a chain of registers links them.
#pragma once

#include "lanes.h"
#include "tilewright/kernel/tensors.h"

// The linker sends plain memmove to the hook for raw pointers.
extern "C" void* __real_memmove(void*, const void*, size_t);

namespace tilewright::reg {
namespace {

constexpr int64_t kSpillBytes = 8 << 10;  // at the top of UB, where a load may still reach

uint32_t BytesWithin(int64_t block, int64_t start, int64_t end) {
    const int64_t from = start - block * kBlock, to = end - block * kBlock;
    return (to >= kBlock ? ~0u : (1u << to) - 1) & (from <= 0 ? ~0u : ~0u << from);
}

// A pointer does not say which buffer it came from. The likeliest is the nearest one before it,
// unless its line is taking even steps through another, and has just run off the end of that.
Line& LineAt(const char* name, const At& at, int64_t base) {
    for (Line* line = lines; line < lines + lineCount; ++line) {
        if (line->call == at.call && line->lastStep && base - line->lastBase == line->lastStep) {
            return *line;
        }
    }
    int buffer = 0;
    while (buffer + 1 < bufferCount && buffers[buffer + 1].start <= base) ++buffer;
    return LineOf(name, at, at.call, buffer);
}

void ReportUnordered(Line& later, const Line& earlier, int64_t address) {
    if (!IsNews(later, kOrder)) return;
    Send("VectorRace", later.site, later.name, later.stores, earlier.name, earlier.stores,
         earlier.site.file, earlier.site.line, later.buffer, address);
}

class Access : public Step {
public:
    int64_t start;  // in UB
    Line& line;

    // `reg` is the register that it loads or stores.
    Access(const char* name, bool stores, Address address, int align, Register* reg, const At& at)
        : Step(name, at),
          start(UbAddress(uint64_t(address.base)) + address.offset),
          line(LineAt(name, at, start - address.offset)),
          reg_(reg) {
        const int64_t base = start - address.offset;
        line.lastStep = line.lastBase < 0 ? 0 : base - line.lastBase;
        line.stores = stores, line.lastBase = base;
        ++now, ++(stores ? effort.stores : effort.loads);
        Follow(reg->history);
        if (gm.Holds(address.base) && static_cast<const char*>(address.base) < gm.base + gm.ubStart) {
            Complain(line, kBounds, false, "bad-argument", "copy the data to UB first",
                     "%s is given a pointer into GM, which a vector function cannot reach", name);
        }
        RequireAlignment(start, align);
    }

    void RequireAlignment(int64_t address, int align) {
        if (address % align == 0) return;
        Complain(line, kAlignment, false, "misaligned",
                 "advance the pointer by whole blocks, or use the unaligned calls",
                 "%s starts at byte %lld of its buffer, but must start on a multiple of %d bytes",
                 name, (long long)(address - buffers[line.buffer].start), align);
    }

    // A load has no mask, so it reads past a tail as a rule. What lies outside its buffer is junk.
    void Load(int64_t address, Lanes& into, int at, int length) {
        const auto [first, last] = buffers[line.buffer];
        int64_t end = address + length;
        uint8_t* flaws = into.flaws + at;
        if (address < 0 || end > ubBytes + kSpillBytes) ReportOutside(address);
        if (address < first || end > last) {
            memset(into.bytes + at, 0xFF, length), memset(flaws, kUnwritten, length);
            NoteJunk(address < first ? address : address < last ? last : address);
            if (address < first || address >= last) return;
            end = last, length = end - address;
        }
        __real_memmove(into.bytes + at, core->ub + address, length);
        const auto* shadow = reinterpret_cast<uint8_t*>(core->ub + gm.bytes + address);
        memset(flaws, 0, length);
        if (AnyOf(shadow, length)) {
            for (int n = length - 1; n >= 0; --n) {
                if (shadow[n]) flaws[n] = kUnwritten, line.junkAt = address + n;
            }
            history.junkFrom = &line;
        }
        // Past the end of a tensor that has no buffer, it cannot be said to race with a neighbour.
        for (const int64_t tensorEnd : core->tensorEnds) {
            if (address < tensorEnd && tensorEnd < end) end = tensorEnd;
        }
        NoteTouched(line, address, end);
        for (int64_t block = address / kBlock; block * kBlock < end; ++block) {
            const Visit& store = visits[block].store;
            if (!MayOvertake(store, fences.storeToLoad, history.afterStore)) continue;
            const uint32_t both = store.bytes & BytesWithin(block, address, end);
            for (int n = 0; n < kBlock; ++n) {
                if (both >> n & 1) flaws[block * kBlock + n - address] |= kOvertaken;
            }
            if (!both) continue;
            line.rival = const_cast<Line*>(store.line), history.faultFrom = &line;
            line.rivalAt = block * kBlock + __builtin_ctz(both);
        }
        // Only its first lane is surely wanted, so only that must not be overwritten too early.
        visits[address / kBlock].load = {now, 1u << address % kBlock, &line, reg_};
        history.afterLoad = now;
    }

    void Store(int64_t address, const Lanes& from, int at, int length) {
        const int64_t end = address + length;
        if (!length) return;
        if (address < 0 || end > ubBytes) return ReportOutside(address);
        const uint8_t *bytes = from.bytes + at, *flaws = from.flaws + at;
        for (int64_t block = address / kBlock; block * kBlock < end; ++block) {
            auto& [load, store] = visits[block];
            uint32_t own = BytesWithin(block, address, end);
            if (MayOvertake(store, fences.storeToStore, history.afterStore)) {
                CheckOrder(store, block, own, bytes - address);
            }
            if (MayOvertake(load, fences.loadToStore, history.afterLoad)) {
                CheckOrder(load, block, own, bytes - address);
            }
            if (store.line == &line && store.time > fences.storeToLoad) own |= store.bytes;
            store = {now, own, &line, reg_};
        }
        __real_memmove(core->ub + address, bytes, length);
        auto* shadow = reinterpret_cast<uint8_t*>(core->ub + gm.bytes + address);
        const uint8_t any = AnyOf(flaws, length);
        memset(shadow, 0, length);
        for (int n = 0; any && n < length; ++n) shadow[n] = flaws[n] & kUnwritten ? 0xFF : 0;
        if (any & kUnwritten && !line.junkFrom) line.junkFrom = history.junkFrom;
        if (Line* load = history.faultFrom; any & kOvertaken && load && load->rival) {
            ReportUnordered(*load, *load->rival, load->rivalAt);
        }
        NoteTouched(line, address, end);
        reg_->history.afterStore = now;
    }

    void NoteJunk(int64_t address) { line.junkAt = address, history.junkFrom = &line; }

private:
    Register* reg_;

    bool MayOvertake(const Visit& earlier, uint32_t fence, uint32_t byRegisters) const {
        return earlier.time > fence && earlier.time > byRegisters && earlier.time != now &&
               earlier.reg != reg_;
    }

    // The order does not matter for a byte that the store leaves as it is.
    void CheckOrder(const Visit& earlier, int64_t block, uint32_t own, const uint8_t* byAddress) {
        for (int n = 0; n < kBlock; ++n) {
            const int64_t address = block * kBlock + n;
            if ((own & earlier.bytes) >> n & 1 && uint8_t(core->ub[address]) != byAddress[address]) {
                return ReportUnordered(line, *earlier.line, address);
            }
        }
    }

    void ReportOutside(int64_t address) {
        Complain(line, kBounds, false, "overrun", "check the pointer, and the indices or offsets",
                 "%s reaches address %lld, outside UB", name, (long long)address);
    }
};

}  // namespace
}  // namespace tilewright::reg
