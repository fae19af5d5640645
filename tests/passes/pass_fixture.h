#ifndef GRAPHC_TESTS_PASSES_PASS_FIXTURE_H_
#define GRAPHC_TESTS_PASSES_PASS_FIXTURE_H_

#include <catch2/catch_test_macros.hpp>

#include "ops/ops.h"
#include "ops/primitives.h"
#include "tests/support/support.h"

namespace graphc {

// Builds a graph, runs passes on it, and checks that it still computes the same.
struct PassFixture {
  using enum DType;

  Value Input(Shape shape, DType dtype = kF32);
  Value Weights(const Ints& sizes, DType dtype = kF32);
  // Channels first, and keeps the size of the image.
  Value Conv3x3(Value x, int64_t outputs);
  Value BatchNorm(Value x);

  // These drop what `outputs` do not need first.
  Graph After(absl::StatusOr<bool> (*pass)(Graph&), const std::vector<Value>& outputs,
              CallSite site = CallSite::current());
  Graph Optimized(const std::vector<Value>& outputs, CallSite site = CallSite::current());
  // Open dimensions are 5 in the feeds.
  void CheckSameResults(const Graph& before, const Graph& after,
                        CallSite site = CallSite::current());

  GraphBuilder b;
  std::mt19937 rng;
};

// Looks inside fused nodes too.
int CountOf(Prim prim, const Graph& graph);
// The nodes but for inputs, constants, reshapes and broadcasts, such as "Mul Add".
std::string OpsOf(const Graph& graph);
// The labels of the fused nodes, such as "ConvBias Reduction".
std::string KernelsOf(const Graph& graph);

}  // namespace graphc

#endif  // GRAPHC_TESTS_PASSES_PASS_FIXTURE_H_
