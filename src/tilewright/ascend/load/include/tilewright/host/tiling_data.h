// The macro form of tiling data. The class is laid out as the plain struct that the kernel sees,
// and tells Python its fields, from which the build writes that struct.
#pragma once

#include "../library_tiling.h"
#include "types.h"

namespace tilewright {

// Where SetDataPtr has sent an object's data. It is kept apart, so that the class gains no field.
struct Redirection {
    void* buffer;
    size_t size;
};
inline auto& redirected = *new std::map<const void*, Redirection>;  // outlives static tiling data

template <class Data> struct TilingDef {
#ifndef __CCE_AICORE__
    // From here on the data belongs in `buffer`. It is copied there when the object's life ends,
    // or the tiling function does.
    void SetDataPtr(void* buffer) { redirected[this] = {buffer, sizeof(Data)}; }
    ~TilingDef() {
        const auto found = redirected.find(this);
        if (found == redirected.end() || found->second.size != sizeof(Data)) return;
        SaveToBuffer(found->second.buffer, sizeof(Data));
        redirected.erase(found);
    }
#endif
    size_t GetDataSize() const { return sizeof(Data); }
    void SaveToBuffer(void* buffer, size_t capacity) const {
        if (sizeof(Data) <= capacity)
            std::memcpy(buffer, static_cast<const Data*>(this), sizeof(Data));
    }
};

template <class T>
bool DeclareField(const char* data, const char* type, const char* name, size_t count) {
    Send("Field", Site(), data, name, DTypeCode<T>(), type, count);
    return true;
}

}  // namespace tilewright

namespace optiling {
using namespace AscendC::tiling;
}

#ifdef TILEWRIGHT_OPERATOR_KERNEL
// An operator's kernel may include the host's header. Its build has already written the struct.
#define BEGIN_TILING_DATA_DEF(Data) struct tilewright_host_##Data {
#define TILING_DATA_FIELD_DEF(...)
#define TILING_DATA_FIELD_DEF_ARR(...)
#define TILING_DATA_FIELD_DEF_STRUCT(...)
#define REGISTER_TILING_DATA_CLASS(...)
#else
#define BEGIN_TILING_DATA_DEF(Data)                           \
    class Data : public ::tilewright::TilingDef<Data> {       \
        static constexpr const char* kTilewrightName = #Data; \
                                                              \
    public:

#define TILEWRIGHT_FIELD(Type, name, count)      \
    static inline const bool tilewright_##name = \
        ::tilewright::DeclareField<Type>(kTilewrightName, #Type, #name, count);

#define TILING_DATA_FIELD_DEF(Type, name)            \
    TILEWRIGHT_FIELD(Type, name, 0)                  \
    Type name##_{};                                  \
    void set_##name(Type value) { name##_ = value; } \
    Type get_##name() const { return name##_; }

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                       \
    TILEWRIGHT_FIELD(Type, name, count)                                                    \
    Type name##_[count]{};                                                                 \
    void set_##name(const Type* values) { std::memmove(name##_, values, sizeof name##_); } \
    Type* get_##name() const { return const_cast<Type*>(name##_); }

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    TILEWRIGHT_FIELD(Type, name, 0)              \
    Type name{};

// `Op` may end in _<key>, and then holds for that tiling key alone.
#define REGISTER_TILING_DATA_CLASS(Op, Data)      \
    static const bool tilewright_tiling_of_##Op = \
        (::tilewright::Send("TilingClass", ::tilewright::Site(), #Op, #Data), true);
#endif

#define END_TILING_DATA_DEF \
    }                       \
    ;
