#include "tests/ops/op_fixture.h"

namespace graphc {
namespace {

TEST_CASE_METHOD(OpFixture, "Sources") {
  Expect(Iota(*builder, {2, 3}, 0), {2, 3}, {0, 0, 0, 1, 1, 1}, kI64);
  Expect(Iota(*builder, {2, 3}, -1), {2, 3}, {0, 1, 2, 0, 1, 2}, kI64);
  ExpectInts(DimValues(*builder, {4, 5}), kI64, {4, 5});
  Expect(DimValue(*builder, 6, kF32), {}, {6});
}

TEST_CASE_METHOD(OpFixture, "Movement at every element width") {
  for (const DType t : {kU8, kF16, kF32, kI64}) {
    INFO(DTypeName(t));
    const Value x = Counting({2, 3}, t);
    const Floats in_order = {0, 1, 2, 3, 4, 5};
    Expect(Identity(x), {2, 3}, in_order, t);
    Expect(Reshape(x, {-1, 2}), {3, 2}, in_order, t);
    Expect(ExpandDims(x, {-1, 1}), {2, 1, 3, 1}, in_order, t);
    Expect(Squeeze(Counting({1, 6, 1}, t), {-1, 0}), {6}, in_order, t);
    Expect(Transpose(x, {1, 0}), {3, 2}, {0, 3, 1, 4, 2, 5}, t);
    const Value cube = Counting({2, 2, 3}, t);
    Expect(Transpose(cube, {2, 0, 1}), {3, 2, 2}, {0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}, t);
    Expect(MoveAxis(cube, 0, -1), {2, 3, 2}, {0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11}, t);
    Expect(BroadcastTo(Counting({2, 1}, t), {2, 2, 2}), {2, 2, 2}, {0, 0, 1, 1, 0, 0, 1, 1}, t);
    Expect(Slice(x, {1, 0}, {2, 2}, {-1, 2}), {2, 2}, {3, 5, 0, 2}, t);
    Expect(SliceAxis(x, -1, 1, 1), {2, 1}, {1, 4}, t);
    Expect(Reverse(x, 1), {2, 3}, {2, 1, 0, 5, 4, 3}, t);
    Expect(Pad(x, {1, 0}, {0, 1}, ScalarLike(x, 9)), {3, 4}, {9, 9, 9, 9, 0, 1, 2, 9, 3, 4, 5, 9},
           t);
    Expect(Concat({x, Counting({2, 1}, t)}, -1), {2, 4}, {0, 1, 2, 0, 3, 4, 5, 1}, t);
    Expect(Concat({Counting({1, 3}, t), x}, 0), {3, 3}, {0, 1, 2, 0, 1, 2, 3, 4, 5}, t);
    Expect(Gather(x, IntVector(kI32, {2, 0}), 1), {2, 2}, {2, 0, 5, 3}, t);
    Expect(Scatter(x, IntVector(kI32, {0}), Make(t, {1, 3}, {7, 8, 9})), {2, 3}, {7, 8, 9, 3, 4, 5},
           t);
  }
}

TEST_CASE_METHOD(OpFixture, "Movement of empty tensors") {
  const Value empty = Counting({0, 2});
  Expect(Transpose(empty, {1, 0}), {2, 0}, {});
  Expect(Reverse(empty, 0), {0, 2}, {});
  Expect(Pad(empty, {1, 0}, {0, 0}, ScalarLike(empty, 3)), {1, 2}, {3, 3});
  Expect(Concat({empty, Counting({1, 2}), empty}, 0), {1, 2}, {0, 1});
  Expect(Gather(Counting({2, 2}), IntVector(kI64, {})), {0, 2}, {});
  Expect(Scatter(Counting({1, 2}), IntVector(kI64, {}), empty), {1, 2}, {0, 1});
}

TEST_CASE_METHOD(OpFixture, "Gather") {
  const Value x = Counting({3, 2});
  Expect(Gather(x, Make(kI64, {}, {-1})), {2}, {4, 5});
  Expect(Gather(x, Make(kU8, {2, 1}, {2, 0})), {2, 1, 2}, {4, 5, 0, 1});
  Expect(Gather(x, IntVector(kI8, {1, -2, 1}), 1, 1), {3}, {1, 2, 5});
  Expect(Gather(Counting({2, 2, 3}), Make(kI32, {2, 2}, {0, 2, 1, 1}), 2, 1), {2, 2, 2},
         {0, 2, 3, 5, 7, 7, 10, 10});
}

TEST_CASE_METHOD(OpFixture, "Scatter applies its updates in order") {
  for (const DType t : {kF32, kI32}) {
    const auto scatter = [&](std::optional<Combiner> combiner) {
      return Scatter(Vector({2, 3, 4}, t), IntVector(kI64, {0, -1, 0}), Vector({6, 1, 5}, t), 0, 0,
                     combiner);
    };
    ExpectVector(scatter(std::nullopt), {5, 3, 1}, t);
    ExpectVector(scatter(Combiner::kSum), {13, 3, 5}, t);
    ExpectVector(scatter(Combiner::kProduct), {60, 3, 4}, t);
    ExpectVector(scatter(Combiner::kMax), {6, 3, 4}, t);
    ExpectVector(scatter(Combiner::kMin), {2, 3, 1}, t);
  }
  Expect(Scatter(Counting({2, 3}), IntVector(kI64, {2, 0}), Vector({10, 20}), 1, 1, Combiner::kSum),
         {2, 3}, {0, 1, 12, 23, 4, 5});
}

TEST_CASE_METHOD(OpFixture, "An index out of range names the node, the index and the size") {
  const auto lookup = [&](DType dtype, int64_t index) {
    return builder->Name(Gather(Counting({3}), IntVector(dtype, {0, index})), "lookup");
  };
  ExpectError(lookup(kI64, 3), {"node 'lookup'", "index 3", "size 3"});
  ExpectError(lookup(kI32, -4), {"node 'lookup'", "index -4", "size 3"});
  ExpectError(lookup(kU8, -1), {"index 255"});
  ExpectError(lookup(kU64, -1), {"index 18446744073709551615"});
  ExpectError(Scatter(Counting({2}), IntVector(kI64, {2}), Vector({1})),
              {"node 'Scatter'", "index 2", "size 2"});
}

TEST_CASE_METHOD(OpFixture, "Movement errors") {
  const auto x = [&] { return Make(kF32, {2, 3}, Floats(6)); };
  ExpectError(Reshape(x(), {4, -1}), {"node 'Reshape'", "f32[2,3]", "number of elements"});
  ExpectError(Reshape(x(), {-1, -1}), {"ambiguous"});
  ExpectError(ExpandDims(x(), {1, 1}), {"axis 1", "f32[2,3]"});
  ExpectError(Squeeze(x(), {0}), {"axis 0", "size 1"});
  ExpectError(Transpose(x(), {1, 1}), {"node 'Transpose'", "repeated"});
  ExpectError(MoveAxis(x(), 0, 2), {"axis 2", "f32[2,3]"});
  ExpectError(BroadcastTo(x(), {4, 3}), {"node 'Broadcast'", "[4,3]"});
  ExpectError(SliceAxis(x(), 1, 1, 3), {"node 'Slice'", "leaves axis 1"});
  ExpectError(SliceAxis(x(), 1, 0, 2, -1), {"node 'Slice'", "leaves axis 1"});
  ExpectError(SliceAxis(x(), 1, 0, 2, 0), {"node 'Slice'", "stride is 0"});
  ExpectError(Pad(x(), {-1, 0}, {0, 0}, builder->Scalar(kF32, 0)), {"node 'Pad'", "negative"});
  ExpectError(Concat({x(), Counting({2, 2})}, 0), {"node 'Concat'", "axis 1"});
  ExpectError(Gather(x(), Vector({0})), {"node 'Gather'", "integers"});
  ExpectError(Scatter(x(), IntVector(kI64, {0}), Counting({1, 2})), {"node 'Scatter'", "f32[1,3]"});
}

}  // namespace
}  // namespace graphc
