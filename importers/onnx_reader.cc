#include "importers/onnx_reader.h"

#include <bit>
#include <climits>
#include <cstring>
#include <filesystem>
#include <set>

#include "absl/strings/numbers.h"
#include "graph/file.h"
#include "graph/status.h"
#include "importers/onnx_wire.pb.h"

namespace graphc::onnx_import {
namespace {

namespace fs = std::filesystem;
namespace wire = onnx_wire;

static_assert(std::endian::native == std::endian::little, "raw tensor data is copied as it is");

constexpr int kExternalLocation = 1;

bool IsDefaultDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

bool IsInside(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// A model must not be able to read any file of the user's into its weights.
absl::StatusOr<std::string> ExternalDataPath(const std::string& model_path,
                                             const std::string& location) {
  std::error_code error;
  const fs::path folder = fs::absolute(model_path, error).parent_path();
  const fs::path file = fs::weakly_canonical(folder / location, error);
  if (error) return Invalid("cannot find the external data '", location, "': ", error.message());
  // Download caches link both the model and its data into one other folder.
  const bool inside = IsInside(file, fs::weakly_canonical(folder, error)) ||
                      IsInside(file, fs::weakly_canonical(model_path, error).parent_path());
  if (location.empty() || fs::path(location).is_absolute() || !inside) {
    return Invalid("the external data '", location, "' is not inside the model's folder");
  }
  return file.string();
}

absl::StatusOr<Tensor> TensorFromBytes(DType dtype, const Ints& sizes, std::string_view bytes) {
  const TensorType type{dtype, ToShape(sizes)};
  if (type.ByteSize() != bytes.size()) {
    return Invalid(type, " needs ", type.ByteSize(), " bytes, but has ", bytes.size());
  }
  GRAPHC_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, sizes));
  if (dtype == DType::kBool) {
    std::ranges::transform(bytes, tensor.values<bool>().begin(), [](char c) { return c != 0; });
  } else if (!bytes.empty()) {
    std::memcpy(tensor.data(), bytes.data(), bytes.size());
  }
  return tensor;
}

absl::StatusOr<Tensor> ReadExternalTensor(const wire::Tensor& proto, DType dtype, const Ints& sizes,
                                          const std::string& model_path) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = TensorType{dtype, ToShape(sizes)}.ByteSize().constant();
  for (const wire::Tensor::Entry& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    if (!absl::SimpleAtoi(entry.value(), entry.key() == "offset" ? &offset : &length)) {
      return Invalid("the external data has the ", entry.key(), " '", entry.value(), "'");
    }
  }
  GRAPHC_ASSIGN_OR_RETURN(const std::string path, ExternalDataPath(model_path, location));
  GRAPHC_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  const std::string_view bytes = file->bytes();
  if (offset > bytes.size() || length > bytes.size() - offset) {
    return Invalid("the external data '", location, "' is cut off: it has ", bytes.size(),
                   " bytes, and ", length, " are needed from offset ", offset);
  }
  return TensorFromBytes(dtype, sizes, bytes.substr(offset, length));
}

// A typed field may be wider than the elements, whose bits are then its low bytes.
template <typename Field>
std::string LowBytes(const Field& field, DType dtype) {
  std::string bytes;
  for (const auto value : field) {
    bytes.append(reinterpret_cast<const char*>(&value), ByteWidth(dtype));
  }
  return bytes;
}

std::string TypedFieldBytes(const wire::Tensor& proto, DType dtype) {
  if (dtype == DType::kF32) return LowBytes(proto.float_data(), dtype);
  if (dtype == DType::kF64) return LowBytes(proto.double_data(), dtype);
  if (dtype == DType::kI64) return LowBytes(proto.int64_data(), dtype);
  if (dtype == DType::kU32 || dtype == DType::kU64) return LowBytes(proto.uint64_data(), dtype);
  return LowBytes(proto.int32_data(), dtype);
}

// Takes the raw data out of `proto`, so that the weights are not in memory twice.
absl::StatusOr<Tensor> TakeTensor(wire::Tensor& proto, const std::string& model_path) {
  GRAPHC_ASSIGN_OR_RETURN(const DType dtype, DTypeFromOnnx(proto.data_type()));
  const Ints sizes(proto.dims().begin(), proto.dims().end());
  if (proto.data_location() == kExternalLocation) {
    return ReadExternalTensor(proto, dtype, sizes, model_path);
  }
  const std::string raw = std::move(*proto.mutable_raw_data());
  if (!raw.empty()) return TensorFromBytes(dtype, sizes, raw);
  return TensorFromBytes(dtype, sizes, TypedFieldBytes(proto, dtype));
}

absl::Status ReadInputType(const wire::ValueInfo& proto, OnnxInput& input) {
  if (!proto.has_type()) return Invalid("it has no type");
  if (!proto.type().has_tensor_type()) return Unsupported("only tensors are supported");
  const wire::ValueInfo::TensorType& type = proto.type().tensor_type();
  GRAPHC_ASSIGN_OR_RETURN(input.dtype, DTypeFromOnnx(type.elem_type()));
  if (!type.has_shape()) return Unsupported("it has no shape, and graphc needs to know the rank");
  for (const wire::ValueInfo::Dimension& dim : type.shape().dim()) {
    input.dims.push_back({dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param()});
  }
  return absl::OkStatus();
}

absl::StatusOr<OnnxGraph> TakeGraph(wire::Graph& proto, const std::string& model_path);

absl::Status TakeAttribute(wire::Attribute& proto, const std::string& model_path,
                           OnnxAttribute& attribute) {
  using Kind = wire::Attribute;
  attribute.name = proto.name();
  // Some writers leave out the kind, and others a value of zero.
  if (proto.has_t()) {
    GRAPHC_ASSIGN_OR_RETURN(attribute.value, TakeTensor(*proto.mutable_t(), model_path));
  } else if (proto.has_g()) {
    GRAPHC_ASSIGN_OR_RETURN(OnnxGraph graph, TakeGraph(*proto.mutable_g(), model_path));
    attribute.graph = std::make_shared<const OnnxGraph>(std::move(graph));
  } else if (proto.type() == Kind::INTS || proto.ints_size() > 0) {
    attribute.value = Ints(proto.ints().begin(), proto.ints().end());
  } else if (proto.type() == Kind::FLOATS || proto.floats_size() > 0) {
    attribute.value = Floats(proto.floats().begin(), proto.floats().end());
  } else if (proto.has_type() ? proto.type() == Kind::INT : proto.has_i()) {
    attribute.value = int64_t{proto.i()};
  } else if (proto.has_type() ? proto.type() == Kind::FLOAT : proto.has_f()) {
    attribute.value = double{proto.f()};
  } else if (proto.type() == Kind::STRING || proto.has_s()) {
    attribute.value = std::string(proto.s());
  }
  return absl::OkStatus();
}

OnnxNode TakeNode(wire::Node& proto, const std::string& model_path) {
  OnnxNode node;
  node.name = proto.name();
  node.op = proto.op_type();
  if (!IsDefaultDomain(proto.domain())) node.op = absl::StrCat(proto.domain(), ".", node.op);
  node.inputs.assign(proto.input().begin(), proto.input().end());
  node.outputs.assign(proto.output().begin(), proto.output().end());
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  for (wire::Attribute& attribute : *proto.mutable_attribute()) {
    const absl::Status status =
        TakeAttribute(attribute, model_path, node.attributes.emplace_back());
    node.status.Update(WithContext(status, absl::StrCat("attribute '", attribute.name(), "'")));
  }
  return node;
}

absl::StatusOr<OnnxGraph> TakeGraph(wire::Graph& proto, const std::string& model_path) {
  if (proto.sparse_initializer_size() > 0) return Unsupported("sparse tensors are not supported");
  OnnxGraph graph;
  std::set<std::string> initialized;
  for (wire::Tensor& tensor : *proto.mutable_initializer()) {
    absl::StatusOr<Tensor> value = TakeTensor(tensor, model_path);
    absl::Status status =
        WithContext(value.status(), absl::StrCat("initialiser '", tensor.name(), "'"));
    if (!status.ok() && !absl::IsUnimplemented(status)) return status;
    graph.initializers.push_back({tensor.name(), std::move(value).value_or(Tensor()), status});
    initialized.insert(tensor.name());
  }
  for (const wire::ValueInfo& info : proto.input()) {
    if (initialized.contains(info.name())) continue;
    OnnxInput& input = graph.inputs.emplace_back();
    input.name = info.name();
    input.status =
        WithContext(ReadInputType(info, input), absl::StrCat("input '", input.name, "'"));
  }
  for (wire::Node& node : *proto.mutable_node()) graph.nodes.push_back(TakeNode(node, model_path));
  for (const wire::ValueInfo& info : proto.output()) graph.outputs.push_back(info.name());
  return graph;
}

}  // namespace

std::string OnnxNode::Label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }

std::string OnnxNode::Describe() const {
  return absl::StrCat("ONNX node '", Label(), "' (", op, ")");
}

absl::StatusOr<DType> DTypeFromOnnx(int64_t code) {
  using enum DType;
  static constexpr std::pair<int, DType> kCodes[] = {
      {1, kF32},  {2, kU8},   {3, kI8},   {4, kU16},  {5, kI16},  {6, kI32},   {7, kI64},
      {9, kBool}, {10, kF16}, {11, kF64}, {12, kU32}, {13, kU64}, {16, kBF16},
  };
  for (const auto& [known, dtype] : kCodes) {
    if (known == code) return dtype;
  }
  if (code <= 0) return Invalid("the element type is not set");
  const char* kind = code == 8 ? "string" : code <= 15 ? "complex" : "8 bits or fewer";
  return Unsupported("the ONNX element type ", code, " (", kind, ") is not supported");
}

absl::StatusOr<OnnxModel> ParseOnnxModel(std::string_view bytes, const std::string& path) {
  if (bytes.empty()) return Invalid("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    return Invalid("the file is a Git LFS pointer, not an ONNX model");
  }
  if (bytes.size() > INT_MAX) return Invalid("an ONNX file cannot be larger than 2 GiB");
  wire::Model proto;
  // The opsets follow the graph, so a file that ends between two fields lacks them.
  if (!proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !proto.has_graph() ||
      proto.opset_import().empty()) {
    return Invalid("the file is not an ONNX model, or is cut off");
  }
  OnnxModel model;
  for (const wire::Opset& opset : proto.opset_import()) {
    if (IsDefaultDomain(opset.domain())) model.opset = std::max(model.opset, opset.version());
  }
  GRAPHC_ASSIGN_OR_RETURN(model.graph, TakeGraph(*proto.mutable_graph(), path));
  return model;
}

}  // namespace graphc::onnx_import
