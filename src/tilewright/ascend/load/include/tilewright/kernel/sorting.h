// Sorting. A sorted list has a record of 8 bytes for each element: its score, then its index.
#pragma once

#include "masks.h"

namespace AscendC {

template <class T> uint32_t GetSortLen(uint32_t count) { return count * 8 / sizeof(T); }
template <class T> uint32_t GetSortOffset(uint32_t index) { return GetSortLen<T>(index); }

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
            const LocalTensor<uint32_t>& indices, int32_t repeat, TILEWRIGHT_SITE) {
    Send("Sort32", site, dst, scores, indices, repeat);
}

// A 910B sorts the scores as they lie.
template <class T>
void Concat(LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) {
    dst = src;
}

template <class T, bool kIsFull>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
          const LocalTensor<uint32_t>& indices, const LocalTensor<T>& tmp, int32_t repeat,
          TILEWRIGHT_SITE) {
    if (kIsFull) Send("LibraryScratch", site, LocalTensor<uint8_t>(tmp.place));
    Send(kIsFull ? "Sort" : "Sort32", site, dst, scores, indices, repeat);
}

template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
             const LocalTensor<T>& src, int32_t repeat, TILEWRIGHT_SITE) {
    Send("Extract", site, src, scores, indices, repeat);
}

template <class T> struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;

    MrgSortSrcList() {}
    MrgSortSrcList(LocalTensor<T> a, LocalTensor<T> b, LocalTensor<T> c, LocalTensor<T> d)
        : src1(a), src2(b), src3(c), src4(d) {}
};

struct MrgSort4Info {
    tilewright::Field<uint16_t> elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    tilewright::Field<uint16_t> validBit{}, repeatTimes{1, tilewright::Site()};

    MrgSort4Info() {}
    template <class Length>
    MrgSort4Info(const Length* lengths, bool stopsEarly, tilewright::for_uint16_t valid,
                 tilewright::for_uint16_t times, TILEWRIGHT_SITE)
        : ifExhaustedSuspension(stopsEarly), validBit(valid, site), repeatTimes(times, site) {
        for (int n = 0; n < 4; ++n) elementLengths[n] = lengths[n];
    }
};

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& info,
             TILEWRIGHT_SITE) {
    const LocalTensor<T> lists[] = {src.src1, src.src2, src.src3, src.src4};
    const uint16_t valid = info.validBit.Use("validBit");
    const uint16_t times = info.repeatTimes.Use("repeatTimes");
    if (valid != 3 && valid != 7 && valid != 15) {
        Report(site, "bad-argument", "pass 3, 7 or 15", "validBit of MrgSort is %d", valid);
    }
    if (times > 255) {
        Report(site, "bad-argument", "pass at most 255", "repeatTimes of MrgSort is %d", times);
    }
    if (!(valid & 1)) return;
    uint16_t lengths[4];
    for (int n = 0; n < 4; ++n) lengths[n] = info.elementLengths[n].Use("elementLengths", valid >> n & 1);
    const uint32_t step = GetSortLen<T>(lengths[0] + lengths[1] + lengths[2] + lengths[3]);
    for (uint32_t done = 0; done < times; ++done) {
        const tilewright::Wire wire;
        wire.Begin("MrgSort", site);
        Put(wire, dst[done * step]), Put(wire, info.ifExhaustedSuspension);
        for (int n = 0; n < 4 && valid >> n & 1; ++n) {
            Put(wire, lists[n][done * step]), Put(wire, lengths[n]);
        }
        wire.End();
        tilewright::Receive(tilewright::core->merged, sizeof tilewright::core->merged);
    }
}

template <class T, bool kStopsEarly = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t* lengths,
             uint32_t* merged, uint16_t valid, int32_t repeat, TILEWRIGHT_SITE) {
    MrgSort(dst, src, MrgSort4Info(lengths, kStopsEarly, valid, repeat, site), site);
    for (int n = 0; kStopsEarly && n < 4; ++n) merged[n] = tilewright::core->merged[n];
}

inline void GetMrgSortResult(uint16_t& a, uint16_t& b, uint16_t& c, uint16_t& d) {
    const int64_t* merged = tilewright::core->merged;
    a = merged[0];
    b = merged[1];
    c = merged[2];
    d = merged[3];
}

}  // namespace AscendC
