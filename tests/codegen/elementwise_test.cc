// Compiling takes longer than running, so each row of one tensor has another op or cast.
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>

#include "absl/strings/str_format.h"
#include "ops/primitives.h"
#include "tests/codegen/trial.h"

namespace graphc {
namespace {

using enum DType;

constexpr int64_t kEdgeCount = 37;

// Those that a type cannot hold turn into its limits, or wrap.
Tensor EdgeValues(DType dtype, const std::function<int64_t(int64_t)>& pick, int64_t count) {
  const double tiny = dtype == kF64 ? DBL_TRUE_MIN : dtype == kF16 ? 0x1p-24 : 0x1p-130;
  const double huge = dtype == kF64 ? DBL_MAX : dtype == kF16 ? 65504 : 0x1.fep127;
  const std::array<double, kEdgeCount> floats = {
      0.0,    -0.0,  1,     -1,    2,        -2,        3,       0.5,    -0.5,   1.5,
      2.5,    -2.5,  0.1,   -0.7,  1e-4,     10.3,      -20.6,   88,     -100,   127.5,
      -129,   255.5, 256,   32768, 65520,    0x1p31,    -0x1p31, 0x1p32, 0x1p63, -0x1p63,
      0x1p64, tiny,  -tiny, huge,  INFINITY, -INFINITY, NAN};
  const int64_t lowest = INT64_MIN >> (64 - 8 * ByteWidth(dtype));
  const std::array<int64_t, kEdgeCount> ints = {0,
                                                1,
                                                -1,
                                                2,
                                                -2,
                                                3,
                                                -3,
                                                5,
                                                7,
                                                8,
                                                9,
                                                15,
                                                16,
                                                17,
                                                31,
                                                32,
                                                33,
                                                63,
                                                64,
                                                65,
                                                100,
                                                -100,
                                                127,
                                                128,
                                                255,
                                                256,
                                                2049,
                                                -32769,
                                                65535,
                                                65520,
                                                (1 << 24) + 1,
                                                UINT32_MAX,
                                                int64_t{1} << 32,
                                                (int64_t{1} << 60) + (int64_t{1} << 36) + 1,
                                                lowest,
                                                lowest + 1,
                                                ~lowest};
  Floats picked_floats;
  Ints picked_ints;
  for (int64_t i = 0; i < count; ++i) {
    picked_floats.push_back(floats[pick(i) % kEdgeCount]);
    picked_ints.push_back(dtype == kBool ? pick(i) % 2 : ints[pick(i) % kEdgeCount]);
  }
  return IsFloat(dtype) ? MakeTensor(dtype, {count}, picked_floats)
                        : IntTensor(dtype, {count}, picked_ints);
}

bool IsApproximated(Prim prim) {
  // The CPU calls the same C library for these as the reference evaluation does.
  if (prim == Prim::kPow || prim == Prim::kAtan2) return TrialsAreForCuda();
  return prim >= Prim::kExp && prim <= Prim::kCos;
}

// Exact ops must agree to the bit, but for the kind of NaN.
bool Agrees(Prim prim, DType dtype, double actual, double expected) {
  if (std::isnan(expected)) return std::isnan(actual);
  const bool either_zero = prim == Prim::kMax || prim == Prim::kMin;
  if (actual == expected) return either_zero || std::signbit(actual) == std::signbit(expected);
  if (!IsApproximated(prim) || std::isinf(expected)) return false;
  const double relative = dtype == kF64   ? 1e-15
                          : dtype == kF32 ? 1e-6
                          : dtype == kF16 ? 0x1p-10
                                          : 0x1p-7;
  const double absolute = dtype == kF64 ? DBL_MIN : dtype == kF16 ? 0x1p-24 : FLT_MIN;
  return std::abs(actual - expected) <= std::max(relative * std::abs(expected), absolute);
}

class RowsOfOps {
 public:
  explicit RowsOfOps(Trial& trial) : trial_(trial) {}

  void Add(Prim prim, Value row) {
    prims_.push_back(prim);
    rows_.push_back(row);
  }

  // Gives a tensor whose rows are all `vector`.
  Value Spread(const Tensor& vector, int64_t rows) {
    if (!length_) length_ = trial_.Size(vector.element_count());
    return BroadcastTo(trial_.Feed(vector, {*length_}), {rows, *length_});
  }

  void Expect() {
    Value all = rows_[0];
    const Value row = Iota(trial_.builder, {all.dim(0), 1}, 0);
    for (size_t i = 1; i < rows_.size(); ++i) {
      all = Select(Equal(row, ScalarLike(row, static_cast<double>(i))), rows_[i], all);
    }
    trial_.ExpectBy(all, [prims = prims_](const Tensor& actual, const Tensor& expected) {
      if (!IsFloat(expected.dtype())) return CheckClose(actual, expected);
      const Floats got = actual.ToDoubles();
      const Floats wanted = expected.ToDoubles();
      const size_t length = expected.sizes()[1];
      std::string problems;
      for (size_t i = 0; i < prims.size() * length && problems.size() < 500; ++i) {
        const Prim prim = prims[i / length];
        if (Agrees(prim, expected.dtype(), got.at(i), wanted[i])) continue;
        absl::StrAppendFormat(&problems, "%s %s at [%d,%d]: got %.9g, expected %.9g\n",
                              DefOf(prim).name, DTypeName(expected.dtype()), i / length, i % length,
                              got[i], wanted[i]);
      }
      CHECK(problems == "");  // NOLINT(readability-container-size-empty): this shows the text.
    });
  }

 private:
  Trial& trial_;
  std::optional<Dim> length_;
  std::vector<Prim> prims_;
  std::vector<Value> rows_;
};

// The ops from `first` to `last` whose shape rule takes the type.
std::vector<Prim> OpsOn(DType dtype, Prim first, Prim last) {
  std::vector<Prim> prims;
  for (int i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
    const Prim prim = static_cast<Prim>(i);
    GraphBuilder builder;
    const std::vector<Value> operands(DefOf(prim).inputs.size(), builder.Scalar(dtype, 0));
    if (AddPrimitive(prim, operands).ok()) prims.push_back(prim);
  }
  return prims;
}

// Three seeds in a row give one type each target. CUDA is one target, and has fewer seeds.
DType DTypeOnEveryTarget(const Trial& trial) {
  return static_cast<DType>(trial.seed / (TrialsAreForCuda() ? 1 : 3) % kDTypeCount);
}

TEST_CASE("Elementwise ops on every pair of edge values") {
  ForEachTrial(3 * kDTypeCount, [](Trial& t) {
    const DType dtype = DTypeOnEveryTarget(t);
    const std::vector<Prim> prims = OpsOn(dtype, Prim::kNeg, Prim::kLessEqual);
    RowsOfOps rows(t);
    const int64_t pairs = kEdgeCount * kEdgeCount;
    const Value a =
        rows.Spread(EdgeValues(dtype, [](int64_t i) { return i; }, pairs), std::ssize(prims));
    const Value b = rows.Spread(
        EdgeValues(dtype, [](int64_t i) { return i / kEdgeCount; }, pairs), std::ssize(prims));
    for (const Prim prim : prims) {
      const bool unary = DefOf(prim).inputs.size() == 1;
      rows.Add(prim, Cast(unary ? AddPrimitive(prim, {a}) : AddPrimitive(prim, {a, b}), dtype));
    }
    rows.Expect();
  });
}

TEST_CASE("Binary ops with a constant edge value, which invites shortcuts") {
  ForEachTrial(2 * kDTypeCount, [](Trial& t) {
    constexpr int kRows = 12;
    t.setup.optimize = true;
    const auto dtype = static_cast<DType>(t.seed % kDTypeCount);
    const std::vector<Prim> prims = OpsOn(dtype, Prim::kAdd, Prim::kLessEqual);
    RowsOfOps rows(t);
    const Value x = rows.Spread(EdgeValues(dtype, [](int64_t i) { return i; }, kEdgeCount), kRows);
    for (int row = 0; row < kRows; ++row) {
      const Prim prim = prims[t.Between(0, std::ssize(prims) - 1)];
      const int64_t edge = t.Between(0, t.OneIn(2) ? 5 : kEdgeCount - 1);
      const Tensor number = EdgeValues(dtype, [&](int64_t) { return edge; }, 1);
      std::vector<Value> operands = {x, BroadcastTo(t.builder.Constant(number), x.shape())};
      if (t.OneIn(3)) std::swap(operands[0], operands[1]);
      // A cube becomes two products, and so is rounded twice.
      if (prim == Prim::kPow && number.ToDoubles()[0] == 3) operands[1] = operands[0];
      rows.Add(prim, Cast(AddPrimitive(prim, operands), dtype));
    }
    rows.Expect();
  });
}

TEST_CASE("Casts and bitcasts of edge values from every type") {
  ForEachTrial(3 * kDTypeCount, [](Trial& t) {
    const DType to = DTypeOnEveryTarget(t);
    RowsOfOps rows(t);
    for (int i = 0; i < kDTypeCount; ++i) {
      const auto from = static_cast<DType>(i);
      const Tensor edges = EdgeValues(from, [](int64_t at) { return at; }, kEdgeCount);
      const Value x = rows.Spread(edges, kDTypeCount + 4);
      rows.Add(Prim::kCast, Cast(x, to));
      if (from != kBool && to != kBool && ByteWidth(from) == ByteWidth(to)) {
        rows.Add(Prim::kBitcast, Bitcast(x, to));
      }
    }
    rows.Expect();
  });
}

TEST_CASE("The inline f32 functions are accurate over their whole range") {
  ForEachTrial(1, [](Trial& t) {
    // Bit patterns from every binade of both signs, then the range in which the results vary most.
    Floats points;
    for (uint64_t bits = t.Between(0, 40008); bits <= UINT32_MAX; bits += 40009) {
      points.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
    for (int i = -52000; i < 45000; ++i) points.push_back(i * 0.002003);
    const Value x = t.Feed(F32Tensor({1, std::ssize(points)}, points), {1, points.size()});
    // The reference evaluation is libm in double.
    for (const Prim prim : OpsOn(kF32, Prim::kExp, Prim::kCos)) {
      RowsOfOps one(t);
      one.Add(prim, AddPrimitive(prim, {x}));
      one.Expect();
    }
  });
}

}  // namespace
}  // namespace graphc
