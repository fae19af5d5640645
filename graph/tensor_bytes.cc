#include "graph/tensor_bytes.h"

#include <algorithm>

#include "graph/status.h"

namespace graphc {

absl::StatusOr<Tensor> TensorFromBytes(DType dtype, const Ints& sizes, std::string_view bytes,
                                       const std::shared_ptr<const void>& owner) {
  // Wrapping checks the sizes without allocating what a damaged file may claim.
  int64_t placeholder = 0;
  GRAPHC_ASSIGN_OR_RETURN(const Tensor layout, Tensor::Wrap(dtype, sizes, &placeholder));
  if (layout.byte_size() != bytes.size()) {
    return Invalid(layout.type(), " takes ", layout.byte_size(), " bytes, but there are ",
                   bytes.size());
  }
  const bool odd_bools =
      dtype == DType::kBool && std::ranges::any_of(bytes, [](uint8_t byte) { return byte > 1; });
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % ByteWidth(dtype) == 0;
  if (owner != nullptr && aligned && !odd_bools) {
    return Tensor::Wrap(dtype, sizes, const_cast<char*>(bytes.data()), owner);
  }
  GRAPHC_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, sizes));
  char* const target = reinterpret_cast<char*>(tensor.data());
  if (odd_bools) {
    std::ranges::transform(bytes, target, [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes, target);
  }
  return tensor;
}

}  // namespace graphc
