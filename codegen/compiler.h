#ifndef GRAPHC_CODEGEN_COMPILER_H_
#define GRAPHC_CODEGEN_COMPILER_H_

#include "codegen/cpu/target.h"
#include "codegen/executable.h"
#include "graph/graph.h"

namespace graphc {

// Compiles what RunPasses gives. `cache_folder`, if not empty, keeps kernels between processes.
absl::StatusOr<Executable> Compile(const Graph& graph, const CpuTarget& target,
                                   const std::string& cache_folder = "");

}  // namespace graphc

#endif  // GRAPHC_CODEGEN_COMPILER_H_
