set(host_source ${CMAKE_CURRENT_SOURCE_DIR}/leaky.cpp)

# CANN generates the aclnn API and the graph prototype from the definition.
npu_op_code_gen(SRC ${host_source} PACKAGE ${vendor_name} OUT_DIR ${ASCEND_AUTOGEN_PATH})
file(GLOB aclnn_sources ${ASCEND_AUTOGEN_PATH}/aclnn_*.cpp)
file(GLOB prototype_source ${ASCEND_AUTOGEN_PATH}/op_proto.cc)
set_source_files_properties(${aclnn_sources} ${prototype_source} PROPERTIES GENERATED TRUE)

npu_op_library(cust_opapi ACLNN ${aclnn_sources})
npu_op_library(cust_op_proto GRAPH ${host_source} ${prototype_source})
npu_op_library(cust_optiling TILING ${host_source})
npu_op_package_add(${vendor_name} LIBRARY cust_opapi cust_op_proto cust_optiling)
