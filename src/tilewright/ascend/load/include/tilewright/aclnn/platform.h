// What an aclnn function may ask about the chip.
#pragma once

#include "../host/platform.h"
#include "../host/types.h"
#include "calls.h"

using rtError_t = int32_t;
constexpr rtError_t RT_ERROR_NONE = 0;

namespace op {

// Not host code's enum of this name: API code compares ranges of these, such as 910B to 910E.
enum class SocVersion {
    ASCEND910,
    ASCEND910B,
    ASCEND910_93,
    ASCEND950,
    ASCEND910_95 = ASCEND950,
    ASCEND910E,
    ASCEND310,
    ASCEND310P,
    ASCEND310B,
    ASCEND310C,
    ASCEND610LITE,
    KIRINX90,
    KIRIN9030,
    RESERVED_VERSION = 99999
};

struct PlatformInfo {
    SocVersion GetSocVersion() const {
        switch (Chip().GetSocVersion()) {
            case platform_ascendc::SocVersion::ASCEND910_93: return SocVersion::ASCEND910_93;
            case platform_ascendc::SocVersion::ASCEND310B: return SocVersion::ASCEND310B;
            case platform_ascendc::SocVersion::ASCEND950: return SocVersion::ASCEND950;
            default: return SocVersion::ASCEND910B;
        }
    }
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
