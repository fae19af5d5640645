#include "codegen/cpu/contraction_weights.h"

namespace graphc::loop {
namespace {

constexpr int64_t kPackPrefetchSteps = 12;
constexpr int64_t kTransposedRunSteps = 1024;

}  // namespace

ContractionWeights::ContractionWeights(const EmitContext& context, const Contraction& problem,
                                       const TileShape& tile)
    : context_(context),
      problem_(problem),
      format_(problem.format()),
      tile_(tile),
      constant_(ConstantWeights(context)) {}

absl::StatusOr<Tensor> ContractionWeights::PackConstant() const {
  const int64_t depth = problem_.depth.constant() * format_.terms;
  const int64_t columns = problem_.group_columns.constant();
  if (constant_->scales != nullptr) {
    return context_.packer.PackCodes(
        *constant_,
        {depth, columns, tile_.width(), format_.scaled_steps * format_.terms, 8 / format_.terms});
  }
  const Ints& sizes = constant_->codes->sizes();
  const int64_t batches =
      ElementCount(ToShape({sizes.begin(), sizes.begin() + std::ssize(problem_.batch_shape)}))
          .constant();
  return context_.packer.Pack(
      *constant_->codes, {batches, depth, problem_.groups, columns, tile_.width(), format_.terms});
}

std::unique_ptr<Kernel> ContractionWeights::EmitPackingKernel() const {
  std::unique_ptr<Kernel> owner = context_.NewKernel();
  Kernel& kernel = *owner;
  Evaluator evaluator(kernel, context_.target.f32_lanes());
  const Panels panels = PanelsToPack(kernel);
  const auto read = [&](const Dim& step, const Dim& column, Mask mask) {
    return WeightsAt(evaluator, {}, step, column, mask);
  };
  const int64_t run_steps = panels.IsTransposed(read) ? kTransposedRunSteps : kPackedStepsAtOnce;
  kernel.code.For(kernel.RowBegin(), kernel.RowEnd(), [&](Expr run) {
    const Expr begin = run * run_steps;
    const Expr end = Min(begin + run_steps, kernel.Emit(problem_.depth));
    kernel.code.For(kernel.ColumnBegin(), kernel.ColumnEnd(), [&](Expr counter) {
      const Dim number = kernel.indexer.Name(counter);
      const Expr offset =
          kernel.Emit(number * PanelBytes() + kernel.indexer.Name(begin) * panels.step_bytes());
      panels.Pack(panels.At(number), begin, end, Offset(kernel.Temporary(), offset), read);
    });
  });
  kernel.launch.rows = CeilDiv(problem_.depth, run_steps);
  kernel.launch.columns = panels.count();
  kernel.launch.cycles = FloorDiv(PanelBytes() * panels.count(), 8);
  return owner;
}

void ContractionWeights::EmitPanel(Kernel& kernel, Evaluator& evaluator, const Index& batch,
                                   const Panel& panel, Expr destination) const {
  const auto read = [&](const Dim& step, const Dim& column, Mask mask) {
    // A panel's rows lie too far apart for the hardware to see them coming.
    const Dim ahead = kernel.indexer.Name(Min(
        kernel.indexer.EmitFirstLane(step + kPackPrefetchSteps), kernel.Emit(problem_.depth - 1)));
    kernel.Prefetching([&] { WeightsAt(evaluator, batch, ahead, column, mask); });
    return WeightsAt(evaluator, batch, step, column, mask);
  };
  PanelsToPack(kernel).Pack(panel, kernel.code.Int(0), kernel.Emit(problem_.depth), destination,
                            read);
}

DType ContractionWeights::PackedType() const {
  if (!format_.dot) return problem_.dtype;
  return format_.ColumnBytes() == 2 ? DType::kU16 : DType::kU32;
}

Panels ContractionWeights::PanelsToPack(Kernel& kernel) const {
  return {kernel, tile_, PackedType(), problem_.groups, problem_.group_columns};
}

Expr ContractionWeights::WeightsAt(Evaluator& evaluator, const Index& batch, const Dim& step,
                                   const Dim& column, Mask mask) const {
  const auto term = [&](int64_t number) {
    return evaluator.EvaluateOnce(
        problem_.node.inputs[1].node,
        problem_.WeightIndex(batch, step * format_.terms + number, column), mask);
  };
  if (!format_.dot) return term(0);
  const auto bits = [&](int number) {
    const Expr value = Bitcast(term(number), DType::kU32);
    return IsFloat(format_.weights) ? (value >> 16) << 16 * number
                                    : (value & Like(value, UINT8_MAX)) << 8 * number;
  };
  Expr word = bits(0);
  for (int number = 1; number < format_.terms; ++number) word = word | bits(number);
  return Convert(word, PackedType());
}

}  // namespace graphc::loop
