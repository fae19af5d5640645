// Builders for the ops that only move elements.
#include <numeric>

#include "graph/status.h"
#include "ops/ops.h"
#include "ops/primitives.h"

namespace graphc {

Value Identity(Value x) { return AddPrimitive(Prim::kIdentity, {x}); }

Value Reshape(Value x, Shape shape) {
  if (!x.ok()) return x;
  if (const auto rest = std::ranges::find(shape, Dim(-1)); rest != shape.end()) {
    const std::string wanted = ShapeToString(shape);
    *rest = 1;
    const Dim others = ElementCount(shape);
    if (others == 0 || std::ranges::count(shape, Dim(-1)) > 0) {
      return x.builder()->Fail(Invalid("reshaping ", x.type(), " to ", wanted, " is ambiguous"));
    }
    *rest = FloorDiv(ElementCount(x.shape()), others);
  }
  return shape == x.shape() ? x : AddPrimitive(Prim::kReshape, {x}, {{"shape", std::move(shape)}});
}

Value ExpandDims(Value x, const Ints& axes) {
  if (!x.ok()) return x;
  const int64_t rank = x.rank() + std::ssize(axes);
  std::vector<bool> added(rank);
  for (const int64_t axis : axes) {
    if (axis < -rank || axis >= rank || added[(axis + rank) % rank]) {
      return x.builder()->Fail(Invalid("cannot add axis ", axis, " to ", x.type()));
    }
    added[(axis + rank) % rank] = true;
  }
  Shape shape(rank, 1);
  for (int to = 0, from = 0; to < rank; ++to) {
    if (!added[to]) shape[to] = x.shape()[from++];
  }
  return Reshape(x, shape);
}

Value Squeeze(Value x, const Ints& axes) {
  if (!x.ok()) return x;
  std::set<int64_t> dropped;
  for (const int64_t axis : axes) {
    if (const Dim size = x.dim(axis); size.is_constant() && size != 1) {
      return x.builder()->Fail(Invalid("axis ", axis, " of ", x.type(), " does not have size 1"));
    }
    dropped.insert(NormalizeAxis(x, axis));
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!dropped.contains(axis)) shape.push_back(x.shape()[axis]);
  }
  return Reshape(x, shape);
}

Value Transpose(Value x, Ints permutation) {
  for (int64_t& axis : permutation) axis = NormalizeAxis(x, axis);
  if (permutation == AllAxes(x)) return x;
  return AddPrimitive(Prim::kTranspose, {x}, {{"permutation", std::move(permutation)}});
}

Value MoveAxis(Value x, int64_t from, int64_t to) {
  from = NormalizeAxis(x, from);
  to = NormalizeAxis(x, to);
  if (from == to) return x;
  Ints permutation = AllAxes(x);
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return Transpose(x, permutation);
}

Value BroadcastTo(Value x, Shape shape) {
  if (std::ssize(shape) > x.rank()) {
    Shape padded(shape.size() - x.rank(), 1);
    padded.insert(padded.end(), x.shape().begin(), x.shape().end());
    x = Reshape(x, padded);
  }
  if (shape == x.shape()) return x;
  return AddPrimitive(Prim::kBroadcast, {x}, {{"shape", std::move(shape)}});
}

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    const Dim& other = shorter[i];
    Dim& dim = shape[shape.size() - shorter.size() + i];
    if (other == dim || other == 1) continue;
    if (dim == 1 || (other.is_constant() && !dim.is_constant())) {
      dim = other;
    } else if (other.is_constant()) {
      return Invalid("the shapes ", ShapeToString(a), " and ", ShapeToString(b),
                     " do not broadcast together");
    } else if (!dim.is_constant()) {
      dim = Max(dim, other);
    }
  }
  return shape;
}

Value Slice(Value x, Shape starts, Shape sizes, Ints strides) {
  if (sizes == x.shape() && starts == Shape(x.rank(), 0) && strides == Ints(x.rank(), 1)) return x;
  return AddPrimitive(Prim::kSlice, {x},
                      {{"starts", std::move(starts)},
                       {"sizes", std::move(sizes)},
                       {"strides", std::move(strides)}});
}

Value SliceAxis(Value x, int64_t axis, const Dim& start, const Dim& size, int64_t stride) {
  axis = NormalizeAxis(x, axis);
  if (x.rank() == 0) return x;
  Shape starts(x.rank(), 0);
  Shape sizes = x.shape();
  Ints strides(x.rank(), 1);
  starts[axis] = start;
  sizes[axis] = size;
  strides[axis] = stride;
  return Slice(x, starts, sizes, strides);
}

Value Reverse(Value x, int64_t axis) {
  return SliceAxis(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Value Pad(Value x, Shape low, Shape high, Value value) {
  if (low == high && low == Shape(x.rank(), 0)) return x;
  return AddPrimitive(Prim::kPad, {x, value}, {{"low", std::move(low)}, {"high", std::move(high)}});
}

Value Concat(const std::vector<Value>& parts, int64_t axis) {
  if (parts.empty()) return {};
  axis = NormalizeAxis(parts[0], axis);
  return parts.size() == 1 ? parts[0] : AddPrimitive(Prim::kConcat, parts, {{"axis", axis}});
}

Value Gather(Value x, Value indices, int64_t axis, int64_t batch_dims) {
  return AddPrimitive(Prim::kGather, {x, indices},
                      {{"axis", NormalizeAxis(x, axis)}, {"batch_dims", batch_dims}});
}

Ints AllAxes(Value x) {
  Ints axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace graphc
