// The evaluator's loops over axes.
#include "codegen/elementwise.h"
#include "codegen/evaluator.h"

namespace graphc::loop {
namespace {

// Independent accumulators hide the latency of an addition.
constexpr int kAccumulatorRegisters = 4;
// A long float sum is added up in blocks of this many steps, which keeps its error small.
constexpr int64_t kStepsPerBlock = 512;

bool IsCostly(Prim prim) {
  return (prim >= Prim::kSqrt && prim <= Prim::kCos) || prim == Prim::kPow;
}

}  // namespace

bool SpreadsReduction(const Graph& body) {
  std::vector<bool> reduced(body.node_count());
  for (int index = 0; index < body.node_count(); ++index) {
    const Node& node = body.node(index);
    reduced[index] =
        PrimOf(node) == Prim::kReduce ||
        std::ranges::any_of(node.inputs, [&](ValueId input) { return reduced[input.node]; });
    if (reduced[index] && PrimOf(node) == Prim::kBroadcast) return true;
  }
  return false;
}

bool ReducesAlongRows(const Graph& body, const Node& reduce) {
  const Shape& shape = body.type(reduce.inputs[0]).shape;
  const auto last =
      std::find_if(shape.rbegin(), shape.rend(), [](const Dim& size) { return size != 1; });
  return std::ranges::count(reduce.attrs.GetInts("axes"), shape.rend() - last - 1) > 0;
}

void Evaluator::ConsiderStash(const Node& reduce) {
  const Graph& body = kernel_.body;
  const ValueId operand = reduce.inputs[0];
  const TensorType& result = body.type(body.outputs()[0].value);
  const auto uses = std::ranges::count_if(
      body.nodes(), [&](const Node& node) { return std::ranges::count(node.inputs, operand) > 0; });
  // Fusion shares a computed value only between users that read it along the result's own row.
  if (stash_allowed_ && stash_node_ < 0 && uses > 1 && IsCostly(PrimOf(body.producer(operand))) &&
      body.type(operand) == result) {
    stash_node_ = operand.node;
  }
}

Expr Evaluator::ReduceAxes(const Node& node, std::span<const int64_t> axes, Index index,
                           int axis_lanes, int lanes, Mask mask) {
  const int operand = node.inputs[0].node;
  if (axes.empty()) return EvaluateOnce(operand, index, mask);
  Function& code = kernel_.code;
  const Prim combiner = CombinerOf(node);
  const Dim& extent = kernel_.body.type({operand}).shape[axes[0]];
  const int step = axes.size() == 1 ? axis_lanes : 1;
  const Expr neutral = Splat(NeutralElement(code, combiner, node.types[0].dtype), lanes);

  const bool fills_stash = operand == stash_node_;
  const auto reduce_range = [&](Expr begin, Expr end) {
    const Variable total(neutral);
    kernel_.ForLanes(begin, end, extent, step, [&](const Dim& position, Mask tail) {
      index[axes[0]] = position;
      Expr part = ReduceAxes(node, axes.subspan(1), index, axis_lanes, lanes, tail ? tail : mask);
      if (tail) part = Select(*tail, part, neutral);
      total.Set(Combine(combiner, total.Get(), part));
    });
    return total.Get();
  };

  const Expr size = kernel_.Emit(extent);
  const int64_t block = kStepsPerBlock * step;
  const Variable total(neutral);
  if (combiner != Prim::kAdd || !IsFloat(neutral.dtype()) || AlwaysAtMost(extent, block)) {
    total.Set(reduce_range(code.Int(0), size));
  } else {
    code.For(code.Int(0), size, code.Int(block), [&](Expr begin) {
      const Expr part = reduce_range(begin, Min(begin + block, size));
      total.Set(total.Get() + part);
    });
  }
  stash_filled_ |= fills_stash;
  return total.Get();
}

Expr Evaluator::ComputeReduce(const Node& node, const Index& index, Mask mask) {
  ++reduction_count_;
  if (kernel_.code.on_gpu()) return RoundTo(ReduceOnGpu(node, index, mask), node.types[0].dtype);
  const Shape& shape = kernel_.body.type(node.inputs[0]).shape;
  Ints axes = node.attrs.GetInts("axes");
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  const bool along_rows = ReducesAlongRows(kernel_.body, node);
  const int lanes = LanesOf(index);
  Expr result;
  if (along_rows && lanes == 1) {
    // Out here, what it finds is still known after the loop.
    if (axes == Ints{std::ssize(index) - 1}) HoistRowValues(node.inputs[0].node, index);
    ConsiderStash(node);
    const int width = LanesFor(shape[axes.back()], unit_lanes_, kAccumulatorRegisters);
    result = FoldLanes(ReduceAxes(node, axes, index, width, width, std::nullopt),
                       [&](Expr a, Expr b) { return Combine(CombinerOf(node), a, b); });
  } else {
    reduced_across_rows_ |= along_rows;
    result = ReduceAxes(node, axes, index, 1, lanes, mask);
  }
  return RoundTo(result, node.types[0].dtype);
}

Expr Evaluator::CombineParts(const PartialResults& partial, const Index& index, Mask mask) {
  const Node& node = kernel_.body.node(partial.node);
  const Prim combiner = IsContraction(PrimOf(node)) ? Prim::kAdd : CombinerOf(node);
  const Array parts = kernel_.PartsOf(partial);
  const Expr neutral =
      Splat(NeutralElement(kernel_.code, combiner, node.types[0].dtype), LanesOf(index));
  const auto read = [&](const Dim& part) {
    return kernel_.Read(parts, Joined({part}, index), mask);
  };
  return RoundTo(partial.count == 1 ? read(0) : TeamTotal(combiner, neutral, partial.count, read),
                 node.types[0].dtype);
}

Expr Evaluator::TeamTotal(Prim combiner, Expr neutral, const Dim& count,
                          absl::FunctionRef<Expr(const Dim& step)> term) {
  Function& code = kernel_.code;
  const Team team = std::exchange(team_, {});  // The terms are each thread's own.
  const Dim share = CeilDiv(count, team.part_count);
  const Expr begin = kernel_.Emit(team.part * share + team.rank);
  const Expr end = kernel_.Emit(Min((team.part + 1) * share, count));
  const auto total_of = [&](Expr first, Expr last, int64_t step,
                            absl::FunctionRef<Expr(Expr)> next) {
    const Variable total(neutral);
    code.For(first, last, code.Int(step), [&](Expr counter) {
      const Expr value = next(counter);
      total.Set(CombineInAnyOrder(combiner, total.Get(), value));
    });
    return total.Get();
  };
  const auto total_of_terms = [&](Expr first, Expr last) {
    return total_of(first, last, team.size,
                    [&](Expr step) { return term(kernel_.indexer.Name(step)); });
  };
  const int64_t block = kStepsPerBlock * team.size;
  const bool in_blocks =
      combiner == Prim::kAdd && IsFloat(neutral.dtype()) && !AlwaysAtMost(share, block);
  const Expr own =
      in_blocks
          ? total_of(begin, end, block,
                     [&](Expr first) { return total_of_terms(first, Min(first + block, end)); })
          : total_of_terms(begin, end);
  team_ = team;
  return team.size == 1 ? own : CombineAcross(kernel_, team.size, combiner, own);
}

Expr Evaluator::ReducePieces(const Node& node, Index index) {
  const Team team = std::exchange(team_, {});  // The terms are each thread's own.
  const Prim combiner = CombinerOf(node);
  const Expr neutral = NeutralElement(kernel_.code, combiner, node.types[0].dtype);
  Expr total = neutral;
  for (const RowPiece& piece : team.pieces) {
    index.back() = piece.position;
    Expr term = Splat(Evaluate(node.inputs[0].node, index, std::nullopt), LanesOf(index));
    if (piece.is_inside) term = Select(*piece.is_inside, term, neutral);
    total = CombineInAnyOrder(combiner, total, term);
  }
  team_ = team;
  return CombineAcross(kernel_, team.size, combiner, total);
}

Expr Evaluator::ReduceOnGpu(const Node& node, const Index& index, Mask mask) {
  const int operand = node.inputs[0].node;
  const Ints& axes = node.attrs.GetInts("axes");
  Shape steps;
  for (const int64_t axis : axes) steps.push_back(kernel_.body.type({operand}).shape[axis]);
  const bool along_rows = ReducesAlongRows(kernel_.body, node);
  reduced_across_rows_ |= along_rows && LanesOf(index) > 1;
  if (axes == Ints{std::ssize(index) - 1} && LanesOf(index) == 1) {
    HoistRowValues(operand, index);
    if (!team_.pieces.empty() && steps[0] == team_.row_length) return ReducePieces(node, index);
  }
  const bool by_vectors = team_.size > 1 && along_rows && FloorMod(steps.back(), unit_lanes_) == 0;
  if (by_vectors) steps.back() = FloorDiv(steps.back(), unit_lanes_);
  const Expr neutral = NeutralElement(kernel_.code, CombinerOf(node), node.types[0].dtype);
  return TeamTotal(CombinerOf(node), Splat(neutral, by_vectors ? unit_lanes_ : LanesOf(index)),
                   ElementCount(steps), [&](const Dim& step) {
                     Index within = Delinearize(step, steps);
                     if (by_vectors)
                       within.back() = kernel_.indexer.NameLanes(
                           kernel_.Emit(within.back() * unit_lanes_), unit_lanes_);
                     Index place = index;
                     for (size_t i = 0; i < axes.size(); ++i) place[axes[i]] = within[i];
                     return EvaluateOnce(operand, place, mask);
                   });
}

}  // namespace graphc::loop
