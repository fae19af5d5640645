#include "importers/model.h"

#include "graph/file.h"
#include "graph/graph_file.h"
#include "graph/status.h"
#include "importers/onnx.h"
#include "ops/registry.h"

namespace graphc {

absl::StatusOr<Graph> LoadModel(const std::string& path) {
  const std::string extension = LowerCaseExtension(path);
  if (extension == ".onnx") return ImportOnnx(path);
  if (extension == ".graph" || extension == ".txtpb") return LoadGraph(path, BuiltinOps());
  if (extension == ".pb") return Unsupported(path, ": TensorFlow import is not supported yet");
  if (extension == ".gcx") return Invalid(path, ": a .gcx file holds compiled code and no graph");
  return Invalid(path, ": a model's name must end in .onnx, .graph or .txtpb");
}

}  // namespace graphc
