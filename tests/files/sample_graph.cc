#include "tests/files/sample_graph.h"

#include <cmath>

#include "catch2/catch_test_macros.hpp"
#include "tests/support/support.h"

namespace graphc {
namespace {

absl::Status SameAsFirstInput(ShapeContext& c) {
  c.outputs = {c.inputs[0]};
  return absl::OkStatus();
}

OpRegistry MakeSampleOps() {
  OpRegistry ops;
  ops.Register(
      {.name = "Input",
       .attrs = {RequiredAttr("dtype", AttrKind::kDType), RequiredAttr("shape", AttrKind::kDims)},
       .infer =
           [](ShapeContext& c) {
             c.outputs = {{c.node.attrs.GetDType("dtype"), c.node.attrs.GetDims("shape")}};
             return absl::OkStatus();
           },
       .is_input = true});
  ops.Register({.name = "Constant",
                .attrs = {RequiredAttr("value", AttrKind::kTensor)},
                .infer = [](ShapeContext& c) {
                  c.outputs = {c.node.attrs.GetTensor("value").type()};
                  return absl::OkStatus();
                }});
  ops.Register({.name = "Add", .inputs = {"a", "b"}, .infer = [](ShapeContext& c) {
                  c.outputs = {c.inputs[0]};
                  return c.RequireEqual(ElementCount(c.inputs[0].shape),
                                        ElementCount(c.inputs[1].shape), "the sizes differ");
                }});
  ops.Register(
      {.name = "Every",
       .inputs = {"x"},
       .attrs = {OptionalAttr("bool", true), OptionalAttr("int", 1), OptionalAttr("float", 1.0),
                 OptionalAttr("string", "a"), OptionalAttr("dtype", DType::kF32),
                 OptionalAttr("ints", Ints{1}), OptionalAttr("floats", Floats{1}),
                 OptionalAttr("dims", Shape{1}), OptionalAttr("tensor", Tensor())},
       .infer = SameAsFirstInput});
  ops.Register(
      {.name = "Call", .inputs = {"inputs...?"}, .subgraph_count = 1, .infer = [](ShapeContext& c) {
         const Graph& body = *c.node.subgraphs[0];
         for (const GraphOutput& output : body.outputs())
           c.outputs.push_back(body.type(output.value));
         return absl::OkStatus();
       }});
  ops.Register({.name = "Scale",
                .inputs = {"x"},
                .attrs = {OptionalAttr("percent", 50)},
                .upgrade = [](Attributes& attrs) {
                  attrs = {{"factor", attrs.GetInt("percent") / 100.0}};
                  return absl::OkStatus();
                }});
  ops.Register({.name = "Scale",
                .version = 1,
                .inputs = {"x"},
                .attrs = {OptionalAttr("factor", 1.0)},
                .infer = SameAsFirstInput});
  return ops;
}

ValueId AddVectorInput(Graph& graph, std::string name, std::string_view symbol) {
  return AddSampleNode(graph, std::move(name), "Input", {},
                       {{"dtype", DType::kF32}, {"shape", Shape{Dim::Symbol(symbol)}}});
}

}  // namespace

const OpRegistry& SampleOps() {
  static const OpRegistry kOps = MakeSampleOps();
  return kOps;
}

ValueId AddSampleNode(Graph& graph, std::string name, std::string_view op,
                      std::vector<ValueId> inputs, Attributes attrs,
                      std::vector<std::shared_ptr<const Graph>> subgraphs) {
  return {Must(graph.AddNode({Must(SampleOps().Find(op)), std::move(name), std::move(inputs),
                              std::move(attrs), std::move(subgraphs)}))};
}

Graph SampleGraph() {
  auto body = std::make_shared<Graph>();
  Must(body->AddOutput("first", AddVectorInput(*body, "x", "n")));
  Must(body->AddOutput("w", AddSampleNode(*body, "w", "Constant", {},
                                          {{"value", IntTensor(DType::kI8, {2}, {-128, 127})}})));

  const Dim n = Dim::Symbol("n");
  Graph graph;
  const ValueId y = AddVectorInput(graph, "y", "m");
  const ValueId x = AddVectorInput(graph, "x", "n");
  graph.AddRequirement({n - 2, Requirement::Kind::kNonNegative, "from a node that is gone"});
  const ValueId sum = AddSampleNode(graph, "é\xff\n\"", "Add", {x, y});
  const ValueId call = AddSampleNode(graph, "call", "Call", {sum}, {}, {body});
  const ValueId second{call.node, 1};
  const ValueId namesake = AddSampleNode(graph, "call:1", "Scale", {call}, {{"factor", 0.1}});
  AddSampleNode(graph, "zeros", "Every", {second},
                {{"bool", false},
                 {"int", 0},
                 {"float", 0.0},
                 {"string", ""},
                 {"ints", Ints{}},
                 {"floats", Floats{}},
                 {"dims", Shape{}}});
  AddSampleNode(graph, "extremes", "Every", {namesake},
                {{"int", INT64_MIN},
                 {"float", -INFINITY},
                 {"string", std::string("a\0\xfe", 3)},
                 {"dtype", DType::kBF16},
                 {"ints", Ints{INT64_MAX, -1}},
                 {"floats", Floats{5e-324, 1.0 / 3}},
                 {"dims", Shape{-1, 2 * n + 1, Min(FloorDiv(n, 3), 7)}},
                 {"tensor", IntTensor(DType::kU64, {}, {-1})}});
  AddSampleNode(graph, "w", "Constant", {},
                {{"value", F32Tensor({2, 2}, {0.1, -0.0, INFINITY, 1e-45})}});
  // An output may take the name of another node.
  Must(graph.AddOutput("x", second));
  Must(graph.AddOutput("call:1", namesake));
  Must(graph.AddOutput("the input", x));
  return graph;
}

void CheckSameGraph(const Graph& actual, const Graph& expected) {
  REQUIRE(actual.node_count() == expected.node_count());
  for (int i = 0; i < actual.node_count(); ++i) {
    const Node& a = actual.node(i);
    const Node& b = expected.node(i);
    INFO(b.Describe());
    CHECK(a.name == b.name);
    CHECK(a.op == b.op);
    CHECK(a.inputs == b.inputs);
    CHECK(a.attrs == b.attrs);
    REQUIRE(a.subgraphs.size() == b.subgraphs.size());
    for (size_t k = 0; k < a.subgraphs.size(); ++k)
      CheckSameGraph(*a.subgraphs[k], *b.subgraphs[k]);
  }
  CHECK(std::ranges::equal(actual.outputs(), expected.outputs(), [](const auto& a, const auto& b) {
    return a.name == b.name && a.value == b.value;
  }));
  CHECK(std::ranges::equal(
      actual.requirements(), expected.requirements(), [](const auto& a, const auto& b) {
        return a.value == b.value && a.kind == b.kind && a.message == b.message;
      }));
}

}  // namespace graphc
