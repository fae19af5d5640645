// Graphs as .graph (binary) and .txtpb (text) files. docs/formats.md describes them.
#ifndef GRAPHC_GRAPH_GRAPH_FILE_H_
#define GRAPHC_GRAPH_GRAPH_FILE_H_

#include <cstdint>
#include <string>

#include "graph/graph.h"

namespace graphc {

// If a graph's tensors take more bytes than this in all, the large ones go into a safetensors file
// beside it. Protobuf cannot read a file of 2 GiB.
struct SaveGraphOptions {
  int64_t max_binary_tensor_bytes = int64_t{1900} << 20;
  int64_t max_text_tensor_bytes = int64_t{16} << 20;
};

// True for a name that ends in .graph or .txtpb, in any letter case.
bool HasGraphExtension(std::string_view path);

// Upgrades old versions of ops, and verifies the graph. `ops` must outlive it.
absl::StatusOr<Graph> LoadGraph(const std::string& path, const OpRegistry& ops);

// Equal graphs give equal files. After a failure or a crash, `path` holds the old graph with the
// old weights or the new graph with the new ones.
absl::Status SaveGraph(const Graph& graph, const std::string& path,
                       const SaveGraphOptions& options = {});

}  // namespace graphc

#endif  // GRAPHC_GRAPH_GRAPH_FILE_H_
