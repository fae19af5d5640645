#include "passes/pipeline.h"

#include "graph/status.h"
#include "passes/passes.h"

namespace graphc {
namespace {

struct Pass {
  const char* name;
  absl::StatusOr<bool> (*run)(Graph&);
};

constexpr Pass kLowering[] = {
    {"dead code", RemoveDeadCode},
    {"expansion", Expand},
    {"widening", WidenContractions},
};

// Each of these makes work for the others, so they repeat until none finds any.
constexpr Pass kOptimization[] = {
    {"simplification", Simplify},
    // Before layout, so that the transposes of weights are gone and none of them is sunk.
    {"constant folding", FoldConstants},
    {"convolution shaping", ShapeConvolutions},
    {"layout", SinkTransposes},
    {"common subexpressions", MergeCommonSubexpressions},
    // After layout, since until then a transpose stands between a convolution and its scale.
    {"batch-norm folding", FoldBatchNorm},
};
constexpr int kMaxRounds = 16;

constexpr Pass kFusion[] = {{"fusion", Fuse}, {"MLP fusion", FuseMlp}};
constexpr Pass kNoFusion[] = {{"wrapping", WrapUnfused}};

absl::StatusOr<bool> RunEach(std::span<const Pass> passes, Graph& graph, bool verify) {
  bool any_changed = false;
  for (const Pass& pass : passes) {
    GRAPHC_ASSIGN_OR_RETURN(const bool changed, pass.run(graph));
    if (changed && verify) {
      GRAPHC_RETURN_IF_ERROR(WithContext(Verify(graph), absl::StrCat("after ", pass.name)));
    }
    any_changed |= changed;
  }
  return any_changed;
}

}  // namespace

absl::StatusOr<Graph> RunPasses(Graph graph, const PipelineOptions& options) {
  GRAPHC_RETURN_IF_ERROR(RunEach(kLowering, graph, options.verify).status());
  bool changed = options.optimize;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    GRAPHC_ASSIGN_OR_RETURN(changed, RunEach(kOptimization, graph, options.verify));
  }
  const auto grouping = options.optimize ? std::span<const Pass>(kFusion) : kNoFusion;
  GRAPHC_RETURN_IF_ERROR(RunEach(grouping, graph, options.verify).status());
  return graph;
}

}  // namespace graphc
