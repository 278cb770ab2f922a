// TPipe, queues and buffers. Each holds only the number under which the simulator knows it.
#pragma once

#include "masks.h"

namespace tilewright {

struct Resource {
    int64_t number = 0;  // 0 until it is set up

    // Gives it its number, the first time.
    void Name() {
        if (number == 0) number = ++core->names;
    }
};
inline void Put(Wire wire, const Resource& resource) { wire.Token("Resource", {resource.number}); }

// The runtime follows each queue, so that these calls need not wait for the simulator.
void NoteQueue(const Resource& queue, int64_t count);
Place NoteAlloc(const Resource& queue);
void NoteEnQue(const Resource& queue, int64_t buffer);
Place NoteDeQue(const Resource& queue);
void NoteFree(int64_t buffer);

// The two ends of a queue decide which flags it raises.
struct Route {
    AscendC::TPosition from, to;
};
inline void Put(Wire wire, Route route) {
    using AscendC::TPosition;
#if __NPU_ARCH__ == 3510  // there VECCALC stands for pipe V, between a load and a store
    if (route.from == TPosition::VECIN && route.to == TPosition::VECCALC) route = {TPosition::GM, route.from};
    if (route.from == TPosition::VECCALC && route.to == TPosition::VECOUT) route = {route.to, TPosition::GM};
#endif
    wire.Token("Route", {int(route.from), int(route.to)});
}

}  // namespace tilewright

// What a kernel's own pool class calls to place a queue or a buffer. The handle is a CustomPool.
#define TILEWRIGHT_CUSTOM_POOL_TENANT                                                       \
    template <class Handle>                                                                 \
    void InitStartBufHandle(Handle pool, uint8_t count, uint32_t bytes, TILEWRIGHT_SITE) {  \
        pool->InitBuffer(*this, count, bytes, site);                                        \
    }                                                                                       \
    template <class Handle>                                                                 \
    void InitBufHandle(void*, uint32_t, Handle pool, uint32_t address, uint32_t bytes) {    \
        pool->ExpectAt(address, bytes);                                                     \
    }

namespace AscendC {

template <TPosition kFrom, TPosition kTo, int32_t kDepth, auto kMask = 0>
class TQueBind : public tilewright::Resource {
public:
    template <class T> LocalTensor<T> AllocTensor(TILEWRIGHT_SITE) {
        Send("AllocTensor", site, tilewright::Route{kFrom, kTo}, *this, tilewright::DType<T>());
        return LocalTensor<T>(NoteAlloc(*this));
    }
    template <class T> void AllocTensor(LocalTensor<T>& tensor, TILEWRIGHT_SITE) {
        tensor = AllocTensor<T>(site);
    }

    template <class T> bool EnQue(const LocalTensor<T>& tensor, TILEWRIGHT_SITE) {
        return EnQue<kFrom, kTo>(tensor, site);
    }
    template <TPosition kSource, TPosition kTarget, class T>
    bool EnQue(const LocalTensor<T>& tensor, TILEWRIGHT_SITE) {
        Send("EnQue", site, tilewright::Route{kSource, kTarget}, *this, tensor);
        NoteEnQue(*this, tensor.place.buffer);
        ++queued_;
        return true;
    }

    template <class T = uint8_t> LocalTensor<T> DeQue(TILEWRIGHT_SITE) { return DeQue<kFrom, kTo, T>(site); }
    template <class T> void DeQue(LocalTensor<T>& tensor, TILEWRIGHT_SITE) {
        tensor = DeQue<T>(site);
    }
    template <TPosition kSource, TPosition kTarget, class T> LocalTensor<T> DeQue(TILEWRIGHT_SITE) {
        if (number == 0) {  // the run can go on until the tensor is used
            Report(site, "unallocated", "call InitBuffer for it first, or leave the call out", "%s",
                   "DeQue is called on a queue that never went through InitBuffer");
            return {};
        }
        --queued_;
        Send("DeQue", site, tilewright::Route{kSource, kTarget}, *this, tilewright::DType<T>());
        return LocalTensor<T>(NoteDeQue(*this));
    }

    template <class T> void FreeTensor(const LocalTensor<T>& tensor, TILEWRIGHT_SITE) {
        Send("FreeTensor", site, tilewright::Route{kFrom, kTo}, *this, tensor);
        tilewright::NoteFree(tensor.place.buffer);
    }

    bool HasTensorInQue() const { return queued_ > 0; }
    int32_t GetTensorCountInQue() const { return queued_; }
    bool VacantInQue() const { return queued_ < kDepth; }
    bool HasIdleBuffer(TILEWRIGHT_SITE) const {
        Send("HasIdleBuffer", site, *this);
        return tilewright::ReceiveWord();
    }
    TILEWRIGHT_CUSTOM_POOL_TENANT
    void FreeAllEvent() {}  // simulated queues use up no event ids

private:
    int32_t queued_ = 0;
};

template <TPosition kPosition, int32_t kDepth, auto kMask = 0>
class TQue : public TQueBind<kPosition == TPosition::VECIN ? TPosition::GM : kPosition,
                             kPosition == TPosition::VECOUT ? TPosition::GM : kPosition, kDepth> {};

template <TPosition = TPosition::VECCALC> class TBuf : public tilewright::Resource {
public:
    tilewright::Place place;

    template <class T> LocalTensor<T> Get(TILEWRIGHT_SITE) const {
        Send("Get", site, *this, tilewright::DType<T>());
        return LocalTensor<T>(place);
    }
    template <class T> LocalTensor<T> Get(uint32_t count, TILEWRIGHT_SITE) const {
        return GetWithOffset<T>(count, 0, site);
    }
    template <class T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t bytes, TILEWRIGHT_SITE) const {
        LocalTensor<T> tensor = Get<uint8_t>(site)[bytes].template ReinterpretCast<T>();
        tensor.SetSize(count);
        return tensor;
    }

    TILEWRIGHT_CUSTOM_POOL_TENANT

    // A TBuf takes a queue's calls, and on the chip too they order nothing.
    template <class T> LocalTensor<T> AllocTensor(TILEWRIGHT_SITE) { return Get<T>(site); }
    template <class T> LocalTensor<T> DeQue(TILEWRIGHT_SITE) { return Get<T>(site); }
    template <class T> bool EnQue(const LocalTensor<T>&) { return true; }
    template <class T> void FreeTensor(const LocalTensor<T>&) {}
};

}  // namespace AscendC

namespace tilewright {

// What TPipe and TBufPool have in common.
class Pool : public Resource {
public:
    template <AscendC::TPosition kFrom, AscendC::TPosition kTo, int32_t kDepth, auto kMask>
    bool InitBuffer(AscendC::TQueBind<kFrom, kTo, kDepth, kMask>& queue, int64_t num,
                    uint32_t bytes, TILEWRIGHT_SITE) {
        const uint8_t count = Narrowed<uint8_t>(num, "num", site);
        queue.Name();
        Send("InitQueue", site, *this, queue.number, Route{kFrom, kTo}, kDepth, count, bytes);
        NoteQueue(queue, count);
        return true;
    }
    template <AscendC::TPosition kPosition>
    bool InitBuffer(AscendC::TBuf<kPosition>& buffer, uint32_t bytes, TILEWRIGHT_SITE) {
        buffer.Name();
        Send("InitBuffer", site, *this, buffer.number, bytes);
        buffer.place = Place::Received();
        return true;
    }
    // Older toolkits take a count here too. Get gives the first of the buffers.
    template <AscendC::TPosition kPosition>
    bool InitBuffer(AscendC::TBuf<kPosition>& buffer, uint8_t count, uint32_t bytes,
                    TILEWRIGHT_SITE) {
        InitBuffer(buffer, count * bytes, site);
        buffer.place.bytes /= count;
        return true;
    }
    bool InitBufPool(Pool& pool, uint32_t bytes, TILEWRIGHT_SITE) {
        pool.Name();
        Send("InitBufPool", site, *this, pool.number, bytes);
        return true;
    }
    bool InitBufPool(Pool& pool, uint32_t bytes, const Pool& shared, TILEWRIGHT_SITE) {
        pool.Name();
        Send("InitBufPool", site, *this, pool.number, bytes, shared);
        return true;
    }
    void Reset(TILEWRIGHT_SITE) { Send("Reset", site, *this); }
};

// The state of a kernel's own pool class. Addresses count from the pool's start.
struct CustomPool : Pool {
    uint32_t address = 0, buffers = 0, laidOut = 0;

    void ExpectAt(uint32_t given, uint32_t bytes) {
        if (given != laidOut) Missing("a pool class whose buffers do not follow each other");
        laidOut += bytes;
    }
};

#define EXTERN_IMPL_BUFPOOL(Class, position, maxBuffers)                   \
public:                                                                    \
    void Init() { pool_.address = pool_.buffers = pool_.laidOut = 0; }     \
    void Reset(TILEWRIGHT_SITE) { pool_.Reset(site), Init(); }             \
    ::tilewright::CustomPool* GetBufHandle(uint8_t) { return &pool_; }     \
    uint32_t GetCurAddr() const { return pool_.address; }                  \
    void SetCurAddr(uint32_t address) { pool_.address = address; }         \
    uint8_t GetCurBufSize() const { return pool_.buffers; }                \
    void SetCurBufSize(uint8_t count) { pool_.buffers = count; }           \
    operator ::tilewright::Pool&() { return pool_; }                       \
                                                                           \
private:                                                                   \
    ::tilewright::CustomPool pool_

}  // namespace tilewright

namespace AscendC {

template <TPosition, uint32_t = 4> class TBufPool : public tilewright::Pool {};

class TPipe : public tilewright::Pool {
public:
    TPipe(TILEWRIGHT_SITE) { Init(site); }
    void Init(TILEWRIGHT_SITE) {
        Name();
        Send("TPipe", site, number);
        tilewright::core->pipe = this;
    }
    void Reset(TILEWRIGHT_SITE) {
        Pool::Reset(site);
        InitSocState(site);
    }
    void Destroy(TILEWRIGHT_SITE) { PipeBarrier<PIPE_ALL>(site); }
    void DestroyWithoutPipeAll() {}

    // The lowest id that is not allocated.
    TEventID FetchEventID(HardEvent event) { return __builtin_ctz(~Taken(event)); }
    template <HardEvent kEvent> TEventID FetchEventID() { return FetchEventID(kEvent); }
    template <HardEvent kEvent> TEventID AllocEventID() {
        const TEventID id = FetchEventID(kEvent);
        Taken(kEvent) |= 1 << id;
        return id;
    }
    template <HardEvent kEvent> void ReleaseEventID(TEventID id) { Taken(kEvent) &= ~(1 << id); }

private:
    static uint8_t& Taken(HardEvent event) { return tilewright::core->takenEvents[int(event)]; }
};

// All of UB above the last buffer.
template <class T, TPosition = TPosition::VECCALC>
bool PopStackBuffer(LocalTensor<T>& tensor, TILEWRIGHT_SITE) {
    Send("PopStackBuffer", site);
    tensor = LocalTensor<T>(tilewright::Place::Received());
    return tensor.GetSize() > 0;
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
    return static_cast<AscendC::TPipe*>(tilewright::core->pipe);
}

namespace AscendC {
using ::GetSysWorkSpacePtr;
using ::GetTPipePtr;
}  // namespace AscendC
