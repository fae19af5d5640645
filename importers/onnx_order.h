#ifndef GRAPHC_IMPORTERS_ONNX_ORDER_H_
#define GRAPHC_IMPORTERS_ONNX_ORDER_H_

#include "importers/onnx_reader.h"

namespace graphc::onnx_import {

// The nodes with each one after those that it reads from, and otherwise in the file's order.
absl::StatusOr<std::vector<const OnnxNode*>> SortNodes(const OnnxGraph& graph);

}  // namespace graphc::onnx_import

#endif  // GRAPHC_IMPORTERS_ONNX_ORDER_H_
