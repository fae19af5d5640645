#include "codegen/vector_math.h"

#include <cmath>
#include <numbers>
#include <ranges>

namespace graphc::loop {
namespace {

using Coefficients = std::initializer_list<double>;  // The constant term first.

// ln 2 in two parts. The first is so short that its product with an exponent is exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;
constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;

Expr Polynomial(Expr x, Coefficients coefficients) {
  Expr sum = Like(x, std::rbegin(coefficients)[0]);
  for (const double coefficient : coefficients | std::views::reverse | std::views::drop(1)) {
    sum = MultiplyAdd(sum, x, Like(x, coefficient));
  }
  return sum;
}

// (exp(r) - 1) / r by its series, for |r| up to half of ln 2.
Expr ExpSeriesTail(Expr r) {
  return Polynomial(r, {1, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0, 1 / 5040.0});
}

Expr PowerOfTwo(Expr exponent) {
  return Bitcast((exponent + kExponentBias) << kMantissaBits, DType::kF32);
}

// An odd function that rounds to 1 from `limit` on, as x * P(x^2) / Q(x^2) below it.
// The coefficients are fits for the least largest relative error.
Expr SaturatingRational(Expr x, double limit, Coefficients p, Coefficients q) {
  const Expr square = x * x;
  const Expr ratio = x * Polynomial(square, p) / Polynomial(square, q);
  const Expr beyond = Select(square > limit * limit, x, ratio);
  return Max(Min(beyond, Like(x, 1)), Like(x, -1));
}

}  // namespace

Expr InlineExp(Expr x) {
  // Masked logits land here. Setting them aside avoids the slow path for underflow on some CPUs.
  const Expr vanishes = x < -104;
  x = Select(vanishes, Like(x, 0), Min(x, Like(x, 89)));
  // Adding this leaves the nearest integer in the low bits.
  const Expr shifter = Like(x, 0x1.8p23);
  const Expr shifted = MultiplyAdd(x, Like(x, std::numbers::log2e), shifter);
  const Expr n = shifted - shifter;
  const Expr r = MultiplyAdd(n, Like(x, -kLn2Low), MultiplyAdd(n, Like(x, -kLn2High), x));
  const Expr power = MultiplyAdd(ExpSeriesTail(r), r, Like(x, 1));
  // Two factors reach the subnormal numbers and infinity, which one cannot.
  const Expr exponent = Bitcast(shifted, DType::kI32) - Bitcast(shifter, DType::kI32);
  const Expr half = exponent >> 1;
  return Select(vanishes, Like(x, 0), power * PowerOfTwo(half) * PowerOfTwo(exponent - half));
}

Expr InlineExpm1(Expr x) {
  const Expr small = Apply(Opcode::kAbs, x) < std::numbers::ln2 / 2;
  return Select(small, ExpSeriesTail(x) * x, InlineExp(x) - 1);
}

Expr InlineLog(Expr x) {
  const Expr subnormal = x < 0x1p-126;
  const Expr bits = Bitcast(Select(subnormal, x * 0x1p23, x), DType::kI32);
  // x is 2^exponent * (1 + f), with 1 + f between the square roots of 1/2 and of 2.
  const Expr exponent = (bits - Bitcast(Like(x, std::numbers::sqrt2 / 2), DType::kI32)) >> kMantissaBits;
  const Expr f = Bitcast(bits - (exponent << kMantissaBits), DType::kF32) - 1;
  const Expr n = Convert(exponent, DType::kF32) - Select(subnormal, Like(x, 23), Like(x, 0));
  // log(1 + f) is 2 atanh(s), and 2s is f - s*f.
  const Expr s = f / (f + 2);
  const Expr rest = s * s * Polynomial(s * s, {2 / 3.0, 2 / 5.0, 2 / 7.0, 2 / 9.0});
  const Expr fraction = MultiplyAdd(s, rest - f, f);
  const Expr result = MultiplyAdd(n, Like(x, kLn2High), MultiplyAdd(n, Like(x, kLn2Low), fraction));
  const Expr not_positive = Select(x == 0, Like(x, -INFINITY), Like(x, NAN));
  return Select(x > 0, Select(x == INFINITY, x, result), not_positive);
}

Expr InlineLog1p(Expr x) {
  // The quotient undoes the rounding of the sum.
  const Expr sum = x + 1;
  return Select((sum == 1) | (x == INFINITY), x, InlineLog(sum) * (x / (sum - 1)));
}

Expr InlineTanh(Expr x) {
  return SaturatingRational(x, 9.02, {1, 0.133797199, 0.00349403662, 2.05835131e-05, 1.33191103e-08},
                            {1, 0.467130363, 0.0258710813, 0.000328309601, 7.76203649e-07});
}

Expr InlineErf(Expr x) {
  return SaturatingRational(
      x, 3.92, {1.12837911, 0.190406933, 0.0527487881, 0.00376563845, 0.000284883397, 2.05008632e-06},
      {1, 0.502076507, 0.114109308, 0.0149692595, 0.0011625411, 3.80917409e-05});
}

}  // namespace graphc::loop
