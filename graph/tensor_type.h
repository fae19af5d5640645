#ifndef GRAPHC_GRAPH_TENSOR_TYPE_H_
#define GRAPHC_GRAPH_TENSOR_TYPE_H_

#include <span>
#include <string>
#include <vector>

#include "graph/dim.h"
#include "graph/dtype.h"

namespace graphc {

using Ints = std::vector<int64_t>;
using Shape = std::vector<Dim>;

inline constexpr int kMaxRank = 16;

Shape ToShape(const Ints& sizes);
// Gives nullopt if any dimension is open.
std::optional<Ints> StaticSizes(const Shape& shape);
Dim ElementCount(std::span<const Dim> shape);
std::string ShapeToString(const Shape& shape);  // "[batch,3]"

// The element type and shape of a value. The rank is always known.
struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Dim ByteSize() const { return ElementCount(shape) * ByteWidth(dtype); }
  std::string ToString() const;  // "f32[batch,3]"
  bool operator==(const TensorType&) const = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const TensorType& type) {
    sink.Append(type.ToString());
  }
};

inline TensorType F32(Shape shape) { return {DType::kF32, std::move(shape)}; }
inline TensorType I64(Shape shape) { return {DType::kI64, std::move(shape)}; }

}  // namespace graphc

#endif  // GRAPHC_GRAPH_TENSOR_TYPE_H_
