// The part of a .gcx that stays readable from release to release.
#include "codegen/cpu_info.h"
#include "codegen/executable_file_metadata.h"
#include "graph/status.h"
#include "proto/contents_generated.h"

namespace graphc {
namespace {

// Raise it with any change to executable.fbs or kernel_abi.h that code of the last version would
// not survive. Files of format version 1 have code of version 1, and must then be refused.
constexpr uint32_t kCodeVersion = 1;
constexpr size_t kMetadataAlignment = 8;

using Builder = flatbuffers::FlatBufferBuilder;
template <typename T>
using Offset = flatbuffers::Offset<T>;

absl::StatusOr<bool> SuitsHost(std::string_view architecture,
                               std::span<const std::string> features) {
  if (architecture == kCudaArchitecture) return true;
  GRAPHC_ASSIGN_OR_RETURN(const auto allowed, AllowedCpuLevels());
  return architecture == HostArchitecture() &&
         std::ranges::all_of(features, [&](const std::string& level) {
           return HostHasFeature(level) && std::ranges::count(allowed, level) > 0;
         });
}

std::string_view ViewOf(const flatbuffers::Vector<uint8_t>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

absl::StatusOr<Offset<flatbuffers::Vector<uint8_t>>> PutBytes(Builder& out,
                                                              std::string_view bytes) {
  if (out.GetSize() + bytes.size() > FLATBUFFERS_MAX_BUFFER_SIZE / 2) {
    return Unsupported("its code and graph take over 1 GiB");
  }
  out.ForceVectorAlignment(bytes.size(), 1, kMetadataAlignment);
  return out.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

absl::StatusOr<Offset<stored::Code>> PutCode(Builder& out, const Executable& code,
                                             internal::WeightArea& weights) {
  GRAPHC_RETURN_IF_ERROR(internal::CheckIndices(code));
  std::vector<uint64_t> offsets;
  offsets.reserve(code.weights.size());
  for (const Tensor& weight : code.weights) offsets.push_back(weights.Place(weight));
  GRAPHC_ASSIGN_OR_RETURN(const std::string metadata, internal::EncodeMetadata(code, offsets));
  GRAPHC_ASSIGN_OR_RETURN(const auto bytes, PutBytes(out, metadata));
  return stored::CreateCode(out, kCodeVersion, out.CreateString(code.architecture),
                            out.CreateVectorOfStrings(code.cpu_features), bytes);
}

absl::StatusOr<Offset<stored::Source>> PutSource(Builder& out, const ExecutableSource& source,
                                                 internal::WeightArea& weights) {
  std::vector<Offset<stored::SourceTensor>> tensors;
  for (const auto& [name, tensor] : source.tensors) {
    std::vector<Offset<stored::Digit>> digits;
    digits.reserve(tensor.layout.digits.size());
    for (const auto& [axis, size, stride] : tensor.layout.digits) {
      digits.push_back(stored::CreateDigit(out, axis, size, stride));
    }
    tensors.push_back(stored::CreateSourceTensor(
        out, out.CreateString(name), out.CreateSharedString(std::string(DTypeName(tensor.dtype))),
        out.CreateVector(tensor.sizes), weights.Place(tensor.storage), tensor.storage.byte_size(),
        tensor.layout.unit_bits, out.CreateVector(tensor.layout.extents), out.CreateVector(digits),
        tensor.layout.start, tensor.layout.flipped_bits));
  }
  GRAPHC_ASSIGN_OR_RETURN(const auto graph, PutBytes(out, source.graph));
  return stored::CreateSource(out, graph, out.CreateVector(tensors), source.for_cuda,
                              source.optimize, source.check_nans, source.winograd,
                              source.memory_budget);
}

absl::StatusOr<const stored::Contents*> Verified(std::string_view contents) {
  if (contents.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return Invalid("its metadata is too large");
  flatbuffers::Verifier::Options options;
  options.max_tables = contents.size();
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(contents.data()), contents.size(),
                                 options);
  if (!stored::VerifyContentsBuffer(verifier)) return Invalid("its metadata is malformed");
  return stored::GetContents(contents.data());
}

absl::StatusOr<LaidOutTensor> GetTensor(const stored::SourceTensor& in, std::string_view weights,
                                        const std::shared_ptr<const void>& owner) {
  const std::optional<DType> dtype = ParseDType(in.dtype()->string_view());
  if (!dtype) return Unsupported("the type '", in.dtype()->string_view(), "' needs a newer graphc");
  if (in.offset() % kBufferAlignment != 0 || in.offset() > weights.size() ||
      in.bytes() > weights.size() - in.offset()) {
    return Invalid("it is out of place");
  }
  LaidOutTensor out = {
      .dtype = *dtype,
      .layout = {
          .unit_bits = in.unit_bits(), .start = in.start(), .flipped_bits = in.flipped_bits()}};
  internal::CopyIntegers(*in.sizes(), out.sizes);
  if (in.extents() != nullptr) internal::CopyIntegers(*in.extents(), out.layout.extents);
  for (size_t i = 0; in.digits() != nullptr && i < in.digits()->size(); ++i) {
    const stored::Digit& digit = *in.digits()->Get(i);
    out.layout.digits.push_back({digit.axis(), digit.size(), digit.stride()});
  }
  GRAPHC_ASSIGN_OR_RETURN(out.storage,
                          Tensor::Wrap(DType::kU8, {static_cast<int64_t>(in.bytes())},
                                       const_cast<char*>(weights.data()) + in.offset(), owner));
  return out;
}

}  // namespace

bool SuitsHost(const Executable& executable) {
  return SuitsHost(executable.architecture, executable.cpu_features).value_or(false);
}

namespace internal {

absl::StatusOr<std::string> EncodeContents(std::span<const Executable> codes,
                                           const std::optional<ExecutableSource>& source,
                                           WeightArea& weights) {
  Builder out;
  std::vector<Offset<stored::Code>> stored_codes;
  for (const Executable& code : codes) {
    GRAPHC_ASSIGN_OR_RETURN(stored_codes.emplace_back(), PutCode(out, code, weights));
  }
  Offset<stored::Source> stored_source;
  if (source) {
    GRAPHC_ASSIGN_OR_RETURN(stored_source, PutSource(out, *source, weights));
  }
  out.Finish(stored::CreateContents(out, out.CreateVector(stored_codes), stored_source));
  return std::string(reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize());
}

absl::StatusOr<std::string_view> ChooseCode(std::string_view contents) {
  GRAPHC_ASSIGN_OR_RETURN(const stored::Contents* in, Verified(contents));
  const stored::Code* chosen = nullptr;
  for (const stored::Code* code : *in->codes()) {
    if (code->version() != kCodeVersion) continue;
    chosen = code;
    std::vector<std::string> features;
    for (const flatbuffers::String* name : *code->cpu_features()) features.push_back(name->str());
    GRAPHC_ASSIGN_OR_RETURN(const bool suits,
                            SuitsHost(code->architecture()->string_view(), features));
    if (suits) break;
  }
  if (chosen == nullptr) {
    return absl::FailedPreconditionError(
        "its code is for another release of graphc; compile it again with `graphc OLD.gcx -o "
        "NEW.gcx`");
  }
  const std::string_view metadata = ViewOf(*chosen->metadata());
  if (reinterpret_cast<uintptr_t>(metadata.data()) % kMetadataAlignment == 0) return metadata;
  return Invalid("its metadata is malformed");
}

absl::StatusOr<std::optional<ExecutableSource>> DecodeSource(
    std::string_view contents, std::string_view weights, const std::shared_ptr<const void>& owner) {
  GRAPHC_ASSIGN_OR_RETURN(const stored::Contents* whole, Verified(contents));
  const stored::Source* in = whole->source();
  if (in == nullptr) return std::nullopt;
  ExecutableSource source = {.graph = std::string(ViewOf(*in->graph())),
                             .for_cuda = in->for_cuda(),
                             .optimize = in->optimize(),
                             .check_nans = in->check_nans(),
                             .winograd = in->winograd(),
                             .memory_budget = in->memory_budget()};
  for (const stored::SourceTensor* stored : *in->tensors()) {
    const std::string name = stored->name()->str();
    absl::StatusOr<LaidOutTensor> tensor = GetTensor(*stored, weights, owner);
    if (!tensor.ok()) return WithContext(tensor.status(), absl::StrCat("tensor '", name, "'"));
    source.tensors.emplace(name, *std::move(tensor));
  }
  return source;
}

}  // namespace internal
}  // namespace graphc
