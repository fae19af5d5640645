#include "graph/schema.h"

#include <catch2/catch_test_macros.hpp>

#include "graph/status.h"
#include "tests/support/support.h"

namespace graphc {
namespace {

TEST_CASE("Attributes are completed and checked against the schema") {
  const OpDef op{.name = "Toy",
                 .attrs = {RequiredAttr("shape", AttrKind::kDims), OptionalAttr("rate", 0.5),
                           EnumAttr("mode", "A", {"A", "B"}), OptionalAttr("dtype", DType::kF32),
                           InRange(OptionalAttr("steps", Ints{1}), 1, 9)}};
  const Attributes complete =
      Must(CompleteAttributes(op, {{"dtype", "i8"}, {"rate", 2}, {"shape", Ints{2, 3}}}));
  CHECK(complete == Attributes{{"shape", Shape{2, 3}},
                               {"rate", 2.0},
                               {"mode", "A"},
                               {"dtype", DType::kI8},
                               {"steps", Ints{1}}});
  CHECK(complete.begin()->first == "shape");

  CheckFails(CompleteAttributes(op, {}), {"'shape' is missing"});
  const auto with = [&](std::string_view name, AttrValue value) {
    Attributes attrs = complete;
    attrs.Set(name, std::move(value));
    return CompleteAttributes(op, attrs);
  };
  CheckFails(with("rat", 1.0), {"unknown attribute 'rat'", "shape, rate, mode"});
  CheckFails(with("rate", "fast"), {"'rate' is fast", "float, not string"});
  CheckFails(with("mode", "C"), {"'mode' is C", "one of A, B"});
  CheckFails(with("steps", Ints{1, 10}), {"[1,10]", "between 1 and 9"});
  CheckFails(with("dtype", "f31"), {"'dtype' is f31"});
  CheckFails(with("shape", Shape{Dim::Symbol("a b")}), {"'shape'", "symbols"});
  CheckFails(with("shape", Shape{Dim(INT64_MAX) + 1}), {"'shape'", "too large"});
}

TEST_CASE("Attributes print exactly") {
  CHECK(AttrToString(0.1) == "0.1");
  CHECK(AttrToString(Floats{1, 1e-7}) == "[1,1e-07]");
  CHECK(AttrToString(F32Tensor({2}, {0.1, -2})) == "f32[2]=[0.1,-2]");
  CHECK(AttrToString(F32Tensor({9}, Floats(9))) == "f32[9]");
}

TEST_CASE("Inputs may be optional or repeat") {
  const auto accepted = [](const std::vector<std::string>& inputs) {
    std::string counts;
    for (int count = 0; count < 5; ++count) {
      if (CheckInputCount({.inputs = inputs}, count).ok()) absl::StrAppend(&counts, count);
    }
    return counts;
  };
  CHECK(accepted({"a", "b"}) == "2");
  CHECK(accepted({"a", "b?", "c?"}) == "123");
  CHECK(accepted({"a", "rest..."}) == "234");
  CHECK(accepted({"any...?"}) == "01234");
  CheckFails(CheckInputCount({.inputs = {"a", "b"}}, 3), {"(a, b)", "has 3"});
}

TEST_CASE("The registry finds and upgrades versions") {
  OpRegistry registry;
  const auto radius_to_width = [](Attributes& attrs) {
    attrs.Set("width", 2 * attrs.GetInt("radius") + 1);
    attrs.Erase("radius");
    return absl::OkStatus();
  };
  const auto refuse_even = [](Attributes& attrs) {
    return attrs.GetInt("width") % 2 == 0 ? Unsupported("even width") : absl::OkStatus();
  };
  registry.Register(
      {.name = "Blur", .attrs = {OptionalAttr("radius", 2)}, .upgrade = radius_to_width});
  registry.Register(
      {.name = "Blur", .version = 1, .attrs = {OptionalAttr("width", 3)}, .upgrade = refuse_even});
  registry.Register({.name = "Blur", .version = 2, .attrs = {OptionalAttr("width", 1)}});

  CHECK(Must(registry.Find("Blur"))->version == 2);
  CHECK(Must(registry.Find("BlurV1"))->version == 1);
  CHECK(Must(registry.Find("Blur", 0))->version == 0);
  CheckFails(registry.Find("Sharpen"), {"unknown op 'Sharpen'"});
  CheckFails(registry.Find("BlurV3"), {"no version 3", "newest is 2"});
  CheckFails(registry.Find("Blur", -1), {"no version -1"});
  CheckFails(registry.Find("BlurV1", 2), {"contradicts"});

  const auto upgraded_width = [&](std::string_view name,
                                  Attributes attrs) -> absl::StatusOr<int64_t> {
    GRAPHC_ASSIGN_OR_RETURN(const OpDef* op, registry.Upgrade(*Must(registry.Find(name)), attrs));
    CHECK(op->version == 2);
    return attrs.GetInt("width");
  };
  CHECK(Must(upgraded_width("BlurV0", {{"radius", 4}})) == 9);
  CHECK(Must(upgraded_width("BlurV0", {})) == 5);  // Each version's own default applies.
  CHECK(Must(upgraded_width("BlurV1", {})) == 3);
  CheckFails(upgraded_width("BlurV0", {{"width", 3}}), {"unknown attribute 'width'", "version 0"});
  CheckFails(upgraded_width("BlurV1", {{"width", 4}}), {"even width"});
}

}  // namespace
}  // namespace graphc
