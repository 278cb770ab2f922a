// One case for each rule of the API's documentation. The tests find a case's line by its name.
#include "kernel_operator.h"

using namespace AscendC;

#define CASE(name) else if (!strcmp(which, #name))
#define AWAIT(event) (SetFlag<HardEvent::event>(0), WaitFlag<HardEvent::event>(0))

template <class Queue> LocalTensor<float> Freed(Queue& queue) {
    auto tensor = queue.template AllocTensor<float>();
    Duplicate(tensor, 1.0f, 8);
    queue.FreeTensor(tensor);
    return tensor;
}

// `a` holds 0, 1, ... 1023, and `b` zeros. `j` is unwritten, as are the neighbours `u` and `v`.
extern "C" __global__ __aicore__ void rules(const char* which, __gm__ float* out, __gm__ float* spare) {
    TPipe pipe;
    TBuf<> buffers[6];
    for (int n = 0; n < 6; ++n) pipe.InitBuffer(buffers[n], n < 4 ? 4096 : 32);
    const auto a = buffers[0].Get<float>(), b = buffers[1].Get<float>(), j = buffers[2].Get<float>();
    const auto k = buffers[3].Get<uint8_t>();
    const auto u = buffers[4].Get<float>(), v = buffers[5].Get<float>();
    const auto words = k.ReinterpretCast<uint16_t>();
    const auto halves = j.ReinterpretCast<half>();
    GlobalTensor<float> y, g;
    y.SetGlobalBuffer(out), g.SetGlobalBuffer(spare);
    const auto longs = g.ReinterpretCast<int64_t>();
    const uint16_t lengths[] = {32, 32, 0, 0};
    uint64_t kept;
    TBuf<> rest;
    TQue<TPosition::VECIN, 1> queue, peer;
    TQue<TPosition::VECOUT, 1> results;
    const uint32_t wide[] = {4, 8}, row[] = {1, 8}, column[] = {4, 1};
    CreateVecIndex(a, 0.0f, 1024), Duplicate(b, 0.0f, 1024);
    PipeBarrier<PIPE_ALL>();
    if (false) {}
    CASE(block_sums_off_a_block) BlockReduceSum(b[1], a, 1, 64, 1, 1, 8);
    CASE(half_block_sums_off_16_bytes) Duplicate(halves, half(1), 128), BlockReduceSum(halves[132], halves, 1, 128, 1, 1, 8);
    CASE(half_block_sums_on_16_bytes) Duplicate(halves, half(1), 128), BlockReduceSum(halves[136], halves, 1, 128, 1, 1, 8);
    CASE(pair_sums_off_a_block) PairReduceSum(b[4], a, 1, 64, 1, 1, 8);
    CASE(value_and_index_off_8_bytes) WholeReduceMax(b[1], a, 64, 1, 1, 1, 8);
    CASE(value_alone_anywhere) WholeReduceMax(b[1], a, 64, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    CASE(scalar_index_off_8_bytes) ReduceMax(b[1], a, j, 64, true);
    CASE(work_off_a_block) ReduceMax(b, a, j[1], 64);
    CASE(ragged_rows) Sum(b, a, {4, 10, 10});
    CASE(merge_from_8_bytes) MrgSort<float>(b, {a[2], a[66], {}, {}}, {lengths, false, 3, 1});
    CASE(merge_of_odd_lists) MrgSort<float>(b, {a, a[64], {}, {}}, {lengths, false, 1, 1});
    CASE(brcb_block_stride_0) Brcb(b, a, 1, {0, 8});
    CASE(dst_block_stride_0) Abs(b, a, 64, 1, {0, 1, 8, 8});
    CASE(dst_block_stride_0_unused) Abs(b, a, 8, 1, {0, 1, 8, 8});
    CASE(long_copy_stride) Copy(b, a, 8, 1, {1, 1, 4095, 4095});
    CASE(longs_padded_with_5) DataCopyPad(j.ReinterpretCast<int64_t>(), longs, {1, 24, 0, 0, 0}, {true, 0, 1, 5});
    CASE(longs_padded_with_0) DataCopyPad(j.ReinterpretCast<int64_t>(), longs, {1, 24, 0, 0, 0}, {true, 0, 1, 0});
    CASE(wide_compare_mask) CompareScalar(k.ReinterpretCast<uint32_t>(), a, 3.0f, CMPMODE::LT, 64);
    CASE(float_compare_mask) Compare(j, a, a, CMPMODE::LT, 64);
    CASE(narrow_gather_pattern) Duplicate(words, uint16_t(1), 16), GatherMask(b, a, k, false, 0, {1, 1, 8, 8}, kept);
    CASE(sine_of_a_large_angle) Muls(j, a, 100.0f, 1024), Sin(b, j, 1024);
    CASE(atomic_left_on) { PipeBarrier<PIPE_ALL>(), DataCopy(y, b, 1024), SetAtomicMax<float>(); return; }
    CASE(counter_left_on) SetMaskCount();
    CASE(two_fills) InitGlobalMemory(g, 512, 1.0f), InitGlobalMemory(g[512], 512, 2.0f);
    CASE(two_fills_in_order) InitGlobalMemory(g, 512, 1.0f), AWAIT(MTE3_V), InitGlobalMemory(g[512], 512, 2.0f);
    CASE(two_equal_fills) InitGlobalMemory(g, 300, 1.0f), InitGlobalMemory(g[512], 296, 1.0f), InitGlobalMemory(g[300], 212, 1.0f);
    CASE(longer_equal_fill) InitGlobalMemory(g, 301, 1.0f), InitGlobalMemory(g[512], 512, 1.0f);
    CASE(load_over_a_fill) { TBuf<> late; InitGlobalMemory(g, 512, 1.0f), pipe.InitBuffer(late, 32); DataCopy(late.Get<float>(), g[512], 8); }
    CASE(power_in_place) Power(a, a, 2.0f, 1024);
    CASE(signed_power_in_place) Adds(a, a, -9.0f, 1024), Power(a, a, 3.0f, 1024);
    CASE(sigmoid_in_place) Sigmoid(a, a, 1024);
    CASE(silu_in_place) Silu(a, a, 1024);
    CASE(gelu_in_place) Gelu(a, a, 1024);
    CASE(repeats_feed_each_other) Abs(a, a, 64, 2, {1, 1, 4, 4});
    CASE(accumulating_in_src0) Add(b, b, a, 64, 4, {1, 1, 1, 0, 0, 8});
    CASE(overrun_then_rewritten) Duplicate(v, 1.0f, 8), Abs(u, j, 16), Duplicate(v, 2.0f, 8), Duplicate(u, 3.0f, 8), Abs(b, u, 8), Abs(b[8], v, 8);
    CASE(overrun_spoils_a_neighbour) Duplicate(v, 1.0f, 8), Abs(u, j, 16), Abs(b, v, 8);
    CASE(address_shared_with_a_buffer) { LocalTensor<float> twin(TPosition::VECCALC, 4096, 8); Abs(twin, j, 8); }
    CASE(stored_sum) ReduceSum(b, a, j, 64), DataCopy(g, b, 8);
    CASE(read_sum) ReduceSum(b, a, j, 64), b.SetValue(1, b.GetValue(0));
    CASE(scaled_maximum) ReduceMax(b, a, j, 200), Muls(b[8], b, 2.0f, 1);
    CASE(stored_repeat_sum) WholeReduceSum(b, a, 64, 1, 1, 1, 8), DataCopy(g, b, 8);
    CASE(one_bit_of_a_mask) Abs(j, a, 7), CompareScalar(k, j, 3.0f, CMPMODE::LT, 64), b.SetValue(0, k.GetValue(0) & 1);
    CASE(junk_bit_cleared) {
        Abs(j, a, 7), CompareScalar(k, j, 3.0f, CMPMODE::LT, 64), Duplicate(words[16], uint16_t(0x7f), 1);
        And(words, words, words[16], 1), Select(b, k, a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);
    }
    CASE(junk_bit_set) {
        Abs(j, a, 7), CompareScalar(k, j, 3.0f, CMPMODE::LT, 64), Duplicate(words[16], uint16_t(0x80), 1);
        Or(words, words, words[16], 1), Select(b, k, a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);
    }
    CASE(junk_bit_shifted_out) {
        Abs(j, a, 7), CompareScalar(k, j, 3.0f, CMPMODE::LT, 64), ShiftLeft(words, words, uint16_t(1), 1);
        Select(b, k, a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);
    }
    CASE(junk_bit_used) Abs(j, a, 7), CompareScalar(k, j, 3.0f, CMPMODE::LT, 64), Select(b, k, a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);
    CASE(select_over_idle_bytes) pipe.InitBuffer(rest, 176000), Compares(k, a, 3.0f, CMPMODE::LT, 64), Select(b, k, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
    CASE(select_over_data) pipe.InitBuffer(rest, 176000), Duplicate(rest.Get<float>(), 1.0f, 44000), Compares(k, a, 3.0f, CMPMODE::LT, 64), Select(b, k, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
    CASE(freed_by_a_peer) pipe.InitBuffer(queue, 1, 32), pipe.InitBuffer(peer, 1, 32), peer.FreeTensor(queue.AllocTensor<float>());
    CASE(idle_queue_of_no_bytes) pipe.InitBuffer(queue, 1, 0);
    CASE(spare_lanes_compared) Duplicate(u, 1.0f, 8), Compares(k, u, 3.0f, CMPMODE::LT, 64), Select(b, k, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);
    CASE(spare_lanes_used) Duplicate(u, 1.0f, 8), Duplicate(v, 1.0f, 8), Compares(k, u, 3.0f, CMPMODE::LT, 64), Select(b, k, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 16);
    CASE(vector_write_after_get_value) a.GetValue(0), Duplicate(a, 1.0f, 8);
    CASE(vector_read_after_set_value) a.SetValue(0, 1.0f), Abs(j, a, 8);
    CASE(write_into_free_ub) Duplicate(v, 1.0f, 16);
    CASE(write_into_a_neighbour) Duplicate(u, 1.0f, 16);
    CASE(free_ub_read_back) Duplicate(v, 1.0f, 16), Abs(b, v, 16);
    CASE(row_repeated_in_place) Broadcast<float, 2, 0>(a, a, wide, row, k), Abs(b, a, 32);
    CASE(column_stretched_in_place) Broadcast<float, 2, 1>(a, a, wide, column, k);
    CASE(freed_result_read) pipe.InitBuffer(results, 1, 32), Abs(b, Freed(results), 8);
    CASE(freed_result_written) pipe.InitBuffer(results, 1, 32), Abs(Freed(results), a, 8);
    CASE(freed_input_stored) { pipe.InitBuffer(queue, 1, 32); const auto t = Freed(queue); AWAIT(V_MTE3), DataCopy(g, t, 8); }
    CASE(freed_input_read) pipe.InitBuffer(queue, 1, 32), Abs(b, Freed(queue), 8);
    CASE(same_fill_under_a_store) Duplicate(j, 0.0f, 8), AWAIT(V_MTE3), DataCopy(g, j, 8), Duplicate(j, 0.0f, 16);
    CASE(other_fill_under_a_store) Duplicate(j, 0.0f, 8), AWAIT(V_MTE3), DataCopy(g, j, 8), Duplicate(j, 1.0f, 16);
    CASE(same_fill_under_a_load) DataCopy(b, g, 8), Duplicate(b, 0.0f, 8), Abs(b, b, 8);
    CASE(mask_through_halves) {
        Abs(j, a, 5), CompareScalar(k, j, 3.0f, CMPMODE::LT, 64);
        Cast(halves, k, RoundMode::CAST_NONE, 8), Cast(k, halves, RoundMode::CAST_RINT, 8);
        Select(b, k, a, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 5);
    }
    CASE(junk_byte_through_halves) Cast(halves, k, RoundMode::CAST_NONE, 8), Cast(b, halves, RoundMode::CAST_NONE, 8);
    CASE(select_after_compare) Compares(k, a, 3.0f, CMPMODE::LT, 64), Select(b, k, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
    CASE(register_select_after_compare) Compares(k, a, 3.0f, CMPMODE::LT, 64), Select(b, k, a, a, SELMODE::VSEL_CMPMASK_SPR, 64);
    CASE(use_after_tensor_select) Compares(k, a, 3.0f, CMPMODE::LT, 64), Select(j, k, a, a, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64), Abs(b, j, 64);
    CASE(use_after_scalar_select) Compares(k, a, 3.0f, CMPMODE::LT, 64), Select(j, k, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64), Abs(b, j, 64);
    CASE(routines_share_scratch) Sigmoid(j, a, k, 64), Tanh(b, a, k, 64);
    CASE(use_across_a_routine) Abs(u, a, 8), Sigmoid(j, a, k, 64), Abs(b, u, 8);
    CASE(routine_after_its_source) Abs(j, a, 64), Sigmoid(b, j, k, 64);
    CASE(use_after_a_routine) Sigmoid(j, a, k, 64), Abs(b, j, 64);
    else Trap();
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, b, 1024);
}
