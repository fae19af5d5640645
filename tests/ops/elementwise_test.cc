#include <numbers>

#include "tests/ops/op_fixture.h"

namespace graphc {
namespace {

// Expected values of transcendental functions are NumPy's or ONNX Runtime's.
TEST_CASE_METHOD(OpFixture, "Unary float ops and activations") {
  const Value x = Vector({-4, -1, 0, 0.5, 2});
  ExpectVector(-x, {4, 1, 0, -0.5, -2});
  ExpectVector(Abs(x), {4, 1, 0, 0.5, 2});
  ExpectVector(Sign(x), {-1, -1, 0, 1, 1});
  ExpectVector(Square(x), {16, 1, 0, 0.25, 4});
  ExpectVector(Sqrt(x), {NAN, NAN, 0, 0.7071068, 1.4142136});
  ExpectVector(Exp(x), {0.01831564, 0.3678795, 1, 1.648721, 7.389056});
  ExpectVector(Log(x), {NAN, NAN, -INFINITY, -0.6931472, 0.6931472});
  ExpectVector(Expm1(x), {-0.9816844, -0.6321206, 0, 0.6487213, 6.389056});
  ExpectVector(Log1p(x), {NAN, -INFINITY, 0, 0.4054651, 1.0986123});
  ExpectVector(Tanh(x), {-0.9993292, -0.7615942, 0, 0.4621172, 0.9640276});
  ExpectVector(Sigmoid(x), {0.01798624, 0.2689414, 0.5, 0.6224593, 0.8807971});
  ExpectVector(Erf(x), {-1, -0.8427008, 0, 0.5204999, 0.9953223});
  ExpectVector(Sin(x), {0.7568025, -0.841471, 0, 0.4794255, 0.9092974});
  ExpectVector(Cos(x), {-0.6536436, 0.5403023, 1, 0.8775826, -0.4161468});
  ExpectVector(Relu(x), {0, 0, 0, 0.5, 2});
  ExpectVector(LeakyRelu(x, 0.25), {-1, -0.25, 0, 0.5, 2});
  ExpectVector(HardSwish(x), {0, -0.3333333, 0, 0.2916667, 1.666667});
  ExpectVector(Silu(x), {-0.07194484, -0.2689414, 0, 0.3112297, 1.761594});
  ExpectVector(Softplus(x), {0.01814993, 0.3132617, 0.6931472, 0.974077, 2.126928});
  ExpectVector(Gelu(x), {-0.0001267195, -0.1586553, 0, 0.3457312, 1.9545});
  ExpectVector(GeluTanh(x), {-7.009506e-05, -0.158808, 0, 0.345714, 1.954598});

  const Value halves = Vector({-2.5, -1.5, 0.5, 1.5, 2.75});
  ExpectVector(Floor(halves), {-3, -2, 0, 1, 2});
  ExpectVector(Ceil(halves), {-2, -1, 1, 2, 3});
  ExpectVector(Round(halves), {-2, -2, 0, 2, 3});
}

TEST_CASE_METHOD(OpFixture, "Float ops keep their accuracy at the extremes") {
  ExpectVector(Expm1(Vector({1e-20})) * 1e20, {1});
  ExpectVector(Log1p(Vector({1e-20})) * 1e20, {1});
  const Value x = Vector({-INFINITY, -1000, 1000, INFINITY, NAN});
  ExpectVector(Sigmoid(x), {0, 0, 1, 1, NAN});
  ExpectVector(Softplus(x), {0, 0, 1000, INFINITY, NAN});
  ExpectVector(Relu(x), {0, 0, 1000, INFINITY, NAN});
  ExpectVector(1 / Sign(Vector({-0.0, 0.0, NAN})), {-INFINITY, INFINITY, NAN});
}

TEST_CASE_METHOD(OpFixture, "Binary float ops") {
  const Value a = Vector({7, -7, 2, NAN, 1});
  const Value b = Vector({2, 2, 2, 1, NAN});
  ExpectVector(a + b, {9, -5, 4, NAN, NAN});
  ExpectVector(a - b, {5, -9, 0, NAN, NAN});
  ExpectVector(a * b, {14, -14, 4, NAN, NAN});
  ExpectVector(a / b, {3.5, -3.5, 1, NAN, NAN});
  ExpectVector(Rem(a, b), {1, -1, 0, NAN, NAN});
  ExpectVector(Pow(a, b), {49, 49, 4, NAN, 1});
  ExpectVector(Max(a, b), {7, 2, 2, NAN, NAN});
  ExpectVector(Min(a, b), {2, -7, 2, NAN, NAN});
  ExpectVector(Equal(a, b), {0, 0, 1, 0, 0}, kBool);
  ExpectVector(NotEqual(a, b), {1, 1, 0, 1, 1}, kBool);
  ExpectVector(Less(a, b), {0, 1, 0, 0, 0}, kBool);
  ExpectVector(LessEqual(a, b), {0, 1, 1, 0, 0}, kBool);
  ExpectVector(Greater(a, b), {1, 0, 0, 0, 0}, kBool);
  ExpectVector(GreaterEqual(a, b), {1, 0, 1, 0, 0}, kBool);
  ExpectVector(Select(Less(a, b), b, a), {7, 2, 2, NAN, 1});
  ExpectVector(Clamp(a, ScalarLike(a, 0), ScalarLike(a, 3)), {3, 0, 2, NAN, 1});
  ExpectVector(10 - 2 * (1 + Vector({1, 2})) / 4, {9, 8.5});
  ExpectVector(Atan2(Vector({1, 1, -1}), Vector({1, -1, 0})) / std::numbers::pi,
               {0.25, 0.75, -0.5});
}

TEST_CASE_METHOD(OpFixture, "16-bit floats round after each op") {
  ExpectVector(Vector({2048}, kF16) + 1 + 1, {2048}, kF16);
  ExpectVector(Vector({256}, kBF16) + 1 + 1, {256}, kBF16);
  ExpectVector(Vector({60000}, kF16) * 2 / 2, {INFINITY}, kF16);
}

TEST_CASE_METHOD(OpFixture, "Signed integers wrap and never trap") {
  for (const DType t : {kI8, kI16, kI32, kI64}) {
    INFO(DTypeName(t));
    const int bits = 8 * ByteWidth(t);
    const int64_t min = INT64_MIN >> (64 - bits);
    const int64_t max = ~min;
    const Value edges = IntVector(t, {min, max, -3, 0});
    ExpectInts(edges + 1, t, {min + 1, min, -2, 1});
    ExpectInts(edges - 1, t, {max, max - 1, -4, -1});
    ExpectInts(edges * 2, t, {0, -2, -6, 0});
    ExpectInts(-edges, t, {min, -max, 3, 0});
    ExpectInts(Abs(edges), t, {min, max, 3, 0});
    ExpectInts(Sign(edges), t, {-1, 1, -1, 0});
    ExpectInts(Not(edges), t, {max, min, 2, -1});

    const Value a = IntVector(t, {7, -7, 7, -7, min});
    const Value b = IntVector(t, {-2, 2, 0, 0, -1});
    ExpectInts(a / b, t, {-3, -3, -1, -1, min});
    ExpectInts(Rem(a, b), t, {1, -1, 7, -7, 0});
    ExpectInts(Max(a, b), t, {7, 2, 7, 0, -1});
    ExpectInts(Less(a, b), kBool, {0, 1, 0, 1, 1});

    const Value counts = IntVector(t, {1, bits - 1, bits, -1});
    ExpectInts(ShiftLeft(IntVector(t, {3}), counts), t, {6, min, 0, 0});
    ExpectInts(ShiftRight(IntVector(t, {-5}), counts), t, {-3, -1, -1, -1});
    ExpectInts(ShiftRight(IntVector(t, {5}), counts), t, {2, 0, 0, 0});
    ExpectInts(Pow(IntVector(t, {-3, 0, 2, 2, 1, -1, -1, 2, 0}),
                   IntVector(t, {3, 0, bits - 1, bits, -5, -5, -4, -1, -1})),
               t, {-27, 1, min, 0, 1, -1, 1, 0, 0});
  }
}

TEST_CASE_METHOD(OpFixture, "Unsigned integers use their top bit as a value") {
  for (const DType t : {kU8, kU16, kU32, kU64}) {
    INFO(DTypeName(t));
    const int bits = 8 * ByteWidth(t);
    const int64_t half = INT64_MAX >> (64 - bits);
    const Value a = IntVector(t, {-1, 5, 5});  // -1 is the largest value.
    const Value b = IntVector(t, {2, 0, -1});
    ExpectInts(a + b, t, {1, 5, 4});
    ExpectInts(a / b, t, {half, -1, 0});
    ExpectInts(Rem(a, b), t, {1, 5, 5});
    ExpectInts(Max(a, b), t, {-1, 5, -1});
    ExpectInts(Min(a, b), t, {2, 0, 5});
    ExpectInts(LessEqual(a, b), kBool, {0, 0, 1});
    ExpectInts(Abs(b), t, {2, 0, -1});
    ExpectInts(Sign(b), t, {1, 0, 1});
    ExpectInts(ShiftRight(IntVector(t, {-1}), IntVector(t, {1, bits, -1})), t, {half, 0, 0});
    ExpectInts(Pow(IntVector(t, {3}), IntVector(t, {-1})) * 3, t, {1});  // 3^(2^bits) is 1.
  }
}

TEST_CASE_METHOD(OpFixture, "Logic on bools and bits") {
  const Value p = IntVector(kBool, {0, 0, 1, 1});
  const Value q = IntVector(kBool, {0, 1, 0, 1});
  ExpectInts(Not(p), kBool, {1, 1, 0, 0});
  ExpectInts(And(p, q), kBool, {0, 0, 0, 1});
  ExpectInts(Or(p, q), kBool, {0, 1, 1, 1});
  ExpectInts(Xor(p, q), kBool, {0, 1, 1, 0});
  ExpectInts(Equal(p, q), kBool, {1, 0, 0, 1});
  const Value a = IntVector(kI16, {12, -1});
  const Value b = IntVector(kI16, {10, 5});
  ExpectInts(And(a, b), kI16, {8, 5});
  ExpectInts(Or(a, b), kI16, {14, -1});
  ExpectInts(Xor(a, b), kI16, {6, -6});
}

TEST_CASE_METHOD(OpFixture, "Casts") {
  const Value floats = Vector({-1.9, 1.9, -1e30, INFINITY, NAN, -0.0});
  ExpectInts(Cast(floats, kI8), kI8, {-1, 1, -128, 127, 0, 0});
  ExpectInts(Cast(floats, kU8), kU8, {0, 1, 0, 255, 0, 0});
  ExpectInts(Cast(floats, kI64), kI64, {-1, 1, INT64_MIN, INT64_MAX, 0, 0});
  ExpectInts(Cast(floats, kU64), kU64, {0, 1, 0, -1, 0, 0});
  ExpectInts(Cast(floats, kBool), kBool, {1, 1, 1, 1, 1, 0});
  const Value ints = IntVector(kI32, {256, -1, 200, 0});
  ExpectInts(Cast(ints, kI8), kI8, {0, -1, -56, 0});
  ExpectInts(Cast(ints, kU64), kU64, {256, -1, 200, 0});
  ExpectInts(Cast(ints, kBool), kBool, {1, 1, 1, 0});
  ExpectVector(Cast(IntVector(kU64, {-1}), kF64), {0x1p64}, kF64);
  ExpectInts(Bitcast(Vector({1, -0.0}), kI32), kI32, {0x3f800000, INT32_MIN});
  ExpectVector(Bitcast(IntVector(kU16, {0x3c00}), kF16), {1}, kF16);

  // Just above a tie: rounding to f64 first would lose the 1 and then round down.
  const int64_t above_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  for (const DType t : {kI64, kU64}) {
    ExpectVector(Cast(IntVector(t, {above_tie}), kF32) - 0x1p60, {0x1p37});
  }
  // Casts to f16 do round twice.
  ExpectVector(Cast(Vector({2049.00001}, kF64), kF16), {2048}, kF16);
}

TEST_CASE_METHOD(OpFixture, "Elementwise ops broadcast and take any length") {
  Expect(Counting({2, 1}) * 10 + Counting({3}), {2, 3}, {0, 1, 2, 10, 11, 12});
  Expect(Counting({0, 1}) + Counting({3}), {0, 3}, {});
  Expect(FullLike(Counting({1, 2}, kU8), 7), {1, 2}, {7, 7}, kU8);
  const Value long_vector = Counting({5001}, kI16);
  ExpectVector(SliceAxis(Cast(long_vector + long_vector, kF64), 0, 0, 3, 2500), {0, 5000, 10000},
               kF64);
}

TEST_CASE_METHOD(OpFixture, "Elementwise errors name the op and the types") {
  ExpectError(Counting({2}) + Counting({3}), {"Add", "[2]", "[3]"});
  ExpectError(Vector({1}) * Vector({1}, kI32), {"node 'Mul'", "f32[1], i32[1]"});
  ExpectError(Exp(Vector({1}, kI32)), {"node 'Exp'", "only floats"});
  ExpectError(Not(Vector({1})), {"node 'Not'", "integers or bools"});
  ExpectError(Select(Vector({1}), Vector({1}), Vector({1})), {"node 'Select'", "bool"});
  ExpectError(Bitcast(Vector({1}), kI64), {"node 'Bitcast'", "f32 as i64"});
  ExpectError(HardSwish(Vector({1}, kI32)), {"HardSwish", "only floats", "i32[1]"});
  ExpectError(LeakyRelu(Vector({1}, kI8), 0.1), {"LeakyRelu", "only floats", "i8[1]"});
}

}  // namespace
}  // namespace graphc
