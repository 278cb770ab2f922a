// The vector function that is running: its lines, its buffers, and what it tells Python at its end.
// load/vector_functions.py is the other half.
#pragma once

#include <cstdlib>

#include "../process.h"
#include "tilewright/kernel/950/register_unit.h"

namespace tilewright::reg {

constexpr int kBlock = 32;

struct Extent {
    int64_t start = INT64_MAX, end = 0;

    void Add(int64_t from, int64_t to) {
        start = from < start ? from : start, end = to > end ? to : end;
    }
};

// One call in the source, and for a load or a store one buffer that it reaches.
struct Line {
    const char* name = "";
    Site site{"", 0};
    uintptr_t call = 0;
    int buffer = -1;  // its place in `buffers`
    bool stores = false;

    Extent touched;
    int64_t lastBase = -1, lastStep = 0;  // of its pointer
    int64_t junkAt = -1;       // the first unwritten byte that it has loaded or reduced
    Line* junkFrom = nullptr;  // of what it has stored or reduced
    Line* rival = nullptr;     // the store that a load of it may overtake
    int64_t rivalAt = 0;
    Extent skipped;  // what a store has left out, through a fault of its mask
    Site maskSite{"", 0};
    int maskWidth = 0;  // or 0 if the mask was spent
    unsigned said = 0;  // a bit for each Rule that it has been reported under
};

namespace {

enum Rule { kAlignment = 1, kOrder = 2, kTypes = 4, kBounds = 8, kLanes = 16, kHeldBack = 32 };

constexpr int kMaxLines = 2048, kMaxBuffers = 256;

Line lines[kMaxLines];
uint8_t* blocksOfLine[kMaxLines];  // a flag for each block of UB
int lineCount;

Extent buffers[kMaxBuffers];  // those whose address the kernel has asked for, lowest first
int bufferCount;
int64_t ubBytes;

// The last access of one kind to a block.
struct Visit {
    uint32_t time, bytes;  // a bit for each byte
    const Line* line;
    const void* reg;
};
struct Visits {
    Visit load, store;
}* visits;

// UB grows if a kernel lays out more than the chip has, so that its run can go on.
void SizeTablesFor(int64_t bytes) {
    if (bytes <= ubBytes) return;
    ubBytes = bytes;
    free(visits);
    visits = static_cast<Visits*>(calloc(bytes / kBlock + 1, sizeof *visits));
    for (uint8_t*& blocks : blocksOfLine) free(blocks), blocks = nullptr;
}

// In the cycles of the vendor's table, for each kind of issue slot.
struct Effort {
    int64_t paired, alone, loads, stores;
} effort;

// Accesses are numbered. Each fence holds the last that is complete before a later access starts.
uint32_t now;
struct Fences {
    uint32_t storeToLoad, storeToStore, loadToStore;
} fences;

int depth;
Site functionSite;

void ReportHeldBackBytes();

void RequireScope(const char* name, Site site) {
    if (depth) return;
    Send("OutsideVectorFunction", site, name);
    HandOver();
    abort();
}

Line& LineOf(const char* name, Site site, uintptr_t call = 0, int buffer = -1) {
    for (Line* line = lines; line < lines + lineCount; ++line) {
        if (line->site.line == site.line && line->name == name && line->buffer == buffer &&
            line->call == call && line->site.file == site.file) {
            return *line;
        }
    }
    if (lineCount == kMaxLines) Missing("vector functions with more than 2048 loads and stores");
    return lines[lineCount++] = {name, site, call, buffer};
}

// A loop would report the same fault each time round.
bool IsNews(Line& line, Rule rule) {
    const bool isNews = !(line.said & rule);
    line.said |= rule;
    return isNews;
}

template <class... Args>
void Complain(Line& line, Rule rule, bool isWarning, const char* kind, const char* fix,
              const char* format, Args... args) {
    if (!IsNews(line, rule)) return;
    char problem[256];
    std::snprintf(problem, sizeof problem, format, args...);
    Send("VectorFinding", line.site, kind, static_cast<const char*>(problem), fix, isWarning);
}

void NoteTouched(Line& line, int64_t start, int64_t end) {
    uint8_t*& blocks = blocksOfLine[&line - lines];
    if (!blocks) blocks = static_cast<uint8_t*>(calloc(ubBytes / kBlock + 1, 1));
    line.touched.Add(start, end);
    for (int64_t block = start / kBlock; block * kBlock < end; ++block) blocks[block] = 1;
}

void PutCause(Wire wire, const Line* line) {
    for (int links = 0; line && links < 2; line = line->junkFrom, ++links) {
        Put(wire, line->name), Put(wire, line->site.file);
        wire.Token("At", {line->site.line, line->buffer, line->junkAt});
    }
}

void SendAccess(Line& line) {
    const auto [start, end] = line.touched;
    if (start >= end) return;
    uint8_t* blocks = blocksOfLine[&line - lines] + start / kBlock;
    const int64_t count = (end + kBlock - 1) / kBlock - start / kBlock;
    const Wire wire;
    wire.Begin("VectorAccess", line.site);
    Put(wire, line.name);
    wire.Token("Of", {line.buffer, line.stores, start, end});
    wire.Bytes(blocks, memchr(blocks, 0, count) ? count : 0);
    if (line.stores) PutCause(wire, line.junkFrom);
    wire.End();
    memset(blocks, 0, count);
}

}  // namespace

Scope::Scope(Site site) {
    if (depth) {
        ++depth;
        return;
    }
    // The answer comes when Python has carried out every earlier call, so UB is up to date.
    Send("EnterVectorFunction", site);
    SizeTablesFor(ReceiveWord());
    bufferCount = ReceiveWord();
    if (bufferCount > kMaxBuffers) Missing("vector functions among more than 256 buffers");
    Receive(buffers, bufferCount * sizeof buffers[0]);
    depth = 1, functionSite = site, lineCount = 0, effort = {}, fences = {now, now, now};
}

Scope::~Scope() {
    if (--depth) return;
    ReportHeldBackBytes();
    for (Line* line = lines; line < lines + lineCount; ++line) {
        if (!line->stores) SendAccess(*line);
    }
    Send("LeaveVectorFunction", functionSite, effort.paired, effort.alone, effort.loads, effort.stores);
    for (Line* line = lines; line < lines + lineCount; ++line) {
        if (line->stores) SendAccess(*line);
        if (line->skipped.end) {
            Send("VectorSkip", line->site, line->name, line->maskSite.file, line->maskSite.line,
                 line->maskWidth, line->skipped.start, line->skipped.end);
        }
    }
}

void Fence(MemType earlier, MemType later, Site site) {
    RequireScope("LocalMemBar", site);
    const auto covers = [](MemType given, MemType kind) {
        return given == kind || given == MemType::VEC_ALL;
    };
    const bool afterStores = covers(earlier, MemType::VEC_STORE);
    if (afterStores && covers(later, MemType::VEC_LOAD)) fences.storeToLoad = now;
    if (afterStores && covers(later, MemType::VEC_STORE)) fences.storeToStore = now;
    if (covers(earlier, MemType::VEC_LOAD) && covers(later, MemType::VEC_STORE)) fences.loadToStore = now;
}

}  // namespace tilewright::reg
