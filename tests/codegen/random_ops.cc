#include "tests/codegen/random_ops.h"

namespace graphc {
namespace {

Value RandomSlice(Trial& t, Value x) {
  const int64_t axis = t.Between(0, x.rank() - 1);
  const int64_t extent = t.ValueOf(x.dim(axis));
  if (extent == 0 || t.OneIn(4)) return Reverse(x, axis);
  const int64_t start = t.Between(0, extent / 2);
  const int64_t stride = t.Pick({1, 1, 2, 3});
  const Dim size = CeilDiv(x.dim(axis) - start, stride);
  if (t.OneIn(4)) return SliceAxis(x, axis, x.dim(axis) - 1 - start, size, -stride);
  return SliceAxis(x, axis, t.Size(start), start == 0 ? size : CeilDiv(extent - start, stride),
                   stride);
}

Value RandomReshape(Trial& t, Value x) {
  Shape shape = x.shape();
  const int64_t axis = t.Between(0, x.rank() - 1);
  const int64_t factor = t.Pick({2, 3, 4});
  if (x.rank() < 5 && FloorMod(shape[axis], factor) == 0) {
    shape[axis] = FloorDiv(shape[axis], factor);
    shape.insert(shape.begin() + axis + t.Between(0, 1), factor);
  } else if (axis > 0) {
    shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
  } else {
    std::ranges::reverse(shape);
  }
  return Reshape(x, shape);
}

Shape SpatialShape(Value x, Layout layout) {
  const auto first = x.shape().begin() + (layout == Layout::kChannelsFirst ? 2 : 1);
  return {first, first + x.rank() - 2};
}

struct Selection {
  Value indices;
  int64_t axis;
  int64_t batch_dims;
};

Selection RandomSelection(Trial& t, Value x) {
  const int64_t axis = t.Between(0, x.rank() - 1);
  const int64_t batch_dims = t.OneIn(2) ? 0 : t.Between(0, axis);
  const int64_t extent = std::min<int64_t>(t.ValueOf(x.dim(axis)), 128);
  Shape shape(x.shape().begin(), x.shape().begin() + batch_dims);
  for (const Dim& dim : t.AnyShape(static_cast<int>(t.Between(0, 2)), 20)) shape.push_back(dim);
  if (extent == 0) shape.push_back(t.Size(0));
  const DType dtype = t.Pick({DType::kI64, DType::kI32, DType::kI8, DType::kU8, DType::kU64});
  Ints places(t.ValueOf(ElementCount(shape)));
  for (int64_t& place : places) place = t.Between(IsSigned(dtype) ? -extent : 0, extent - 1);
  const Tensor indices = IntTensor(dtype, t.SizesOf(shape), places);
  const bool constant = StaticSizes(shape) && t.OneIn(3);
  return {constant ? t.builder.Constant(indices) : t.Feed(indices, shape), axis, batch_dims};
}

}  // namespace

Value RandomView(Trial& t, Value x) {
  if (x.rank() == 0 || (x.rank() < 4 && t.OneIn(6))) {
    const int64_t axis = t.Between(0, x.rank());
    Shape shape = x.shape();
    shape.insert(shape.begin() + axis, t.AnySize(4));
    return BroadcastTo(ExpandDims(x, {axis}), shape);
  }
  if (t.OneIn(3)) return Transpose(x, t.Permutation(x.rank()));
  return t.OneIn(2) ? RandomSlice(t, x) : RandomReshape(t, x);
}

Value RandomPad(Trial& t, Value x) {
  Shape low;
  Shape high;
  for (int axis = 0; axis < x.rank(); ++axis) {
    low.push_back(t.OneIn(2) ? 0 : t.Size(t.Between(0, x.rank() < 3 ? 19 : 2)));
    high.emplace_back(t.Pick({0, 0, 1, 3}));
  }
  return Pad(x, low, high, t.OneIn(2) ? ScalarLike(x, 0) : t.Feed(x.dtype(), {}));
}

Value RandomConcat(Trial& t, Value x) {
  const int64_t axis = t.Between(0, x.rank() - 1);
  std::vector<Value> parts = {x};
  for (int64_t more = t.Between(1, 2); more > 0; --more) {
    Shape shape = x.shape();
    shape[axis] = t.AnySize(9);
    const Value part = t.OneIn(3) ? x : t.Feed(x.dtype(), shape);
    parts.insert(parts.begin() + t.Between(0, 1), part);
  }
  return Concat(parts, axis);
}

Value RandomGather(Trial& t, Value x) {
  const auto [indices, axis, batch_dims] = RandomSelection(t, x);
  return Gather(x, indices, axis, batch_dims);
}

Value RandomScatter(Trial& t, Value x) {
  const auto [indices, axis, batch_dims] = RandomSelection(t, x);
  const Value updates = t.Feed(x.dtype(), Gather(x, indices, axis, batch_dims).shape());
  // Halves may or may not be rounded between two updates of one place.
  if (IsHalf(x.dtype()) || t.OneIn(3)) return Scatter(x, indices, updates, axis, batch_dims);
  return Scatter(x, indices, updates, axis, batch_dims, RandomCombiner(t, x.dtype()));
}

Value RandomReduce(Trial& t, Value x, Combiner combiner) {
  Ints axes = t.Permutation(x.rank());
  axes.resize(t.Between(1, x.rank()));
  return Reduce(x, combiner, axes, t.OneIn(2));
}

Value RandomPool(Trial& t, Value x, Layout layout) {
  Ints sizes;
  const Window window = RandomWindow(t, SpatialShape(x, layout), sizes);
  // A window that is all padding has an infinite maximum.
  if (t.OneIn(2)) return Relu(MaxPool(x, sizes, window, layout));
  return AveragePool(x, sizes, window, /*count_padding=*/true, layout);
}

Value RandomConv(Trial& t, Value x, Layout layout, int64_t groups, int64_t outputs) {
  Ints sizes;
  const Window window = RandomWindow(t, SpatialShape(x, layout), sizes);
  if (layout == Layout::kChannelsFirst) {
    sizes.insert(sizes.begin(), {groups * outputs, x.dim(1).constant() / groups});
  } else {
    sizes.insert(sizes.end(), {x.dim(-1).constant() / groups, groups * outputs});
  }
  const Shape shape = ToShape(sizes);
  return Conv(x, t.OneIn(4) ? t.Feed(x.dtype(), shape) : t.Weights(x.dtype(), shape), window,
              groups, layout);
}

Combiner RandomCombiner(Trial& t, DType dtype) {
  if (dtype == DType::kBool) return t.Pick({Combiner::kMax, Combiner::kMin});
  return t.Pick(
      {Combiner::kSum, Combiner::kSum, Combiner::kProduct, Combiner::kMax, Combiner::kMin});
}

Shape RandomBroadcastable(Trial& t, Shape shape) {
  for (Dim& dim : shape) dim = t.OneIn(2) ? dim : 1;
  return shape;
}

Window RandomWindow(Trial& t, const Shape& extents, Ints& sizes) {
  Window window;
  const bool padded = !t.OneIn(3);
  for (const Dim& extent : extents) {
    sizes.push_back(t.Pick({1, 2, 3, 3, extents.size() < 3 ? 5 : 1}));
    window.strides.push_back(t.Pick({1, 1, 1, 2, 3}));
    window.dilations.push_back(t.Pick({1, 1, 1, 2}));
    const int64_t low = padded ? t.Between(0, 2) : 0;
    const int64_t missing =
        (sizes.back() - 1) * window.dilations.back() + 1 - low - t.ValueOf(extent);
    window.pad_low.push_back(padded && t.OneIn(4) ? t.Size(low) : low);
    window.pad_high.emplace_back(std::max(padded ? t.Between(0, 2) : 0, missing));
  }
  return window;
}

}  // namespace graphc
