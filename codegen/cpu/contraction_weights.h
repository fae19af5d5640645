#ifndef GRAPHC_CODEGEN_CPU_CONTRACTION_WEIGHTS_H_
#define GRAPHC_CODEGEN_CPU_CONTRACTION_WEIGHTS_H_

#include "codegen/cpu/panels.h"

namespace graphc::loop {

// Packs a contraction's right operand into the panels that its tiles read. There are three times
// for that: when compiling, in a kernel of its own, or just before a panel is used.
class ContractionWeights {
 public:
  ContractionWeights(const EmitContext& context, const Contraction& problem, const TileShape& tile);

  bool is_constant() const { return constant_.has_value(); }
  Dim PanelBytes() const { return format_.PanelBytes(problem_.depth, tile_.width()); }

  absl::StatusOr<Tensor> PackConstant() const;
  // The kernel that packs all panels into the temporary. Its grid's rows are runs of steps.
  std::unique_ptr<Kernel> EmitPackingKernel() const;
  void EmitPanel(Kernel& kernel, Evaluator& evaluator, const Index& batch, const Panel& panel,
                 Expr destination) const;

 private:
  // The weights of a dot product's step are packed as one number.
  DType PackedType() const;
  Panels PanelsToPack(Kernel& kernel) const;
  Expr WeightsAt(Evaluator& evaluator, const Index& batch, const Dim& step, const Dim& column,
                 Mask mask) const;

  const EmitContext& context_;
  const Contraction& problem_;
  const StepFormat format_;
  const TileShape tile_;
  const std::optional<CodedMatrix> constant_;
};

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_CPU_CONTRACTION_WEIGHTS_H_
