// How the operands of a contraction lie in memory, and so what one step of its sum is.
#ifndef GRAPHC_CODEGEN_CPU_STEP_FORMAT_H_
#define GRAPHC_CODEGEN_CPU_STEP_FORMAT_H_

#include "codegen/cpu/emitters.h"

namespace graphc::loop {

struct StepFormat {
  DType left;  // As the tile reads them.
  DType weights;
  // How many terms of the sum a step adds. A column's weights for them are neighbours in the panel.
  int64_t terms = 1;
  std::optional<DotKind> dot;
  // If not 0, each run of this many steps starts with a row of scales, and perhaps one of zeros.
  // Two terms then share a byte.
  int64_t scaled_steps = 0;
  bool has_zeros = false;

  // The multiplications that one dot product issues.
  int DotInstructions() const { return dot == DotKind::kSmallBytes ? 2 : 1; }
  int64_t ColumnBytes() const { return scaled_steps > 0 ? 1 : terms * ByteWidth(weights); }
  int64_t HeaderBytes(int64_t width) const {
    return scaled_steps > 0 ? (has_zeros ? 2 : 1) * width * ByteWidth(DType::kF32) : 0;
  }
  Dim PanelBytes(const Dim& steps, int64_t width) const {
    return steps * (width * ColumnBytes()) +
           CeilDiv(steps, std::max<int64_t>(scaled_steps, 1)) * HeaderBytes(width);
  }
};

// The weights of the body's contraction, if they are constant. Only `codes` is set for plain ones.
std::optional<CodedMatrix> ConstantWeights(const EmitContext& context);

// The fastest that the target has for the body's contraction. `left` is the type in memory.
StepFormat ChooseStepFormat(const EmitContext& context, DType left);

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_CPU_STEP_FORMAT_H_
