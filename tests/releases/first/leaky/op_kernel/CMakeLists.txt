npu_op_kernel_sources(kernels OP_TYPE Leaky KERNEL_DIR . KERNEL_FILE leaky.cpp)
npu_op_kernel_library(kernels SRC_BASE ${CMAKE_CURRENT_SOURCE_DIR} TILING_LIBRARY cust_optiling)
npu_op_package_add(${vendor_name} LIBRARY kernels)
