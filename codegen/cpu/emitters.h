// From the subgraph of a fused node to kernels in the loop IR, one function for each class of op.
#ifndef GRAPHC_CODEGEN_CPU_EMITTERS_H_
#define GRAPHC_CODEGEN_CPU_EMITTERS_H_

#include "codegen/cpu/pack_weights.h"
#include "codegen/cpu/target.h"
#include "codegen/kernel.h"

namespace graphc::loop {

struct EmitContext {
  const Graph& body;
  std::span<const Tensor* const> constants;  // For each input of the body, its value or null.
  std::span<const std::string> symbols;
  const CpuTarget& target;
  WeightPacker& packer;

  int root() const { return body.outputs()[0].value.node; }
  std::unique_ptr<Kernel> NewKernel() const { return std::make_unique<Kernel>(body, symbols); }
};

// Writes `node`, element by element, to the part of the result that starts at `origin`.
std::unique_ptr<Kernel> EmitLoopKernel(const EmitContext& context, int node, const Index& origin);

// For a root whose elements depend on those before them. A scatter needs its operand copied first.
std::unique_ptr<Kernel> EmitScatterKernel(const EmitContext& context);
std::unique_ptr<Kernel> EmitCumReduceKernel(const EmitContext& context);
std::unique_ptr<Kernel> EmitArgSortKernel(const EmitContext& context);

// For a body with a matrix product or a convolution. A row of the grid is one tile of
// `tile_rows` rows of the result. If that is 0 on entry, it is chosen.
absl::StatusOr<std::unique_ptr<Kernel>> EmitContractionKernel(const EmitContext& context,
                                                              int& tile_rows);

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_CPU_EMITTERS_H_
