// Written from the instruction table by load/declarations.py.
#pragma once

#define TILEWRIGHT_UNARY_ROWS(X) \
    X(Abs) \
    X(Exp) \
    X(Ln) \
    X(Neg) \
    X(Not) \
    X(Reciprocal) \
    X(Relu) \
    X(Rsqrt) \
    X(Sqrt)

#define TILEWRIGHT_BINARY_ROWS(X) \
    X(AbsSub) \
    X(Add) \
    X(AddRelu) \
    X(Div) \
    X(ExpSub) \
    X(FusedMulAdd) \
    X(FusedMulAddRelu) \
    X(Max) \
    X(Min) \
    X(Mul) \
    X(Prelu) \
    X(Sub) \
    X(SubRelu)

#define TILEWRIGHT_BITWISE_ROWS(X) \
    X(And) \
    X(Or)

#define TILEWRIGHT_WITH_SCALAR_ROWS(X) \
    X(Adds) \
    X(Ands) \
    X(Divs) \
    X(LeakyRelu) \
    X(Maxs) \
    X(Mins) \
    X(Muls) \
    X(Ors) \
    X(ShiftLeft) \
    X(ShiftRight) \
    X(Subs)

#define TILEWRIGHT_FUNCTION_ROWS(X) \
    X(Acos) \
    X(Acosh) \
    X(Asin) \
    X(Asinh) \
    X(Atan) \
    X(Atanh) \
    X(Ceil) \
    X(Cos) \
    X(Cosh) \
    X(Digamma) \
    X(Erf) \
    X(Erfc) \
    X(FasterGelu) \
    X(FasterGeluV2) \
    X(Floor) \
    X(Frac) \
    X(Gelu) \
    X(Lgamma) \
    X(Log2) \
    X(Round) \
    X(Sigmoid) \
    X(Sign) \
    X(Sin) \
    X(Sinh) \
    X(Tan) \
    X(Tanh) \
    X(Trunc)

#define TILEWRIGHT_BINARY_FUNCTION_ROWS(X) \
    X(Fmod) \
    X(GeGLU) \
    X(ReGlu) \
    X(Xor)

#define TILEWRIGHT_PLAIN_FUNCTION_ROWS(X) \
    X(Log) \
    X(Log10) \
    X(Silu)

#define TILEWRIGHT_ROWS(X) \
    TILEWRIGHT_UNARY_ROWS(X) \
    TILEWRIGHT_BINARY_ROWS(X) \
    TILEWRIGHT_BITWISE_ROWS(X) \
    TILEWRIGHT_WITH_SCALAR_ROWS(X) \
    TILEWRIGHT_FUNCTION_ROWS(X) \
    TILEWRIGHT_BINARY_FUNCTION_ROWS(X) \
    TILEWRIGHT_PLAIN_FUNCTION_ROWS(X)
