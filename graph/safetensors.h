// The safetensors format: a JSON table of named tensors, then their bytes.
#ifndef GRAPHC_GRAPH_SAFETENSORS_H_
#define GRAPHC_GRAPH_SAFETENSORS_H_

#include <functional>
#include <map>
#include <string>

#include "graph/tensor.h"

namespace graphc {

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

// The tensors lie in the mapped file, so they must not be written to.
absl::StatusOr<NamedTensors> LoadSafetensors(const std::string& path);

// Names must be valid UTF-8, and none may be "__metadata__". A failure leaves `path` as it was.
absl::Status SaveSafetensors(const NamedTensors& tensors, const std::string& path);

}  // namespace graphc

#endif  // GRAPHC_GRAPH_SAFETENSORS_H_
