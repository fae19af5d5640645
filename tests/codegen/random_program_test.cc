// Checks the order of steps, writes in place and the memory plan against the reference evaluation.
#include <catch2/catch_test_macros.hpp>

#include "ops/control_flow.h"
#include "ops/gradients.h"
#include "ops/ops.h"
#include "tests/codegen/trial.h"
#include "tests/support/support.h"

namespace graphc {
namespace {

constexpr double kProgramTolerance = 1e-9;

// Every value is a square matrix of one size, so any can take the place of any other.
class RandomProgram {
 public:
  RandomProgram(Trial& t, const Dim& side) : t_(t), shape_(2, side) {
    for (int i = 0; i < 3; ++i) state.push_back(t.State(DType::kF64, shape_));
    values_ = state;
    values_.push_back(t.Feed(DType::kF64, shape_));
    values_.push_back(t.Weights(DType::kF64, shape_));
  }

  // Mostly a recent one.
  Value Any() {
    const int64_t last = std::ssize(values_) - 1;
    return values_[t_.Between(t_.OneIn(2) ? 0 : std::max<int64_t>(last - 2, 0), last)];
  }

  void Grow(int64_t ops, int nesting) {
    for (; ops > 0; --ops) {
      const Values made = nesting > 0 && t_.OneIn(3) ? Control(nesting - 1) : Values{Op()};
      values_.insert(values_.end(), made.begin(), made.end());
    }
  }

  Values state;

 private:
  Value Op() {
    const Value a = Any();
    const Value b = Any();
    switch (t_.Between(0, 8)) {
      case 0:
        return Tanh(MatMul(a, b));
      case 1:
        return a * 0.5 + Transpose(b, {1, 0});
      case 2:
        return Softmax(a) * b;
      case 3:
        return a - ReduceMean(b, {0}, kKeepDims);
      case 4: {
        const Value row = t_.builder.Scalar(DType::kI64, t_.Pick({0, -1}));
        return Scatter(a, row, ReduceMean(b, {1}), 0, 0, Combiner::kSum);
      }
      case 5:
        return Gather(a, Rem(Iota(t_.builder, {shape_[0]}, 0) * 3,
                             DimValue(t_.builder, shape_[0], DType::kI64)));
      case 6: {
        // As many rows as `b` has with a positive sum.
        const Value positive = Greater(ReduceSum(b, {1}), ScalarLike(b, 0.123));
        const Dim count = t_.builder.DimOf(ReduceSum(Cast(positive, DType::kI64), {0}));
        const Value rows = Sigmoid(SliceAxis(a, 0, 0, count));
        return Tanh(MatMul(Transpose(rows, {1, 0}), rows) * 0.1);
      }
      default:
        return Sigmoid(a) * b;
    }
  }

  Values Some(size_t count) {
    Values chosen;
    while (chosen.size() < count) chosen.push_back(Any());
    return chosen;
  }

  Values Body(const Values& parameters, size_t results, int nesting) {
    const Values outside = values_;
    values_.insert(values_.end(), parameters.begin(), parameters.end());
    Grow(t_.Between(0, 3), nesting);
    Values chosen = Some(results);
    values_ = outside;
    return chosen;
  }

  Values Control(int nesting) {
    const auto count = static_cast<size_t>(t_.Between(1, 3));
    const int64_t steps = t_.Pick({0, 1, 3, 3});
    if (t_.OneIn(3)) {
      const Value total = ReduceSum(Any(), {0, 1});
      const auto branch = [&] { return Body({}, count, nesting); };
      return If(Less(total, ScalarLike(total, 0.123)), branch, branch);
    }
    if (t_.OneIn(2)) {
      const auto goes_on = [&](Value i, const Values&) {
        return Less(i, ScalarLike(i, static_cast<double>(steps)));
      };
      return While(Some(count), goes_on,
                   [&](Value, const Values& carries) { return Body(carries, count, nesting); });
    }
    const Value sequence = t_.Feed(DType::kF64, {t_.Size(steps), shape_[0], shape_[1]});
    const auto step = [&](Values carries, const Values& slices) {
      carries.push_back(slices[0]);
      const Values results = Body(carries, count + 1, nesting);
      return ScanValues{{results.begin() + 1, results.end()}, {results[0]}};
    };
    const bool reverse = t_.OneIn(2);
    ScanValues scanned = Scan(Some(count), {sequence}, step, {.reverse = reverse});
    scanned.carries.push_back(ReduceSum(scanned.outputs[0], {0}));
    return scanned.carries;
  }

  Trial& t_;
  Shape shape_;
  Values values_;
};

TEST_CASE("Random programs with variables, branches and loops") {
  ForEachTrial(30, [](Trial& t) {
    RandomProgram program(t, t.OneIn(3) ? t.Size(5) : t.Pick({1, 3, 17}));
    program.Grow(t.Between(2, 6), static_cast<int>(t.seed % 3));
    for (const Value variable : program.state)
      t.ExpectNext(variable, program.Any(), kProgramTolerance);
    for (int64_t i = t.Between(0, 2); i > 0; --i) t.Expect(program.Any(), kProgramTolerance);
  });
}

TEST_CASE("Outputs whose sizes depend on data, around a call to the host") {
  ForEachTrial(6, [](Trial& t) {
    const Value x = t.Feed(DType::kF64, {t.Size(t.Pick({1, 9, 40})), 3, 3});
    const auto positive_rows = [&](Value rows) {
      const Value positive = Greater(ReduceSum(rows, {1, 2}), ScalarLike(rows, 0));
      return SliceAxis(rows, 0, 0, t.SizeFrom(ReduceSum(Cast(positive, DType::kI64), {0})));
    };
    const Value diagonal = Equal(Iota(t.builder, {3, 3}, 0), Iota(t.builder, {3, 3}, 1));
    const Value inverses =
        t.builder.Op("nn.Inverse", {positive_rows(x) + Cast(diagonal, x.dtype()) * 4});
    t.Expect(inverses, kProgramTolerance);
    t.Expect(Concat({positive_rows(inverses - 0.08), x}, 0), kProgramTolerance);
    t.Expect(ReduceSum(inverses, {0}), kProgramTolerance);
    // Made before its size is set, and only then named as the output.
    const Value doubled = x * 2;
    const Tensor count = IntTensor(DType::kI64, {}, {t.ValueOf(ElementCount(x.shape()))});
    t.Expect(Reshape(doubled, {t.SizeFrom(t.Feed(count, {}))}));
  });
}

TEST_CASE("Training steps of random programs") {
  ForEachTrial(10, [](Trial& t) {
    RandomProgram program(t, t.OneIn(3) ? t.Size(5) : t.Pick({2, 9}));
    program.Grow(t.Between(2, 5), static_cast<int>(t.seed % 3));
    const Value first = program.Any();
    const Value loss = ReduceSum(first * program.Any(), {0, 1});
    const Values grads = Must(Gradients(loss, program.state));
    t.Expect(loss, kProgramTolerance);
    for (size_t i = 0; i < grads.size(); ++i) {
      t.ExpectNext(program.state[i], program.state[i] - grads[i] * 0.5, kProgramTolerance);
    }
  });
}

TEST_CASE("Recomputed values come from the variables as they were") {
  ForEachTrial(2, [](Trial& t) {
    constexpr int64_t kRows = 600;
    constexpr int64_t kWidth = 16;
    constexpr int64_t kLayers = 20;
    t.setup.l2_cache_bytes = 16 << 10;
    Value x = t.Feed(DType::kF64, {kRows, kWidth});
    Values weights;
    while (weights.size() < kLayers) {
      weights.push_back(t.State(DType::kF64, {kWidth, kWidth}));
      const Value layer = Tanh(MatMul(x, weights.back()) * 0.3);
      x = t.OneIn(3) ? layer + x : layer;
    }
    const Values grads = Must(Gradients(x, weights));
    for (size_t i = 0; i < kLayers; ++i)
      t.ExpectNext(weights[i], weights[i] - grads[i], kProgramTolerance);
    // Room for a little over half of the activations, and the kernels' scratch or staged operands.
    t.memory_budget =
        (kLayers / 2 + 2) * kRows * kWidth * 8 + ((TrialsAreForCuda() ? 100 : 200) << 10);
  });
}

}  // namespace

}  // namespace graphc
