#include "codegen/cpu/contraction.h"

#include "codegen/evaluator.h"
#include "ops/primitives.h"

namespace graphc::loop {

Contraction::Contraction(const Graph& body, Indexer& indexer)
    : body(body), id(ContractionIn(body)), node(body.node(id)), left_input(node.inputs[0].node) {
  dtype = node.types[0].dtype;
  while (!body.node(left_input).op->is_input) left_input = body.node(left_input).inputs[0].node;
  for (int axis = 0; axis < node.types[0].rank(); ++axis) {
    Index probe(node.types[0].rank());
    probe[axis] = indexer.Placeholder();
    // Fusion lets only strided views or a cast stand before the left operand.
    left_strides.push_back(StrideOf(LeftOffset(probe), probe[axis]).value_or(0));
  }
  if (PrimOf(node) == Prim::kMatMul) {
    DescribeMatMul();
  } else {
    DescribeConv();
  }
  if (padded) return;
  const Dim row = indexer.Placeholder();
  const std::optional<Dim> stride =
      StrideOf(LeftOffset(LeftIndex(Index(batch_shape.size()), row, 0)), row);
  if (stride && stride->is_constant()) row_stride = stride;
}

void Contraction::UseFormat(const StepFormat& step) {
  narrow = step;
  if (step.terms == 1) return;
  depth = FloorDiv(depth, step.terms);
  loops.back() = {FloorDiv(loops.back().extent, step.terms), loops.back().stride * step.terms};
}

void Contraction::AddLoop(const Dim& extent, const Dim& stride) {
  if (extent == 1) return;
  if (!loops.empty() && loops.back().stride == extent * stride) {
    loops.back() = {loops.back().extent * extent, stride};
  } else {
    loops.push_back({extent, stride});
  }
}

void Contraction::DescribeMatMul() {
  const Shape& result = node.types[0].shape;
  const auto first_row_axis = result.begin() + (std::ssize(weight_shape()) - 2);
  batch_shape.assign(result.begin(), first_row_axis);
  row_shape.assign(first_row_axis, result.end() - 1);
  group_columns = result.back();
  depth = weight_shape().end()[-2];
  AddLoop(depth, left_strides.back());
}

void Contraction::DescribeConv() {
  const Shape& result = node.types[0].shape;
  const Shape window(weight_shape().begin(), weight_shape().end() - 2);
  const Dim& group_channels = weight_shape().end()[-2];
  row_shape.assign(result.begin(), result.end() - 1);
  groups = node.attrs.GetInt("groups");
  depthwise = groups > 1 && group_channels == 1 && result.back() == groups;
  if (depthwise) groups = 1;
  group_stride = group_channels * left_strides.back();
  group_columns = FloorDiv(result.back(), groups);
  depth = ElementCount(window) * group_channels;
  padded = !PaddedSpatialAxes(node).empty();
  if (padded) {
    taps = ElementCount(window).constant();
  } else {
    for (size_t axis = 0; axis < window.size(); ++axis) {
      AddLoop(window[axis], left_strides[axis + 1] * node.attrs.GetInts("dilations")[axis]);
    }
  }
  AddLoop(group_channels, left_strides.back());
}

Index Contraction::LeftIndex(const Index& batch, const Dim& row, const Dim& tap) const {
  Index index = Joined(Joined(batch, Delinearize(row, row_shape)), {0});
  if (PrimOf(node) == Prim::kMatMul) return index;
  return UnderTap(node, index,
                  Delinearize(tap, Shape(weight_shape().begin(), weight_shape().end() - 2)));
}

Dim Contraction::LeftOffset(Index index) const {
  for (int at = node.inputs[0].node; at != left_input; at = body.node(at).inputs[0].node) {
    if (IsView(PrimOf(body.node(at)))) index = OperandIndex(body, body.node(at), index);
  }
  return Linearize(index, body.type({left_input}).shape);
}

Index Contraction::WeightIndex(const Index& batch, const Dim& step, const Dim& column) const {
  const Shape steps(weight_shape().begin() + std::ssize(batch), weight_shape().end() - 1);
  return Joined(Joined(batch, Delinearize(step, steps)), {column});
}

Index Contraction::ProductIndex(const Index& batch, const Dim& row, const Dim& column) const {
  return Joined(Joined(batch, Delinearize(row, row_shape)), {column});
}

bool HasShortEpilogue(const Graph& body) {
  constexpr int kMostOperations = 6;
  int operations = 0;
  for (const Node& node : body.nodes()) {
    const Prim prim = PrimOf(node);
    if (!IsElementwise(prim)) continue;
    const bool is_cheap = (prim >= Prim::kAdd && prim <= Prim::kMul) || prim == Prim::kMax ||
                          prim == Prim::kMin || (prim >= Prim::kEqual && prim <= Prim::kSelect);
    if (!is_cheap || ++operations > kMostOperations) return false;
  }
  return true;
}

}  // namespace graphc::loop
