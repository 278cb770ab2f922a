// What an aclnn function may ask about the chip.
#pragma once

#include "../host/platform.h"
#include "../host/types.h"
#include "calls.h"

namespace op {

using platform_ascendc::SocVersion;

struct PlatformInfo {
    SocVersion GetSocVersion() const { return Chip().GetSocVersion(); }
    NpuArch GetCurNpuArch() const { return Chip().GetCurNpuArch(); }
    std::string GetSocLongVersion() const { return aclrtGetSocName(); }
    uint32_t GetVectorCoreNum() const { return Chip().GetCoreNumAiv(); }
    uint32_t GetCubeCoreNum() const { return Chip().GetCoreNumAic(); }
    int32_t GetDeviceId() const { return 0; }
    int64_t GetBlockSize() const { return 32; }

private:
    static const platform_ascendc::PlatformAscendC& Chip() {
        return *platform_ascendc::PlatformAscendCManager::GetInstance();
    }
};

inline const PlatformInfo& GetCurrentPlatformInfo() {
    static const PlatformInfo info;
    return info;
}

inline ge::AscendString ToString(SocVersion) { return aclrtGetSocName(); }

}  // namespace op
