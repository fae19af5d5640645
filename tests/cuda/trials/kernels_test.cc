// Shapes and patterns that matter only on a GPU.
#include <catch2/catch_test_macros.hpp>

#include "absl/strings/str_split.h"
#include "ops/ops.h"
#include "tests/codegen/trial.h"
#include "tests/support/support.h"

namespace graphc {
namespace {

using enum DType;

bool AnyKernelHas(const Executable& executable, std::string_view text) {
  return std::ranges::any_of(executable.kernels, [&](const KernelCode& kernel) {
    return kernel.bytes.find(text) != std::string::npos;
  });
}

TEST_CASE("Rows are shared by teams of every size") {
  ForEachTrial(16, [](Trial& t) {
    constexpr std::array kLengths = {2, 12, 64, 100, 197, 1000, 2052, 2501};
    const DType dtype = t.Pick({kF32, kF32, kF64, kF16});
    const Value x = t.Feed(dtype, {t.AnySize(11), kLengths[t.seed % kLengths.size()]});
    t.Expect(t.OneIn(2) ? Softmax(x * 8) : Standardize(x, -1, 0.01));
    t.Expect(ReduceMax(x, {1}));
    t.Expect(ReduceSum(Cast(x * 100, t.Pick({kI8, kI64})), {1}));
    t.Expect(CumReduce(x, Combiner::kMax, 1));
  });
}

TEST_CASE("Few long reductions are made in parts") {
  ForEachTrial(4, [](Trial& t) {
    const Value x = t.Feed(t.Pick({kF32, kF64}), {t.Size(t.Between(1100, 1300)), t.Pick({24, 33})});
    t.Expect(ReduceMean(x, {0, 1}));
    t.Expect(ReduceMean(Square(x), {0}));
    t.Expect(ReduceMin(x, {0}));
  });
}

TEST_CASE("Long rows are sorted, and many updates scattered in order") {
  ForEachTrial(2, [](Trial& t) {
    t.Expect(ArgSort(t.Feed(kI8, {2, t.Size(t.Between(600, 700))}), 1, t.OneIn(2)));
    const Value indices = t.Feed(kI32, {t.Size(300)});
    t.Expect(Scatter(t.Feed(kF32, {101, 5}), indices, t.Feed(kF32, {indices.dim(0), 5})));
  });
}

TEST_CASE("A transpose goes through shared memory") {
  for (const int seed : {0, 1, 2, 3}) {
    Trial t(seed);
    const Value x = t.Feed(seed == 3 ? kF16 : t.Pick({kF32, kF16, kI64}),
                           {t.Size(seed == 3 ? 130 : 45), 2, t.Size(seed == 0 ? 64 : 70)});
    const Value turned = Transpose(x, {2, 1, 0});
    t.Expect(turned + t.Feed(x.dtype(), turned.shape()));
    CHECK(AnyKernelHas(t.Check(), "ld.shared"));
  }
}

TEST_CASE("Rows are loaded by the vector, and reduced with shuffles") {
  Trial t(0);
  t.Expect(Softmax(t.Feed(kF32, {5, 256})));
  const Executable executable = t.Check();
  REQUIRE(executable.kernels.size() == 1);
  CHECK((AnyKernelHas(executable, "ld.global.nc.v4") ||
         AnyKernelHas(executable, "ld.global.nc.v2.b64")));
  CHECK(AnyKernelHas(executable, "shfl.sync"));
}

TEST_CASE("A short row is read once, and its powers are computed once") {
  Trial t(0);
  t.Expect(Softmax(t.Feed(kF32, {5, 384})));
  const std::string code = t.Check().kernels.at(0).bytes;
  const auto count = [&](std::string_view text) {
    return std::vector<std::string_view>(absl::StrSplit(code, text)).size() - 1;
  };
  CHECK(count("ld.global") == 384 / 32 / 4);
  CHECK(count("ex2") == 384 / 32);
}

TEST_CASE("A convolution with one tap is a matrix product") {
  for (const int seed : {0, 1, 2, 4}) {
    Trial t(seed);
    const Value x = t.Feed(t.Pick({kF32, kF16}), {t.Size(2), 5, t.Size(3), 8});
    const int64_t stride = seed == 4 ? 2 : 1;
    const Value y = Conv(x, t.Weights(x.dtype(), {1, 1, 8, 12}), {.strides = {1, stride}}, 1,
                         Layout::kChannelsLast);
    t.Expect(Relu(y + t.Weights(x.dtype(), {12}) + t.Feed(x.dtype(), y.shape())));
    const Executable executable = t.Check();
    const auto step =
        std::ranges::find_if(executable.steps, [](auto& s) { return !s.calls.empty(); });
    REQUIRE(step != executable.steps.end());
    CHECK((step->calls[0].kind == LibraryCall::Kind::kMatMul) == (stride == 1));
  }
}

TEST_CASE("A convolution with bias, residual and activation is one call") {
  Trial t(0);
  const Value x = t.Feed(kF32, {1, 6, 6, 8});
  const Value y = Conv(x, t.Weights(kF32, {3, 3, 8, 8}), {.pad_low = {1, 1}, .pad_high = {1, 1}}, 1,
                       Layout::kChannelsLast);
  t.Expect(Relu(y + t.Weights(kF32, {8}) + x));
  const Executable executable = t.Check();
  REQUIRE(executable.steps.size() == 1);
  const LibraryCall& call = executable.steps[0].calls.at(0);
  CHECK((call.bias && call.residual && call.activation == LibraryCall::Activation::kRelu));
  CHECK((call.before.empty() && call.after.empty()));
}

TEST_CASE("A dense layer in 16 bits keeps its bias in the call, ahead of a norm") {
  Trial t(0);
  const Value y = MatMul(t.Feed(kF16, {8, 16}), t.Weights(kF16, {16, 24})) + t.Weights(kF16, {24});
  t.Expect(Standardize(y, -1, 0.1));
  const Executable executable = t.Check();
  REQUIRE(executable.steps.size() == 2);
  CHECK(executable.steps[0].calls.at(0).bias.has_value());
}

TEST_CASE("Attention in 16 bits is one call") {
  for (const int seed : {0, 1, 2, 4}) {
    Trial t(seed);
    const DType dtype = seed == 4 ? kF32 : t.Pick({kF16, kBF16});
    const Dim length = t.Size(16);
    const auto heads = [&] { return Transpose(t.Feed(dtype, {2, length, 3, 16}), {0, 2, 1, 3}); };
    const Value queries = heads();
    Value scores = MatMul(queries, MoveAxis(heads(), -1, -2)) / 3;
    if (seed > 0) scores = scores + t.Feed(dtype, {2, 1, 1, length});
    t.Expect(MatMul(Softmax(scores), heads()));
    const Executable executable = t.Check();
    const LibraryCall& call = executable.steps.back().calls.at(0);
    CHECK((call.kind == LibraryCall::Kind::kAttention) == (dtype != kF32));
    CHECK(call.replaces.size() == (dtype == kF32 ? 0 : 2));
  }
}

TEST_CASE("Attention writes its heads side by side, unless they have another reader") {
  for (const bool shared : {false, true}) {
    Trial t(0);
    const auto heads = [&] { return Transpose(t.Feed(kF16, {2, 16, 3, 16}), {0, 2, 1, 3}); };
    const Value queries = heads();
    const Value shares = Softmax(MatMul(queries, MoveAxis(heads(), -1, -2)));
    const Value mixed = MatMul(shares, heads());
    t.Expect(Transpose(mixed, {0, 2, 1, 3}));
    if (shared) t.Expect(ReduceMax(mixed, {3}));
    size_t replaced = 0;
    for (const Step& step : t.Check().steps) {
      if (!step.calls.empty()) replaced += step.calls[0].replaces.size();
    }
    CHECK(replaced == (shared ? 2 : 3));
  }
}

}  // namespace

}  // namespace graphc
