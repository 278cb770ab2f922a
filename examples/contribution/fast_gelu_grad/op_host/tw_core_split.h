// How many cores a call takes, and the tiles of a flat run. The same in every operator that Tilewright exports.
#ifndef TW_CORE_SPLIT_0_1_0_H
#define TW_CORE_SPLIT_0_1_0_H

#include "tw_host_math.h"

namespace TwHost_0_1_0 {
constexpr int64_t BITS_PER_BYTE = 8;            // a mask has one bit for each element
constexpr int64_t LANES = 64;                   // floats in a repeat; Compare needs whole repeats
constexpr int64_t LONGEST_TILE = 65536;         // keeps lengths within the instructions' fields
constexpr int64_t MIN_ELEMENTS_PER_CORE = 1024; // fewer never repay a core's start
constexpr int64_t REQUEST_BYTES = 512;          // GM is read and written in such requests

// The rates are a 910B2's, fitted to published timings. They affect speed, never results.
struct Hardware {
    int64_t cores = 0;               // vector cores
    int64_t ubBytes = 0;             // of each core
    int64_t startCycles = 36;        // that each core adds to a launch
    int64_t chipBytesPerCycle = 722; // from memory to all cores together
    int64_t coreBytesPerCycle = 32;  // from memory to one core
    int64_t cacheBytesPerCycle = 64; // between L2 and one core
};

// What a kernel takes of UB and of time, counted from its buffers and its instructions.
struct Costs {
    bool isMap = false;          // whether the stage reduces nothing
    int64_t tileBits = 0;        // of UB, per element of a tile
    int64_t spareBytes = 0;      // UB kept free: Select's scratch, padding, BANK_GAP
    int64_t cyclesPerRepeat = 0; // vector cycles for LANES elements
    int64_t loadBytes = 0;       // read from GM, per element
    int64_t cyclesPerTile = 0;   // to start a tile's instructions
    int64_t moveBytes = 0;       // read and written, per element
    int64_t groupBits = 0;       // per total of a group, over all its buffers
    int64_t cyclesPerRow = 0;    // to reduce a row, however short
    int64_t leastColumns = 32;   // in a core's share, to fill a small GM request
    int64_t totalNum = 0;        // how many totals cores may have to merge
    bool hasAtomics = true;      // whether atomics can merge all of those
};

// More cores share the work, but each takes time to start. Gives the best estimated count.
// Each of `parts` may have a core, however small it is.
static inline int64_t FastestCoreCount(const Hardware& hardware, const Costs& costs, int64_t elements, int64_t parts,
                                       int64_t moreCycles)
{
    const int64_t most = Min(hardware.cores, Max(parts, CeilDiv(elements, MIN_ELEMENTS_PER_CORE)));
    const int64_t memoryCycles = CeilDiv(elements * costs.loadBytes, hardware.chipBytesPerCycle);
    const int64_t loadCycles = CeilDiv(elements * costs.loadBytes, hardware.coreBytesPerCycle);
    const int64_t vectorCycles = CeilDiv(elements, LANES) * costs.cyclesPerRepeat + moreCycles;
    int64_t best = 1;
    int64_t bestCycles = hardware.startCycles + loadCycles + vectorCycles;
    for (int64_t cores = 2; cores < most + 1; ++cores) {
        const int64_t cycles = cores * hardware.startCycles + Max(memoryCycles, loadCycles / cores) +
                               vectorCycles / cores;
        best = bestCycles > cycles ? cores : best;
        bestCycles = Min(cycles, bestCycles);
    }

    return best;
}

// The most elements of a flat run that UB has room for in one tile.
static inline int64_t RunCapacity(const Hardware& hardware, const Costs& costs)
{
    return Min(LONGEST_TILE, BITS_PER_BYTE * (hardware.ubBytes - costs.spareBytes) / costs.tileBits);
}

// For a core's `share` of elements, in whole GM requests of `request` elements if UB allows.
// More tiles cost more starts, but loads, arithmetic and stores overlap sooner.
static inline int64_t RunTileLength(const Hardware& hardware, const Costs& costs, int64_t share, int64_t request)
{
    const int64_t capacity = RunCapacity(hardware, costs);
    const int64_t moveCycles = share * costs.moveBytes / hardware.cacheBytesPerCycle;
    const float balance = std::sqrt(static_cast<float>(moveCycles) / static_cast<float>(costs.cyclesPerTile));
    const int64_t tiles = Max(1, static_cast<int64_t>(balance));
    const int64_t unit = capacity >= request ? request : LANES;
    return Min(AlignUp(CeilDiv(Max(share, 1), tiles), unit), AlignDown(capacity, unit));
}
} // namespace TwHost_0_1_0
#endif // TW_CORE_SPLIT_0_1_0_H
