#include "codegen/vector_math.h"

#include <cmath>
#include <numbers>

#include "codegen/math_parts.h"

namespace graphc::loop {
namespace {

// ln 2 in two parts. The first is so short that its product with an exponent is exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;
constexpr int kMantissaBits = 23;

// (exp(r) - 1) / r by its series, for |r| up to half of ln 2.
Expr ExpSeriesTail(Expr r) { return Polynomial(r, InverseFactorials(1, 7)); }

// exp(x) as fraction * 2^exponent.
struct SplitPower {
  Expr fraction;
  Expr exponent;
};

SplitPower SplitExp(Expr x) {
  const auto [n, exponent] = RoundProduct(x, std::numbers::log2e);
  const Expr r = MultiplyAdd(n, Like(x, -kLn2Low), MultiplyAdd(n, Like(x, -kLn2High), x));
  return {MultiplyAdd(ExpSeriesTail(r), r, Like(x, 1)), exponent};
}

Expr ExpBySeries(Expr x) {
  // Masked logits land here. Setting them aside avoids the slow path for underflow on some CPUs.
  const Expr vanishes = x < -104;
  const auto [fraction, exponent] = SplitExp(Select(vanishes, Like(x, 0), Min(x, Like(x, 89))));
  // Two factors reach the subnormal numbers and infinity, which one cannot.
  const Expr half = exponent >> 1;
  return Select(vanishes, Like(x, 0), fraction * PowerOfTwo(half) * PowerOfTwo(exponent - half));
}

// The square of exp(x / 2), which reaches the subnormal numbers.
Expr ExpOnGpu(Expr x) {
  constexpr double kLn4 = 2 * std::numbers::ln2;
  constexpr double kLn4Rounded = static_cast<float>(kLn4);
  x = Apply(Opcode::kSmaller, Apply(Opcode::kLarger, x, Like(x, -105)), Like(x, 89));
  const Expr exponent = x * (1 / kLn4);
  // What the rounding of the exponent has lost.
  const Expr rest = MultiplyAdd(exponent, Like(x, kLn4Rounded - kLn4),
                                MultiplyAdd(exponent, Like(x, -kLn4Rounded), x));
  const Expr root = Apply(Opcode::kQuickExp2, exponent);
  return root * MultiplyAdd(root, rest, root);
}

Expr SineOrCosine(Expr x, LibraryFunction function) {
  const Variable result(SineOf(ReduceAngle(x), function == LibraryFunction::kCos ? 1 : 0));
  const Expr huge = Apply(Opcode::kAbs, x) > LargestQuickAngle(DType::kF32);
  x.function->If(Any(huge), [&] { result.Set(Select(huge, Call(function, x, x), result.Get())); });
  return result.Get();
}

}  // namespace

Expr InlineExp(Expr x) { return x.function->on_gpu() ? ExpOnGpu(x) : ExpBySeries(x); }

Expr InlineExpm1(Expr x) {
  const Expr small = Apply(Opcode::kAbs, x) < std::numbers::ln2 / 2;
  // The subtraction would magnify the error of ExpOnGpu.
  return Select(small, ExpSeriesTail(x) * x, ExpBySeries(x) - 1);
}

Expr InlineLogistic(Expr x) {
  if (x.function->on_gpu()) return Apply(Opcode::kQuickReciprocal, ExpOnGpu(-x) + 1);
  // At the lower limit the power is lost beside 1, and at the upper one it is infinite.
  const auto [fraction, exponent] = SplitExp(Min(Max(-x, Like(x, -30)), Like(x, 89)));
  return Like(x, 1) / MultiplyAdd(fraction, PowerOfTwo(exponent), Like(x, 1));
}

Expr InlineLog(Expr x) {
  const Expr subnormal = x < 0x1p-126;
  const Expr bits = Bitcast(Select(subnormal, x * 0x1p23, x), DType::kI32);
  // x is 2^exponent * (1 + f), with 1 + f between the square roots of 1/2 and of 2.
  const Expr exponent =
      (bits - Bitcast(Like(x, std::numbers::sqrt2 / 2), DType::kI32)) >> kMantissaBits;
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

Expr InlineSin(Expr x) { return SineOrCosine(x, LibraryFunction::kSin); }
Expr InlineCos(Expr x) { return SineOrCosine(x, LibraryFunction::kCos); }

// The coefficients below are fits for the least largest error.

Expr InlineTanh(Expr x) {
  constexpr double kRoundsToOne = 9.02;
  const Expr square = x * x;
  const Expr ratio =
      x * Polynomial(square, {1, 0.133797199, 0.00349403662, 2.05835131e-05, 1.33191103e-08}) /
      Polynomial(square, {1, 0.467130363, 0.0258710813, 0.000328309601, 7.76203649e-07});
  const Expr unbounded = Select(square > kRoundsToOne * kRoundsToOne, x, ratio);
  return Max(Min(unbounded, Like(x, 1)), Like(x, -1));
}

Expr InlineErfForSum(Expr x) {
  // 1 - erf(t) is 2^(t * slope).
  const Expr t = Min(Apply(Opcode::kAbs, x), Like(x, 4));
  const Expr slope =
      Polynomial(t, {-1.62790859, -0.918416381, -0.148481622, 0.0282536857, -0.000774634827,
                     -0.00148943847, 0.000445506623, -4.53584726e-05});
  if (x.function->on_gpu()) return CopySign(Like(x, 1) - Apply(Opcode::kQuickExp2, t * slope), x);
  // This leaves the nearest integer in the low bits, with the bias of an exponent.
  const Expr shifter = Like(x, 0x1.8p23 + 127);
  const Expr shifted = MultiplyAdd(t, slope, shifter);
  const Expr fraction = Polynomial(
      MultiplyAdd(t, slope, shifter - shifted),
      {1, 0.693147182, 0.240226477, 0.0555033237, 0.00961843692, 0.00133988785, 0.000153533751});
  const Expr power = Bitcast(BitsOf(shifted) << kMantissaBits, DType::kF32);
  return CopySign(MultiplyAdd(-fraction, power, Like(x, 1)), x);
}

Expr InlineErf(Expr x) {
  const Expr near =
      MultiplyAdd(x,
                  Polynomial(x * x, {0.128379166, -0.37612626, 0.112835787, -0.0268533472,
                                     0.0051871622, -0.00079978531, 7.80690316e-05}),
                  x);
  const Expr t = Min(Apply(Opcode::kAbs, x), Like(x, 4));
  const Expr slope = Polynomial(
      t, {-0.128474832, -0.635849059, -0.10509295, 0.0227835402, -0.00318226474, 0.000210070459});
  const auto [fraction, exponent] = SplitExp(MultiplyAdd(slope, t, -t));  // 1 - erf(t)
  const Expr far = MultiplyAdd(-fraction, PowerOfTwo(exponent), Like(x, 1));
  return Select(t > 1, CopySign(far, x), near);
}

}  // namespace graphc::loop
