// Learning the open dimensions from the feeds, and checking what the graph requires of them.
#ifndef GRAPHC_GRAPH_SYMBOLS_H_
#define GRAPHC_GRAPH_SYMBOLS_H_

#include "graph/tensor.h"

namespace graphc {

// scale * symbol + offset: the kind of dimension whose size gives its symbol away.
struct LinearDim {
  std::string symbol;
  int64_t scale;
  int64_t offset;
};
std::optional<LinearDim> AsLinear(const Dim& dim);

// Adds to `values` the symbols that `feed` settles. Call it for every feed, then CheckFeed.
void LearnSymbols(const TensorType& declared, const Tensor& feed, SymbolValues& values);
absl::Status CheckFeed(std::string_view name, const TensorType& declared, const Tensor& feed,
                       const SymbolValues& values);
absl::Status CheckRequirement(const Requirement& requirement, const SymbolValues& values);

// Fails on overflow, and for a symbol that has no value.
absl::StatusOr<int64_t> EvaluateDim(const Dim& dim, const SymbolValues& values);
absl::StatusOr<Ints> EvaluateShape(const Shape& shape, const SymbolValues& values);

}  // namespace graphc

#endif  // GRAPHC_GRAPH_SYMBOLS_H_
