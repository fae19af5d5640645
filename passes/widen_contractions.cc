#include "passes/passes.h"
#include "passes/rewrite.h"

namespace graphc {

absl::StatusOr<bool> WidenContractions(Graph& graph) {
  return Rewrite(graph, [](Value value, const Uses&) -> Value {
    if (!IsContraction(PrimOf(value.node())) || ByteWidth(value.dtype()) >= 4) return {};
    const DType wide = IsFloat(value.dtype()) ? DType::kF32 : DType::kI32;
    const Value result =
        Reapply(value, {Cast(value.operand(0), wide), Cast(value.operand(1), wide)});
    return Cast(result, value.dtype());
  });
}

}  // namespace graphc
