#include "tests/passes/pass_fixture.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graph/symbols.h"
#include "ops/reference.h"
#include "passes/passes.h"
#include "passes/pipeline.h"

namespace graphc {

Value PassFixture::Input(Shape shape, DType dtype) {
  return b.Input(absl::StrCat("x", b.graph().inputs().size()), {dtype, std::move(shape)});
}

Value PassFixture::Weights(const Ints& sizes, DType dtype) {
  return b.Constant(RandomTensor(dtype, sizes, rng));
}

Value PassFixture::Conv3x3(Value x, int64_t outputs) {
  return Conv(x, Weights({outputs, x.dim(1).constant(), 3, 3}),
              {.pad_low = {1, 1}, .pad_high = {1, 1}});
}

Value PassFixture::BatchNorm(Value x) {
  const auto vector = [&] { return Weights({x.dim(1).constant()}); };
  return BatchNormInference(x, vector(), vector(), vector(), vector() + 2);
}

Graph PassFixture::After(absl::StatusOr<bool> (*pass)(Graph&), const std::vector<Value>& outputs,
                         CallSite site) {
  const Graph before = Must(b.Build(outputs), site);
  Graph after = before;
  Must(RemoveDeadCode(after), site);
  Must(pass(after), site);
  CheckSameResults(before, after, site);
  return after;
}

Graph PassFixture::Optimized(const std::vector<Value>& outputs, CallSite site) {
  const Graph before = Must(b.Build(outputs), site);
  Graph after = Must(RunPasses(before, {.verify = true}), site);
  CheckSameResults(before, after, site);
  return after;
}

void PassFixture::CheckSameResults(const Graph& before, const Graph& after, CallSite site) {
  Must(Verify(after), site);
  SymbolValues symbols;
  for (const std::string& name : InputSymbols(before)) symbols[name] = 5;
  std::vector<Tensor> feeds;
  for (const int input : before.inputs()) {
    const TensorType& type = before.type({input});
    feeds.push_back(RandomTensor(type.dtype, Must(EvaluateShape(type.shape, symbols)), rng));
  }
  const std::vector<Tensor> expected = Must(EvaluateGraph(before, feeds), site);
  const std::vector<Tensor> actual = Must(EvaluateGraph(after, feeds), site);
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    CHECK(after.outputs()[i].name == before.outputs()[i].name);
    CheckClose(actual[i], expected[i], 1e-4, site);
  }
}

int CountOf(Prim prim, const Graph& graph) {
  int count = 0;
  for (const Node& node : graph.nodes()) {
    count += PrimOf(node) == prim;
    for (const auto& subgraph : node.subgraphs) count += CountOf(prim, *subgraph);
  }
  return count;
}

std::string OpsOf(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) {
    const Prim prim = PrimOf(node);
    if (prim == Prim::kInput || prim == Prim::kConstant) continue;
    if (prim == Prim::kReshape || prim == Prim::kBroadcast) continue;
    names.push_back(node.op->name.substr(node.op->name.find('.') + 1));
  }
  return absl::StrJoin(names, " ");
}

std::string KernelsOf(const Graph& graph) {
  std::vector<std::string> labels;
  for (const Node& node : graph.nodes()) {
    if (PrimOf(node) == Prim::kFused) labels.push_back(node.attrs.GetString("label"));
  }
  return absl::StrJoin(labels, " ");
}

}  // namespace graphc
