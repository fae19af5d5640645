#ifndef GRAPHC_TESTS_OPS_OP_FIXTURE_H_
#define GRAPHC_TESTS_OPS_OP_FIXTURE_H_

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ops/ops.h"
#include "ops/reference.h"
#include "tests/support/support.h"

namespace graphc {

// Builds ops on constants and checks what the reference evaluation gives.
struct OpFixture {
  using enum DType;

  Value Make(DType dtype, const Ints& sizes, const Floats& values) {
    return builder->Constant(MakeTensor(dtype, sizes, values));
  }
  Value Vector(const Floats& values, DType dtype = kF32) {
    return Make(dtype, {std::ssize(values)}, values);
  }
  Value IntVector(DType dtype, const Ints& values) {
    return builder->Constant(IntTensor(dtype, {std::ssize(values)}, values));
  }
  // 0, 1, 2 and so on.
  Value Counting(const Ints& sizes, DType dtype = kF32) {
    return Reshape(Cast(Iota(*builder, {ElementCount(ToShape(sizes))}, 0), dtype), ToShape(sizes));
  }
  // Element i is i * 7 % 11 - 5. The expected results for these come from ONNX Runtime.
  Value Mixed(const Ints& sizes, DType dtype = kF32) {
    const Value i = Counting(sizes, kI32);
    return Cast(Rem(i * 7, ScalarLike(i, 11)) - 5, dtype);
  }

  absl::StatusOr<Tensor> Evaluate(Value value, const std::vector<Tensor>& feeds = {}) const {
    const absl::StatusOr<Graph> graph = builder->Build({value});
    if (!graph.ok()) return graph.status();
    const absl::StatusOr<std::vector<Tensor>> results = EvaluateGraph(*graph, feeds);
    if (!results.ok()) return results.status();
    return results->front();
  }

  void Expect(Value value, const Ints& sizes, const Floats& expected, DType dtype = kF32,
              CallSite site = CallSite::current()) const {
    CheckClose(Must(Evaluate(value), site), MakeTensor(dtype, sizes, expected), 1e-6, site);
  }
  void ExpectVector(Value value, const Floats& expected, DType dtype = kF32,
                    CallSite site = CallSite::current()) const {
    Expect(value, {std::ssize(expected)}, expected, dtype, site);
  }
  void ExpectInts(Value value, DType dtype, const Ints& expected,
                  CallSite site = CallSite::current()) const {
    CheckClose(Must(Evaluate(value), site), IntTensor(dtype, {std::ssize(expected)}, expected), 0,
               site);
  }
  void ExpectSame(Value value, Value expected, CallSite site = CallSite::current()) const {
    CheckClose(Must(Evaluate(value), site), Must(Evaluate(expected), site), 1e-6, site);
  }

  // A builder keeps its first error, so this starts a new one, which ends all earlier Values.
  void ExpectError(Value value, const std::vector<std::string_view>& fragments,
                   absl::StatusCode code = absl::StatusCode::kInvalidArgument,
                   CallSite site = CallSite::current()) {
    const absl::Status status = Evaluate(value).status();
    CheckFails(status, fragments, site);
    INFO(status.ToString());
    CHECK(status.code() == code);
    builder.emplace();
  }

  std::optional<GraphBuilder> builder{std::in_place};
};

}  // namespace graphc

#endif  // GRAPHC_TESTS_OPS_OP_FIXTURE_H_
