// LocalTensor and GlobalTensor: views that name a place. The data lies in shared memory.
#pragma once

#include "arguments.h"
#include "shapes.h"

namespace tilewright {

// Where a LocalTensor lies. A buffer has the number that the simulator gave it.
struct Place {
    // In place of a number: not set up; laid out without a TPipe; known only by a pointer.
    static constexpr int64_t kNoBuffer = -1, kAllOfUb = -2, kByAddress = -3;
    int64_t buffer = kNoBuffer, address = 0, bytes = 0;

    static Place Received();  // Python's answer to the last call
};

// One GetValue or SetValue. The runtime makes it, and gives the bits that it has read.
struct ScalarMove {
    int code, size;
    bool writes = false, isNan = false;
    int64_t bits = 0;

    template <class T> static ScalarMove Read() { return {DTypeCode<T>(), sizeof(T)}; }
    template <class T> static ScalarMove Write(T value) {
        bool isNan = false;
        if constexpr (kIsNumber<T> && sizeof(T) > 1 && !std::is_integral_v<T>) {
            isNan = double(value) != double(value);
        }
        return {DTypeCode<T>(), sizeof(T), true, isNan, ToBits(value)};
    }
};
int64_t AccessLocal(const Place& place, int64_t index, const ScalarMove& access, Site site);
int64_t AccessGlobal(const void* origin, int64_t index, const ScalarMove& access, bool isCached,
                     Site site);

// A queued call names this memory, so a scalar access to it must wait for the simulator.
void MarkUbPending();
void MarkGmPending(const void* address);

uint64_t Expose(const Place& place);    // a pointer to it
int64_t UbAddress(uint64_t pointer);  // also of one that was cut to 32 bits, or of a UB address
void ReadUnchecked(void* target, const void* source, size_t size);

// What tensor(index) gives: an element that is read or written when it is used.
template <class Tensor, class T> struct Element {
    using Stored = T;
    using Value = std::conditional_t<std::is_class_v<T>, float, T>;
    Tensor tensor;
    int64_t index;
    Site site;

    operator Value() const { return tensor.GetValue(index, site); }
    void operator=(const Element& other) const { *this = Value(other); }
    void operator=(T value) const { tensor.SetValue(index, value, site); }
#define TILEWRIGHT_UPDATE(op) \
    template <class U> void operator op##=(const U& other) const { *this = T(Value(*this) op other); }
    TILEWRIGHT_UPDATE(+)
    TILEWRIGHT_UPDATE(-)
    TILEWRIGHT_UPDATE(*)
    TILEWRIGHT_UPDATE(/)
    TILEWRIGHT_UPDATE(&)
    TILEWRIGHT_UPDATE(|)
    TILEWRIGHT_UPDATE(^)
    Value operator++(int) const { return Step(1); }
    Value operator--(int) const { return Step(-1); }
    Value operator++() const { return Step(1) + 1; }
    Value operator--() const { return Step(-1) - 1; }

private:
    Value Step(int by) const {
        const Value before = *this;
        *this = T(before + by);
        return before;
    }
};

// On the device `auto v = tensor(i)` copies the value. So the build writes `(ByValue(), ...)`
// around such an initialiser, which reads an Element and leaves everything else as it is.
struct ByValue {};
template <class Tensor, class T> T operator,(ByValue, const Element<Tensor, T>& element) {
    return element.tensor.GetValue(element.index, element.site);
}

// What `a + b` gives for tensors: an instruction that waits for its destination.
template <class Instruction> struct Pending {
    Instruction into;
};

template <class Tensor, class T> struct ScalarAccess : HasShape {
    using PrimType = T;

    T GetValue(int64_t index, TILEWRIGHT_SITE) const {
        if constexpr (kIsInt4<T>) return int(Byte(index, site) >> index % 2 * 4);
        else return FromBits<T>(Self().Access(index, ScalarMove::Read<T>(), site));
    }
    template <class U = T> void SetValue(int64_t index, const U& value, TILEWRIGHT_SITE) const {
        if constexpr (kIsInt4<T>) {
            const int shift = index % 2 * 4;
            const uint8_t both = (Byte(index, site) & ~(15 << shift)) | T(value).bits << shift;
            Self().Access(index / 2, ScalarMove::Write(both), site);
        } else {
            Self().Access(index, ScalarMove::Write(static_cast<T>(value)), site);
        }
    }
    Element<Tensor, T> operator()(int64_t index, TILEWRIGHT_SITE) const {
        return {Self(), index, site};
    }

private:
    const Tensor& Self() const { return static_cast<const Tensor&>(*this); }
    uint8_t Byte(int64_t nibble, Site site) const {
        return Self().Access(nibble / 2, ScalarMove::Read<uint8_t>(), site);
    }
};

}  // namespace tilewright

namespace AscendC {

enum class TPosition { GM, VECIN, VECOUT, VECCALC, LCM = VECCALC, MAX };
using QuePosition = TPosition;
enum class Hardware { GM, UB };
enum class CacheMode {
    CACHE_MODE_DISABLE,
    CACHE_MODE_NORMAL,
    CACHE_MODE_LAST,
    CACHE_MODE_PERSISTENT
};
enum class CacheRwMode { READ = 1, WRITE, RW };

template <class T> class LocalTensor : public tilewright::ScalarAccess<LocalTensor<T>, T> {
public:
    tilewright::Place place;

    LocalTensor() {}
    explicit LocalTensor(tilewright::Place place) : place(place) {}
    LocalTensor(TPosition, uint32_t address, uint32_t count)
        : place{tilewright::Place::kAllOfUb, tilewright::UbAddress(address), tilewright::BytesOf<T>(count)} {}

    template <class F> void operator=(const tilewright::Pending<F>& work) const { work.into(*this); }

    LocalTensor operator[](uint32_t offset) const {
        const int64_t bytes = int32_t(tilewright::BytesOf<T>(offset));  // addresses wrap at 32 bits
        return LocalTensor({place.buffer, place.address + bytes, place.bytes - bytes});
    }
    template <class U> LocalTensor<U> ReinterpretCast() const { return LocalTensor<U>(place); }

    // By pairs, because an int4b_t is half a byte.
    uint32_t GetSize() const { return 2 * place.bytes / tilewright::BytesOf<T>(2); }
    uint32_t GetLength() const { return place.bytes; }
    void SetSize(uint32_t count) { place.bytes = tilewright::BytesOf<T>(count); }
    template <class U> void SetAddrWithOffset(const LocalTensor<U>& src, uint32_t offset) {
        place = src[offset].place;
    }
    void SetBufferLen(uint32_t bytes) { place.bytes = bytes; }
    uint64_t GetPhyAddr(uint32_t offset = 0) const {
        return tilewright::Expose(place) + tilewright::BytesOf<T>(offset);
    }

    int64_t Access(int64_t index, const tilewright::ScalarMove& move, tilewright::Site site) const {
        return AccessLocal(place, index, move, site);
    }
};

template <class T> class GlobalTensor : public tilewright::ScalarAccess<GlobalTensor<T>, T> {
public:
    // Kept apart, so that an offset far out of range is still blamed on the right tensor.
    T* origin = nullptr;
    int64_t offset = 0;

    void SetGlobalBuffer(T* buffer, uint64_t count = 0) {
        origin = buffer;
        offset = 0;
        size_ = count;
    }

    GlobalTensor operator[](uint64_t elements) const {
        GlobalTensor rest = *this;
        rest.offset += tilewright::kIsInt4<T> ? elements / 2 : elements;
        rest.size_ -= elements;
        return rest;
    }
    template <class U> GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> other;
        other.SetGlobalBuffer((U*)GetPhyAddr(), size_ * sizeof(T) / sizeof(U));
        return other;
    }

    uint64_t GetSize() const { return size_; }
    T* GetPhyAddr(uint64_t elements = 0) const { return origin + offset + elements; }
    // A hint changes no value, and the time estimate does not use it.
    template <CacheRwMode = CacheRwMode::RW> void SetL2CacheHint(CacheMode) {}

    int64_t Access(int64_t index, const tilewright::ScalarMove& move, tilewright::Site site) const {
        return AccessGlobal(origin, offset + index, move, true, site);
    }

private:
    uint64_t size_ = 0;
};

template <class T> void Put(tilewright::Wire wire, const LocalTensor<T>& tensor) {
    tilewright::MarkUbPending();
    wire.Token("Local", {tensor.place.buffer, tensor.place.address, tilewright::DTypeCode<T>()});
}

template <class T> void Put(tilewright::Wire wire, const GlobalTensor<T>& tensor) {
    tilewright::MarkGmPending(tensor.origin);
    tilewright::MarkGmPending(tensor.GetPhyAddr());
    wire.Token("Global", {int64_t(tensor.origin), int64_t(tensor.offset * sizeof(T)),
                          tilewright::DTypeCode<T>()});
}

template <class T> T ReadGmByPassDCache(T* address, TILEWRIGHT_SITE) {
    using Value = std::remove_cv_t<T>;
    const auto move = tilewright::ScalarMove::Read<Value>();
    return tilewright::FromBits<Value>(AccessGlobal((const void*)address, 0, move, false, site));
}
template <class T>
void WriteGmByPassDCache(T* address, tilewright::NonDeduced<T> value, TILEWRIGHT_SITE) {
    AccessGlobal((const void*)address, 0, tilewright::ScalarMove::Write(value), false, site);
}

// Lays out UB without a TPipe.
template <Hardware = Hardware::UB> class LocalMemAllocator {
public:
    template <class T> LocalTensor<T> Alloc(uint32_t count) {
        const LocalTensor<T> tensor(TPosition::VECCALC, next_, count);
        next_ += (count * sizeof(T) + ONE_BLK_SIZE - 1) / ONE_BLK_SIZE * ONE_BLK_SIZE;
        return tensor;
    }
    template <class T, uint32_t kCount> LocalTensor<T> Alloc() { return Alloc<T>(kCount); }
    template <TPosition, class T> LocalTensor<T> Alloc(uint32_t count) { return Alloc<T>(count); }
    template <TPosition, class T, uint32_t kCount> LocalTensor<T> Alloc() {
        return Alloc<T>(kCount);
    }
    uint32_t GetCurAddr() const { return next_; }

private:
    uint32_t next_ = 0;
};

template <class T> class TensorDesc {
public:
    void SetShapeAddr(uint64_t* dims) { dims_ = dims; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t axis) const { return dims_[axis]; }
    T* GetDataPtr() const { return data_; }
    GlobalTensor<T> GetDataObj() const {
        uint64_t count = 1;
        for (uint64_t axis = 0; axis < rank_; ++axis) count *= dims_[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, count);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t rank_ = 0, index_ = 0, *dims_ = nullptr;
    T* data_ = nullptr;
};

// A list of tensors in GM, as 64-bit words. Word 0 is the byte offset of the tensors' addresses.
// Before those, each tensor has a word with its rank in the low half, and then its dims. The high
// half of word 1 is the number of tensors.
class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* list, uint32_t = 0, uint32_t = 0) { Init(list); }
    void Init(void* list, uint32_t = 0, uint32_t = 0) { words_ = static_cast<uint64_t*>(list); }

    uint32_t GetSize() const { return Word(1) >> 32; }
    template <class T> T* GetDataPtr(uint32_t index) const {
        return reinterpret_cast<T*>(Word(Word(0) / sizeof(uint64_t) + index));
    }
    template <class T> void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
        uint64_t header = 1;
        for (uint32_t before = 0; before < index; ++before) header += 1 + uint32_t(Word(header));
        desc.rank_ = uint32_t(Word(header));
        desc.index_ = index;
        desc.data_ = GetDataPtr<T>(index);
        for (uint64_t n = 0; desc.dims_ && n < desc.rank_; ++n) desc.dims_[n] = Word(header + 1 + n);
    }

private:
    uint64_t Word(uint64_t index) const {
        uint64_t word;
        tilewright::ReadUnchecked(&word, words_ + index, sizeof word);
        return word;
    }

    uint64_t* words_ = nullptr;
};

}  // namespace AscendC
