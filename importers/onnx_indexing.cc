// Gathers, scatters, and ops that select by place.
#include "importers/onnx_op.h"

namespace graphc::onnx_import {
namespace {

// Indices counted from 0. Once they are merged into flat offsets, one that is out of range could
// no longer fail the run, as it does here.
Value CheckedIndices(OnnxOp& op, Value indices, const Dim& extent) {
  return Gather(Iota(op.builder(), {extent}, 0), indices);
}

Value ScaledBy(OnnxOp& op, Value offsets, const Dim& factor) {
  return offsets * DimValue(op.builder(), factor, DType::kI64);
}

// Each row of `indices` as one offset into the axes of `x` from `first_axis` on.
Value FlatOffsets(OnnxOp& op, Value x, Value indices, int64_t first_axis, int64_t depth) {
  if (depth == 1) return Squeeze(indices, {-1});
  Value offsets =
      BroadcastTo(op.builder().Scalar(DType::kI64, 0), DimsOf(indices, 0, indices.rank() - 1));
  for (int64_t i = 0; i < depth; ++i) {
    const Dim extent = x.dim(first_axis + i);
    const Value column = Squeeze(SliceAxis(indices, -1, i, 1), {-1});
    offsets = ScaledBy(op, offsets, extent) + CheckedIndices(op, column, extent);
  }
  return offsets;
}

// How many axes of `x` a row of the indices of GatherND or ScatterND covers.
int64_t IndexDepth(OnnxOp& op, int64_t batch_dims) {
  const Value x = op.input(0);
  const Value indices = op.input(1);
  const Dim depth = indices.dim(-1);
  if (batch_dims >= 0 && batch_dims < indices.rank() && depth.is_constant() &&
      depth.constant() <= x.rank() - batch_dims) {
    return depth.constant();
  }
  op.Fail(Invalid("the indices ", indices.type(), " do not fit ", x.type(), " with ", batch_dims,
                  " batch axes"));
  return 0;
}

Value MergeAxes(Value x, int64_t first, int64_t count) {
  const Dim merged = ElementCount(DimsOf(x, first, first + count));
  return Reshape(x, Joined({DimsOf(x, 0, first), {merged}, DimsOf(x, first + count)}));
}

// `indices` have the shape of `x`, except along `axis`.
Value GatherAlong(Value x, Value indices, int64_t axis) {
  const int64_t last = x.rank() - 1;
  const Value rows = Gather(MoveAxis(x, axis, -1), MoveAxis(indices, axis, -1), last, last);
  return MoveAxis(rows, -1, axis);
}

std::optional<Combiner> ReadReduction(OnnxOp& op) {
  const std::string name = op.Choice("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "none") return std::nullopt;
  if (name == "add" || name == "mul") return name == "add" ? Combiner::kSum : Combiner::kProduct;
  return name == "max" ? Combiner::kMax : Combiner::kMin;
}

bool CheckSameRank(OnnxOp& op, Value x, Value indices) {
  if (x.rank() != indices.rank()) {
    op.Fail(Invalid("the indices ", indices.type(), " need the rank of ", x.type()));
  }
  return op.ok();
}

Value ConvertGather(OnnxOp& op) {
  const Value x = op.input(0);
  const Value indices = op.input(1);
  const int64_t axis = NormalizeAxis(x, op.Int("axis", 0));
  const std::optional<Shape> places = indices.rank() == 0 && IsInteger(indices.dtype())
                                          ? op.folder().Elements(indices)
                                          : std::nullopt;
  if (!places || !places->at(0).is_constant()) return Gather(x, indices, axis);
  // One fixed index is a view, and is checked without looking at data.
  const Dim& place = places->at(0);
  return Squeeze(SliceAxis(x, axis, place.constant() < 0 ? place + x.dim(axis) : place, 1), {axis});
}

Value ConvertGatherElements(OnnxOp& op) {
  Value x = op.input(0);
  const Value indices = op.input(1);
  const int64_t axis = NormalizeAxis(x, op.Int("axis", 0));
  if (!CheckSameRank(op, x, indices)) return {};
  for (const int64_t other : AllAxes(x)) {
    if (other != axis) x = SliceAxis(x, other, 0, indices.dim(other));
  }
  return GatherAlong(x, indices, axis);
}

Value ConvertGatherND(OnnxOp& op) {
  const Value x = op.input(0);
  const int64_t batch_dims = op.Int("batch_dims", 0);
  const int64_t depth = IndexDepth(op, batch_dims);
  if (!op.ok()) return {};
  const Value offsets = FlatOffsets(op, x, op.input(1), batch_dims, depth);
  return Gather(MergeAxes(x, batch_dims, depth), offsets, batch_dims, batch_dims);
}

Value ConvertScatterND(OnnxOp& op) {
  const Value x = op.input(0);
  const int64_t depth = IndexDepth(op, 0);
  const Value offsets = FlatOffsets(op, x, op.input(1), 0, depth);
  return Reshape(Scatter(MergeAxes(x, 0, depth), offsets, op.input(2), 0, 0, ReadReduction(op)),
                 x.shape());
}

Value ConvertScatterElements(OnnxOp& op) {
  const Value x = op.input(0);
  const Value indices = op.input(1);
  const int64_t indexed = NormalizeAxis(x, op.Int("axis", 0));
  if (!CheckSameRank(op, x, indices)) return {};
  Value offsets = op.builder().Scalar(DType::kI64, 0);
  for (const int64_t axis : AllAxes(x)) {
    const Value all = Iota(op.builder(), {x.dim(axis)}, 0);
    const Value places = axis == indexed
                             ? CheckedIndices(op, indices, x.dim(axis))
                             : AlongAxis(SliceAxis(all, 0, 0, indices.dim(axis)), axis, x.rank());
    offsets = ScaledBy(op, offsets, x.dim(axis)) + places;
  }
  return Reshape(Scatter(MergeAxes(x, 0, x.rank()), offsets, op.input(2), 0, 0, ReadReduction(op)),
                 x.shape());
}

Value ConvertOneHot(OnnxOp& op) {
  const Value indices = Cast(op.input(0), DType::kI64);
  const Dim depth = IsFloat(op.input(1).dtype()) ? op.IntInput(1) : op.DimInput(1);
  const Value off_and_on = Reshape(op.input(2), {2});
  const Value wanted = ExpandDims(indices, {op.Int("axis", -1)});
  const int64_t axis = NormalizeAxis(wanted, op.Int("axis", -1));
  const Value places = AlongAxis(Iota(op.builder(), {depth}, 0), axis, wanted.rank());
  Value hot = Equal(wanted, places);
  if (op.opset() >= 11) {
    hot = Or(hot, Equal(wanted, places - DimValue(op.builder(), depth, DType::kI64)));
  }
  return Select(hot, SliceAxis(off_and_on, 0, 1, 1), SliceAxis(off_and_on, 0, 0, 1));
}

// Column less row, over the last two axes of `x`.
Value Diagonals(OnnxOp& op, Value x) {
  const Shape matrix = {x.dim(-2), x.dim(-1)};
  return Iota(op.builder(), matrix, 1) - Iota(op.builder(), matrix, 0);
}

Value ConvertTrilu(OnnxOp& op) {
  const Value x = op.input(0);
  const Value diagonals = Diagonals(op, x);
  const Value edge = op.has_input(1) ? op.ScalarInput(1) : ScalarLike(diagonals, 0);
  const Value kept = (op.Flag("upper", true) ? GreaterEqual : LessEqual)(diagonals, edge);
  return Select(kept, x, ScalarLike(x, 0));
}

Value ConvertEyeLike(OnnxOp& op) {
  const Value x = op.input(0);
  if (x.rank() != 2) return op.Fail(Invalid(x.type(), " must have rank 2"));
  const Value ones = Equal(Diagonals(op, x), DimValue(op.builder(), op.Int("k", 0), DType::kI64));
  return Cast(ones, op.TypeAttr("dtype", x.dtype()));
}

Value ConvertTopK(OnnxOp& op) {
  const Value x = op.input(0);
  const int64_t axis = NormalizeAxis(x, op.Int("axis", -1));
  const Dim count = op.opset() < 10 ? op.RequiredInt("k") : op.DimInput(1);
  op.Ignore("sorted");  // 0 allows any order.
  const Value indices = SliceAxis(ArgSort(x, axis, op.Flag("largest", true)), axis, 0, count);
  op.SetOutput(1, indices);
  return GatherAlong(x, indices, axis);
}

constexpr Converter kIndexing[] = {
    {"EyeLike", 1, 1, ConvertEyeLike},
    {"Gather", 2, 2, ConvertGather},
    {"GatherElements", 2, 2, ConvertGatherElements},
    {"GatherND", 2, 2, ConvertGatherND},
    {"OneHot", 3, 3, ConvertOneHot},
    {"Scatter", 3, 3, ConvertScatterElements},
    {"ScatterElements", 3, 3, ConvertScatterElements},
    {"ScatterND", 3, 3, ConvertScatterND},
    {"TopK", 1, 2, ConvertTopK},
    {"Trilu", 1, 2, ConvertTrilu},
};

}  // namespace

std::span<const Converter> IndexingConverters() { return kIndexing; }

}  // namespace graphc::onnx_import
