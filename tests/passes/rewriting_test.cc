// The passes that rewrite nodes one by one.
#include <cmath>

#include "ops/reference.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "tests/passes/pass_fixture.h"

namespace graphc {
namespace {

// Simplify sees a number only once the reshape in front of its broadcast is folded.
absl::StatusOr<bool> FoldAndSimplify(Graph& graph) {
  Must(FoldConstants(graph));
  return Simplify(graph);
}

TEST_CASE_METHOD(PassFixture, "Expansion leaves only primitives, and takes fused nodes apart") {
  const Value y = Softmax(Input({2, 3}));
  CHECK(CountOf(Prim::kNone, After(Expand, {y})) == 0);
  Graph fused = Optimized({y});
  CHECK(Must(Expand(fused)));
  CHECK(CountOf(Prim::kFused, fused) == 0);
  CHECK(CountOf(Prim::kExp, fused) == 1);
  CHECK_FALSE(Must(Expand(fused)));
}

TEST_CASE_METHOD(PassFixture, "Dead code goes, but inputs stay") {
  const Value x = Input({2});
  Exp(Input({3}));
  const Graph graph = After(RemoveDeadCode, {Neg(x)});
  CHECK(OpsOf(graph) == "Neg");
  CHECK(graph.inputs().size() == 2);
}

TEST_CASE_METHOD(PassFixture, "Only narrow contractions are widened") {
  const Value narrow = Input({3, 3}, kI8);
  CHECK(OpsOf(After(WidenContractions, {MatMul(narrow, narrow)})) == "Cast Cast MatMul Cast");
  const Value wide = Input({3, 3});
  CHECK(OpsOf(After(WidenContractions, {MatMul(wide, wide)})) == "MatMul");
}

TEST_CASE_METHOD(PassFixture, "Simplification removes identities") {
  const Value x = Input({2, 3, 4});
  const Value i = Input({4}, kI32);
  const auto simplified = [&](Value y) { return OpsOf(After(FoldAndSimplify, {y})); };
  for (const Value same :
       {x * 1, x / 1, x - 0.0, x + -0.0, i + 0.0, Neg(Neg(x)), Not(Not(i)), Identity(x),
        Transpose(Transpose(x, {1, 2, 0}), {2, 0, 1}), Concat({x, Input({0, 3, 4})}, 0)}) {
    CAPTURE(same.node().name);
    CHECK(simplified(same).empty());
  }
  CHECK(simplified(Transpose(Transpose(x, {1, 2, 0}), {1, 0, 2})) == "Transpose");
  CHECK(simplified(x / 4) == "Mul");
  CHECK(simplified(Pow(x, ScalarLike(x, 2))) == "Mul");
  CHECK(simplified(Gather(x, b.Scalar(kI64, -1), 1)) == "Slice");
}

TEST_CASE_METHOD(PassFixture,
                 "Simplification keeps what matters for -0, NaN, infinity and rounding") {
  const Value x = Input({4});
  const auto simplified = [&](Value y) { return OpsOf(After(FoldAndSimplify, {y})); };
  CHECK(simplified(x + 0.0) == "Add");
  CHECK(simplified(x - -0.0) == "Sub");
  CHECK(simplified(x * 0.0) == "Mul");
  CHECK(simplified(Sub(x, x)) == "Sub");
  CHECK(simplified(Equal(x, x)) == "Equal");
  CHECK(simplified(x / 3) == "Div");
  CHECK(simplified(Input({4}, kI32) / 4) == "Div");
  CHECK(simplified(Cast(Cast(x, kF16), kF32)) == "Cast Cast");
}

TEST_CASE_METHOD(PassFixture, "An index out of range still fails the run after optimisation") {
  const Value picked = Gather(Weights({3}), b.Scalar(kI64, 3));
  CheckFails(EvaluateGraph(Must(RunPasses(Must(b.Build({picked})))), {}), {"index 3"});
}

TEST_CASE_METHOD(PassFixture, "Equal nodes merge, and nodes that differ in anything do not") {
  const Value x = Input({3, 3});
  const auto merged = [&](Value y) { return OpsOf(After(MergeCommonSubexpressions, {y})); };
  CHECK(merged(Exp(x * 2) + Exp(x * 2)) == "Mul Exp Add");
  CHECK(merged(x * 0.0 + x * -0.0) == "Mul Mul Add");
  CHECK(merged(ReduceSum(x, {0}) + ReduceSum(x, {1})) == "Reduce Reduce Add");
  CHECK(merged(Input({3}) - Input({3})) == "Sub");
  CHECK(merged(x * Weights({3, 3}) + x * Weights({3, 3})) == "Mul Mul Add");
}

TEST_CASE_METHOD(PassFixture, "Constants fold unless that makes a large table") {
  const Value table = Exp(Transpose(Weights({2, 3}), {1, 0}));
  CHECK(OpsOf(After(FoldConstants, {Input({3, 2}) + table})) == "Add");
  GraphBuilder large;
  const Value column = large.Constant(RandomTensor(kF32, {4096, 1}, rng));
  Graph outer = Must(large.Build({column * Reshape(column, {4096})}));
  Must(FoldConstants(outer));
  CHECK(OpsOf(outer) == "Mul");
}

TEST_CASE_METHOD(PassFixture, "Batch norm folds into the weights") {
  const Value y = BatchNorm(Conv3x3(Input({1, 16, 4, 4}), 3) + Weights({3, 1, 1}));
  const Graph graph = Optimized({y});
  CHECK(CountOf(Prim::kMul, graph) == 0);
  CHECK(CountOf(Prim::kAdd, graph) == 1);
}

TEST_CASE_METHOD(PassFixture, "Folding leaves shared weights and fetched values as they are") {
  const Value weights = Weights({4, 3});
  const Value scaled = MatMul(Input({2, 4}), weights) * Weights({3});
  CHECK(CountOf(Prim::kMul, Optimized({scaled, MatMul(Input({2, 4}), weights), weights})) == 0);
  const Graph fetched = Optimized({scaled, scaled.operand(0)});
  CHECK(CountOf(Prim::kMul, fetched) == 1);
  CHECK(CountOf(Prim::kMatMul, fetched) == 1);
}

TEST_CASE_METHOD(PassFixture, "A scale folds only if it is finite and for each channel") {
  const auto product = [&] { return MatMul(Input({3, 4}), Weights({4, 3})); };
  const auto vector = [&](double middle) { return b.Constant(F32Tensor({3}, {2, middle, 3})); };
  CHECK(CountOf(Prim::kMul, Optimized({product() * vector(INFINITY)})) == 1);
  CHECK(CountOf(Prim::kDiv, Optimized({product() / vector(0)})) == 1);
  CHECK(CountOf(Prim::kDiv, Optimized({product() / vector(5)})) == 0);
  CHECK(CountOf(Prim::kMul, Optimized({product() * Weights({3, 1})})) == 1);
}

TEST_CASE_METHOD(PassFixture, "Zero padding folds into a convolution, but not into a max pool") {
  const Value x = Conv3x3(Input({1, 16, 4, 4}), 16);
  const auto padded = [&](double value) {
    return Pad(x, {0, 0, 1, 2}, {0, 0, 1, 0}, ScalarLike(x, value));
  };
  CHECK(CountOf(Prim::kPad, Optimized({Conv3x3(padded(0), 2)})) == 0);
  CHECK(CountOf(Prim::kPad, Optimized({Conv3x3(padded(1), 2)})) == 1);
  CHECK(CountOf(Prim::kPad, Optimized({MaxPool(padded(0), {2, 2}, {})})) == 1);
  const Value more_channels = Pad(x, {0, 1, 0, 0}, {0, 0, 0, 0}, ScalarLike(x, 0));
  CHECK(CountOf(Prim::kPad, Optimized({Conv3x3(more_channels, 2)})) == 1);
}

TEST_CASE_METHOD(PassFixture, "A network with channels first is transposed only on the way in") {
  Value y = Relu(BatchNorm(Conv3x3(Input({Dim::Symbol("batch"), 3, 6, 6}), 16)));
  y = MaxPool(y, {2, 2}, {.strides = {2, 2}});
  y = Tanh(Conv3x3(y, 16) + y);
  y = Concat({y, y * Sigmoid(ReduceMean(y, {2, 3}, kKeepDims))}, 1);
  y = ReduceMean(Conv3x3(SliceAxis(y, 1, 4, 20), 4), {2, 3});
  const Graph graph = Optimized({y});
  CHECK(CountOf(Prim::kConv, graph) == 3);
  CHECK(CountOf(Prim::kTranspose, graph) == 1);
}

}  // namespace
}  // namespace graphc
