// The loop IR: one kernel as a list of instructions, with nested loops and branches and explicit
// vectors. Emitters write it with ordinary C++ operators. It knows nothing of LLVM.
#ifndef GRAPHC_CODEGEN_LOOP_IR_H_
#define GRAPHC_CODEGEN_LOOP_IR_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "codegen/kernel_abi.h"
#include "graph/dtype.h"

namespace graphc::loop {

// A bool is one bit here, and bf16 does not occur.
struct Type {
  DType dtype = DType::kI64;
  int lanes = 1;
  bool is_pointer = false;
};
inline constexpr Type kPointer = {DType::kI64, 1, true};

enum class Opcode : uint8_t {
  // Leaves. `immediate` is the constant's bits, or an index.
  kConstant,
  kLaneIndex,
  kGridBound,  // The kernel's arguments, from row_begin on.
  kSymbol,
  kBuffer,
  kScratch,
  kThreadIndex,  // On a GPU, within the block.
  kBlockIndex,
  kSharedMemory,  // `immediate` bytes for each block.
  // Lane by lane. Integer division and shifts have C's undefined cases.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kRem,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,
  kNeg,
  kAbs,
  kSqrt,
  kFloor,
  kCeil,
  kRound,
  kFma,
  kSelect,
  kConvert,  // Floats become integers with saturation.
  kBitcast,
  kCall,  // The LibraryFunction `immediate`.
  // Across lanes.
  kSplat,
  kLanes,  // The lanes from `immediate` on.
  // a, b. Takes turns between their runs of `immediate` lanes: the even runs, or if it is
  // negative the odd ones.
  kInterleave,
  kAny,
  // Memory. A mask is an optional last operand. `immediate` has the bits below.
  kOffset,       // pointer, bytes
  kLoad,         // pointer
  kLoadStrided,  // pointer, bytes between lanes; no mask
  kGather,       // pointer, bytes for each lane
  kStore,        // pointer, value
  kPrefetch,
  // Variables and control.
  kVariable,
  kGet,
  kSet,
  kFor,  // begin, end, step. Gives the counter.
  kIf,
  kElse,
  kEnd,
  kBreakIf,
  kFail,  // index, size. Reports the check `immediate`. A CPU kernel then ends, as does any if the
          // size is 0.

  // Between the threads of a GPU.
  kBarrier,
  kShuffle,  // u32 value, u32 mask of lanes. Gives the value of lane `own ^ immediate`.
  kLeaveIfFailed,

  // One instruction of a GPU, for f32. The first two are off by up to two units in the last place,
  // and take and give subnormal numbers as zero.
  kQuickExp2,
  kQuickReciprocal,
  kLarger,  // NaN if either is. Of two zeros, the positive one is the larger.
  kSmaller,

  kDot,  // sums, left, right, on a CPU. `immediate` is the DotKind.
};

// What the 32 bits of each lane of a dot product's operands hold.
enum class DotKind : uint8_t {
  kBytes,        // Four u8 on the left, and four i8 on the right.
  kSmallBytes,   // The same, where the sum of each pair of products fits into i16.
  kSignedBytes,  // Four i8.
  kShorts,       // Two i16.
  kHalves,       // Two bf16, whose sums are f32. Subnormal numbers may count as zero.
};

inline constexpr int64_t kNeverWritten = 1;   // By this kernel.
inline constexpr int64_t kVectorAligned = 2;  // To the vector's size, up to kCudaAccessBytes.

struct Instruction {
  Opcode opcode;
  Type type;
  std::vector<int> operands;
  int64_t immediate = 0;
};

class Function;

// The result of an instruction. Where a scalar meets a vector, it fills every lane.
struct Expr {
  Function* function = nullptr;
  int id = -1;

  Type type() const;
  DType dtype() const { return type().dtype; }
  int lanes() const { return type().lanes; }
};

using Mask = std::optional<Expr>;

class Function {
 public:
  explicit Function(bool on_gpu = false) : on_gpu_(on_gpu) {}
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  Expr Emit(Opcode opcode, Type type, std::initializer_list<Expr> operands = {},
            int64_t immediate = 0, Mask mask = std::nullopt);

  Expr Int(int64_t value, DType dtype = DType::kI64);
  Expr Number(double value, DType dtype);
  Expr LaneIndex(int lanes, DType dtype = DType::kI64);

  void For(Expr begin, Expr end, Expr step, absl::FunctionRef<void(Expr)> body);
  void For(Expr begin, Expr end, absl::FunctionRef<void(Expr)> body) {
    For(begin, end, Int(1), body);
  }
  void If(Expr condition, absl::FunctionRef<void()> then);
  void If(Expr condition, absl::FunctionRef<void()> then, absl::FunctionRef<void()> otherwise);
  void BreakIf(Expr condition) { Emit(Opcode::kBreakIf, {}, {condition}); }

  bool on_gpu() const { return on_gpu_; }
  const std::vector<Instruction>& instructions() const { return instructions_; }
  // Equal for two functions exactly when their instructions are.
  std::string Fingerprint() const;

 private:
  bool on_gpu_;
  std::vector<Instruction> instructions_;
};

// A value that changes. It ends up in a register.
class Variable {
 public:
  explicit Variable(Expr initial);
  Expr Get() const;
  void Set(Expr value) const;

 private:
  Expr slot_;
};

// An op whose operands and result have one type, or whose result is bool if it compares.
Expr Apply(Opcode opcode, Expr a);
Expr Apply(Opcode opcode, Expr a, Expr b);
Expr Like(Expr like, double value);  // A scalar of the same element type.

// clang-format off
inline Expr operator+(Expr a, Expr b) { return Apply(Opcode::kAdd, a, b); }
inline Expr operator-(Expr a, Expr b) { return Apply(Opcode::kSub, a, b); }
inline Expr operator*(Expr a, Expr b) { return Apply(Opcode::kMul, a, b); }
inline Expr operator/(Expr a, Expr b) { return Apply(Opcode::kDiv, a, b); }
inline Expr operator&(Expr a, Expr b) { return Apply(Opcode::kAnd, a, b); }
inline Expr operator|(Expr a, Expr b) { return Apply(Opcode::kOr, a, b); }
inline Expr operator==(Expr a, Expr b) { return Apply(Opcode::kEqual, a, b); }
inline Expr operator<(Expr a, Expr b) { return Apply(Opcode::kLess, a, b); }
inline Expr operator<=(Expr a, Expr b) { return Apply(Opcode::kLessEqual, a, b); }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator-(Expr a) { return Apply(Opcode::kNeg, a); }
inline Expr operator+(Expr a, double b) { return a + Like(a, b); }
inline Expr operator-(Expr a, double b) { return a - Like(a, b); }
inline Expr operator*(Expr a, double b) { return a * Like(a, b); }
inline Expr operator/(Expr a, double b) { return a / Like(a, b); }
inline Expr operator==(Expr a, double b) { return a == Like(a, b); }
inline Expr operator<(Expr a, double b) { return a < Like(a, b); }
inline Expr operator>(Expr a, double b) { return a > Like(a, b); }
inline Expr operator<<(Expr a, int b) { return Apply(Opcode::kShiftLeft, a, Like(a, b)); }
inline Expr operator>>(Expr a, int b) { return Apply(Opcode::kShiftRight, a, Like(a, b)); }
// clang-format on

Expr Not(Expr a);
Expr IsNan(Expr a);
Expr Select(Expr condition, Expr if_true, Expr if_false);
// These two keep `a` if either operand is NaN.
inline Expr Min(Expr a, Expr b) { return Select(b < a, b, a); }
inline Expr Max(Expr a, Expr b) { return Select(b > a, b, a); }
// a * b + c, for floats with one rounding. Nothing else is ever contracted.
Expr MultiplyAdd(Expr a, Expr b, Expr c);
// Adds to each lane of `sums` the products of the numbers in that lane of two i32 vectors.
Expr Dot(DotKind kind, Expr left, Expr right, Expr sums);
Expr Convert(Expr a, DType dtype);
Expr Bitcast(Expr a, DType dtype);
Expr Call(LibraryFunction function, Expr a, Expr b);
// 0 <= index < size, in one comparison.
Expr InBounds(Expr index, Expr size);
// For operands that are not negative.
Expr DivideIndex(Expr a, Expr b);
Expr DivideIndexUp(Expr a, Expr b);

Expr Splat(Expr a, int lanes);
Expr Any(Expr a);
// Folds the lanes into one, pair by pair.
Expr FoldLanes(Expr a, absl::FunctionRef<Expr(Expr, Expr)> combine);

// Swaps the rows and the lanes of a square of vectors.
std::vector<Expr> TransposeLanes(std::vector<Expr> rows);

Expr Offset(Expr pointer, Expr bytes);
Expr Offset(Expr pointer, int64_t bytes);
// Lanes that are masked off read as zero and touch no memory.
Expr Load(Expr pointer, Type type, Mask mask = std::nullopt);
void Store(Expr pointer, Expr value, Mask mask = std::nullopt);
void Prefetch(Expr pointer);

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_LOOP_IR_H_
