// The passes that change what a graph takes and gives.
#include "ops/reference.h"
#include "passes/bind_dims.h"
#include "passes/pipeline.h"
#include "passes/prune.h"
#include "tests/passes/pass_fixture.h"

namespace graphc {
namespace {

using Names = std::vector<std::string>;

Names InputsOf(const Graph& graph) {
  Names names;
  for (const int input : graph.inputs()) names.push_back(graph.node(input).name);
  return names;
}

TEST_CASE_METHOD(PassFixture, "BindDims fixes the symbols that it is given, in fused nodes too") {
  const Dim rows = Dim::Symbol("rows");
  const Value x = Input({rows, Dim::Symbol("columns")});
  const Value y = Reshape(Exp(SliceAxis(x, 0, 2, rows - 2)), {-1});
  for (const Graph& graph : {Must(b.Build({y})), Optimized({y})}) {
    const Graph bound = Must(BindDims(graph, {{"rows", 5}}));
    CHECK(bound.type(bound.outputs()[0].value).ToString() == "f32[3*columns]");
    CheckSameResults(graph, bound);
    CheckFails(BindDims(graph, {{"rows", 1}}), {"rows=1"});
    CheckFails(BindDims(graph, {{"rows", -1}}), {"'rows' cannot be -1"});
    CheckFails(BindDims(graph, {{"depth", 1}}), {"no open dimension 'depth'", "columns, rows"});
  }
}

TEST_CASE_METHOD(PassFixture, "Prune keeps what lies between the feeds and the fetches") {
  const Value hidden = b.Name(Exp(Input({2})), "hidden");
  const Value sum = b.Name(hidden + Input({2}), "sum");
  const Graph graph = Must(b.Build({Neg(sum)}));

  const Graph head = Must(Prune(graph, {}, Names{"hidden"}));
  CHECK(InputsOf(head) == Names{"x0"});
  CHECK(OpsOf(head) == "Exp");

  const Graph tail = Must(Prune(graph, Names{"hidden"}, Names{"sum"}));
  CHECK(InputsOf(tail) == Names{"x1", "hidden"});
  const std::vector<Tensor> feeds = {F32Tensor({2}, {1, 2}), F32Tensor({2}, {10, 20})};
  CheckClose(Must(EvaluateGraph(tail, feeds)).at(0), F32Tensor({2}, {11, 22}));

  CheckFails(Prune(graph, {}, Names{"missing"}), {"missing"});
  CheckFails(Prune(graph, Names{"sum", "sum"}, Names{"sum"}), {"'sum' is fed twice"});
}

TEST_CASE_METHOD(PassFixture,
                 "Prune keeps an input for its shape, and drops a dead node's condition") {
  const Value x = Input({Dim::Symbol("n")});
  const Value count = b.Name(Iota(b, x.shape(), 0), "count");
  const Graph graph = Must(b.Build({count, SliceAxis(x, 0, 0, 9), Input({2})}));
  const Graph pruned = Must(Prune(graph, {}, Names{"count"}));
  CHECK(InputsOf(pruned) == Names{"x0"});
  const std::vector<Tensor> feeds = {F32Tensor({2}, {7, 7})};
  CheckClose(Must(EvaluateGraph(pruned, feeds)).at(0), IntTensor(kI64, {2}, {0, 1}));
}

TEST_CASE_METHOD(PassFixture, "A condition outlives the node that it came from") {
  const Value x = Input({Dim::Symbol("n")});
  const Value y = b.Name(Reshape(Reshape(x, {2, 3}), x.shape()), "y");
  const Graph optimized = Must(RunPasses(Must(b.Build({y}))));
  CHECK(CountOf(Prim::kReshape, optimized) == 0);
  const std::vector<Tensor> feeds = {F32Tensor({2}, {1, 2})};
  CheckFails(EvaluateGraph(Must(Prune(optimized, {}, Names{"y"})), feeds), {"Reshape", "n=2"});
}

}  // namespace
}  // namespace graphc
