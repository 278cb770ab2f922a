// Blocks of SIMT threads. A case's name chooses it; x holds 0, 1, 2, ... and y has 256 floats.
// A line that ends in a case's name is where its finding belongs.
#include "kernel_operator.h"
#include "simt_api/asc_simt.h"

using namespace AscendC;

constexpr int kCount = 256;
#define THREADS(name) \
    __simt_vf__ LAUNCH_BOUND(kCount) void name(float* x, float* y, __ubuf__ float* ub, int broken)
#define I threadIdx.x

// Values

THREADS(Strided) {
    for (int i = blockIdx.x * blockDim.x + I; i < kCount; i += gridDim.x * blockDim.x) y[i] = 2 * x[i];
}
THREADS(Indices) {
    const int flat = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + Simt::GetThreadIdx<0>();
    y[flat] = 100 * threadIdx.z + 10 * Simt::GetThreadIdx<1>() + threadIdx.x;
}
THREADS(Shuffles) {
    const float v = x[I];
    const int warp = I / warpSize;
    y[I] = warp == 0 ? asc_shfl(v, 21, 16) : warp == 1 ? asc_shfl_up(v, 2, 16)
         : warp == 2 ? asc_shfl_down(v, 3, 8) : warp == 3 ? asc_shfl_xor(v, 5)
         : warp == 4 ? asc_reduce_add(v) : warp == 5 ? asc_reduce_max(v) - asc_reduce_min(v)
         : warp == 6 ? __popc(asc_ballot(I % 3 == 0) & lanemask_lt())
                     : asc_any(I == 230) + 2 * asc_all(I != 230);
}
THREADS(Diverged) {
    float sum = 0;
    for (int round = 0; round < I % 4; ++round) sum += asc_reduce_add(1);
    y[I] = sum + 100 * __popc(asc_activemask());
}
THREADS(Atomics) {
    asc_atomic_add(y, x[I]), asc_atomic_sub(y + 1, 1), asc_atomic_max(y + 2, x[I]);
    Simt::AtomicMin(y + 3, -x[I]);
    for (float old = y[4], seen; (seen = asc_atomic_cas(y + 4, old, old + 2)) != old;) old = seen;
}
// The last thread is the first that can go on.
THREADS(Chain) {
    while (I + 1 < kCount && I + 4 >= kCount && asc_ldcg(y + I + 1) == 0) {}
    asc_atomic_exch(y + I, 1);
}
THREADS(Halves) {
    half* halves = (half*)ub;
    halves[I] = __float2half(x[I] / 4);
    y[I] = hrint(((const half*)halves)[I]);
}
THREADS(Maths) {
    const float v = (x[I / 16] - 7.25f) / 8, big = x[I / 16] * 4099.7f - 30000;
    uint32_t magic, shift;
    GetUintDivMagicAndShift(magic, shift, 7u);
    const float results[] = {
        erfinvf(v), normcdfinvf(fabsf(v)), erfcxf(30 * fabsf(v)), cyl_bessel_i1f(9 * v), sinpif(3 * v),
        Simt::Pow(2.0f, v), hexp(half(v)), __float2half_rd(big), __float2half_ru(big),
        __float2bfloat16_rz(big), float(__float2int_rna(10 * v)), float(__float2uint_rn(big)),
        __float2half_rn_sat(3 * big), float(Simt::UintDiv(I * 9973, magic, shift)),
        __hmulx2(make_half2(v, 2), make_half2(3, v)).x, float(__clz(int(I)) + __ffs(int(I)))};
    y[I] = results[I % 16];
}

typedef float Quad __attribute__((ext_vector_type(4)));
THREADS(Quads) { ((Quad*)y)[I] = ((Quad*)x)[63 - I]; }
THREADS(Columns) { y[broken ? I % 8 * 32 + I / 8 : I] = 1; }

// Twins

THREADS(Reverse) {
    __ubuf__ float tile[kCount];
    tile[I] = x[I];
    if (!broken) asc_syncthreads();
    y[I] = tile[kCount - 1 - I];  // no_barrier
}
THREADS(Count) {
    if (broken) y[0] += 1;  // plain_add
    else asc_atomic_add(y, 1);
}
THREADS(Histogram) {
    asc_atomic_add(y + I % 2, 1);
    if (!broken) asc_syncthreads();
    if (I == 255) y[9] = y[0];  // sum_read_early
}
THREADS(Collide) { y[I >> broken] = x[I]; }  // one_element
THREADS(Flag) { y[I >> broken] = 1; }  // one_value
THREADS(OnEachCore) { y[I + (broken ? 0 : 128 * blockIdx.x)] = blockIdx.x; }  // two_cores
THREADS(PastGm) { y[I] = x[I + 200 * broken]; }  // past_gm
THREADS(PastUb) { ub[I + broken] = 1; }  // past_ub
THREADS(Wide) { if (I < 8) ((float2*)(y + broken))[I] = make_float2(1, 2); }  // pair_off_8_bytes
THREADS(Stage) { if (I >= broken) ub[I] = x[I]; }
THREADS(Drain) { y[I] = ub[I] + 1; }  // unwritten no_flag scalar_store
THREADS(Leave) {
    if (broken && I >= 100) return;
    asc_syncthreads();  // early_return
}
THREADS(Publish) {
    if (I == 200) {
        y[1] = 5;
        if (!broken) asc_threadfence();
        asc_atomic_exch(y, 1);
    } else if (I == 0) {
        while (*(volatile float*)y == 0) {}
        y[2] = y[1];  // no_fence
    }
}
THREADS(Await) {
    if (blockIdx.x == 1 && !broken) y[1] = 5, asc_threadfence(), asc_atomic_exch(y, 1);
    if (blockIdx.x == 1) return;
    while (asc_ldcg(y) == 0) {}
    y[2] = y[1];
}
THREADS(Peek) { ub[I] = broken ? y[I] : asc_ldcg(y + I); }  // stale_line
THREADS(Poke) { y[I] = 1; }

// A kernel that is itself a thread.
__global__ __launch_bounds__(16) void Transposed(const float* x, float* y) {
    extern __ubuf__ float tile[];
    const int row = blockIdx.y * 4 + I / 4, column = blockIdx.x * 4 + I % 4;
    tile[I] = x[row * 16 + column];
    asc_syncthreads();
    y[column * 4 * gridDim.y + row] = tile[I];
}
void transpose(void* x, void* y) { Transposed<<<dim3(4, 4), 16, 64, nullptr>>>(x, y); }

template <class T> void PutLimits(float* y) {
    using Limits = NumericLimits<T>;
    const T all[] = {Limits::Max(), Limits::Lowest(), Limits::Min(), Limits::DeNormMin(),
                     Limits::NegativeInfinity(), Limits::QuietNaN(), Limits::SignalingNaN()};
    for (const T& each : all) *y++ = each;
}

extern "C" __global__ __aicore__ void threads(GM_ADDR which, GM_ADDR input, GM_ADDR output, int broken) {
    const auto is = [&](const char* name) { return !strcmp((const char*)which, name); };
    float *x = (float*)input, *y = (float*)output, local[4];
    TPipe pipe;
    TBuf<> buffer, large;
    pipe.InitBuffer(buffer, kCount * sizeof(float));
    LocalTensor<float> tile = buffer.Get<float>();
    GlobalTensor<float> xs, ys;
    xs.SetGlobalBuffer(x), ys.SetGlobalBuffer(y);
    float* ub = (float*)tile.GetPhyAddr();
#define RUN(name, ...) asc_vf_call<name>(dim3(__VA_ARGS__), x, y, ub, broken)

    if (is("strided")) RUN(Strided, 48);
    if (is("indices")) Simt::VF_CALL<Indices>(Simt::Dim3(8, 4, 8), x, y, ub, broken);
    if (is("shuffles")) RUN(Shuffles, kCount);
    if (is("diverged")) RUN(Diverged, kCount);
    if (is("atomics")) RUN(Atomics, kCount);
    if (is("chain")) RUN(Chain, kCount);
    if (is("halves")) RUN(Halves, kCount);
    if (is("limits")) PutLimits<half>(y), PutLimits<bfloat16_t>(y + 7), PutLimits<float>(y + 14);
    if (is("columns")) RUN(Columns, kCount);
    if (is("scalar_atomics")) AtomicAdd(y, 2), AtomicMax(y + 1, 3 + GetBlockIdx());
    if (is("quads")) RUN(Quads, 64);
    if (is("bound_queue")) {
        TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
        pipe.InitBuffer(queue, 1, kCount * sizeof(float));
        tile = queue.AllocTensor<float>();
        DataCopy(tile, xs, kCount);
        queue.EnQue<TPosition::VECIN, TPosition::VECCALC>(tile);
        tile = queue.DeQue<TPosition::VECIN, TPosition::VECCALC, float>();
        ub = y = (float*)tile.GetPhyAddr(), RUN(Drain, kCount);
        queue.EnQue<TPosition::VECCALC, TPosition::VECOUT>(tile);
        DataCopy(ys, queue.DeQue<TPosition::VECCALC, TPosition::VECOUT, float>(), kCount);
        queue.FreeTensor(tile);
    }
    if (is("maths")) RUN(Maths, kCount);

    if (is("no_barrier")) RUN(Reverse, kCount);
    if (is("plain_add")) RUN(Count, kCount);
    if (is("sum_read_early")) RUN(Histogram, kCount);
    if (is("one_element")) RUN(Collide, kCount);
    if (is("one_value")) RUN(Flag, kCount);
    if (is("two_cores")) RUN(OnEachCore, 128);
    if (is("past_gm")) RUN(PastGm, kCount);
    if (is("past_ub")) pipe.InitBuffer(large, 1024), RUN(PastUb, kCount);
    if (is("pair_off_8_bytes")) RUN(Wide, kCount);
    if (is("unwritten")) RUN(Stage, kCount), RUN(Drain, kCount);
    if (is("early_return")) RUN(Leave, kCount);
    if (is("no_fence")) RUN(Publish, kCount);
    if (is("endless_poll")) RUN(Await, 1);  // endless_poll
    if (is("past_the_bound")) RUN(Strided, kCount + broken);  // past_the_bound
    if (is("too_many")) RUN(Poke, kCount, 1 + 8 * broken);  // too_many
    if (is("local_pointer")) asc_vf_call<Poke>(dim3(1), broken ? local : x, y, ub, 0);  // local_pointer
    if (is("no_flag")) {
        DataCopy(tile, xs, kCount);
        if (!broken) SetFlag<HardEvent::MTE2_V>(0), WaitFlag<HardEvent::MTE2_V>(0);
        RUN(Drain, kCount);
    }
    if (is("scalar_store")) {
        tile.SetValue(0, 1);
        if (!broken) DataSyncBarrier<MemDsbT::UB>();
        RUN(Drain, 1);
    }
    if (is("no_room")) {
        pipe.InitBuffer(large, (215 + broken) << 10);
        Duplicate(large.Get<float>(), 1.0f, (215 + broken) << 8);
        RUN(Poke, kCount);  // no_room
    }
    if (is("shared_line")) {
        ys.SetValue(broken ? 9 : 16, 2);  // shared_line
        RUN(Poke, 8);
    }
    if (is("stale_line")) {
        if (GetBlockIdx() == 0) RUN(Peek, kCount);
        SyncAll();
        if (GetBlockIdx() == 1) RUN(Poke, kCount);
        SyncAll();
        if (GetBlockIdx() == 0) RUN(Peek, kCount);
    }
}
