#include "graph/tensor_type.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace graphc {

Shape ToShape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

std::optional<Ints> StaticSizes(const Shape& shape) {
  Ints sizes;
  for (const Dim& dim : shape) {
    if (!dim.is_constant()) return std::nullopt;
    sizes.push_back(dim.constant());
  }
  return sizes;
}

Dim ElementCount(std::span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count *= dim;
  return count;
}

std::string ShapeToString(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ","), "]");
}

std::string TensorType::ToString() const { return absl::StrCat(dtype, ShapeToString(shape)); }

}  // namespace graphc
