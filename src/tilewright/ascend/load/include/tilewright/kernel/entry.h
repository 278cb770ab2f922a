// Starting a kernel: its arguments, its tiling data, and the launch that replaces <<<>>>.
#pragma once

#include "../acl/runtime.h"
#include "tensors.h"

namespace tilewright {

// Runs `body` once on each core, in the order that the simulator asks for.
void Launch(int64_t cores, void (*body)(const void*), const void* closure, Site site);

template <class Body> void Launch(int64_t cores, const Body& body, Site site) {
    Launch(cores, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body, site);
}

// A launcher holds device memory as void*, whatever pointer the kernel declares.
struct DevicePointer {
    void* address;
    template <class T> operator T*() const { return static_cast<T*>(address); }
};
template <class T> const T& ToDevice(const T& value) { return value; }
inline DevicePointer ToDevice(void* address) { return {address}; }

// kernel<<<cores, l2, stream>>>(args) is rewritten as Chevrons(kernel, site, cores, l2,
// stream)(args). The arguments are copied, because a graph may run the launch later.
template <class Kernel, class L2 = int>
auto Chevrons(Kernel kernel, Site site, int64_t cores, L2 = {}, aclrtStream stream = nullptr) {
    return [=](auto... args) {
        EnqueueLaunch(stream, cores, site, NewTask([=] {
            if constexpr (std::is_invocable_v<Kernel, decltype(args)...>) kernel(args...);
            else kernel(ToDevice(args)...);
        }));
    };
}

// Python asks what each parameter is, and answers with its bytes.
template <class T> T ReceiveArgument() {
    Send("Parameter", Site(), std::is_pointer_v<T>, DTypeCode<T>(), sizeof(T));
    union Storage {
        T value;
        Storage() {}
    } storage;
    Receive(&storage, sizeof(T));
    return storage.value;
}

// Calls a host function if `cores` is 0, and otherwise launches a kernel.
template <class Result, class... Parameters> void Enter(Result (*entry)(Parameters...), Site site) {
    Send("Entry", site, sizeof...(Parameters));
    const int64_t cores = ReceiveWord();
    workspace = reinterpret_cast<uint8_t*>(ReceiveWord());
    struct Call {  // braces evaluate their arguments in order
        Call(Result (*entry)(Parameters...), int64_t cores, Site site,
             std::decay_t<Parameters>... args) {
            if (cores == 0) entry(args...);
            else Launch(cores, [&] { entry(args...); }, site);
        }
    };
    Call{entry, cores, site, ReceiveArgument<std::decay_t<Parameters>>()...};
    Send("Done", site);
}

// Sends each field of the tiling data. The build writes it, from the names that it has seen.
template <class Struct> void ShowFields(const Struct& data);

template <class T> void ShowField(const char* name, const T& value) {
    using Element = std::remove_all_extents_t<T>;
    if constexpr (kIsNumber<Element>) {
        const Wire wire;
        wire.Begin("TilingField", Site());
        Put(wire, name), Put(wire, DType<Element>()), Put(wire, std::is_array_v<T>);
        wire.Bytes(&value, sizeof value);
        wire.End();
    } else if constexpr (std::is_class_v<T>) {
        Send("TilingStruct", Site(), name);
        ShowFields(value);
        Send("TilingStruct", Site(), "");
    }
}

template <class Struct, class Show> void ShowIfPresent(const Struct& data, Show show) {
    if constexpr (std::is_invocable_v<Show, const Struct&>) show(data);
}

template <class Struct> Struct ReadTiling(const void* address) {
    Struct data;
    ReadUnchecked(&data, address, sizeof data);
    if (core && core->index == 0) ShowFields(data);
    return data;
}

}  // namespace tilewright

#ifndef TILING_KEY_VAR
#define TILING_KEY_VAR 0
#endif
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))

#define REGISTER_TILING_DEFAULT(Struct) using tilewright_tiling_data = Struct
// This only sizes a buffer. The kernel names the struct again where it reads it.
#define REGISTER_TILING_FOR_TILINGKEY(condition, Struct)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
    Struct name = ::tilewright::ReadTiling<Struct>(address);
#define GET_TILING_DATA(name, address) \
    GET_TILING_DATA_WITH_STRUCT(tilewright_tiling_data, name, address)
// This pointer leads into GM, so threads may be given it.
#define __tiling_data_ptr__
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address) \
    Struct* name = (::tilewright::ReadTiling<Struct>(address), (Struct*)(address));
#define COPY_TILING_WITH_STRUCT(Struct, address, name)                                  \
    GET_TILING_DATA_WITH_STRUCT(Struct, tilewright_data_of_##name, (uint8_t*)(address)) \
    Struct* name = &tilewright_data_of_##name;
#define COPY_TILING_WITH_ARRAY(Type, count, address, name)                    \
    Type tilewright_data_of_##name[count];                                    \
    std::memcpy(tilewright_data_of_##name, address, sizeof(Type) * (count)); \
    Type(*name)[count] = &tilewright_data_of_##name;
#define GET_TILING_DATA_MEMBER(Struct, member, name, address) \
    auto name = ::tilewright::ReadTiling<Struct>(address).member;
