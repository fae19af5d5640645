#include "graph/tensor.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "tests/support/support.h"

namespace graphc {
namespace {

using BitPatterns = std::vector<std::pair<float, uint16_t>>;

TEST_CASE("Element types have names and widths") {
  for (int i = 0; i < kDTypeCount; ++i) {
    CHECK(ParseDType(DTypeName(static_cast<DType>(i))) == static_cast<DType>(i));
  }
  CHECK_FALSE(ParseDType("float"));
  CHECK(DTypeName(DTypeOf<uint16_t>()) == "u16");
  CHECK(DTypeName(DTypeOf<int64_t>()) == "i64");
  CHECK(ByteWidth(DType::kBF16) == 2);
  CHECK(F32({Dim::Symbol("n"), 3}).ByteSize().ToString() == "12*n");
}

TEST_CASE("f16 converts as IEEE 754 says") {
  for (const auto& [value, bits] : BitPatterns{{1, 0x3c00},
                                               {-2, 0xc000},
                                               {-0.0F, 0x8000},
                                               {65504, 0x7bff},
                                               {0x1p-14F, 0x0400},
                                               {0x1p-24F, 0x0001},
                                               {-INFINITY, 0xfc00}}) {
    CHECK(FloatToF16(value) == bits);
    CHECK(F16ToFloat(bits) == value);
  }
  // Ties, and the edges of overflow and underflow.
  for (const auto& [value, bits] : BitPatterns{{2049, 0x6800},
                                               {2051, 0x6802},
                                               {0.1F, 0x2e66},
                                               {65519, 0x7bff},
                                               {65520, 0x7c00},
                                               {0x1p-25F, 0},
                                               {0x3p-25F, 2},
                                               {0x1.ffcp-15F, 0x0400}}) {
    CHECK(FloatToF16(value) == bits);
  }
  CHECK(std::isnan(F16ToFloat(FloatToF16(NAN))));
}

TEST_CASE("bf16 is the rounded top half of an f32") {
  for (const auto& [value, bits] : BitPatterns{{1, 0x3f80},
                                               {-2, 0xc000},
                                               {257, 0x4380},
                                               {259, 0x4382},
                                               {3.14159265F, 0x4049},
                                               {0x1.fffffep127F, 0x7f80}}) {
    CHECK(FloatToBF16(value) == bits);
  }
  CHECK(BF16ToFloat(0x4049) == 3.140625F);
  CHECK(std::isnan(BF16ToFloat(FloatToBF16(NAN))));
}

TEST_CASE("Every 16-bit float survives a round trip") {
  int changed = 0;
  for (int bits = 0; bits <= UINT16_MAX; ++bits) {
    changed += !std::isnan(F16ToFloat(bits)) && FloatToF16(F16ToFloat(bits)) != bits;
    changed += !std::isnan(BF16ToFloat(bits)) && FloatToBF16(BF16ToFloat(bits)) != bits;
  }
  CHECK(changed == 0);
}

TEST_CASE("A Tensor holds typed elements") {
  const Tensor tensor = Must(Tensor::FromValues<int16_t>({2, 2}, {1, -2, 3, 4}));
  CHECK(tensor.type().ToString() == "i16[2,2]");
  CHECK(tensor.byte_size() == 8);
  CHECK(tensor.values<int16_t>()[1] == -2);
  CHECK(tensor.values<float>().empty());
  CHECK(tensor.ToDoubles() == std::vector<double>{1, -2, 3, 4});
  CHECK(Tensor().type().ToString() == "f32[0]");
  CHECK(Must(Tensor::Allocate(DType::kF64, {})).element_count() == 1);
  CHECK(F32Tensor({1}, {NAN}) == F32Tensor({1}, {NAN}));
  CHECK(F32Tensor({1}, {0.0}) != F32Tensor({1}, {-0.0}));
  CHECK(F32Tensor({1}, {1}) != F32Tensor({}, {1}));
}

TEST_CASE("Copies of a Tensor share its elements") {
  const Tensor tensor = F32Tensor({2, 2}, {1, 2, 3, 4});
  CHECK_FALSE(tensor.is_shared());
  const Tensor flat = Must(tensor.Reshaped({4}));
  CHECK(flat.data() == tensor.data());
  CHECK(tensor.is_shared());

  auto owner = std::make_shared<float>(5);
  const std::weak_ptr<float> watcher = owner;
  Tensor wrapped = Must(Tensor::Wrap(DType::kF32, {}, owner.get(), owner));
  owner.reset();
  CHECK_FALSE(watcher.expired());
  CHECK(wrapped.values<float>()[0] == 5);
  wrapped = Tensor();
  CHECK(watcher.expired());
}

TEST_CASE("A Tensor refuses impossible sizes") {
  CheckFails(Tensor::Allocate(DType::kF32, {2, -1}), {"f32[2,-1]", "negative"});
  CheckFails(Tensor::Allocate(DType::kF32, {1 << 30, 1 << 30, 1 << 30}), {"too large"});
  CheckFails(Tensor::Allocate(DType::kF32, Ints(kMaxRank + 1, 1)), {"rank 17"});
  CheckFails(Tensor::FromValues<float>({3}, {1, 2}), {"needs 3 values, not 2"});
  CheckFails(F32Tensor({2}, {1, 2}).Reshaped({3}), {"f32[2]", "f32[3]"});
  CheckFails(Tensor::Wrap(DType::kF32, {1}, nullptr), {"null"});
  alignas(4) char bytes[8] = {};
  CheckFails(Tensor::Wrap(DType::kF32, {1}, bytes + 1), {"not aligned"});
}

}  // namespace
}  // namespace graphc
