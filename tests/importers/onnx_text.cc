#include "tests/importers/onnx_text.h"

#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/text_format.h"
#include "importers/onnx.h"
#include "importers/onnx_wire.pb.h"
#include "ops/reference.h"

namespace graphc::onnx_text {
namespace {

int CodeOf(DType dtype) {
  constexpr int kCodes[kDTypeCount] = {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};
  return kCodes[static_cast<int>(dtype)];
}

std::vector<std::string> Items(std::string_view list) {
  if (list.empty()) return {};
  return absl::StrSplit(list, ',');
}

Text Attribute(std::string_view name, std::string_view value) {
  return absl::StrCat("attribute { name: '", name, "' ", value, " }");
}

}  // namespace

Text NodeOf(std::string_view op, std::string_view inputs, std::string_view outputs,
            std::string_view attributes) {
  Text text = absl::StrCat("node { op_type: '", op, "' ", attributes);
  for (const std::string& name : Items(inputs)) absl::StrAppend(&text, " input: '", name, "'");
  for (const std::string& name : Items(outputs)) absl::StrAppend(&text, " output: '", name, "'");
  return text + " }";
}

Text Input(std::string_view name, std::string_view dims, DType dtype) {
  Text shape;
  for (const std::string& dim : Items(dims)) {
    int64_t size = 0;
    shape += absl::SimpleAtoi(dim, &size) ? "dim { dim_value: " + dim + " }"
                                          : "dim { dim_param: '" + dim + "' }";
  }
  return absl::StrCat("input { name: '", name, "' type { tensor_type { elem_type: ", CodeOf(dtype),
                      " shape { ", shape, " } } } }");
}

Text Output(std::string_view name) { return absl::StrCat("output { name: '", name, "' }"); }

Text Initializer(std::string_view name, const Tensor& value) {
  const std::string_view bytes(reinterpret_cast<const char*>(value.data()), value.byte_size());
  return absl::StrCat("initializer { name: '", name, "' data_type: ", CodeOf(value.dtype()),
                      " dims: [", absl::StrJoin(value.sizes(), ","), "] raw_data: '",
                      absl::CEscape(bytes), "' }");
}

Text Int64s(std::string_view name, const Ints& values) {
  return Initializer(name, IntTensor(DType::kI64, {std::ssize(values)}, values));
}

Text Int64(std::string_view name, int64_t value) {
  return Initializer(name, IntTensor(DType::kI64, {}, {value}));
}

Text IntAttr(std::string_view name, int64_t value) {
  return Attribute(name, absl::StrCat("type: INT i: ", value));
}

Text IntsAttr(std::string_view name, const Ints& values) {
  return Attribute(name, absl::StrCat("type: INTS ints: [", absl::StrJoin(values, ","), "]"));
}

Text FloatAttr(std::string_view name, double value) {
  return Attribute(name, absl::StrCat("type: FLOAT f: ", value));
}

Text StringAttr(std::string_view name, std::string_view value) {
  return Attribute(name, absl::StrCat("type: STRING s: '", value, "'"));
}

Text GraphAttr(std::string_view name, std::string_view fields) {
  return Attribute(name, absl::StrCat("type: GRAPH g { ", fields, " }"));
}

std::string ModelBytes(std::string_view fields, int opset) {
  onnx_wire::Model model;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(
      absl::StrCat("ir_version: 8 graph { ", fields, " } opset_import { version: ", opset, " }"),
      &model));
  return model.SerializeAsString();
}

std::string WriteBytes(const std::string& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

absl::StatusOr<Graph> Import(std::string_view fields, int opset) {
  absl::StatusOr<Graph> graph =
      ImportOnnx(WriteBytes(TempPath("m.onnx"), ModelBytes(fields, opset)));
  if (graph.ok()) Must(Verify(*graph));
  return graph;
}

std::vector<Tensor> Evaluate(const Graph& graph, const std::vector<Tensor>& feeds) {
  return Must(EvaluateGraph(graph, feeds));
}

Tensor Ramp(const Ints& sizes) {
  std::vector<double> values(ElementCount(ToShape(sizes)).constant());
  std::iota(values.begin(), values.end(), 0);
  return F32Tensor(sizes, values);
}

}  // namespace graphc::onnx_text
