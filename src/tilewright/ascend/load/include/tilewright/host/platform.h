// What host code may ask about the chip. A kernel file with a launcher includes this alone.
#pragma once

#include <string>

#include "../wire.h"

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };

struct PlatFormInfos {
    static const char* ShortSocVersion() {  // by platform_ascendc::SocVersion
        const char* names[] = {"Ascend910",  "Ascend910B",   "Ascend310P",
                               "Ascend310B", "Ascend910_93", "Ascend950"};
        return names[tilewright::TheChip().socVersion];
    }

    // The entries of the toolkit's chip description that say which chip it is. Others are absent.
    bool GetPlatformRes(const std::string&, const std::string& key, std::string& value) const {
        const tilewright::Chip& chip = tilewright::TheChip();
        if (key == "SoC_version" || key == "Short_SoC_version") value = ShortSocVersion();
        else if (key == "ub_size") value = std::to_string(chip.ubBytes);
        else if (key == "ubblock_size") value = "32";
        else if (key == "vector_core_cnt") value = std::to_string(chip.vectorCores);
        else if (key == "ai_core_cnt") value = std::to_string(GetCoreNumByType("AiCore"));
        else return false;
        return true;
    }
    bool GetPlatformResWithLock(const std::string& label, const std::string& key,
                                std::string& value) const {
        return GetPlatformRes(label, key, value);
    }

    uint32_t GetCoreNum() const { return tilewright::TheChip().vectorCores; }
    uint32_t GetCoreNumByType(const std::string& type) const {
        return type == "AiCore" ? (GetCoreNum() + 1) / 2 : GetCoreNum();
    }
    // The cube's memories have a 910B's sizes. Host code often notes them without any need.
    void GetLocalMemSize(LocalMemType type, uint64_t& bytes) const {
        const tilewright::Chip& chip = tilewright::TheChip();
        const int64_t sizes[] = {64 << 10, 64 << 10, 128 << 10, 512 << 10, chip.l2Bytes, chip.ubBytes};
        if (type == LocalMemType::HBM) tilewright::Missing("the size of GM");
        bytes = sizes[int(type)];
    }
};

struct OptionalInfo {
    std::string soc_version;
};
struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
    struct {
        uint32_t ai_core_cnt, vector_core_cnt;
    } soc_info;
};

// For inference functions, whose context has no platform.
struct PlatformInfoManager {
    static PlatformInfoManager& Instance() {
        static PlatformInfoManager manager;
        return manager;
    }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo& optional) const {
        const PlatFormInfos chip;
        info.str_info.short_soc_version = optional.soc_version = PlatFormInfos::ShortSocVersion();
        info.soc_info = {chip.GetCoreNumByType("AiCore"), chip.GetCoreNum()};
        return 0;
    }
};

}  // namespace fe

enum class NpuArch : uint32_t {
    DAV_1001 = 1001,
    DAV_2002 = 2002,
    DAV_2201 = 2201,
    DAV_3002 = 3002,
    DAV_3003 = 3003,
    DAV_3113 = 3113,
    DAV_3510 = 3510,
    DAV_5102 = 5102,
    DAV_RESV = 0xffff
};

namespace platform_ascendc {

using CoreMemType = fe::LocalMemType;
enum class SocVersion {
    ASCEND910,
    ASCEND910B,
    ASCEND310P,
    ASCEND310B,
    ASCEND910_93,
    ASCEND950,
    ASCEND910_95 = ASCEND950,
    KIRINX90,
    KIRIN9030,
    RESERVED_VERSION = 99999
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(const fe::PlatFormInfos*) {}

    uint32_t GetCoreNum() const { return info_.GetCoreNum(); }
    uint32_t GetCoreNumAiv() const { return info_.GetCoreNum(); }
    uint32_t GetCoreNumAic() const { return info_.GetCoreNumByType("AiCore"); }
    uint32_t GetCoreNumVector() const { return 0; }  // the extra cores of a 310P
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const {
        const uint32_t ratio = cubeCores && vectorCores > cubeCores ? vectorCores / cubeCores : 1;
        return (slices + ratio - 1) / ratio;
    }
    void GetCoreMemSize(CoreMemType type, uint64_t& bytes) const {
        info_.GetLocalMemSize(type, bytes);
    }
    uint32_t GetLibApiWorkSpaceSize() const { return tilewright::TheChip().systemWorkspaceBytes; }
    uint32_t GetVecRegLen() const { return 256; }
    SocVersion GetSocVersion() const { return SocVersion(tilewright::TheChip().socVersion); }
    NpuArch GetCurNpuArch() const {
        if (GetSocVersion() == SocVersion::ASCEND950) return NpuArch::DAV_3510;
        return GetSocVersion() == SocVersion::ASCEND310B ? NpuArch::DAV_3002 : NpuArch::DAV_2201;
    }

private:
    fe::PlatFormInfos info_;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC platform(nullptr);
        return &platform;
    }
};

}  // namespace platform_ascendc
