#ifndef GRAPHC_IMPORTERS_MODEL_H_
#define GRAPHC_IMPORTERS_MODEL_H_

#include <string>

#include "graph/graph.h"

namespace graphc {

// Reads a .onnx, .graph or .txtpb file. The extension, in any letter case, decides the format.
absl::StatusOr<Graph> LoadModel(const std::string& path);

}  // namespace graphc

#endif  // GRAPHC_IMPORTERS_MODEL_H_
