// The safetensors file that lies beside a large graph.
//
// Its name holds a hash of its contents. A save can therefore write the new weights, then replace
// the graph, then remove the old weights, and be stopped at any point.
#ifndef GRAPHC_GRAPH_WEIGHTS_FILE_H_
#define GRAPHC_GRAPH_WEIGHTS_FILE_H_

#include <string>
#include <string_view>

#include "graph/safetensors.h"

namespace graphc::internal {

// "net.graph.0123456789abcdef.safetensors" for "models/net.graph".
std::string WeightsFileName(const std::string& graph_path, const NamedTensors& weights);

// True if WeightsFileName could have given `name`. Any other file is not ours to remove.
bool IsOwnWeightsFile(const std::string& graph_path, std::string_view name);

// Refuses a `name` that leads out of the graph's folder.
absl::StatusOr<NamedTensors> LoadWeightsFile(const std::string& graph_path, std::string_view name);

}  // namespace graphc::internal

#endif  // GRAPHC_GRAPH_WEIGHTS_FILE_H_
