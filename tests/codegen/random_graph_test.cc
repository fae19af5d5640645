// Mixes all kinds of op, with shared values and values that are both fetched and used, to test
// what fusion and the layout pass decide.
#include "tests/codegen/random_ops.h"

namespace graphc {
namespace {

class RandomGraph {
 public:
  RandomGraph(Trial& trial, Value first) : t_(trial), values_{first} {}

  void Grow(const std::function<Value(Value)>& step) {
    const Value x = t_.OneIn(4) ? AnyValue() : values_.back();
    const Value y = step(x);
    Must(t_.builder.status());
    if (y.rank() <= 5 && t_.ValueOf(ElementCount(y.shape())) <= 6000) values_.push_back(y);
  }

  // Floats get only continuous ops, so that a rounding error stays small.
  Value AnyOp(Value x) {
    if (x.rank() == 0) return RandomView(t_, x);
    // clang-format off
    switch (t_.Between(0, 15)) {
      case 0: case 1: case 2: return RandomView(t_, x);
      case 3: return RandomPad(t_, x);
      case 4: return RandomConcat(t_, x);
      case 5: return t_.OneIn(3) ? RandomScatter(t_, x) : RandomGather(t_, x);
      case 6: return Bounded(RandomReduce(t_, x, t_.Pick({Combiner::kSum, Combiner::kMax})));
      case 7: case 8: return Normalized(x);
      case 9: return Bounded(CumReduce(x, t_.Pick({Combiner::kSum, Combiner::kMin}), AnyAxis(x)));
      case 10: case 11: return Product(x);
      case 12: return ImageOp(x, t_.Pick({Layout::kChannelsFirst, Layout::kChannelsLast}));
      default: return Elementwise(x);
    }
    // clang-format on
  }

  Value ImageOp(Value x, Layout layout) {
    if (x.rank() < 3) return Elementwise(x);
    const Dim channels = x.dim(layout == Layout::kChannelsFirst ? 1 : -1);
    if (!channels.is_constant() || channels == 0 || channels.constant() > 40 || t_.OneIn(4)) {
      return RandomPool(t_, x, layout);
    }
    const Value y = t_.OneIn(3) ? RandomConv(t_, x, layout, channels.constant(), 1)
                                : RandomConv(t_, x, layout, 1, t_.Pick({3, 8, 17}));
    return Damped(y);
  }

  Value Elementwise(Value x) {
    const Value other = Partner(x);
    // clang-format off
    switch (t_.Between(0, 6)) {
      case 0: return Relu(x);
      case 1: return IsFloat(x.dtype()) ? Sigmoid(x) : Not(x);
      case 2: return x * Bounded(other);
      case 3: return Select(t_.Feed(DType::kBool, RandomBroadcastable(t_, x.shape())), x, other);
      case 4: return Abs(other) - x;
      default: return x + other;
    }
    // clang-format on
  }

  // Keeps to the shape of the first value, a cube, or to what broadcasts to it.
  Value CubeOp(Value x) {
    const Shape cube = values_[0].shape();
    const Value other = AnyValue();
    const int64_t axis = AnyAxis(x);
    const auto whole = [&](Value value) { return BroadcastTo(value, cube); };
    // clang-format off
    switch (t_.Between(0, 17)) {
      case 0: case 1: return Exp(-Abs(x));
      case 2: case 3: case 4: return ReduceMean(x, {axis}, kKeepDims);
      case 5: return ReduceMax(x, {axis}, kKeepDims);
      case 6: return Transpose(x, t_.Permutation(x.rank()));
      case 7: return t_.OneIn(2) ? Reverse(x, axis) : SliceAxis(x, axis, x.dim(axis) - 1, 1);
      case 8: return Damped(MatMul(whole(x), t_.OneIn(2) ? whole(other) : t_.Weights(x.dtype(), {cube[0], cube[0]})));
      case 9: return Reshape(Relu(Reshape(x, {-1, x.dim(-1)})), x.shape());
      case 10: return SliceAxis(Concat({whole(x), whole(other)}, axis), axis, 1, cube[0]);
      case 11: return Cast(Cast(x, DType::kF64) * 0.7, x.dtype());
      case 12: return WindowReduce(x, Combiner::kMax, Ints(x.rank(), 2), {.pad_low = Shape(x.rank(), 1)});
      case 13: return x * Bounded(other);
      case 14: return x / (Abs(other) + 1);
      default: return x + other;
    }
    // clang-format on
  }

  void ExpectSome() {
    // The sum of two errors may be larger than either value, so this is wider than for one op.
    constexpr double kTolerance = 5e-4;
    for (size_t i = 1; i + 1 < values_.size(); ++i) {
      if (t_.OneIn(6)) t_.Expect(Identity(values_[i]), kTolerance);
    }
    t_.Expect(Identity(values_.back()), kTolerance);
  }

 private:
  Value AnyValue() { return values_[t_.Between(0, std::ssize(values_) - 1)]; }
  int64_t AnyAxis(Value x) { return t_.OneIn(2) ? x.rank() - 1 : t_.Between(0, x.rank() - 1); }
  static Value Bounded(Value x) { return IsFloat(x.dtype()) ? Tanh(x) : x; }
  static Value Damped(Value x) { return IsFloat(x.dtype()) ? x * 0.25 : x; }

  // An earlier value of the same shape, or else a new one that broadcasts to it.
  Value Partner(Value x) {
    for (int attempt = 0; attempt < 3; ++attempt) {
      if (const Value other = AnyValue(); other.shape() == x.shape()) return other;
    }
    const Shape shape = RandomBroadcastable(t_, x.shape());
    return t_.OneIn(2) ? t_.Weights(x.dtype(), shape) : t_.Feed(x.dtype(), shape);
  }

  Value Normalized(Value x) {
    const int64_t axis = AnyAxis(x);
    if (!IsFloat(x.dtype()) || t_.OneIn(3))
      return x - Bounded(ReduceMax(Partner(x) + x, {axis}, kKeepDims));
    return t_.OneIn(2) ? Softmax(x, axis) : Standardize(x, axis, 0.1);
  }

  Value Product(Value x) {
    if (t_.ValueOf(x.dim(-1)) > 200) return Elementwise(x);
    if (x.rank() > 1 && t_.OneIn(3)) return Bounded(MatMul(x, MoveAxis(Partner(x) + x, -1, -2)));
    const Dim width = t_.OneIn(2) ? x.dim(-1) : t_.ValueOf(t_.AnySize(20));
    return Damped(MatMul(x, t_.Weights(x.dtype(), {x.dim(-1), width})));
  }

  Trial& t_;
  std::vector<Value> values_;
};

TEST_CASE("Random graphs") {
  ForEachTrial(60, [](Trial& t) {
    t.setup.optimize = t.seed % 8 != 3;
    const DType dtype = t.Pick({DType::kF32, DType::kF32, DType::kI32});
    RandomGraph graph(t, t.Feed(dtype, t.AnyShape(static_cast<int>(t.Between(1, 4)), 300)));
    for (int64_t ops = t.Between(3, 10); ops > 0; --ops) {
      graph.Grow([&](Value x) { return graph.AnyOp(x); });
    }
    graph.ExpectSome();
  });
}

TEST_CASE("Random graphs in which any value can meet any other") {
  ForEachTrial(40, [](Trial& t) {
    t.setup.optimize = true;
    const int64_t rank = t.Pick({2, 2, 3});
    const Dim side = t.Size(rank == 2 ? t.Pick({1, 2, 8, 19, 37}) : t.Pick({1, 3, 9}));
    RandomGraph graph(t, t.Feed(DType::kF32, Shape(rank, side)));
    for (int64_t ops = t.Between(5, 16); ops > 0; --ops) {
      graph.Grow([&](Value x) { return graph.CubeOp(x); });
    }
    graph.ExpectSome();
  });
}

TEST_CASE("Random networks with channels first") {
  ForEachTrial(20, [](Trial& t) {
    t.setup.optimize = true;
    const Shape image = {t.AnySize(2), t.Pick({1, 3, 16}), t.AnySize(9), t.AnySize(9)};
    RandomGraph graph(t, t.Feed(DType::kF32, image));
    for (int64_t layers = t.Between(2, 3); layers > 0; --layers) {
      graph.Grow([&](Value x) { return graph.ImageOp(x, Layout::kChannelsFirst); });
      graph.Grow([&](Value x) { return graph.Elementwise(x); });
      graph.Grow([&](Value x) { return graph.AnyOp(x); });
    }
    graph.ExpectSome();
  });
}

}  // namespace
}  // namespace graphc
