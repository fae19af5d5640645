#include "graph/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "graph/file.h"
#include "graph/status.h"
#include "graph/tensor_bytes.h"

namespace graphc {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kNpyAlignment = 64;

struct NpyHeader {
  std::string_view descr;  // A byte order and a type code, such as "<f4".
  bool fortran_order = false;
  Ints sizes;
};

// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class NpyHeaderParser {
 public:
  explicit NpyHeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<NpyHeader> Parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Ints> sizes;
    Expect("{");
    while (MoreBefore("}")) {
      const std::string_view key = Quoted();
      Expect(":");
      if (key == "descr") {
        if (Take("[")) return Unsupported("structured arrays are not supported");
        descr = Quoted();
      } else if (key == "fortran_order") {
        fortran_order = Take("True");
        if (!*fortran_order) Expect("False");
      } else if (key == "shape") {
        sizes = Tuple();
      } else {
        failed_ = true;
      }
      EndItem("}");
    }
    if (failed_ || !descr || !fortran_order || !sizes) return Invalid("its header is damaged");
    return NpyHeader{*descr, *fortran_order, *sizes};
  }

 private:
  bool Peek(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return rest_.starts_with(token);
  }
  bool Take(std::string_view token) {
    if (!Peek(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void Expect(std::string_view token) { failed_ |= !Take(token); }
  bool MoreBefore(std::string_view close) { return !failed_ && !Take(close); }
  void EndItem(std::string_view close) { failed_ |= !Take(",") && !Peek(close); }

  std::string_view Quoted() {
    const std::string_view quote = Peek("'") ? "'" : "\"";
    Expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    Expect(quote);
    return text;
  }

  Ints Tuple() {
    Ints sizes;
    Expect("(");
    while (MoreBefore(")")) {
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), sizes.emplace_back());
      failed_ |= error != std::errc();
      rest_ = {end, rest_.end()};
      Take("L");  // Python 2 marked long integers.
      EndItem(")");
    }
    return sizes;
  }

  std::string_view rest_;
  bool failed_ = false;
};

std::string NpyTypeCode(DType dtype) {
  const char* kind = IsFloat(dtype) ? "f" : IsSigned(dtype) ? "i" : IsUnsigned(dtype) ? "u" : "b";
  return absl::StrCat(kind, ByteWidth(dtype));
}

absl::StatusOr<DType> DTypeOfDescr(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code == "?") return DType::kBool;
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtype != DType::kBF16 && code == NpyTypeCode(dtype)) return dtype;
  }
  return Unsupported("the element type '", descr,
                     "' is not supported; use bool, an integer type, float16, float32 or float64");
}

void ReverseEachElement(Tensor& tensor) {
  const int width = ByteWidth(tensor.dtype());
  for (size_t offset = 0; offset < tensor.byte_size(); offset += width) {
    std::reverse(tensor.data() + offset, tensor.data() + offset + width);
  }
}

// In `source` the first axis varies fastest.
absl::StatusOr<Tensor> FromFortranOrder(const Tensor& source) {
  const Ints& sizes = source.sizes();
  GRAPHC_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(source.dtype(), sizes));
  const int width = ByteWidth(source.dtype());
  Ints strides(sizes.size(), width);
  for (int axis = 1; axis < source.rank(); ++axis) {
    strides[axis] = strides[axis - 1] * sizes[axis - 1];
  }
  Ints index(sizes.size());
  int64_t from = 0;
  for (size_t to = 0; to < result.byte_size(); to += width) {
    std::memcpy(result.data() + to, source.data() + from, width);
    for (int axis = source.rank() - 1; axis >= 0; --axis) {
      from += strides[axis];
      if (++index[axis] < sizes[axis]) break;
      from -= strides[axis] * sizes[axis];
      index[axis] = 0;
    }
  }
  return result;
}

absl::StatusOr<Tensor> ParseNpy(std::string_view bytes) {
  if (bytes.empty()) return Invalid("the file is empty");
  if (!kNpyMagic.starts_with(bytes.substr(0, kNpyMagic.size()))) {
    return Invalid("it is not a .npy file");
  }
  constexpr size_t kLengthOffset = kNpyMagic.size() + 2;
  absl::Status cut_off = Invalid("the file is cut off in its header");
  if (bytes.size() < kLengthOffset + sizeof(uint32_t)) return cut_off;
  const int major = static_cast<uint8_t>(bytes[kLengthOffset - 2]);
  const int minor = static_cast<uint8_t>(bytes[kLengthOffset - 1]);
  if (major < 1 || major > 3 || minor != 0) {
    return Unsupported(".npy version ", major, ".", minor, " is not supported");
  }
  const size_t length_bytes = major == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, &bytes[kLengthOffset], length_bytes);
  bytes.remove_prefix(kLengthOffset + length_bytes);
  if (bytes.size() < length) return cut_off;

  GRAPHC_ASSIGN_OR_RETURN(const NpyHeader header, NpyHeaderParser(bytes.substr(0, length)).Parse());
  GRAPHC_ASSIGN_OR_RETURN(const DType dtype, DTypeOfDescr(header.descr));
  absl::StatusOr<Tensor> tensor = TensorFromBytes(dtype, header.sizes, bytes.substr(length));
  if (!tensor.ok()) return WithContext(tensor.status(), "the file is cut off or damaged");
  if (header.descr.starts_with('>')) ReverseEachElement(*tensor);
  return header.fortran_order ? FromFortranOrder(*tensor) : tensor;
}

}  // namespace

absl::StatusOr<Tensor> LoadNpy(const std::string& path) {
  GRAPHC_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  absl::StatusOr<Tensor> tensor = ParseNpy(file->bytes());
  if (!tensor.ok()) return WithContext(tensor.status(), path);
  return tensor;
}

absl::Status SaveNpy(const Tensor& tensor, const std::string& path) {
  if (tensor.dtype() == DType::kBF16) {
    GRAPHC_ASSIGN_OR_RETURN(const Tensor wide,
                            Tensor::FromDoubles(DType::kF32, tensor.sizes(), tensor.ToDoubles()));
    return SaveNpy(wide, path);
  }
  std::string header =
      absl::StrCat("{'descr': '", ByteWidth(tensor.dtype()) == 1 ? "|" : "<",
                   NpyTypeCode(tensor.dtype()), "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(tensor.sizes(), ", "), tensor.rank() == 1 ? "," : "", "), }");
  std::string start(kNpyMagic);
  start += {1, 0};  // Version 1.0, whose two bytes of length are enough for any rank.
  while ((start.size() + sizeof(uint16_t) + header.size() + 1) % kNpyAlignment != 0) header += ' ';
  header += '\n';
  start += {static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  const std::array<std::string_view, 3> parts = {start, header, BytesOf(tensor)};
  return WriteFileAtomically(path, parts);
}

}  // namespace graphc
