#ifndef GRAPHC_IMPORTERS_ONNX_H_
#define GRAPHC_IMPORTERS_ONNX_H_

#include <string>

#include "graph/graph.h"

namespace graphc {

// Reads an ONNX model. Its tensors keep their names, and its open dimensions become symbols.
// A damaged model gives InvalidArgument. One that needs what docs/onnx.md does not list gives
// Unimplemented.
absl::StatusOr<Graph> ImportOnnx(const std::string& path);

}  // namespace graphc

#endif  // GRAPHC_IMPORTERS_ONNX_H_
