// The loads and stores of SIMT threads: races within their block, and footprints for the rest.
//
// Threads run one after another, so their accesses come in no useful order. Each element that they
// touch gets a mark of its last writer and of a reader. A race between threads is found from the
// marks at once. When the block ends, the marks are swept in the order of their addresses, which
// gives long runs, and Python checks those against the buffers, the other pipes and the other cores.
#pragma once

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "thread_block.h"

namespace tilewright::simt {
namespace {

constexpr int kPageBytes = 1024, kLineBytes = 128, kPollsPerTurn = 32;
constexpr size_t kMaxRepeats = 1 << 16;  // bounds memory; past it, lanes are not combined

// The cache lines that the lanes of a warp reach with one instruction.
struct Request {
    int count = 0;
    uint32_t lines[kWarpSize];

    // Whether it is a new one.
    bool Add(uint32_t line) {
        for (int n = count; n--;) {
            if (lines[n] == line) return false;
        }
        if (count < kWarpSize) lines[count++] = line;
        return true;
    }
};

// The accesses of one kind that one place in the code makes.
struct Origin {
    Source source;
    int kind;
    int64_t requests = 0, lines = 0;  // of whole warps, and the cache lines that those reach
    uint64_t turn = ~uint64_t(0), warpTurn = ~uint64_t(0);
    size_t repeat = 0;          // how often the current thread has come here in its turn
    std::vector<Request> open;  // of the current warp, by repeat
    std::vector<std::pair<char*, char*>> runs;
};

struct Mark {
    uint32_t time;
    uint32_t thread : 11, origin : 21;  // origin 0 stands for no access
};

struct Page {
    struct Cell {
        Mark write, read;
    };
    int unit = 0;  // the bytes of a cell: the least that any access here has had
    std::vector<Cell> cells;

    void Refine(int smaller) {
        std::vector<Cell> finer(kPageBytes / smaller);
        for (size_t n = 0; unit && n < finer.size(); ++n) finer[n] = cells[n * smaller / unit];
        cells.swap(finer), unit = smaller;
    }
};

// As in load/threads.py.
enum Fault { kRace, kSameValue, kMisaligned };

struct Conflict {
    char* address = nullptr;
    int size, origin;
    Mark earlier;
};

// A hook comes before its store, so the value is looked at only later.
struct Store {
    char* address = nullptr;
    int size, origin;
    uint64_t before;
    Conflict conflict;
};

std::vector<Origin> origins(1);
std::map<std::tuple<const void*, intptr_t, int>, int> originNumbers;
std::map<char*, Page> pages;
std::map<std::tuple<Fault, int, int>, bool> reported;
Store lastStore;
Conflict suspectRead;  // of what an atomic has written: no race, if it only starts a CAS loop
uint64_t warpTurns;    // how often the lanes of a warp have started to run

int OriginNumber(Source source, int kind) {
    static int recent[256];
    int& number = recent[(uintptr_t(source.fileOrCode) + source.lineOrCaller + 37 * kind) % 256];
    if (number < int(origins.size())) {
        const Origin& known = origins[number];
        if (known.source.fileOrCode == source.fileOrCode && known.kind == kind &&
            known.source.lineOrCaller == source.lineOrCaller) {
            return number;
        }
    }
    const auto [entry, isNew] =
        originNumbers.try_emplace({source.fileOrCode, source.lineOrCaller, kind}, origins.size());
    if (isNew) origins.push_back({source, kind});
    return number = entry->second;
}

std::pair<char*, Page*> recentPages[64];

template <class Visit> void ForEachCell(char* address, int64_t size, Visit visit) {
    const uintptr_t bits = uintptr_t(address) | size | 8;
    const int unit = bits & -bits;
    for (char* const end = address + size; address < end;) {
        char* const start = address - uintptr_t(address) % kPageBytes;
        auto& [known, page] = recentPages[uintptr_t(start) * 0x9E3779B97F4A7C15 >> 58];
        if (known != start) known = start, page = &pages[start];
        if (!page->unit || unit < page->unit) page->Refine(unit);
        visit(page->cells[uint32_t(address - start) >> __builtin_ctz(page->unit)]);
        address += page->unit;
    }
}

void Report(Fault fault, const Conflict& conflict) {
    if (std::exchange(reported[{fault, conflict.origin, int(conflict.earlier.origin)}], true)) return;
    const Origin &own = origins[conflict.origin], &other = origins[conflict.earlier.origin];
    const char* const start = own.kind & kGlobal ? nullptr : core->ub;
    const Wire wire;
    wire.Begin("ThreadFault", block->site);
    wire.Token("Of", {fault, conflict.address - start, conflict.size});
    wire.Token("By", {block->current, own.kind, intptr_t(own.source.fileOrCode), own.source.lineOrCaller});
    wire.Token("By", {conflict.earlier.thread, other.kind, intptr_t(other.source.fileOrCode),
                      other.source.lineOrCaller});
    wire.End();
}

// Unwritten memory has all its bits set. Arithmetic keeps that NaN, and a cast gives the plain one.
bool LooksUnwritten(uint64_t bits, int size) {
    const uint64_t magnitude = ~uint64_t(0) >> (65 - 8 * std::min(size, 8));
    bits &= magnitude;
    return bits == magnitude || (size == 2 && (bits == 0x7E00 || bits == 0x7FC0)) ||
           (size == 4 && bits == 0x7FC00000);
}

// Marks the last store, which has been made by now.
void SettleStore() {
    const auto [address, size, number, before, conflict] = lastStore;
    if (!address) return;
    lastStore.address = nullptr;
    const Source source = origins[number].source;
    const uint64_t after = Bits(address, size);
    int kind = origins[number].kind;
    bool isSame = size <= 8 && after == before;
    block->hasMoved |= !isSame;
    if (conflict.address) Report(isSame ? kSameValue : kRace, conflict);
    // What an atomic adds to unwritten memory stays unwritten.
    const bool isJunk = kind & kJunk || (block->Current().hasReadJunk && LooksUnwritten(after, size));
    Fill(address + gm.bytes, size, isJunk ? 0xFF : 0);
    if (isJunk) kind |= kJunk;
    ForEachCell(address, size, [&](Page::Cell& cell) {
        isSame &= !cell.write.origin || origins[cell.write.origin].kind & kUnchanged;
        const int own = isSame && !(kind & kAtomic) ? kind | kUnchanged : kind;
        const int origin = own == origins[number].kind ? number : OriginNumber(source, own);
        cell.write = {block->time, uint32_t(block->current), uint32_t(origin)};
    });
}

// The current thread stops, for now or for good.
void SettleThread() {
    SettleStore();
    if (suspectRead.address) Report(kRace, suspectRead);
    suspectRead.address = nullptr;
}

// The nth time that each lane of a warp comes to a place is taken as one request of the warp.
void Count(Origin& origin, const char* address) {
    if (origin.warpTurn != warpTurns) origin.warpTurn = warpTurns, origin.open.clear();
    if (origin.turn != block->turns) origin.turn = block->turns, origin.repeat = 0;
    if (origin.repeat == kMaxRepeats) origin.open.clear(), origin.repeat = 0;
    if (origin.repeat == origin.open.size()) origin.open.emplace_back(), ++origin.requests;
    origin.lines += origin.open[origin.repeat++].Add(uintptr_t(address) / kLineBytes);
}

void SendRuns(Origin& origin) {
    Send("ThreadRequests", block->site, intptr_t(origin.source.fileOrCode),
         origin.source.lineOrCaller, origin.kind, origin.requests, origin.lines);
    uintptr_t bits = 8;
    for (const auto [start, end] : origin.runs) bits |= uintptr_t(start) | uintptr_t(end);
    for (const auto [start, end] : origin.runs) {
        const bool isGlobal = origin.kind & kGlobal;
        Record(origin.source, isGlobal ? TensorNumber(start) : Place::kByAddress, origin.kind,
               isGlobal ? intptr_t(start) : start - core->ub, end - start, bits & -bits, nullptr);
    }
}

// Sends all that has been marked, and forgets it. `isStuck` says that every thread is polling.
void SendMarks(bool isStuck = false) {
    for (auto& [start, page] : pages) {
        char* address = start;
        for (const Page::Cell& cell : page.cells) {
            for (const Mark mark : {cell.write, cell.read}) {
                if (!mark.origin) continue;
                auto& runs = origins[mark.origin].runs;
                if (runs.empty() || runs.back().second != address) runs.push_back({address, address});
                runs.back().second += page.unit;
            }
            address += page.unit;
        }
    }
    for (size_t number = 1; number < origins.size(); ++number) SendRuns(origins[number]);
    Send("ThreadsEnd", block->site, block->barriers, block->hasFenced, block->hasDroppedCache, isStuck);
    block->barriers = 0;
    origins.resize(1), originNumbers.clear(), pages.clear(), reported.clear();
    std::fill(std::begin(recentPages), std::end(recentPages), std::pair<char*, Page*>());
}

// Python ends the run when it sees the access, which is not made.
[[noreturn]] void Stray(int origin, char* address, int64_t size) {
    origins[origin].runs = {{address, address + size}};
    pages.clear();
    SendMarks();
    HandOver();
    abort();
}

void CheckRead(char* address, int size, int origin) {
    const bool isAtomic = origins[origin].kind & kAtomic;
    ForEachCell(address, size, [&](Page::Cell& cell) {
        if (cell.write.origin && !block->IsOrdered(cell.write.thread, cell.write.time)) {
            const Conflict conflict{address, size, origin, cell.write};
            if (!(origins[cell.write.origin].kind & kAtomic)) Report(kRace, conflict);
            else if (!isAtomic && !suspectRead.address) suspectRead = conflict;
        }
        // A reader that is still concurrent stays, since it races with more.
        if (!cell.read.origin || block->IsOrdered(cell.read.thread, cell.read.time)) {
            cell.read = {block->time, uint32_t(block->current), uint32_t(origin)};
        }
    });
}

void CheckWrite(char* address, int size, int origin) {
    const bool isAtomic = origins[origin].kind & kAtomic;
    const auto races = [&](Mark mark) {
        return mark.origin && !(isAtomic && origins[mark.origin].kind & kAtomic) &&
               !block->IsOrdered(mark.thread, mark.time);
    };
    lastStore = {address, size, origin, Bits(address, size)};
    if (isAtomic && uintptr_t(suspectRead.address - address) < uintptr_t(size)) suspectRead = {};
    ForEachCell(address, size, [&](Page::Cell& cell) {
        if (isAtomic && int(cell.read.thread) == block->current) cell.read = {};
        if (races(cell.read)) Report(kRace, {address, size, origin, cell.read});
        else if (races(cell.write)) lastStore.conflict = {address, size, origin, cell.write};
    });
}

// A thread that keeps looking at one address may be waiting for another.
void NotePoll(const void* address) {
    Thread& thread = block->Current();
    thread.polls = std::exchange(thread.polled, address) == address ? thread.polls + 1 : 0;
    if (thread.polls % kPollsPerTurn == kPollsPerTurn - 1) Yield(Thread::kReady);
    thread.acquiredAt = ++block->time;
}

// `keepsJunk` is for a store that depends on what it replaces.
void Touch(char* address, int64_t size, int kind, int align, Source source, bool keepsJunk = false) {
    // The hook of a struct's store comes before that of the load which feeds it.
    const bool overlaps = address < lastStore.address + lastStore.size && lastStore.address < address + size;
    if (kind & kWrites || overlaps) SettleStore();
    if (kind & kAtomic) NotePoll(address);
    kind |= kRaw | kThread;
    if (MemoryOf(address) == Memory::kGlobal) {
        kind |= kGlobal | kNumbered | (block->hasDroppedCache ? kUncached : 0);
        const uint32_t tensor = TensorNumber(address);
        if (!tensor || tensor != TensorNumber(address + size - 1)) {
            Stray(OriginNumber(source, kind), address, size);
        }
        EnsureShared(address);
    } else if (address < core->ub || address + size > core->ub + gm.ubStride) {
        Stray(OriginNumber(source, kind), address, size);
    }
    if ((keepsJunk || !(kind & kWrites)) && IsJunk(address + gm.bytes, size, false)) {
        kind |= kJunk;
        block->Current().hasReadJunk |= !keepsJunk;
    }
    const int origin = OriginNumber(source, kind);
    Count(origins[origin], address);
    if (uintptr_t(address) & (align - 1)) Report(kMisaligned, {address, int(size), origin, {}});
    (kind & kWrites ? CheckWrite : CheckRead)(address, size, origin);
}

}  // namespace
}  // namespace tilewright::simt
