// The interface between the register API and the code that carries it out, in runtime/registers/.
//
// The API's templates only sort their arguments, and call the plain functions below. Those are
// compiled once, with optimisation, so a kernel builds quickly and runs at native speed.
#pragma once

#include "../arguments.h"
#include "modes.h"

// For code that follows no pointer into UB or GM, so that the hook for those need not see it.
#define TILEWRIGHT_UNHOOKED __attribute__((no_sanitize_thread))

namespace tilewright::reg {

using namespace AscendC::Reg;

constexpr int kRegisterBytes = 256;

struct Line;  // what the runtime knows about one call in the source

// Where a register's contents come from.
struct History {
    uint32_t afterLoad = 0, afterStore = 0;  // the latest accesses that registers order it after
    Line* junkFrom = nullptr;                // the call that brought in its unwritten lanes
    Line* faultFrom = nullptr;               // and the one that brought in its other flaws
};

// Kernels reinterpret registers by reference casts, so every type of lane has this one layout.
struct Register {
    alignas(8) uint8_t bytes[kRegisterBytes];
    uint8_t flaws[kRegisterBytes];  // for each byte, why it cannot be trusted
    History history;
    bool isSet = false;
    bool isClean = false;  // whether it is set, and has no flaw
    bool isRunningTotal = false;  // whether it was last written by adding to itself

    Register() {}
};

// A mask has a bit for each byte of a register. Here each of those takes up a byte.
struct Predicate {
    Register bits;
    int width = 0;  // of the lanes that UpdateMask has made it for, or 0
    int fullFor = 0;  // the narrowest lanes that are known to be all on, or 0
    bool isSpent = false;  // whether UpdateMask's counter was 0 already
    Site madeAt{"", 0};
};

// A number of any type. The runtime converts it to the type of the lanes.
struct Number {
    bool isReal = false;
    double real = 0;
    int64_t integer = 0;

    Number() = default;
    template <class Given, class T = typename Plain<Given>::type,
              std::enable_if_t<kIsNumber<T> || std::is_convertible_v<T, double>, int> = 0>
    Number(const Given& given) {
        if constexpr (std::is_class_v<T> && sizeof(T) == 1) integer = ToBits(T(given));
        else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) integer = int64_t(T(given));
        else {
            isReal = true;
            real = double(T(given));
        }
    }
};

// The codes of types whose values are packed in bytes, which is all that DTypeCode says of them.
constexpr int kInt4 = 29, kHiFloat8 = 34, kFloat4E2M1 = 40, kFloat4E1M2 = 41;
template <class T> constexpr int kLaneCode = kIsInt4<T> ? kInt4 : DTypeCode<T>();
template <int kCode> constexpr int kLaneCode<Packed<kCode>> = kCode;

// It takes one word, which unoptimised code copies in one move.
struct alignas(8) TensorKind {
    int16_t code = 0, size = 0;
    int32_t count = 0;  // of registers
};
template <class T, int kCount> constexpr TensorKind kTensorKind{kLaneCode<T>, sizeof(T), kCount};

// A RegTensor of any type. With two registers, the low halves of the lanes lie in the first.
struct Operand : TensorKind {
    Register* registers = nullptr;

    Operand() = default;
    template <class Tensor, class T = typename Tensor::ActualT>
    TILEWRIGHT_UNHOOKED Operand(const Tensor& tensor)
        : TensorKind(kTensorKind<T, Tensor::REG_NUM>), registers(const_cast<Register*>(tensor.reg)) {}
};

// The source line of a load or store. `call` tells apart the calls on one line, and the callers of
// a helper.
struct At : Site {
    uintptr_t call;
    [[gnu::noinline]] explicit At(const char* file = __builtin_FILE(), int line = __builtin_LINE(),
                                  const void* caller = __builtin_return_address(0))
        : Site(file, line), call(uintptr_t(caller) << 32 ^ uintptr_t(__builtin_return_address(0))) {}
};

// An address in UB, as a pointer into a buffer and so many bytes more.
struct Address {
    const void* base;
    int64_t offset = 0;
};

// What an unaligned load has primed, or what an unaligned store holds back.
struct PartialBlock {
    int64_t primed[2] = {-1, -1};
};

// One vector function, from its construction to its end. Nested ones are part of the outermost.
struct Scope {
    explicit Scope(Site site = Site());
    ~Scope();
};

enum class Op {
    Add, Sub, Mul, Div, Max, Min, And, Or, Xor, Not, Abs, Neg, Relu, Prelu, AbsSub, ExpSub,
    Exp, Ln, Log2, Log10, Sqrt, ShiftLeft, ShiftRight, MulAddDst, MulDstAdd, Move, Truncate
};

struct Options {
    bool merges = false, keepsSubnormals = false;
    int rounding = 0;
};

// The second source is `b`, or else `scalar`. No mask stands for all lanes.
void Compute(const char* name, Op op, Operand dst, Operand a, Operand b, Number scalar,
             const Predicate* mask, Options options, Site site);
void Compare(int mode, Predicate& dst, Operand a, Operand b, Number scalar, const Predicate& mask,
             Site site);
void Select(Operand dst, Operand a, Operand b, const Predicate& mask, Site site);
void Carry(bool subtracts, Predicate& carry, Operand dst, Operand a, Operand b,
           const Predicate* carried, const Predicate& mask, Site site);
void MultiplyWide(Operand low, Operand high, Operand a, Operand b, const Predicate& mask, Site site);
void Convert(Operand dst, Operand src, const CastTrait& trait, const Predicate& mask, Site site);

// Without `src` it spreads `scalar`.
void Spread(Operand dst, Operand src, bool fromTop, Number scalar, const Predicate* mask,
            bool merges, Site site);
void Count(Operand dst, Number start, bool descends, Site site);
// Each `groupBytes` of lanes give one result. 0 stands for the whole register, and -1 for a pair.
void Fold(const char* name, int type, int groupBytes, Operand dst, Operand src,
          const Predicate& mask, Site site);
void Repack(Operand dst, Operand src, bool isHigh, Site site);
void Zip(bool unzips, Operand first, Operand second, Operand a, Operand b, Site site);
void Permute(Operand dst, Operand src, Operand indices, Site site);
void Squeeze(Operand dst, Operand src, const Predicate& mask, bool isCounted, Site site);
void CountLanes(Operand dst, const Predicate& mask, Site site);
void Histogram(Operand dst, Operand src, bool isHigh, bool accumulates, const Predicate& mask,
               Site site);

void MakeMask(Predicate& mask, MaskPattern pattern, int width, Site site);
void MakeTailMask(Predicate& mask, uint32_t& remaining, int width, Site site);
void MaskFromBits(Predicate& mask, Operand src, int run, int width, Site site);
void CombineMasks(Op op, Predicate& dst, const Predicate& a, const Predicate& b,
                  const Predicate* mask, Site site);
void SelectMasks(Predicate& dst, const Predicate& a, const Predicate& b, const Predicate& mask,
                 Site site);
void RepackMask(bool packs, Predicate& dst, const Predicate& src, bool isHigh, Site site);
void ZipMasks(bool unzips, int width, Predicate& first, Predicate& second, const Predicate& a,
              const Predicate& b, Site site);

void Load(LoadDist dist, Operand dst, Operand second, Address address, At at);
void Store(StoreDist dist, int size, Address address, Operand src, Operand second,
           const Predicate& mask, At at);
void MoveBlocks(bool stores, Operand data, Address address, int64_t stride, const Predicate& mask,
                At at);
void LoadMask(MaskDist dist, Predicate& mask, Address address, At at);
void StoreMask(MaskDist dist, const Predicate& mask, Address address, At at);
void MoveIndexed(bool stores, Operand data, const void* base, int size, Operand indices,
                 const Predicate& mask, At at);
void GatherBlocks(Operand dst, const void* base, Operand offsets, const Predicate& mask, At at);
void Prime(PartialBlock& partial, Address address);
// Without `partial`, these two need no call before or after them.
void LoadAnywhere(Operand dst, PartialBlock* partial, Address address, int64_t step, At at);
void StoreAnywhere(Operand src, PartialBlock* partial, Address address, int64_t bytes, At at);
void StoreSqueezed(Operand src, PartialBlock& partial, const void* base, At at);
void StoreMaskAnywhere(const Predicate& mask, int width, PartialBlock& partial, Address address, At at);
void FinishStores(PartialBlock& partial, At at);
void Fence(MemType earlier, MemType later, Site site);

}  // namespace tilewright::reg
