// Logging, and the checks that are built on it. Errors explain a refusal; the rest is dropped,
// as at the toolkit's default log level.
#pragma once

#include "types.h"

namespace tilewright {

template <class... Args> void LogError(Site site, const std::string& format, const Args&... args) {
    char text[1024];
    std::snprintf(text, sizeof text, format.c_str(), args...);
    Send("LogError", site, static_cast<const char*>(text));
}

}  // namespace tilewright

#define OP_LOGE(subject, ...) ::tilewright::LogError(::tilewright::Site(), __VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#define D_OP_LOGE OP_LOGE
#define OPS_LOG_E OP_LOGE
#define OPS_REPORT_VECTOR_INNER_ERR OP_LOGE
#define OPS_REPORT_CUBE_INNER_ERR OP_LOGE
#define VECTOR_INNER_ERR_REPORT_TILIING OP_LOGE
#define CUBE_INNER_ERR_REPORT OP_LOGE
#define VECTOR_INFER_SHAPE_INNER_ERR_REPORT OP_LOGE

enum { DLOG_DEBUG, DLOG_INFO, DLOG_WARN, DLOG_ERROR };
constexpr int OP = 0;  // the module that operators log under
inline int32_t CheckLogLevel(int32_t, int32_t level) { return level >= DLOG_ERROR; }

#define OP_LOGD(...) ((void)0)
#define OP_LOGI OP_LOGD
#define OP_LOGW OP_LOGD
#define OP_EVENT OP_LOGD
#define D_OP_LOGD OP_LOGD
#define D_OP_LOGI OP_LOGD
#define D_OP_LOGW OP_LOGD
#define REPORT_INNER_ERR_MSG OP_LOGD  // repeats an error that is logged beside it
#define OPS_LOG_D OP_LOGD
#define OPS_LOG_I OP_LOGD
#define OPS_LOG_W OP_LOGD

// These take a varying list of values, so they show the source of their arguments.
#define TILEWRIGHT_LOG_INVALID(subject, ...) OP_LOGE(subject, "invalid: %s", #__VA_ARGS__)
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_GRAPH_NODE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_STRIDE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_DTYPE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_FORMAT TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_LISTSIZE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPEDIM TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPESIZE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_TENSORNUM TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_VALUE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON TILEWRIGHT_LOG_INVALID
#define OP_LOGE_WITH_INVALID_ATTR TILEWRIGHT_LOG_INVALID
#define OP_LOGE_WITH_INVALID_ATTR_SIZE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_WITH_INVALID_INPUT TILEWRIGHT_LOG_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT TILEWRIGHT_LOG_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE TILEWRIGHT_LOG_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_SHAPEDIM TILEWRIGHT_LOG_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE TILEWRIGHT_LOG_INVALID

// Acts when the condition is true.
#define OP_CHECK_IF(condition, log, ...) \
    do {                                 \
        if (condition) {                 \
            log;                         \
            __VA_ARGS__;                 \
        }                                \
    } while (0)
#define OP_TILING_CHECK OP_CHECK_IF
#define OP_CHECK OP_CHECK_IF
#define OPS_CHECK OP_CHECK_IF
#define OPS_ERR_IF OP_CHECK_IF

#define OP_LOGE_IF(condition, result, ...) \
    OP_CHECK_IF(condition, OP_LOGE(__VA_ARGS__), return result)

#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer)                            \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), \
                return ge::GRAPH_FAILED)
#define OPS_CHECK_NULL_WITH_CONTEXT OP_CHECK_NULL_WITH_CONTEXT
#define OPS_CHECK_NULL_WITH_CONTEXT_RET(context, pointer, result) \
    OPS_LOG_E_IF_NULL(context, pointer, return result)
#define OPS_LOG_E_IF_NULL(context, pointer, ...) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), __VA_ARGS__)
