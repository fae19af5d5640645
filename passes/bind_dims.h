#ifndef GRAPHC_PASSES_BIND_DIMS_H_
#define GRAPHC_PASSES_BIND_DIMS_H_

#include "graph/graph.h"

namespace graphc {

// The graph with some open dimensions fixed. A name that no input uses is an error.
absl::StatusOr<Graph> BindDims(const Graph& graph, const SymbolValues& values);

}  // namespace graphc

#endif  // GRAPHC_PASSES_BIND_DIMS_H_
