// The builder, open dimensions, and evaluation of whole graphs.
#include "ops/primitives.h"
#include "tests/ops/op_fixture.h"

namespace graphc {
namespace {

const Dim kRows = Dim::Symbol("rows");
const Dim kOther = Dim::Symbol("other");

TEST_CASE_METHOD(OpFixture, "The builder names values") {
  const Value x = builder->Input("x", F32({2}));
  builder->SetScope("layer");
  const Value first = Exp(x);
  const Value second = Exp(first);
  CHECK(first.node().name == "layer/Exp");
  CHECK(second.node().name == "layer/Exp_1");
  CHECK(second.operand(0).id() == first.id());
  const Graph graph = Must(builder->Build({builder->Name(second, "y"), builder->Name(x, "copy")}));
  CHECK(graph.outputs()[0].name == "y");
  CHECK(graph.outputs()[1].name == "copy");
  CHECK(graph.HasNode("x"));

  GraphBuilder extended(graph);
  const Graph longer = Must(extended.Build({Log(extended.Find("y"))}));
  const std::vector<Tensor> results = Must(EvaluateGraph(longer, {{F32Tensor({2}, {0, 1})}}));
  REQUIRE(results.size() == 3);
  CheckClose(results[2], F32Tensor({2}, {1, 2.7182818}));
}

TEST_CASE_METHOD(OpFixture, "The builder keeps its first error") {
  const Value bad = Exp(Vector({1}, kI32));
  const Value later = Softmax(MatMul(ReduceMean(Reshape(bad, {7}), {3}), ArgMax(bad, 0)) + 1);
  CHECK_FALSE(later.ok());
  ExpectError(later, {"node 'Exp'"});
  ExpectError(builder->Op("Frobnicate", {}), {"unknown op 'Frobnicate'"});
  ExpectError(builder->Find("y"), {"'y'"}, absl::StatusCode::kNotFound);
  ExpectError(Value() + Vector({1}), {"empty"});
  GraphBuilder other;
  ExpectError(Vector({1}) + other.Input("x", F32({1})), {"another builder"});
}

TEST_CASE_METHOD(OpFixture, "One graph serves every size of an open dimension") {
  const Value x = builder->Input("x", F32({kRows, 2}));
  const Value flat = Reshape(x, {-1});
  CHECK(flat.dim(0) == 2 * kRows);
  const Value y = Concat({Reverse(flat, 0), Cast(DimValues(*builder, {kRows + 1}), kF32),
                          ReduceSum(Softmax(x), {0, 1}) + Vector({0})},
                         0);
  CheckClose(Must(Evaluate(y, {F32Tensor({2, 2}, {1, 2, 3, 4})})),
             F32Tensor({6}, {4, 3, 2, 1, 3, 2}));
  CheckClose(Must(Evaluate(y, {F32Tensor({0, 2}, {})})), F32Tensor({2}, {1, 0}));
}

TEST_CASE_METHOD(OpFixture, "Two open dimensions broadcast to their maximum") {
  const Value x = builder->Input("x", F32({kRows}));
  const Value sum = x + builder->Input("y", F32({kOther}));
  CHECK(sum.dim(0) == Max(kRows, kOther));
  const Tensor two = F32Tensor({2}, {1, 2});
  CheckClose(Must(Evaluate(sum, {two, two})), F32Tensor({2}, {2, 4}));
  CheckClose(Must(Evaluate(sum, {F32Tensor({1}, {10}), two})), F32Tensor({2}, {11, 12}));
  CheckFails(Evaluate(sum, {two, F32Tensor({3}, {1, 2, 3})}), {"Broadcast", "rows=2", "other=3"});
  CHECK(Must(BroadcastShapes({kRows, 1}, {4, 1, kOther})) == Shape{4, kRows, kOther});
  CHECK(Must(BroadcastShapes({kRows}, {4})) == Shape{4});
}

TEST_CASE_METHOD(OpFixture, "EvaluateGraph checks its feeds") {
  const Value x = builder->Input("x", F32({kRows, 1}));
  builder->Input("y", F32({kRows + 1}));
  const Value head = builder->Name(SliceAxis(x, 0, 0, 2), "head");
  const auto zeros = [](const Ints& sizes, DType dtype = kF32) {
    return MakeTensor(dtype, sizes, Floats(ElementCount(ToShape(sizes)).constant()));
  };
  CheckClose(Must(Evaluate(head, {zeros({3, 1}), zeros({4})})), zeros({2, 1}));
  CheckFails(Evaluate(head, {zeros({3, 1})}), {"2 inputs", "1 feeds"});
  CheckFails(Evaluate(head, {zeros({3, 1}, kI32), zeros({4})}), {"'x'", "f32[rows,1]", "i32[3,1]"});
  CheckFails(Evaluate(head, {zeros({3}), zeros({4})}), {"'x'", "f32[3]"});
  CheckFails(Evaluate(head, {zeros({3, 2}), zeros({4})}), {"'x'", "f32[3,2]"});
  CheckFails(Evaluate(head, {zeros({3, 1}), zeros({3})}), {"'y'", "rows+1", "rows=3"});
  CheckFails(Evaluate(head, {zeros({1, 1}), zeros({2})}), {"Slice", "rows=1"});
}

TEST_CASE_METHOD(OpFixture, "A fused node runs its subgraph with the outer symbols") {
  GraphBuilder inner;
  const Value operand = inner.Input("operand", F32({2 * kRows}));
  const auto body = std::make_shared<Graph>(
      Must(inner.Build({-operand, operand * DimValue(inner, kRows, kF32)})));
  const Value flat = Reshape(builder->Input("x", F32({kRows, 2})), {-1});
  const std::vector<Value> results = builder->AddNode(DefOf(Prim::kFused), {&flat, 1}, {}, {body});
  REQUIRE(results.size() == 2);
  const Tensor x = F32Tensor({2, 2}, {1, 2, 3, 4});
  CheckClose(Must(Evaluate(results[0], {x})), F32Tensor({4}, {-1, -2, -3, -4}));
  CheckClose(Must(Evaluate(results[1], {x})), F32Tensor({4}, {2, 4, 6, 8}));
}

TEST_CASE_METHOD(OpFixture, "ConstantValue folds only small values of constants") {
  const Value big = Vector(Floats(100, 2));
  CHECK(ConstantValue(big, 10).value().element_count() == 100);
  CheckClose(ConstantValue(ReduceSum(big, {0}), 10).value(), F32Tensor({}, {200}));
  CHECK_FALSE(ConstantValue(ReduceSum(-big, {0}), 10));
  CheckClose(ConstantValue(Softmax(Vector({1, 1}))).value(), F32Tensor({2}, {0.5, 0.5}));
  CHECK_FALSE(ConstantValue(builder->Input("x", F32({kRows})) + 1));
  CHECK_FALSE(ConstantValue(DimValues(*builder, {kRows})));
  CHECK_FALSE(ConstantValue(Gather(big, IntVector(kI64, {100}))));
  CHECK_FALSE(ConstantValue(Value()));
}

TEST_CASE_METHOD(OpFixture, "ConstantValue takes a deep graph with shared operands") {
  Value x = Vector({3});
  for (int depth = 0; depth < 50000; ++depth) x = Max(x, x);
  CheckClose(ConstantValue(x).value(), F32Tensor({1}, {3}));
}

TEST_CASE_METHOD(OpFixture, "EvaluatePrimitive shares elements where it can") {
  const Tensor x = F32Tensor({2, 2}, {1, 2, 3, 4});
  const Value input = builder->Input("x", x.type());
  CHECK(Must(EvaluatePrimitive(Reshape(input, {4}).node(), {&x, 1})).data() == x.data());
  CHECK(Must(EvaluatePrimitive(Identity(input).node(), {&x, 1})).data() == x.data());
  CheckFails(EvaluatePrimitive(Exp(input).node(), {}), {"node 'Exp'", "0 operands"});
  CheckFails(EvaluatePrimitive(input.node(), {}), {"node 'x'"});
}

}  // namespace
}  // namespace graphc
