// Calls that the 32 threads of a warp make together: votes, shuffles and reductions.
#pragma once

#include "atomics.h"

namespace tilewright::simt {

// The value of another lane. One that takes no part gives what unwritten memory holds.
template <class T> T FromLane(T value, int lane) {
    const Lanes& lanes = Exchange(ToBits(value));
    return FromBits<T>(lanes.active >> lane & 1 ? lanes.bits[lane] : ~uint64_t(0));
}

// The lanes from `first` on, combined as a tree of neighbours. One of them is active.
template <class T> T ReduceLanes(const Lanes& lanes, T (*combine)(T, T), int first, int count) {
    if (count == 1) return FromBits<T>(lanes.bits[first]);
    const int half = count / 2;
    const auto has_any = [&](int start) { return lanes.active >> start & ((1u << half) - 1); };
    const auto reduce = [&](int start) { return ReduceLanes(lanes, combine, start, half); };
    if (!has_any(first)) return reduce(first + half);
    return has_any(first + half) ? combine(reduce(first), reduce(first + half)) : reduce(first);
}

template <class T> T ReduceWarp(T value, T (*combine)(T, T)) {
    return ReduceLanes(Exchange(ToBits(value)), combine, 0, kWarpSize);
}

inline uint32_t Ballot(bool vote) {
    const Lanes& lanes = Exchange(vote);
    uint32_t votes = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) votes |= uint32_t(lanes.bits[lane]) << lane;
    return votes & lanes.active;
}

}  // namespace tilewright::simt

TILEWRIGHT_OVERRIDABLE int32_t laneid() { return tilewright::simt::Lane(); }
TILEWRIGHT_OVERRIDABLE int32_t lanemask_eq() { return 1u << laneid(); }
TILEWRIGHT_OVERRIDABLE int32_t lanemask_lt() { return (1u << laneid()) - 1; }
TILEWRIGHT_OVERRIDABLE int32_t lanemask_le() { return (2u << laneid()) - 1; }
TILEWRIGHT_OVERRIDABLE int32_t lanemask_gt() { return ~lanemask_le(); }
TILEWRIGHT_OVERRIDABLE int32_t lanemask_ge() { return ~lanemask_lt(); }

inline uint32_t asc_ballot(int32_t vote) { return tilewright::simt::Ballot(vote); }
inline uint32_t asc_activemask() { return tilewright::simt::Ballot(true); }
inline int32_t asc_any(int32_t vote) { return tilewright::simt::Ballot(vote) != 0; }
inline int32_t asc_all(int32_t vote) { return tilewright::simt::Ballot(!vote) == 0; }

// `width` cuts the warp into groups. A lane whose source lies outside its group keeps its value.
template <class T> T asc_shfl(T value, int32_t source, int32_t width = warpSize) {
    return tilewright::simt::FromLane(value, (laneid() & -width) + (source & (width - 1)));
}
template <class T> T asc_shfl_up(T value, uint32_t delta, int32_t width = warpSize) {
    const uint32_t lane = laneid();
    return tilewright::simt::FromLane(value, lane % width >= delta ? lane - delta : lane);
}
template <class T> T asc_shfl_down(T value, uint32_t delta, int32_t width = warpSize) {
    const uint32_t lane = laneid();
    return tilewright::simt::FromLane(value, delta < width - lane % width ? lane + delta : lane);
}
template <class T> T asc_shfl_xor(T value, int32_t mask, int32_t width = warpSize) {
    const int lane = laneid(), source = lane ^ mask;  // it may lie in an earlier group
    return tilewright::simt::FromLane(value, source <= (lane | (width - 1)) ? source : lane);
}

template <class T> T asc_reduce_add(T value) {
    return tilewright::simt::ReduceWarp<T>(value, [](T a, T b) -> T { return a + b; });
}
template <class T> T asc_reduce_max(T value) {
    return tilewright::simt::ReduceWarp<T>(value, tilewright::simt::Larger);
}
template <class T> T asc_reduce_min(T value) {
    return tilewright::simt::ReduceWarp<T>(value, tilewright::simt::Smaller);
}

// Another name for a function, whatever its arguments.
#define TILEWRIGHT_ALIAS(alias, function) \
    template <class..., class... Args> auto alias(Args... args) { return ::function(args...); }

TILEWRIGHT_ALIAS(__shfl, asc_shfl)
TILEWRIGHT_ALIAS(__shfl_up, asc_shfl_up)
TILEWRIGHT_ALIAS(__shfl_down, asc_shfl_down)
TILEWRIGHT_ALIAS(__shfl_xor, asc_shfl_xor)
