#include "graph/attributes.h"

#include <array>
#include <charconv>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace graphc {
namespace {

template <typename T>
const T& ValueOrEmpty(const AttrValue* value) {
  static const T* const kEmpty = new T();
  const T* typed = std::get_if<T>(value);
  return typed != nullptr ? *typed : *kEmpty;
}

template <typename T>
std::string ShortestText(T value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

template <typename T>
std::string ListText(std::span<const T> values) {
  const auto append = [](std::string* out, T value) { *out += ShortestText(value); };
  return absl::StrCat("[", absl::StrJoin(values, ",", append), "]");
}

struct AttrPrinter {
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int64_t value) const { return absl::StrCat(value); }
  std::string operator()(double value) const { return ShortestText(value); }
  std::string operator()(const std::string& value) const { return value; }
  std::string operator()(DType value) const { return absl::StrCat(value); }
  std::string operator()(const Ints& values) const { return ListText<int64_t>(values); }
  std::string operator()(const Floats& values) const { return ListText<double>(values); }
  std::string operator()(const Shape& values) const { return ShapeToString(values); }
  std::string operator()(const Tensor& tensor) const {
    std::string type = tensor.type().ToString();
    if (tensor.element_count() > 8) return type;
    if (tensor.dtype() == DType::kF32) return type + "=" + ListText(tensor.values<float>());
    if (tensor.dtype() == DType::kU64) return type + "=" + ListText(tensor.values<uint64_t>());
    return type + "=" +
           (IsFloat(tensor.dtype()) ? (*this)(tensor.ToDoubles()) : (*this)(tensor.ToInts()));
  }
};

}  // namespace

std::string_view AttrKindName(AttrKind kind) {
  constexpr std::array kNames = {"bool", "int",    "float", "string", "dtype",
                                 "ints", "floats", "dims",  "tensor"};
  return kNames[static_cast<int>(kind)];
}

std::string AttrToString(const AttrValue& value) { return std::visit(AttrPrinter(), value); }

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) Set(name, value);
}

void Attributes::Set(std::string_view name, AttrValue value) {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  if (found == entries_.end()) {
    entries_.emplace_back(name, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

void Attributes::Erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

const AttrValue* Attributes::Find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

bool Attributes::GetBool(std::string_view name) const { return ValueOrEmpty<bool>(Find(name)); }
int64_t Attributes::GetInt(std::string_view name) const {
  return ValueOrEmpty<int64_t>(Find(name));
}
double Attributes::GetFloat(std::string_view name) const {
  return ValueOrEmpty<double>(Find(name));
}
DType Attributes::GetDType(std::string_view name) const { return ValueOrEmpty<DType>(Find(name)); }
const std::string& Attributes::GetString(std::string_view name) const {
  return ValueOrEmpty<std::string>(Find(name));
}
const Ints& Attributes::GetInts(std::string_view name) const {
  return ValueOrEmpty<Ints>(Find(name));
}
const Floats& Attributes::GetFloats(std::string_view name) const {
  return ValueOrEmpty<Floats>(Find(name));
}
const Shape& Attributes::GetDims(std::string_view name) const {
  return ValueOrEmpty<Shape>(Find(name));
}
const Tensor& Attributes::GetTensor(std::string_view name) const {
  return ValueOrEmpty<Tensor>(Find(name));
}

bool Attributes::operator==(const Attributes& other) const {
  return entries_.size() == other.entries_.size() &&
         std::ranges::all_of(entries_, [&](const Entry& entry) {
           const AttrValue* value = other.Find(entry.first);
           return value != nullptr && *value == entry.second;
         });
}

}  // namespace graphc
