// Tensors as files hold them: row-major and little-endian.
#ifndef GRAPHC_GRAPH_TENSOR_BYTES_H_
#define GRAPHC_GRAPH_TENSOR_BYTES_H_

#include <bit>
#include <memory>
#include <string_view>

#include "graph/tensor.h"

namespace graphc {

static_assert(std::endian::native == std::endian::little, "stored bytes are used as they are");

inline std::string_view BytesOf(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()), tensor.byte_size()};
}

// Fails unless `bytes` has exactly the tensor's size. Any nonzero bool becomes 1. Given an `owner`
// that keeps `bytes` alive, the tensor uses them in place if it can, and must not be written to.
absl::StatusOr<Tensor> TensorFromBytes(DType dtype, const Ints& sizes, std::string_view bytes,
                                       const std::shared_ptr<const void>& owner = nullptr);

}  // namespace graphc

#endif  // GRAPHC_GRAPH_TENSOR_BYTES_H_
