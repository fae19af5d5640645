#include "graph/graph.h"

#include <catch2/catch_test_macros.hpp>

#include "graph/status.h"
#include "tests/support/support.h"

namespace graphc {
namespace {

absl::Status InferFromShapeAttr(ShapeContext& c) {
  c.outputs = {F32(c.node.attrs.GetDims("shape"))};
  return absl::OkStatus();
}

const OpDef kFill{
    .name = "Fill", .attrs = {RequiredAttr("shape", AttrKind::kDims)}, .infer = InferFromShapeAttr};
const OpDef kFeed{
    .name = "Feed", .attrs = kFill.attrs, .infer = InferFromShapeAttr, .is_input = true};
const OpDef kSwap{.name = "Swap", .inputs = {"a", "b"}, .infer = [](ShapeContext& c) {
                    c.outputs = {c.inputs[1], c.inputs[0]};
                    return c.RequireEqual(c.inputs[0].shape[0], c.inputs[1].shape[0],
                                          "rows differ");
                  }};

// Nodes 0 and 1 are the inputs x and y.
Graph TwoFeeds(const Shape& x, const Shape& y) {
  Graph graph;
  Must(graph.AddNode({&kFeed, "x", {}, {{"shape", x}}}));
  Must(graph.AddNode({&kFeed, "y", {}, {{"shape", y}}}));
  return graph;
}

TEST_CASE("A Graph infers types and finds tensors by name") {
  Graph graph = TwoFeeds({2, 3}, {2});
  const int swap = Must(graph.AddNode({&kSwap, "swap", {{0}, {1}}}));
  Must(graph.AddOutput("result", {swap, 1}));
  CHECK(graph.inputs() == std::vector{0, 1});
  CHECK(graph.type({swap, 1}) == F32({2, 3}));
  CHECK(graph.TensorName({swap, 1}) == "swap:1");
  CHECK(Must(graph.Find("swap")) == ValueId{swap, 0});
  CHECK(Must(graph.Find("swap:1")) == ValueId{swap, 1});
  CHECK(Must(graph.Find("result")) == ValueId{swap, 1});
  for (const char* name : {"swap:2", "swap:-1", "z", ""})
    CheckFails(graph.Find(name), {"no tensor"});

  Must(graph.RenameNode(0, "image"));
  CHECK(Must(graph.Find("image")).node == 0);
  CHECK_FALSE(graph.HasNode("x"));
  CheckFails(graph.RenameNode(0, "y"), {"two nodes are named 'y'"});
  CHECK(Verify(graph).ok());
}

TEST_CASE("A Graph refuses a bad node and stays as it was") {
  Graph graph = TwoFeeds({2}, {3});
  const OpDef old{.name = "Old"};
  const auto fill = [&](Shape shape) {
    return graph.AddNode({&kFill, "f", {}, {{"shape", std::move(shape)}}});
  };
  CheckFails(graph.AddNode({&kSwap, "s", {{0}, {1}}}),
             {"node 's' (Swap)", "rows differ", "f32[2], f32[3]"});
  CheckFails(graph.AddNode({&kSwap, "s", {{0}}}), {"node 's'", "(a, b) but has 1"});
  CheckFails(graph.AddNode({&kSwap, "s", {{0}, {2}}}), {"node 's'", "not a value of this graph"});
  CheckFails(graph.AddNode({&kSwap, "s", {{0}, {0, 1}}}), {"not a value of this graph"});
  CheckFails(graph.AddNode({&kSwap, "s", {{0}, {0}}, {{"fast", true}}}), {"node 's'", "'fast'"});
  CheckFails(graph.AddNode({&kSwap, "s", {{0}, {0}}, {}, {std::make_shared<Graph>()}}),
             {"subgraphs"});
  CheckFails(graph.AddNode({&kSwap, "x", {{0}, {0}}}), {"two nodes are named 'x'"});
  CheckFails(graph.AddNode({&kSwap, "", {{0}, {0}}}), {"no name"});
  CheckFails(graph.AddNode({nullptr, "s"}), {"'s' has no op"});
  CheckFails(graph.AddNode({&old, "s"}), {"must be upgraded"});
  CheckFails(fill({-1}), {"node 'f'", "negative size"});
  CheckFails(fill({INT64_MAX / 2}), {"too large"});
  CheckFails(fill(Shape(kMaxRank + 1, 1)), {"rank 17"});
  CheckFails(graph.AddOutput("out", {2}), {"output 'out'"});
  CHECK(graph.node_count() == 2);
  CHECK(graph.outputs().empty());
}

TEST_CASE("A condition on open dimensions is kept once for run time") {
  const Dim n = Dim::Symbol("n");
  Graph graph = TwoFeeds({n}, {4});
  Must(graph.AddNode({&kSwap, "first", {{0}, {1}}}));
  Must(graph.AddNode({&kSwap, "second", {{0}, {1}}}));
  REQUIRE(graph.requirements().size() == 1);
  CHECK(graph.requirements()[0].value == n - 4);
  CHECK(graph.requirements()[0].message.starts_with("node 'first' (Swap): rows differ"));

  Must(graph.AddNode({&kFill, "shorter", {}, {{"shape", Shape{n - 2}}}}));
  CHECK(graph.requirements().back().value == n - 2);
  CHECK(graph.requirements().back().kind == Requirement::Kind::kNonNegative);
  CheckFails(TwoFeeds({n}, {n + 1}).AddNode({&kSwap, "s", {{0}, {1}}}), {"rows differ"});
}

TEST_CASE("Verify finds a symbol that no input has") {
  Graph graph = TwoFeeds({Dim::Symbol("n")}, {});
  Must(graph.AddNode({&kFill, "f", {}, {{"shape", Shape{Dim::Symbol("k")}}}}));
  CheckFails(Verify(graph), {"node 'f' (Fill)", "'k'"});
}

TEST_CASE("Verify infers types again, in subgraphs too") {
  int64_t size = 1;
  const auto infer = [&](ShapeContext& c) {
    c.outputs = {F32({size})};
    return absl::OkStatus();
  };
  const OpDef fickle{.name = "Fickle", .infer = infer};
  const OpDef call{.name = "Call", .subgraph_count = 1, .infer = InferFromShapeAttr};
  const auto body = std::make_shared<Graph>();
  Must(body->AddNode({&fickle, "inner"}));
  Graph graph;
  Must(graph.AddNode({&call, "outer", {}, {}, {body}}));
  CHECK(Verify(graph).ok());
  size = 2;
  CheckFails(Verify(graph), {"'outer'", "'inner'", "out of date"});
}

}  // namespace
}  // namespace graphc
