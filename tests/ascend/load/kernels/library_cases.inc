// More cases of apis.cpp, for the registers and the high-level APIs. `big` has room for 8192 floats.
CASE(accumulators) {
    float value, index;
    ReduceSum(work, a, work, 200);
    const int64_t bits = GetAccVal();
    d.SetValue(0, GetAccVal<float>()), d.SetValue(1, *reinterpret_cast<const float*>(&bits));
    WholeReduceMax(work, a, 64, 4, 1, 1, 8), GetReduceRepeatMaxMinSpr(value, index);
    d.SetValue(2, value), d.SetValue(3, *reinterpret_cast<uint32_t*>(&index));
}
CASE(comparison_register) {
    Compare(a, b, CMPMODE::LT, 64, {}), SetVectorMask<float>(64);
    Select<float, SELMODE::VSEL_CMPMASK_SPR>(d, a, b, 2, {});
    GetCmpMask(tmp), SetCmpMask(b), SetVectorMask<float>(64), Select(d[128], tmp, a, 1, {});
    Duplicate(integers[64], int32_t(tmp.GetPhyAddr()), 8), SetCmpMask(integers[64]);
    Select<float, SELMODE::VSEL_TENSOR_TENSOR_MODE>(d[192], b, a, 1, {});
}
CASE(saturation) {
    const auto bytes = tmp[1024].ReinterpretCast<int8_t>();
    Cast(halves, a, RoundMode::CAST_NONE, 64);
    for (int saturates : {0, 0, 1}) {  // a call that repeats must notice the new mode
        if (saturates) AscendCUtils::SetOverflow(0);  // which is SetSaturationFlag<FLOAT>(true)
        Muls(halves[64], halves, half(60000), 64);
    }
    Muls(halves[128], halves, half(128), 64), SetSaturationFlag<SaturationMode::CAST>(false);
    Cast(bytes, halves[128], RoundMode::CAST_FLOOR, 64), Cast(halves[128], bytes, RoundMode::CAST_NONE, 64);
    Cast(d, halves[64], RoundMode::CAST_NONE, 128);
}
CASE(int4) {
    const auto nibbles = tmp[1024].ReinterpretCast<int4b_t>();
    Muls(d, a, 4.0f, 192), Cast(halves, d, RoundMode::CAST_NONE, 192);
    Cast(nibbles, halves, RoundMode::CAST_RINT, 64);
    Cast(nibbles[64], halves[64], RoundMode::CAST_RINT, 128, 1, {1, 1, 2, 8});
    Cast(halves, nibbles, RoundMode::CAST_NONE, 192), Cast(d, halves, RoundMode::CAST_NONE, 192);
    d.SetValue(192, tmp.GetValue(1024)), d.SetValue(193, int(nibbles.GetValue(1)));
    d.SetValue(194, nibbles.GetSize());
}
CASE(compute_and_cast) {
    const auto bytes = tmp[1536].ReinterpretCast<int8_t>();
    AddReluCast(halves, a, b, 64), SubReluCast(halves[64], a, b, 64);
    MulCast(bytes, halves, halves, 64), Cast(halves[128], bytes, RoundMode::CAST_NONE, 64);
    Cast(d, halves, RoundMode::CAST_NONE, 192);
}
CASE(gathered_blocks) {
    ArithProgression(integers, 992, -32, 32), Gatherb(d, a, integers.ReinterpretCast<uint32_t>(), 4, {});
}
CASE(slices) {
    const SliceInfo from[] = {{3, 30, 12, 1, 50}, {0, 4, 1, 1, 5}}, to[] = {{0, 15, 0, 1, 24}, {1, 3, 0, 1, 4}};
    DataCopy(d, x, to, from, 2);
}
CASE(more_patterns) {
    const uint32_t shape[] = {4, 8};
    ReduceProd<float, Pattern::Reduce::AR>(d, b, shape, true);
    Sign(big, a, 32), Relu(big, big, 32);
    ReduceAny<float, Pattern::Reduce::RA>(d[8], big, shape, true);
    ReduceAll<float, Pattern::Reduce::RA>(d[16], big, shape, true);
}
CASE(top_k) {
    TopK<float>(d, integers, a, {}, {}, 5, {}, {4, 64, 50}), Cast(d[32], integers, RoundMode::CAST_NONE, 5);
    Arange(integers[64], 100, 1, 64);
    TopK<float, true, false, false, TopKMode::TOPK_NSMALL>(d[64], integers, a, integers[64], {}, 3, {}, {2, 32, 32}, false);
    Cast(d[72], integers, RoundMode::CAST_NONE, 6);
}
CASE(filters) {
    Duplicate(tmp.ReinterpretCast<uint16_t>(), uint16_t(0x0100), 64);
    DropOut(d, a, tmp, 0.5f, {2, 32, 32}), DropOut(d[64], a, tmp, 0.25f, {2, 32, 32 / 8});
    Select(d[128], a, 9.0f, tmp, tmp[512], {2, 16, 32});
}
CASE(quantised) {
    const auto bytes = tmp[1024].ReinterpretCast<int8_t>();
    AscendQuant(bytes, a, 64.0f, 0.5f, 64), AscendQuant(bytes[64], a, b, 3.0f, 32, 64);
    Cast(halves, bytes, RoundMode::CAST_NONE, 128), Cast(d, halves, RoundMode::CAST_NONE, 128);
}
CASE(dequantised) {
    auto bytes = tmp[1024].ReinterpretCast<int8_t>();
    Arange(integers, -32, 1, 64), AscendDequant(d, integers, b, DequantParams{4, 16, 10});
    Arange(halves, half(-32), half(1), 64), Cast(bytes, halves, RoundMode::CAST_RINT, 64), bytes.SetSize(64);
    AscendAntiQuant<int8_t, half, false>(halves[128], bytes, halves, halves[32], 2, {1, 32, 1, 32});
    Cast(d[64], halves[128], RoundMode::CAST_NONE, 64);
}
CASE(softmax_relatives) {
    const SoftMaxShapeInfo shape{2, 32, 2, 30};
    LogSoftMax(d, work, work[16], a, tmp[512], {}, shape), SimpleSoftMax(d[64], work, work[16], a, {}, shape);
    SoftmaxGrad(d[128], b, d[64], {}, false, shape), SoftmaxGradFront(d[192], a, b, {}, shape);
    d.SetValue(255, AdjustSoftMaxRes(d[64], work[16], work.ReinterpretCast<uint32_t>().GetValue(24), 7.0f, shape));
}
CASE(online_softmax) {
    SoftmaxFlashV2<float, false>(work, d[128], d[144], a, d[160], d[128], d[144], SoftMaxTiling{}, {2, 64, 2, 64});
    SoftmaxFlashV2<float, true>(d, d[128], d[144], a[128], d[160], d[128], d[144], SoftMaxTiling{}, {2, 64, 2, 64});
}
CASE(shifted_softmax) {
    const auto rows = big.ReinterpretCast<half>();
    for (int n = 0; n < 16; ++n) Cast(rows[n * N], n % 4 ? a : b, RoundMode::CAST_NONE, N);
    SoftmaxFlashV3<half, float>(rows, d, d[64], d[128], rows, halves, d, d[64], d[128], SoftMaxTiling{}, {8, 512, 8, 512, 1, 8, 0.5});
}
CASE(norms) {
    RmsNorm(d, a, b, 0.1f, {1, 2, 32, 30}), LayerNorm(d[64], d[192], d[200], a, b, b[32], 0.1f, LayerNormTiling{1, 2, 32, 32});
    DeepNorm(d[128], work, work[8], a, a[64], b[32], b, 2.0f, 0.1f, {1, 2, 32, 32});
}
CASE(norms_with_rstd) {
    static constexpr LayerNormConfig kNoBeta{true};
    LayerNorm<float, float, false, kNoBeta>(d, d[128], d[136], a, b, {}, 0.1f, {2, 30, 32}, {});
    Normalize(d[64], d[144], a[64], b[64], a, b, b[32], 0.1f, {2, 30, 32});
}
CASE(norm_gradients) {
    const LayerNormTiling shape{1, 4, 32, 32};
    LayerNorm(big, work, work[8], a, b, b, 0.1f, shape);
    LayerNormGrad(d, big, a[128], a, work[8], work, b, 0.1f, shape), LayerNormGradBeta(d[128], d[160], big, a[128], shape);
}
CASE(welford) {
    Duplicate(work, 0.0f, 128);
    for (uint32_t n = 0; n < 4; ++n) WelfordUpdate(work, work[64], work, work[64], a[64 * n], {1, 64, n < 3 ? 64u : 8u, 1.0f / (n + 1)});
    WelfordFinalize(d, d[8], work, work[64], {4, 64, 4, 8, 3, 56, 1.0f / 64, 1.0f / 200});
}
CASE(padding) Pad(d, a, {1, 2, 7}, {8, 13, 13}), UnPad(d[128], a, {0, 3}, {8, 16, 16});
CASE(channels_last) Transpose(d, a, tmp, {2, 4, 4, 8, TransposeType::TRANSPOSE_NCHW2NHWC});
CASE(heads_swapped) {
    Arange(big, 0.0f, 1.0f, 1024), Transpose(big[1024], big, TransposeType::TRANSPOSE_NZ2ND_0213, {1, 2, 16, 32});
    Adds(d, big[1024], 0.0f, N);
}
CASE(blocked_channels) {
    static constexpr TransDataConfig kThere{DataFormat::NCDHW, DataFormat::NDC1HWC0}, kBack{DataFormat::NDC1HWC0, DataFormat::NCDHW};
    auto plain = MakeLayout(MakeShape(1, 3, 1, 2, 4), MakeStride());
    const TransDataParams<decltype(plain), decltype(plain)> layouts{plain, plain};
    Cast(halves, a, RoundMode::CAST_NONE, 64), TransData<kThere>(halves[256], halves, layouts);
    Duplicate(halves[384], half(0), 64), TransData<kBack>(halves[384], halves[256], layouts);
    Cast(d, halves[256], RoundMode::CAST_NONE, 192);
}
CASE(shared_pools) {
    TBufPool<TPosition::VECCALC> first, second;
    TBuf<> one, other;
    GetTPipePtr()->InitBufPool(first, 1024), GetTPipePtr()->InitBufPool(second, 1024, first);
    first.InitBuffer(one, 1024);
    const uint64_t start = one.Get<float>().GetPhyAddr();
    first.Reset(), second.InitBuffer(other, 1024), d.SetValue(0, other.Get<float>().GetPhyAddr() == start);
}
CASE(rounded_shift) {
    Arange(integers, -32, 1, 64), ShiftRight(integers, integers, 3, 64, 1, {}, true);
    SetDeqScale(half(0.5)), CastDequant(halves[512], integers, 64), Cast(d, halves[512], RoundMode::CAST_NONE, 64);
}
CASE(scalar_helpers) {
    LocalTensor<float> third;
    const float numbers[] = {5, 6};
    COPY_TILING_WITH_ARRAY(float, 2, &numbers, copied)
    third.SetAddrWithOffset(tmp, 8), work.SetValue(2, (*copied)[1]), SetCtrlSpr<48, 48>(0);
    d.SetValue(0, CountBitsCntSameAsSignBit(0x0100000000000020)), d.SetValue(1, GetSFFValue<1>(0x1100));
    d.SetValue(2, GetBitCount<0>(7)), d.SetValue(3, third.GetValue(0));
    d.SetValue(4, GetSaturationFlag<SaturationMode::FLOAT>());
}
CASE(own_pool_class) {
    struct Pool {
        EXTERN_IMPL_BUFPOOL(Pool, TPosition::VECCALC, 4);
    } pool;
    TBuf<> buffer;
    GetTPipePtr()->InitBufPool(pool, 1024), buffer.InitStartBufHandle(pool.GetBufHandle(0), 1, 1024);
    buffer.InitBufHandle(&pool, 0, pool.GetBufHandle(0), pool.GetCurAddr(), 1024);
    Abs(buffer.Get<float>(), a, N), Adds(d, buffer.Get<float>(), 1.0f, N);
}
