// Kernels for elementwise ops, movement and reductions: rows in parallel, vectors along each row.
#include "codegen/cpu/emitters.h"
#include "codegen/evaluator.h"
#include "ops/primitives.h"

namespace graphc::loop {
namespace {

Dim EstimateCycles(const EmitContext& context, const Shape& shape) {
  Dim operations = ElementCount(shape) * context.body.node_count();
  for (const Node& node : context.body.nodes()) {
    if (PrimOf(node) == Prim::kReduce) {
      operations += 4 * ElementCount(context.body.type(node.inputs[0]).shape);
    } else if (PrimOf(node) == Prim::kWindowReduce) {
      operations += 4 * ElementCount(Joined(node.types[0].shape, ToShape(node.attrs.GetInts("sizes"))));
    }
  }
  return FloorDiv(operations, context.target.f32_lanes());
}

bool HasInnerLoops(const Graph& body) {
  return std::ranges::any_of(body.nodes(), [](const Node& node) {
    return PrimOf(node) == Prim::kReduce || PrimOf(node) == Prim::kWindowReduce;
  });
}

struct Attempt {
  std::unique_ptr<Kernel> kernel;
  bool reduced_across_rows = false;
  bool is_regular() const { return !kernel->scattered && kernel->indexer.irregular_count() == 0; }
};

// A row is the last `row_rank` axes taken as one.
Attempt EmitLoops(const EmitContext& context, int node, const Index& origin, int row_rank,
                  bool vectorize) {
  std::unique_ptr<Kernel> owner = context.NewKernel();
  Kernel& kernel = *owner;
  Evaluator evaluator(kernel, context.target.f32_lanes());
  const Shape& shape = context.body.type({node}).shape;
  const Shape outer(shape.begin(), shape.end() - row_rank);
  const Shape inner(shape.end() - row_rank, shape.end());
  const Dim length = ElementCount(inner);
  const int lanes =
      vectorize ? LanesFor(length, context.target.f32_lanes(), HasInnerLoops(context.body) ? 4 : 2) : 1;

  kernel.code.For(kernel.RowBegin(), kernel.RowEnd(), [&](Expr row_number) {
    const Evaluator::Scope scope(evaluator);
    const Index row = Delinearize(kernel.indexer.Name(row_number), outer);
    const auto write = [&](const Dim& position, Mask mask) {
      Index index = Joined(row, Delinearize(position, inner));
      const Expr value = evaluator.EvaluateOnce(node, index, mask);
      for (size_t axis = 0; axis < origin.size(); ++axis) index[axis] += origin[axis];
      kernel.Write(kernel.Result(), index, value, mask);
    };
    if (row_rank == 1) {
      if (node == context.root()) evaluator.AllowStash();
      evaluator.HoistRowValues(node, Joined(row, {0}));
    }
    // Cutting a row would repeat its reductions.
    if (evaluator.reduction_count() > 0 || length == 1) return kernel.ForLanes(length, lanes, write);
    kernel.launch.columns = CeilDiv(length, lanes);
    kernel.ForLanes(kernel.ColumnBegin() * lanes, Min(kernel.ColumnEnd() * lanes, kernel.Emit(length)),
                    length, lanes, write);
  });
  kernel.launch.rows = ElementCount(outer);
  // With open sizes, this skips a tensor that turns out to be empty.
  kernel.launch.columns = Min(kernel.launch.columns, length);
  kernel.launch.cycles = EstimateCycles(context, shape);
  return {std::move(owner), evaluator.reduced_across_rows()};
}

// A reduction that feeds a broadcast must be worked out once for each row, ahead of the row.
bool SpreadsReduction(const Graph& body) {
  std::vector<bool> reduced(body.node_count());
  for (int index = 0; index < body.node_count(); ++index) {
    const Node& node = body.node(index);
    reduced[index] = PrimOf(node) == Prim::kReduce ||
                     std::ranges::any_of(node.inputs, [&](ValueId input) { return reduced[input.node]; });
    if (reduced[index] && PrimOf(node) == Prim::kBroadcast) return true;
  }
  return false;
}

}  // namespace

std::unique_ptr<Kernel> EmitLoopKernel(const EmitContext& context, int node, const Index& origin) {
  const Shape& shape = context.body.type({node}).shape;
  const int rank = static_cast<int>(shape.size());
  // Longer rows fill vectors better. Take the longest in which no access has to gather.
  if (!SpreadsReduction(context.body)) {
    for (int row_rank = rank; row_rank > 1; --row_rank) {
      if (shape[rank - row_rank] == 1) continue;
      Attempt attempt = EmitLoops(context, node, origin, row_rank, /*vectorize=*/true);
      if (attempt.is_regular() && !attempt.reduced_across_rows) return std::move(attempt.kernel);
    }
  }
  Attempt attempt = EmitLoops(context, node, origin, std::min(rank, 1), /*vectorize=*/true);
  // Then the vectors belong inside the reduction.
  if (attempt.reduced_across_rows && !SpreadsReduction(context.body)) {
    attempt = EmitLoops(context, node, origin, 1, /*vectorize=*/false);
  }
  return std::move(attempt.kernel);
}

}  // namespace graphc::loop
