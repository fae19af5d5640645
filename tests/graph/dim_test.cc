#include "graph/dim.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "tests/support/support.h"

namespace graphc {
namespace {

const Dim kN = Dim::Symbol("n");
const Dim kM = Dim::Symbol("m");

// One expression in three forms: a Dim, its text, and plain arithmetic on n and m.
struct Expression {
  Dim dim;
  std::string text;
  std::function<int64_t(int64_t, int64_t)> value;
};

int64_t PlainFloorDiv(int64_t a, int64_t b) {
  return b == 0 ? 0 : static_cast<int64_t>(std::floor(static_cast<long double>(a) / b));
}

struct DimOperator {
  const char* prefix;
  const char* infix;
  Dim (*on_dims)(const Dim&, const Dim&);
  int64_t (*on_ints)(int64_t, int64_t);
};

constexpr DimOperator kDimOperators[] = {
    {"", "+", operator+, [](int64_t a, int64_t b) { return a + b; }},
    {"", "-", operator-, [](int64_t a, int64_t b) { return a - b; }},
    {"", "*", operator*, [](int64_t a, int64_t b) { return a * b; }},
    {"", "/", FloorDiv, PlainFloorDiv},
    {"", "%", FloorMod, [](int64_t a, int64_t b) { return a - b * PlainFloorDiv(a, b); }},
    {"min", ",", Min, [](int64_t a, int64_t b) { return std::min(a, b); }},
    {"max", ",", Max, [](int64_t a, int64_t b) { return std::max(a, b); }},
};

// A divisor that is zero for some values of the symbols is left out: n/n simplifies to 1.
Expression RandomExpression(std::mt19937& rng, int depth) {
  if (depth == 0 || rng() % 5 == 0) {
    if (rng() % 3 == 0) return {kN, "n", [](int64_t n, int64_t) { return n; }};
    if (rng() % 3 == 0) return {kM, "m", [](int64_t, int64_t m) { return m; }};
    const int64_t constant = static_cast<int64_t>(rng() % 13) - 4;
    return {constant, absl::StrCat(constant), [=](int64_t, int64_t) { return constant; }};
  }
  const DimOperator& op = kDimOperators[rng() % std::size(kDimOperators)];
  const Expression a = RandomExpression(rng, depth - 1);
  Expression b = RandomExpression(rng, depth - 1);
  if ((op.on_dims == FloorDiv || op.on_dims == FloorMod) && !b.dim.is_constant()) {
    const int64_t sign = rng() % 4 == 0 ? -1 : 1;
    b = {(Max(b.dim, 0) + 1) * sign, absl::StrCat("((max(", b.text, ",0)+1)*", sign, ")"),
         [sign, f = b.value](int64_t n, int64_t m) {
           return (std::max<int64_t>(f(n, m), 0) + 1) * sign;
         }};
  }
  return {op.on_dims(a.dim, b.dim), absl::StrCat(op.prefix, "(", a.text, op.infix, b.text, ")"),
          [&op, f = a.value, g = b.value](int64_t n, int64_t m) {
            return op.on_ints(f(n, m), g(n, m));
          }};
}

bool HoldsOnGrid(const std::function<bool(int64_t, int64_t)>& property) {
  for (const int64_t n : {0, 1, 2, 3, 7, 12}) {
    for (const int64_t m : {0, 1, 4, 5, 9}) {
      if (!property(n, m)) return false;
    }
  }
  return true;
}

TEST_CASE("A random Dim agrees with plain arithmetic") {
  std::mt19937 rng(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const Expression e = RandomExpression(rng, 3);
    INFO(e.text << " became " << e.dim.ToString());
    CHECK(HoldsOnGrid([&](int64_t n, int64_t m) {
      return e.dim.Evaluate({{"n", n}, {"m", m}}) == e.value(n, m);
    }));
    CHECK(Must(Dim::Parse(e.text)) == e.dim);
    CHECK(Must(Dim::Parse(e.dim.ToString())) == e.dim);
  }
}

TEST_CASE("Substitute keeps a random Dim's value") {
  std::mt19937 rng(2);
  for (int trial = 0; trial < 1000; ++trial) {
    const Expression e = RandomExpression(rng, 3);
    INFO(e.text);
    CHECK(e.dim.Substitute({{"n", 5}, {"m", 2}}) == e.value(5, 2));
    const Dim replaced = e.dim.Substitute([](std::string_view name) {
      return name == "n" ? std::optional(2 * kM + 1) : std::nullopt;
    });
    CHECK(HoldsOnGrid([&](int64_t, int64_t m) {
      return replaced.Evaluate({{"m", m}}) == e.value(2 * m + 1, m);
    }));
  }
}

TEST_CASE("AlwaysAtMost never claims what is false") {
  std::mt19937 rng(3);
  int proved = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const Expression a = RandomExpression(rng, 2);
    const Expression b = RandomExpression(rng, 3);
    if (!AlwaysAtMost(a.dim, b.dim)) continue;
    ++proved;
    INFO(a.text << " <= " << b.text);
    CHECK(HoldsOnGrid([&](int64_t n, int64_t m) { return a.value(n, m) <= b.value(n, m); }));
  }
  CHECK(proved > 500);
}

TEST_CASE("CeilDiv rounds up at any sign and size") {
  CHECK(CeilDiv(7, 2) == 4);
  CHECK(CeilDiv(-7, 2) == -3);
  CHECK(CeilDiv(7, -2) == -3);
  CHECK(CeilDiv(4, -2) == -2);
  CHECK(CeilDiv(-7, -2) == 4);
  CHECK(CeilDiv(0, 5) == 0);
  CHECK(CeilDiv(7, 0) == 0);
  CHECK(CeilDiv(INT64_MAX, 2) == int64_t{1} << 62);
  CHECK(CeilDiv(3, INT64_MAX) == 1);
  CHECK(CeilDiv(kN, 4) == FloorDiv(kN + 3, 4));
  CHECK(CeilDiv(kN, -4).Evaluate({{"n", 9}}) == -2);
  CHECK(CeilDiv(kN, kM).Evaluate({{"n", 9}, {"m", 4}}) == 3);
}

TEST_CASE("Equal dimensions have one form") {
  CHECK((kN + 1) * (kN - 1) == kN * kN - 1);
  CHECK(FloorDiv(kN * kM * 12, kM * 4) == 3 * kN);
  CHECK(FloorDiv(FloorDiv(kN, 2), 2) == FloorDiv(kN, 4));
  CHECK(FloorMod(4 * kN + 3, 2) == 1);
  CHECK(Max(kN, kM) == Max(kM, kN));
  CHECK(Max(Max(kN, kM), kN) == Max(kN, kM));
  CHECK(Min(kN, kN + 1) == kN);
  CHECK(FloorDiv(kN, 0) == 0);
  CHECK((1 + kN * 2).ToString() == "2*n+1");
  CHECK(kN.AsSymbol() == "n");
  CHECK_FALSE((kN + 1).AsSymbol());
  CHECK_FALSE((kN + kM).Evaluate({{"n", 1}}));
  std::set<std::string> names;
  Max(FloorDiv(kN, 3), kM).CollectSymbols(names);
  CHECK(names == std::set<std::string>{"m", "n"});
}

TEST_CASE("A Dim that overflows stays overflowed") {
  for (const Dim& dim : {Dim(INT64_MAX) + 1, Dim(INT64_MAX) * 2, -Dim(INT64_MIN),
                         FloorDiv(INT64_MIN, -1), kN * INT64_MAX + kN}) {
    CHECK(dim.overflowed());
    CHECK((dim - dim).overflowed());
    CHECK((dim * 0).overflowed());
    CHECK(Min(dim, 1).overflowed());
    CHECK_FALSE(dim.Evaluate({{"n", 1}}));
  }
  CHECK_FALSE((kN * kN).Evaluate({{"n", int64_t{1} << 32}}));
  Dim growing = kN;
  for (int step = 0; step < 40; ++step) growing = FloorDiv(growing * growing + kM, 3);
  CHECK(growing.overflowed());
}

TEST_CASE("Dim::Parse refuses other text") {
  CHECK(Must(Dim::Parse(" 2 * n // 4 ")) == FloorDiv(kN, 2));
  for (const char* text : {"", "n+", "(n", "2n", "min(n)", "n m", "1.5", "99999999999999999999"}) {
    CheckFails(Dim::Parse(text), {text, "is not a dimension"});
  }
  CheckFails(Dim::Parse(std::string(16384, '(')), {"is not a dimension"});
  CheckFails(Dim::Parse(std::string(16385, '(')), {"16385 characters", "the limit is 16384"});
  CheckFails(Dim::Parse("4000000000*4000000000"), {"too large"});
}

}  // namespace
}  // namespace graphc
