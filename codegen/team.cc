#include "codegen/team.h"

#include "codegen/elementwise.h"

namespace graphc::loop {
namespace {

Expr ExchangeWord(Kernel& kernel, int team_size, Expr word, int distance) {
  Function& code = kernel.code;
  // Other teams of the warp may have taken another branch, or have no work.
  const int size = std::min(team_size, kWarpThreads);
  const Expr first =
      Convert(code.Emit(Opcode::kThreadIndex, {}) & code.Int(kWarpThreads - size), DType::kU32);
  const Expr members =
      Apply(Opcode::kShiftLeft, code.Int((int64_t{1} << size) - 1, DType::kU32), first);
  return code.Emit(Opcode::kShuffle, {DType::kU32}, {word, members}, distance);
}

}  // namespace

Expr CombineInAnyOrder(Prim combiner, Expr a, Expr b) {
  const bool picks = combiner == Prim::kMax || combiner == Prim::kMin;
  if (!picks || a.dtype() != DType::kF32 || !a.function->on_gpu()) return Combine(combiner, a, b);
  return Apply(combiner == Prim::kMax ? Opcode::kLarger : Opcode::kSmaller, a, b);
}

Expr Exchange(Kernel& kernel, int team_size, Expr value, int distance) {
  const DType dtype = value.dtype();
  const auto exchange = [&](Expr bits) {
    return ExchangeWord(kernel, team_size, Convert(bits, DType::kU32), distance);
  };
  if (dtype == DType::kF32) return Bitcast(exchange(Bitcast(value, DType::kU32)), dtype);
  if (ByteWidth(dtype) <= 4) return Convert(exchange(value), dtype);
  const Expr bits = Bitcast(value, DType::kU64);
  const Expr high = Convert(exchange(bits >> 32), DType::kU64) << 32;
  return Bitcast(high | Convert(exchange(bits), DType::kU64), dtype);
}

Expr CombineAcross(Kernel& kernel, int team_size, Prim combiner, Expr value) {
  value = FoldLanes(value, [&](Expr a, Expr b) { return CombineInAnyOrder(combiner, a, b); });
  const auto butterfly = [&](int size) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      value = CombineInAnyOrder(combiner, value, Exchange(kernel, size, value, distance));
    }
    return value;
  };
  butterfly(std::min(team_size, kWarpThreads));
  if (team_size <= kWarpThreads) return value;
  Function& code = kernel.code;
  const int warps = team_size / kWarpThreads;
  const Array totals = SharedArray(kernel, value.dtype(), {warps});
  const Dim thread = kernel.indexer.Name(code.Emit(Opcode::kThreadIndex, {}));
  code.If(kernel.Emit(FloorMod(thread, kWarpThreads)) == 0,
          [&] { kernel.Write(totals, {FloorDiv(thread, kWarpThreads)}, value); });
  code.Emit(Opcode::kBarrier, {});
  value = kernel.Read(totals, {FloorMod(thread, warps)});
  return butterfly(warps);
}

Array SharedArray(Kernel& kernel, DType dtype, const Ints& sizes) {
  const TensorType type = {RegisterType(dtype), ToShape(sizes)};
  return {kernel.code.Emit(Opcode::kSharedMemory, kPointer, {}, type.ByteSize().constant()), type,
          false};
}

}  // namespace graphc::loop
