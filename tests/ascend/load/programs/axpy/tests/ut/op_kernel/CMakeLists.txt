AddOpTestCase(axpy "ascend910B1" "-DDTYPE_X=float")
