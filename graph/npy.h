// NumPy's .npy files, which hold one array each.
#ifndef GRAPHC_GRAPH_NPY_H_
#define GRAPHC_GRAPH_NPY_H_

#include <string>

#include "graph/tensor.h"

namespace graphc {

// Reads format versions 1 to 3, in C or Fortran order and either byte order.
absl::StatusOr<Tensor> LoadNpy(const std::string& path);

// NumPy has no bf16, so such a tensor is written as f32, which holds each of its values exactly.
absl::Status SaveNpy(const Tensor& tensor, const std::string& path);

}  // namespace graphc

#endif  // GRAPHC_GRAPH_NPY_H_
