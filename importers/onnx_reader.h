// An ONNX file as plain structs, so that only the reader needs protobuf.
#ifndef GRAPHC_IMPORTERS_ONNX_READER_H_
#define GRAPHC_IMPORTERS_ONNX_READER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/attributes.h"

namespace graphc::onnx_import {

struct OnnxGraph;

struct OnnxAttribute {
  std::string name;
  // Neither is set for a kind of attribute that no converter takes.
  std::optional<AttrValue> value;
  std::shared_ptr<const OnnxGraph> graph;
};

struct OnnxNode {
  std::string name;
  std::string op;                   // Outside the default domain, "domain.Op".
  std::vector<std::string> inputs;  // An empty name is an operand that is left out.
  std::vector<std::string> outputs;
  std::vector<OnnxAttribute> attributes;
  // Why a tensor attribute has no value. Like the others below, this error waits until the
  // unsupported ops have been listed, which tells the user more.
  absl::Status status;

  std::string Label() const;     // Its name, or else that of its first output.
  std::string Describe() const;  // "ONNX node 'conv1' (Conv)"
};

struct OnnxDim {
  int64_t size = -1;  // Negative if the dimension is open.
  std::string name;
};

struct OnnxInput {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<OnnxDim> dims;
  absl::Status status;  // Not OK if graphc has no such type.
};

struct OnnxInitializer {
  std::string name;
  Tensor value;
  absl::Status status;  // Not OK if graphc has no such type.
};

struct OnnxGraph {
  std::vector<OnnxNode> nodes;
  std::vector<OnnxInitializer> initializers;
  std::vector<OnnxInput> inputs;  // Without those that have an initialiser.
  std::vector<std::string> outputs;
};

struct OnnxModel {
  int64_t opset = 0;  // Of the default domain. 0 if the model imports only other domains.
  OnnxGraph graph;
};

// Also reads the external data. Errors do not name the model's file.
absl::StatusOr<OnnxModel> ParseOnnxModel(std::string_view bytes, const std::string& path);

// `code` is a value of ONNX's TensorProto.DataType.
absl::StatusOr<DType> DTypeFromOnnx(int64_t code);

}  // namespace graphc::onnx_import

#endif  // GRAPHC_IMPORTERS_ONNX_READER_H_
