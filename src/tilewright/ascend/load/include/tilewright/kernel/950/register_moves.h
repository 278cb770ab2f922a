// The register API's loads and stores, under old and new names.
#pragma once

#include "register_types.h"

namespace tilewright::reg {

// The address of an access that then advances the caller's pointer, if its mode says so.
template <PostLiteral kPost, class T> Address Advancing(T*& pointer, int64_t bytes) {
    if (kPost == PostLiteral::POST_MODE_NORMAL) return {pointer, bytes};
    const Address before{pointer};
    pointer = (T*)((const char*)pointer + bytes);
    return before;
}

}  // namespace tilewright::reg

namespace AscendC::Reg {

#define TILEWRIGHT_AT unit::At at = unit::At()
#define TILEWRIGHT_STEP unit::Advancing<kPost>(p, tilewright::BytesOf<T>(step))

// Each comes with a pointer, with a pointer and an AddrReg, and with a pointer that it advances.
#define TILEWRIGHT_LOADS(Name, second, ...)                                          \
    template <class T, LoadDist kDist = LoadDist::DIST_NORM, class...>               \
    void Name(__VA_ARGS__, T* p, TILEWRIGHT_AT) {                                    \
        unit::Load(kDist, dst, second, {p}, at);                                     \
    }                                                                                \
    template <class T, LoadDist kDist = LoadDist::DIST_NORM, class...>               \
    void Name(__VA_ARGS__, T* p, AddrReg offset, TILEWRIGHT_AT) {                    \
        unit::Load(kDist, dst, second, {p, offset.bytes}, at);                       \
    }                                                                                \
    template <class T, PostLiteral kPost, LoadDist kDist = LoadDist::DIST_NORM, class...> \
    void Name(__VA_ARGS__, T*& p, int32_t step, TILEWRIGHT_AT) {                     \
        unit::Load(kDist, dst, second, TILEWRIGHT_STEP, at);                         \
    }
#define TILEWRIGHT_STORES(Name, second, ...)                                               \
    template <class T, StoreDist kDist = StoreDist::DIST_NORM, class...>                   \
    void Name(T* p, __VA_ARGS__, const MaskReg& mask, TILEWRIGHT_AT) {                     \
        unit::Store(kDist, sizeof(T), {p}, src, second, mask, at);                         \
    }                                                                                      \
    template <class T, StoreDist kDist = StoreDist::DIST_NORM, class...>                   \
    void Name(T* p, __VA_ARGS__, AddrReg offset, const MaskReg& mask, TILEWRIGHT_AT) {     \
        unit::Store(kDist, sizeof(T), {p, offset.bytes}, src, second, mask, at);           \
    }                                                                                      \
    template <class T, PostLiteral kPost, StoreDist kDist = StoreDist::DIST_NORM, class...> \
    void Name(T*& p, __VA_ARGS__, int32_t step, const MaskReg& mask, TILEWRIGHT_AT) {      \
        unit::Store(kDist, sizeof(T), TILEWRIGHT_STEP, src, second, mask, at);             \
    }

// Strides count blocks. A mask's step counts bytes.
#define TILEWRIGHT_BLOCKS(Name, stores, fixed, advancing)                                          \
    template <class T, DataCopyMode, class...>                                                     \
    void Name(TILEWRIGHT_LIST fixed, uint32_t stride, const MaskReg& mask, TILEWRIGHT_AT) {        \
        unit::MoveBlocks(stores, data, {p}, stride, mask, at);                                     \
    }                                                                                              \
    template <class T, DataCopyMode, PostLiteral kPost, class...>                                  \
    void Name(TILEWRIGHT_LIST advancing, uint32_t stride, int32_t step, const MaskReg& mask,       \
              TILEWRIGHT_AT) {                                                                     \
        unit::MoveBlocks(stores, data, unit::Advancing<kPost>(p, 32ll * step), stride, mask, at);  \
    }
#define TILEWRIGHT_MASK_MOVES(Name, call, fixed, advancing)                     \
    template <class T, MaskDist kDist = MaskDist::DIST_NORM>                    \
    void Name(TILEWRIGHT_LIST fixed, AddrReg offset = {}, TILEWRIGHT_AT) {      \
        unit::call(kDist, mask, {p, offset.bytes}, at);                         \
    }                                                                           \
    template <class T, PostLiteral kPost, MaskDist kDist = MaskDist::DIST_NORM> \
    void Name(TILEWRIGHT_LIST advancing, int32_t step, TILEWRIGHT_AT) {         \
        unit::call(kDist, mask, unit::Advancing<kPost>(p, step), at);           \
    }

#define TILEWRIGHT_ALIGNED(In, Out)                                                            \
    TILEWRIGHT_LOADS(In, {}, unit::Operand dst)                                                \
    TILEWRIGHT_LOADS(In, odd, unit::Operand dst, unit::Operand odd)                            \
    TILEWRIGHT_STORES(Out, {}, unit::Operand src)                                              \
    TILEWRIGHT_STORES(Out, odd, unit::Operand src, unit::Operand odd)                          \
    TILEWRIGHT_BLOCKS(In, false, (unit::Operand data, T* p), (unit::Operand data, T*& p))      \
    TILEWRIGHT_BLOCKS(Out, true, (T* p, unit::Operand data), (T*& p, unit::Operand data))      \
    TILEWRIGHT_MASK_MOVES(In, LoadMask, (MaskReg& mask, T* p), (MaskReg& mask, T*& p))         \
    TILEWRIGHT_MASK_MOVES(Out, StoreMask, (T* p, const MaskReg& mask), (T*& p, const MaskReg& mask))
TILEWRIGHT_ALIGNED(LoadAlign, StoreAlign)
TILEWRIGHT_ALIGNED(DataCopy, DataCopy)

#define TILEWRIGHT_ADVANCES template <class T, PostLiteral kPost = PostLiteral::POST_MODE_UPDATE, class...>
#define TILEWRIGHT_UNALIGNED(In, Out)                                                              \
    template <class T> void In##Pre(UnalignReg& partial, T* p, AddrReg offset = {}) {              \
        unit::Prime(partial, {p, offset.bytes});                                                   \
    }                                                                                              \
    template <class T, class...>                                                                   \
    void In(unit::Operand dst, UnalignReg& partial, T* p, TILEWRIGHT_AT) {                         \
        unit::LoadAnywhere(dst, &partial, {p}, 0, at);                                             \
    }                                                                                              \
    TILEWRIGHT_ADVANCES void In(unit::Operand dst, UnalignReg& partial, T*& p, int32_t step,       \
                                TILEWRIGHT_AT) {                                                   \
        unit::LoadAnywhere(dst, &partial, {p}, tilewright::BytesOf<T>(step), at);                  \
        TILEWRIGHT_STEP;                                                                           \
    }                                                                                              \
    template <class T, class...>                                                                   \
    void In(unit::Operand dst, UnalignReg& partial, T* p, AddrReg& offset, int32_t step,           \
            TILEWRIGHT_AT) {                                                                       \
        unit::Prime(partial, {p, offset.bytes});                                                   \
        unit::LoadAnywhere(dst, &partial, {p, offset.bytes}, 0, at);                               \
        offset.bytes += tilewright::BytesOf<T>(step);                                              \
    }                                                                                              \
    TILEWRIGHT_ADVANCES void Out(T*& p, unit::Operand src, UnalignReg& partial, uint32_t step,     \
                                 TILEWRIGHT_AT) {                                                  \
        unit::StoreAnywhere(src, &partial, {p}, tilewright::BytesOf<T>(step), at);                 \
        TILEWRIGHT_STEP;                                                                           \
    }                                                                                              \
    TILEWRIGHT_ADVANCES void Out(T* p, unit::Operand src, UnalignReg& partial, AddrReg offset,     \
                                 TILEWRIGHT_AT) {                                                  \
        unit::StoreAnywhere(src, &partial, {p, offset.bytes}, unit::kRegisterBytes, at);           \
    }                                                                                              \
    TILEWRIGHT_ADVANCES void Out(T* p, unit::Operand src, UnalignReg& partial, TILEWRIGHT_AT) {    \
        unit::StoreSqueezed(src, partial, p, at);                                                  \
    }                                                                                              \
    template <class T> void Out(T*& p, const MaskReg& mask, UnalignReg& partial, TILEWRIGHT_AT) {  \
        unit::StoreMaskAnywhere(mask, sizeof(T), partial, {p}, at);                                \
        p += 32 / sizeof(T) / sizeof(T); /* a bit for each lane is 32 / sizeof(T) bytes */         \
    }                                                                                              \
    TILEWRIGHT_ADVANCES void Out##Post(T*& p, UnalignReg& partial, int32_t step, TILEWRIGHT_AT) {  \
        unit::FinishStores(partial, at);                                                           \
        TILEWRIGHT_STEP;                                                                           \
    }                                                                                              \
    template <class T> void Out##Post(T*, UnalignReg& partial, AddrReg = {}, TILEWRIGHT_AT) {      \
        unit::FinishStores(partial, at);                                                           \
    }
TILEWRIGHT_UNALIGNED(LoadUnAlign, StoreUnAlign)
TILEWRIGHT_UNALIGNED(DataCopyUnAlign, DataCopyUnAlign)

template <class T, class...> void Load(unit::Operand dst, T* p, TILEWRIGHT_AT) {
    unit::LoadAnywhere(dst, nullptr, {p}, 0, at);
}
template <class T, class...> void Store(T* p, unit::Operand src, uint32_t count, TILEWRIGHT_AT) {
    unit::StoreAnywhere(src, nullptr, {p}, tilewright::BytesOf<T>(count), at);
}
template <class T, class...> void Store(T* p, unit::Operand src, TILEWRIGHT_AT) {
    unit::StoreAnywhere(src, nullptr, {p}, unit::kRegisterBytes * src.count, at);
}

#define TILEWRIGHT_INDEXED(prefix)                                                               \
    template <class = DefaultType, class T, class...>                                            \
    void prefix##Gather(unit::Operand dst, T* base, unit::Operand indices, const MaskReg& mask,  \
                        TILEWRIGHT_AT) {                                                         \
        unit::MoveIndexed(false, dst, base, sizeof(T), indices, mask, at);                       \
    }                                                                                            \
    template <class T, class...>                                                                 \
    void prefix##Scatter(T* base, unit::Operand src, unit::Operand indices, const MaskReg& mask, \
                         TILEWRIGHT_AT) {                                                        \
        unit::MoveIndexed(true, src, base, sizeof(T), indices, mask, at);                        \
    }                                                                                            \
    template <class T, class...>                                                                 \
    void prefix##GatherB(unit::Operand dst, T* base, unit::Operand offsets, const MaskReg& mask, \
                         TILEWRIGHT_AT) {                                                        \
        unit::GatherBlocks(dst, base, offsets, mask, at);                                        \
    }
TILEWRIGHT_INDEXED()
TILEWRIGHT_INDEXED(DataCopy)

}  // namespace AscendC::Reg
