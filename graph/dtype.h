#ifndef GRAPHC_GRAPH_DTYPE_H_
#define GRAPHC_GRAPH_DTYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace graphc {

// Element types. Executables store these numbers, so new ones go at the end.
// A bool takes one byte, which holds 0 or 1.
enum class DType : uint8_t {
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
};
inline constexpr int kDTypeCount = 13;

std::string_view DTypeName(DType dtype);  // "f32"
std::optional<DType> ParseDType(std::string_view name);
int ByteWidth(DType dtype);

constexpr bool IsSigned(DType t) { return t >= DType::kI8 && t <= DType::kI64; }
constexpr bool IsUnsigned(DType t) { return t >= DType::kU8 && t <= DType::kU64; }
constexpr bool IsInteger(DType t) { return IsSigned(t) || IsUnsigned(t); }
constexpr bool IsFloat(DType t) { return t >= DType::kF16 && t <= DType::kF64; }
constexpr bool IsHalf(DType t) { return t == DType::kF16 || t == DType::kBF16; }

template <typename T>
constexpr DType DTypeOf() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if (std::is_same_v<T, bool>) return DType::kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::kF32 : DType::kF64;
  const int width_rank = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
  const DType narrowest = std::is_signed_v<T> ? DType::kI8 : DType::kU8;
  return static_cast<DType>(static_cast<int>(narrowest) + width_rank);
}

// The 16-bit floats as bit patterns. Narrowing rounds to nearest, ties to even.
float F16ToFloat(uint16_t bits);
uint16_t FloatToF16(float value);
float BF16ToFloat(uint16_t bits);
uint16_t FloatToBF16(float value);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(DTypeName(dtype));
}

}  // namespace graphc

#endif  // GRAPHC_GRAPH_DTYPE_H_
