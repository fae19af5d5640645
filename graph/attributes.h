#ifndef GRAPHC_GRAPH_ATTRIBUTES_H_
#define GRAPHC_GRAPH_ATTRIBUTES_H_

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "graph/tensor.h"

namespace graphc {

using Floats = std::vector<double>;

// An enum's value is its name as a string, so a changed ordinal cannot change a stored meaning.
using AttrValue =
    std::variant<bool, int64_t, double, std::string, DType, Ints, Floats, Shape, Tensor>;

// In the order of AttrValue's alternatives.
enum class AttrKind : uint8_t {
  kBool,
  kInt,
  kFloat,
  kString,
  kDType,
  kInts,
  kFloats,
  kDims,
  kTensor,
};

inline AttrKind KindOf(const AttrValue& value) { return static_cast<AttrKind>(value.index()); }
std::string_view AttrKindName(AttrKind kind);
// Exact, except that a tensor of more than a few elements shows only its type.
std::string AttrToString(const AttrValue& value);

// A node's named attribute values.
class Attributes {
 public:
  using Entry = std::pair<std::string, AttrValue>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  void Set(std::string_view name, AttrValue value);
  void Erase(std::string_view name);
  const AttrValue* Find(std::string_view name) const;

  // A node in a graph has every attribute of its schema. Any other name gives an empty value.
  bool GetBool(std::string_view name) const;
  int64_t GetInt(std::string_view name) const;
  double GetFloat(std::string_view name) const;
  const std::string& GetString(std::string_view name) const;
  DType GetDType(std::string_view name) const;
  const Ints& GetInts(std::string_view name) const;
  const Floats& GetFloats(std::string_view name) const;
  const Shape& GetDims(std::string_view name) const;
  const Tensor& GetTensor(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }
  bool operator==(const Attributes& other) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace graphc

#endif  // GRAPHC_GRAPH_ATTRIBUTES_H_
