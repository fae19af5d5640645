#include <algorithm>
#include <cmath>

#include "graph/dtype.h"
#include "tests/cuda/doubles/ptx_arithmetic.h"

namespace graphc::ptx {
namespace {

// It holds any integer of 64 bits, and any double.
using Exact = long double;

double DecodeFloat(uint64_t bits, Format format) {
  if (format.bits == 32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return format.bits == 64 ? std::bit_cast<double>(bits) : F16ToFloat(bits);
}

// Rounds to nearest. Below 64 bits a GPU gives just one kind of NaN.
uint64_t EncodeFloat(double value, Format format) {
  if (format.bits == 64) return std::bit_cast<uint64_t>(value);
  if (std::isnan(value)) return format.mask() >> 1;
  const auto single = static_cast<float>(value);
  uint32_t bits = std::bit_cast<uint32_t>(single);
  if (format.bits == 32) return bits;
  // Rounding to odd first makes the two roundings act as one.
  if (single != value && bits % 2 == 0) bits += std::abs(single) < std::abs(value) ? 1 : -1;
  return FloatToF16(std::bit_cast<float>(bits));
}

// A double has so many more bits that a sum, product, quotient or root may be rounded through it.
template <auto kFunction>
uint64_t ThroughDouble(const Sources& s) {
  return EncodeFloat(kFunction(DecodeFloat(s.raw[0], s.type), DecodeFloat(s.raw[1], s.type)),
                     s.type);
}

template <auto kFunction>
constexpr Compute kOnDoubles = Lanewise<ThroughDouble<kFunction>>;

uint64_t FusedMultiplyAdd(const Sources& s) {
  const double a = DecodeFloat(s.raw[0], s.type);
  const double b = DecodeFloat(s.raw[1], s.type);
  const double c = DecodeFloat(s.raw[2], s.type);
  return EncodeFloat(s.type.bits == 32 ? std::fmaf(a, b, c) : std::fma(a, b, c), s.type);
}

bool CompareFloats(const Sources& s) {
  const double a = DecodeFloat(s.raw[0], s.type);
  const double b = DecodeFloat(s.raw[1], s.type);
  const Outcome outcome = a < b ? kLess : a > b ? kGreater : a == b ? kEqual : kUnordered;
  return (s.instruction.true_outcomes & outcome) != 0;
}

// The sign comes from the first source.
uint64_t CopyFloatSign(const Sources& s) {
  const uint64_t magnitude = s.type.mask() >> 1;
  return (s.raw[0] & ~magnitude) | (s.raw[1] & magnitude);
}

double Smaller(double a, double b) {
  return a == b && std::signbit(a) ? a : std::isnan(b) || a < b ? a : b;
}
double Larger(double a, double b) { return -Smaller(-a, -b); }

// As the hardware may be, it is one unit off in the last place unless the result is a power of 2.
template <auto kFunction>
double Quickly(double a, double /*unused*/) {
  const auto flushed = [](float x) { return std::isnormal(x) || !std::isfinite(x) ? x : x * 0; };
  const float result = flushed(static_cast<float>(kFunction(flushed(static_cast<float>(a)))));
  const auto bits = std::bit_cast<uint32_t>(result);
  return std::isnormal(result) && (bits << 9) != 0 ? std::bit_cast<float>(bits ^ 1) : result;
}

Exact RoundToWhole(Exact value, Rounding rounding) {
  const auto real = static_cast<double>(value);  // It came from a float.
  if (rounding == Rounding::kNearest) return std::nearbyint(real);
  if (rounding == Rounding::kToZero) return std::trunc(real);
  return rounding == Rounding::kDown ? std::floor(real) : std::ceil(real);
}

uint64_t ConvertToFloat(Exact value, const Instruction& instruction) {
  const Format to = instruction.result;
  if (instruction.saturates) value = value > 0 ? std::min<Exact>(value, 1) : 0;
  const uint64_t bits =
      EncodeFloat(to.bits == 32 ? static_cast<float>(value) : static_cast<double>(value), to);
  if (instruction.rounding == Rounding::kNearest || std::isnan(value)) return bits;
  const Exact nearest = std::abs(DecodeFloat(bits, to));
  if (instruction.rounding == (value < 0 ? Rounding::kDown : Rounding::kUp)) {
    return nearest < std::abs(value) ? bits + 1 : bits;
  }
  return nearest > std::abs(value) ? bits - 1 : bits;
}

uint64_t ConvertToInteger(Exact value, const Instruction& instruction) {
  const Format to = instruction.result;
  if (std::isnan(value)) {
    const bool is_wide = to.bits == 64 || instruction.type.bits == 64;
    return is_wide ? to.Extend(uint64_t{1} << (to.bits - 1)) : 0;
  }
  const uint64_t highest = to.is_signed ? to.mask() >> 1 : to.mask();
  if (value >= highest) return highest;
  if (value >= 0) return static_cast<uint64_t>(value);
  return to.is_signed ? static_cast<int64_t>(std::max<Exact>(value, -Exact{1} - highest)) : 0;
}

uint64_t ConvertNumber(const Sources& s) {
  const Instruction& instruction = s.instruction;
  Exact value = s.type.is_float    ? DecodeFloat(s.raw[0], s.type)
                : s.type.is_signed ? static_cast<Exact>(s.Signed(0))
                                   : static_cast<Exact>(s.Unsigned(0));
  if (instruction.rounds_to_whole) value = RoundToWhole(value, instruction.rounding);
  return instruction.result.is_float ? ConvertToFloat(value, instruction)
                                     : ConvertToInteger(value, instruction);
}

// clang-format off
constexpr Operation kFloatOperations[] = {
    {"setp", 2, Lanewise<CompareFloats>},
    {"add", 2, kOnDoubles<[](double a, double b) { return a + b; }>},
    {"sub", 2, kOnDoubles<[](double a, double b) { return a - b; }>},
    {"mul", 2, kOnDoubles<[](double a, double b) { return a * b; }>},
    {"div", 2, kOnDoubles<[](double a, double b) { return a / b; }>},
    {"rcp", 1, kOnDoubles<[](double a, double) { return 1 / a; }>},
    {"rcp.approx.ftz", 1, kOnDoubles<Quickly<[](double a) { return 1 / a; }>>},
    {"ex2.approx.ftz", 1, kOnDoubles<Quickly<[](double a) { return std::exp2(a); }>>},
    {"sqrt", 1, kOnDoubles<[](double a, double) { return std::sqrt(a); }>},
    {"neg", 1, kOnDoubles<[](double a, double) { return -a; }>},
    {"abs", 1, kOnDoubles<[](double a, double) { return std::abs(a); }>},
    {"min", 2, kOnDoubles<Smaller>},
    {"max", 2, kOnDoubles<Larger>},
    {"min.NaN", 2, kOnDoubles<[](double a, double b) { return std::isunordered(a, b) ? NAN : Smaller(a, b); }>},
    {"max.NaN", 2, kOnDoubles<[](double a, double b) { return std::isunordered(a, b) ? NAN : Larger(a, b); }>},
    {"fma", 3, Lanewise<FusedMultiplyAdd>},
    {"copysign", 2, Lanewise<CopyFloatSign>},
};
// clang-format on

}  // namespace

std::span<const Operation> FloatOperations() { return kFloatOperations; }

void ConvertLanes(const Instruction& instruction, Row* rows, LaneSet lanes) {
  if (instruction.type.is_float || instruction.result.is_float || instruction.saturates) {
    return Lanewise<ConvertNumber>(instruction, rows, lanes);
  }
  Lanewise<[](const Sources& s) { return s.instruction.result.Extend(s.Unsigned(0)); }>(
      instruction, rows, lanes);
}

}  // namespace graphc::ptx
