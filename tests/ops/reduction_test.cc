// Reductions, pools, contractions and normalisation.
#include "tests/ops/op_fixture.h"

namespace graphc {
namespace {

TEST_CASE_METHOD(OpFixture, "Reductions") {
  for (const DType t : {kF32, kI32}) {
    const Value x = Make(t, {2, 3}, {1, -2, 4, 5, 6, -2});
    Expect(ReduceSum(x, {0}), {3}, {6, 4, 2}, t);
    Expect(ReduceSum(x, AllAxes(x)), {}, {12}, t);
    Expect(ReduceSum(x, {}), {2, 3}, {1, -2, 4, 5, 6, -2}, t);
    Expect(ReduceMax(x, {-1}, kKeepDims), {2, 1}, {4, 6}, t);
    Expect(ReduceMin(x, {0}), {3}, {1, -2, -2}, t);
    Expect(Reduce(x, Combiner::kProduct, {1}), {2}, {-8, -60}, t);
    Expect(ReduceMean(x, {1}), {2}, {1, 3}, t);
    Expect(ReduceSum(Counting({2, 2, 2}, t), {2, 0}), {2}, {10, 18}, t);
    Expect(CumReduce(x, Combiner::kSum, 1), {2, 3}, {1, -1, 3, 5, 11, 9}, t);
    Expect(CumReduce(x, Combiner::kProduct, 0), {2, 3}, {1, -2, 4, 5, -12, -8}, t);
    Expect(CumReduce(x, Combiner::kMax, -1), {2, 3}, {1, 1, 4, 5, 6, 6}, t);
    Expect(ArgMax(x, 1), {2}, {2, 1}, kI64);
    Expect(ArgMin(x, 0, kKeepDims), {1, 3}, {0, 0, 1}, kI64);
    Expect(ArgSort(x, 0), {2, 3}, {0, 0, 1, 1, 1, 0}, kI64);
  }
}

TEST_CASE_METHOD(OpFixture, "Reductions at the edges") {
  const Value with_nan = Vector({1, NAN, 3, NAN});
  Expect(ReduceMax(with_nan, {0}), {}, {NAN});
  Expect(ReduceMin(with_nan, {0}), {}, {NAN});
  Expect(ArgMax(with_nan, 0), {}, {1}, kI64);
  Expect(ArgMin(Vector({2, 1, 1}), 0), {}, {1}, kI64);
  Expect(ReduceSum(Vector({2048, 1, 1}, kF16), {0}), {}, {2050}, kF16);
  Expect(ReduceMean(Vector({60000, 60000}, kF16), {0}), {}, {60000}, kF16);
  Expect(ReduceSum(IntVector(kI8, {127, 1}), {0}), {}, {-128}, kI8);
  ExpectInts(ReduceMax(IntVector(kU64, {1, -1}), {0}, kKeepDims), kU64, {-1});
  Expect(ReduceMin(IntVector(kBool, {1, 0}), {0}), {}, {0}, kBool);
}

TEST_CASE_METHOD(OpFixture, "A mean of integers does not wrap") {
  for (const auto& [t, large] : {std::pair{kI8, -126.0},
                                 {kU8, 250.0},
                                 {kI16, 32760.0},
                                 {kU16, 65530.0},
                                 {kI32, 2147483640.0}}) {
    const Value x = Make(t, {1, 1, 3}, {large, large + 2, large + 4});
    Expect(ReduceMean(x, {2}), {1, 1}, {large + 2}, t);
    Expect(AveragePool(x, {2}, {.pad_low = {1}}, /*count_padding=*/false), {1, 1, 3},
           {large, large + 1, large + 3}, t);
  }
  // Nor does the count.
  Expect(ReduceMean(Vector(Floats(256, 3), kU8), {0}), {}, {3}, kU8);
}

TEST_CASE_METHOD(OpFixture, "An empty reduction gives the identity") {
  struct Limits {
    DType dtype;
    double lowest;
    double highest;
  };
  for (const auto [t, lowest, highest] :
       {Limits{kF32, -INFINITY, INFINITY}, Limits{kI8, -128, 127}, Limits{kI64, -0x1p63, 0x1p63},
        Limits{kU16, 0, 65535}, Limits{kU64, 0, 0x1p64}, Limits{kBool, 0, 1}}) {
    const Value empty = Make(t, {0, 1}, {});
    ExpectVector(ReduceMax(empty, {0}), {lowest}, t);
    ExpectVector(ReduceMin(empty, {0}), {highest}, t);
    if (t == kBool) continue;
    ExpectVector(ReduceSum(empty, {0}), {0}, t);
    ExpectVector(Reduce(empty, Combiner::kProduct, {0}), {1}, t);
  }
}

TEST_CASE_METHOD(OpFixture, "ArgSort is stable both ways, with NaN largest") {
  const Value x = Vector({NAN, 0.0, -1, INFINITY, -0.0, -NAN, -2});
  ExpectInts(ArgSort(x, 0), kI64, {6, 2, 1, 4, 3, 0, 5});
  ExpectInts(ArgSort(x, 0, /*descending=*/true), kI64, {0, 5, 3, 1, 4, 2, 6});
  ExpectInts(ArgSort(IntVector(kU64, {-1, 3, 0}), 0), kI64, {2, 1, 0});
}

TEST_CASE_METHOD(OpFixture, "Windows and pools") {
  const Value line = Vector({-1, -2, -3, -4, -5});
  ExpectVector(WindowReduce(line, Combiner::kSum, {2}, {.dilations = {3}}), {-5, -7});
  ExpectVector(WindowReduce(line, Combiner::kProduct, {2}, {{2}, {2}, {1}, {2}}), {-2, 8, -4});
  ExpectVector(WindowReduce(line, Combiner::kMax, {2}, {.strides = {2}, .pad_low = {2}}),
               {-INFINITY, -1, -3});

  const Value x = Mixed({1, 2, 3, 4});
  const Window window{.strides = {2, 3}, .pad_low = {1, 1}, .pad_high = {1, 1}};
  Expect(MaxPool(x, {2, 3}, window), {1, 2, 2, 2}, {2, 5, 3, 4, 2, 5, 4, 2});
  Expect(AveragePool(x, {2, 3}, window, true) * 6, {1, 2, 2, 2}, {-3, 3, -3, -2, 0, 6, 3, -7});
  Expect(AveragePool(x, {2, 3}, window, false), {1, 2, 2, 2},
         {-1.5, 1.5, -0.75, -0.5, 0, 3, 0.75, -1.75});
  Expect(AveragePool(MoveAxis(x, 1, 3), {2, 3}, window, false, Layout::kChannelsLast), {1, 2, 2, 2},
         {-1.5, 0, 1.5, 3, -0.75, 0.75, -0.5, -1.75});
}

TEST_CASE_METHOD(OpFixture, "MatMul follows NumPy") {
  for (const DType t : {kF32, kI32}) {
    Expect(MatMul(Mixed({2, 2, 3}, t), Mixed({3, 2}, t)), {2, 2, 2},
           {19, 6, -30, 24, -24, 20, -18, 16}, t);
    Expect(MatMul(Mixed({2, 1, 2, 3}, t), Mixed({2, 3, 2}, t)), {2, 2, 2, 2},
           {19, 6, -30, 24, -26, 16, 19, 18, -24, 20, -18, 16, 20, 20, 21, 22}, t);
    Expect(MatMul(Mixed({3}, t), Mixed({2, 3, 2}, t)), {2, 2}, {19, 6, -26, 16}, t);
    Expect(MatMul(Mixed({2, 3}, t), Mixed({3}, t)), {2}, {33, -17}, t);
    Expect(MatMul(Mixed({1, 0}, t), Mixed({0, 2}, t)), {1, 2}, {0, 0}, t);
  }
  Expect(MatMul(Vector({2048, 1, 1}, kF16), Vector({1, 1, 1}, kF16)), {}, {2050}, kF16);
  Expect(MatMul(IntVector(kI8, {100, 100}), IntVector(kI8, {1, 1})), {}, {-56}, kI8);
}

TEST_CASE_METHOD(OpFixture, "Conv in one to three dimensions") {
  Expect(Conv(Mixed({2, 2, 5}), Mixed({2, 2, 2}), {.strides = {2}, .pad_low = {1}}), {2, 2, 3},
         {-25, -22, 0, 15, 24, -14, 3, 55, 0, 3, -23, -17});
  Expect(Conv(Mixed({1, 2, 3, 3}, kI32), Mixed({4, 1, 2, 2}, kI32), {}, 2), {1, 4, 2, 2},
         {24, -31, -31, -31, 9, 12, 18, 10, -7, -34, 0, 6, 16, 3, 10, -25}, kI32);
  Expect(Conv(Mixed({1, 1, 2, 3, 3}), Mixed({2, 1, 2, 2, 2})), {1, 2, 1, 2, 2},
         {38, -25, -19, -60, 32, 3, -11, -18});

  const Value x = Mixed({1, 4, 4, 5});
  const Value weights = Mixed({4, 2, 2, 2});
  const Window window{
      .strides = {2, 1}, .dilations = {1, 3}, .pad_low = {1, 0}, .pad_high = {0, 1}};
  const Value expected =
      Make(kF32, {1, 4, 2, 3}, {47, -3, -16, -24, 34,  -11, -3, -14, -23, -12, -8,  -13,
                                11, 6,  0,   -20, -15, -29, 3,  4,   3,   -12, -28, -22});
  ExpectSame(Conv(x, weights, window, 2), expected);
  ExpectSame(
      Conv(MoveAxis(x, 1, 3), Transpose(weights, {2, 3, 1, 0}), window, 2, Layout::kChannelsLast),
      MoveAxis(expected, 1, 3));
}

TEST_CASE_METHOD(OpFixture, "Softmax and the norms") {
  const Value x = Mixed({2, 3});
  Expect(Softmax(x), {2, 3},
         {0.0008946795, 0.9811352, 0.01797012, 0.9816903, 0.01798029, 0.0003293204});
  Expect(Softmax(x, 0), {2, 3},
         {4.539787e-05, 0.7310586, 0.7310586, 0.9999546, 0.2689414, 0.2689414});
  Expect(LogSoftmax(x), {2, 3},
         {-7.019045, -0.01904499, -4.019045, -0.01847933, -4.018479, -8.018479});
  ExpectVector(Softmax(Vector({1e4, -INFINITY, 1e4})), {0.5, 0, 0.5});
  ExpectVector(LogSoftmax(Vector({0, -1000})), {0, -1000});
  Expect(LayerNorm(x, Vector({1, 2, 3}), Vector({0, 1, -1}), -1, 0.5), {2, 3},
         {-1.128665, 3.483064, -1.3386, 1.197011, 1, -4.591034});
  Expect(Standardize(Mixed({2, 2, 2}), 1, 1e-5), {2, 2, 2},
         {-1.313064, 0.5252256, -0.5252256, 1.313064, 0.1999998, -1.399999, 1.399999, -0.1999998});
  ExpectVector(Standardize(Vector({-1000, 1000}, kF16), 0, 0), {-1, 1}, kF16);
  Expect(BatchNormInference(Counting({1, 2, 2}), Vector({4, 3}), Vector({10, 20}), Vector({1, 2}),
                            Vector({3, 8}), 1),
         {1, 2, 2}, {8, 10, 20, 21});
}

TEST_CASE_METHOD(OpFixture, "Reduction and contraction errors") {
  ExpectError(ReduceSum(Counting({2}), {1}), {"axis 1", "f32[2]"});
  ExpectError(ReduceSum(Counting({2}), {0, -1}), {"node 'Reduce'", "repeated"});
  ExpectError(ReduceSum(IntVector(kBool, {1}), {0}), {"node 'Reduce'", "bools"});
  ExpectError(ArgMax(Counting({0}), 0), {"empty axis"});
  ExpectError(WindowReduce(Counting({2}), Combiner::kMax, {5}, {}),
              {"node 'WindowReduce'", "larger"});
  ExpectError(MatMul(Counting({2, 3}), Counting({2, 3})), {"node 'MatMul'", "f32[2,3], f32[2,3]"});
  ExpectError(MatMul(Counting({2, 1, 1}), Counting({3, 1, 1})), {"MatMul", "batch"});
  ExpectError(Conv(Counting({1, 3, 4}), Counting({2, 2, 1})),
              {"node 'Conv'", "3 channels", "take 2"});
  ExpectError(Conv(Counting({1, 2, 4}), Counting({3, 1, 1}), {}, 2), {"node 'Conv'", "2 groups"});
  ExpectError(Conv(Counting({1, 1, 4}), Counting({1, 1, 1}), {.strides = {0}}),
              {"node 'Conv'", "strides"});
  ExpectError(Softmax(Counting({2}), 3), {"node 'Softmax'", "axis 3"});
  ExpectError(Softmax(Counting({2}, kI32)), {"node 'Softmax'", "only floats"});
}

}  // namespace
}  // namespace graphc
