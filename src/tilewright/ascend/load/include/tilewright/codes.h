// The toolkit's numbers for dtypes and formats, in its three spellings.
#pragma once

namespace ge {

// A definition may list any of these, but a call can choose only those that NumPy has.
enum DataType {
    DT_FLOAT = 0, DT_FLOAT16 = 1, DT_INT8 = 2, DT_INT32 = 3, DT_UINT8 = 4, DT_INT16 = 6,
    DT_UINT16 = 7, DT_UINT32 = 8, DT_INT64 = 9, DT_UINT64 = 10, DT_DOUBLE = 11, DT_BOOL = 12,
    DT_STRING = 13, DT_DUAL_SUB_INT8 = 14, DT_DUAL_SUB_UINT8 = 15, DT_COMPLEX64 = 16,
    DT_COMPLEX128 = 17, DT_QINT8 = 18, DT_QINT16 = 19, DT_QINT32 = 20, DT_QUINT8 = 21,
    DT_QUINT16 = 22, DT_RESOURCE = 23, DT_STRING_REF = 24, DT_DUAL = 25, DT_VARIANT = 26,
    DT_BF16 = 27, DT_UNDEFINED = 28, DT_INT4 = 29, DT_UINT1 = 30, DT_INT2 = 31, DT_UINT2 = 32,
    DT_COMPLEX32 = 33, DT_HIFLOAT8 = 34, DT_FLOAT8_E5M2 = 35, DT_FLOAT8_E4M3FN = 36,
    DT_FLOAT8_E8M0 = 37, DT_FLOAT6_E3M2 = 38, DT_FLOAT6_E2M3 = 39, DT_FLOAT4_E2M1 = 40,
    DT_FLOAT4_E1M2 = 41, DT_MAX = 42
};

// A format is only a label here: every array is passed as it lies in memory.
enum Format {
    FORMAT_NCHW = 0, FORMAT_NHWC = 1, FORMAT_ND = 2, FORMAT_NC1HWC0 = 3, FORMAT_FRACTAL_Z = 4,
    FORMAT_NC1HWC0_C04 = 12, FORMAT_FRACTAL_Z_C04 = 13, FORMAT_CHWN = 14, FORMAT_HWCN = 16,
    FORMAT_NDHWC = 27, FORMAT_FRACTAL_NZ = 29, FORMAT_NCDHW = 30, FORMAT_DHWCN = 31,
    FORMAT_NDC1HWC0 = 32, FORMAT_FRACTAL_Z_3D = 33, FORMAT_NC = 35, FORMAT_RESERVED = 40,
    FORMAT_ALL = 41, FORMAT_NULL = 42, FORMAT_NCL = 47, FORMAT_MAX = 255
};

}  // namespace ge

// For tiling keys, which both sides read.
#define C_DT_FLOAT 0
#define C_DT_FLOAT16 1
#define C_DT_INT8 2
#define C_DT_INT32 3
#define C_DT_UINT8 4
#define C_DT_INT16 6
#define C_DT_UINT16 7
#define C_DT_UINT32 8
#define C_DT_INT64 9
#define C_DT_UINT64 10
#define C_DT_DOUBLE 11
#define C_DT_BOOL 12
#define C_DT_COMPLEX64 16
#define C_DT_BF16 27
#define C_DT_INT4 29
#define C_DT_COMPLEX32 33
#define C_DT_HIFLOAT8 34
#define C_DT_FLOAT8_E5M2 35
#define C_DT_FLOAT8_E4M3FN 36
#define C_DT_FLOAT8_E8M0 37
#define C_DT_FLOAT4_E2M1 40
#define C_DT_FLOAT4_E1M2 41
#define C_FORMAT_NCHW 0
#define C_FORMAT_NHWC 1
#define C_FORMAT_ND 2
#define C_FORMAT_NC1HWC0 3
#define C_FORMAT_FRACTAL_Z 4
#define C_FORMAT_NDHWC 27
#define C_FORMAT_FRACTAL_NZ 29
#define C_FORMAT_NCDHW 30
#define C_FORMAT_NDC1HWC0 32
#define C_FORMAT_NCL 47

// An operator's kernel tests these with #if, so they are macros there. It may include the host's
// headers too, which therefore never write ge:: before one of these names.
#if defined(TILEWRIGHT_OPERATOR_KERNEL) || defined(TILEWRIGHT_CODES_AS_MACROS)
#define DT_FLOAT C_DT_FLOAT
#define DT_FLOAT16 C_DT_FLOAT16
#define DT_INT8 C_DT_INT8
#define DT_INT32 C_DT_INT32
#define DT_UINT8 C_DT_UINT8
#define DT_INT16 C_DT_INT16
#define DT_UINT16 C_DT_UINT16
#define DT_UINT32 C_DT_UINT32
#define DT_INT64 C_DT_INT64
#define DT_UINT64 C_DT_UINT64
#define DT_DOUBLE C_DT_DOUBLE
#define DT_BOOL C_DT_BOOL
#define DT_COMPLEX64 C_DT_COMPLEX64
#define DT_BF16 C_DT_BF16
#define DT_INT4 C_DT_INT4
#define DT_COMPLEX32 C_DT_COMPLEX32
#define DT_HIFLOAT8 C_DT_HIFLOAT8
#define DT_FLOAT8_E5M2 C_DT_FLOAT8_E5M2
#define DT_FLOAT8_E4M3FN C_DT_FLOAT8_E4M3FN
#define DT_FLOAT8_E8M0 C_DT_FLOAT8_E8M0
#define DT_FLOAT4_E2M1 C_DT_FLOAT4_E2M1
#define DT_FLOAT4_E1M2 C_DT_FLOAT4_E1M2
#define FORMAT_NCHW C_FORMAT_NCHW
#define FORMAT_NHWC C_FORMAT_NHWC
#define FORMAT_ND C_FORMAT_ND
#define FORMAT_NC1HWC0 C_FORMAT_NC1HWC0
#define FORMAT_FRACTAL_Z C_FORMAT_FRACTAL_Z
#define FORMAT_NDHWC C_FORMAT_NDHWC
#define FORMAT_FRACTAL_NZ C_FORMAT_FRACTAL_NZ
#define FORMAT_NCDHW C_FORMAT_NCDHW
#define FORMAT_NDC1HWC0 C_FORMAT_NDC1HWC0
#define FORMAT_NCL C_FORMAT_NCL
#endif
