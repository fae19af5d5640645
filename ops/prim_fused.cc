#include "ops/families.h"

namespace graphc {
namespace {

absl::Status InferFused(ShapeContext& c) {
  const Graph& body = *c.node.subgraphs[0];
  const auto type_of = [&](int input) { return body.type({input}); };
  if (!std::ranges::equal(body.inputs(), c.inputs, {}, type_of)) {
    return Invalid("the inputs are not those of the subgraph");
  }
  if (body.outputs().empty()) return Invalid("the subgraph has no output");
  for (const GraphOutput& output : body.outputs()) c.outputs.push_back(body.type(output.value));
  return absl::OkStatus();
}

std::vector<Value> InlineFused(GraphBuilder& builder, const Node& fused,
                               std::span<const Value> inputs) {
  const Graph& body = *fused.subgraphs[0];
  std::vector<std::vector<Value>> values;
  const auto value_of = [&](ValueId id) { return values[id.node][id.output]; };
  size_t next_input = 0;
  for (const Node& node : body.nodes()) {
    if (node.op->is_input) {
      values.push_back({inputs[next_input++]});
      continue;
    }
    std::vector<Value> operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(), value_of);
    values.push_back(builder.AddNode(*node.op, operands, node.attrs, node.subgraphs));
    if (!builder.status().ok()) return {Value()};
  }
  std::vector<Value> results(body.outputs().size());
  std::ranges::transform(body.outputs(), results.begin(), value_of, &GraphOutput::value);
  return results;
}

}  // namespace

void RegisterFusedOp(OpRegistry& registry) {
  RegisterPrimitive(registry, Prim::kFused,
                    {.name = "prim.Fused",
                     .doc = "A subgraph that runs as one step. `label` says what kind it is.",
                     .inputs = {"inputs...?"},
                     .attrs = {OptionalAttr("label", "Loop")},
                     .subgraph_count = 1,
                     .infer = InferFused,
                     .expand = InlineFused});
}

}  // namespace graphc
