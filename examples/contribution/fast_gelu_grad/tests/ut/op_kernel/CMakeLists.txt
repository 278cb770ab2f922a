if((UT_TEST_ALL OR OP_KERNEL_UT) AND NOT UT_DONE)
    # The build compiles the kernel's file with these dtypes. The test compiles it again for each combination.
    AddOpTestCase(fast_gelu_grad "ascend910B1" "-DDTYPE_DY=half -DDTYPE_X=half -DDTYPE_Z=half")
endif()
