cmake_minimum_required(VERSION 3.16)
project(leaky)

set(ASCEND_COMPUTE_UNIT "ascend910b" CACHE STRING "The chips to build for: ascend910b, ascend910_93")
set(vendor_name "customize" CACHE STRING "The package installs under opp/vendors/<vendor_name>")

find_package(ASC REQUIRED HINTS $ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake)

npu_op_package(${vendor_name} TYPE RUN CONFIG INSTALL_PATH ${CMAKE_BINARY_DIR})
add_subdirectory(op_host)
add_subdirectory(op_kernel)
