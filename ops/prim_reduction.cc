#include "ops/families.h"

namespace graphc {
namespace {

absl::Status StartReduction(ShapeContext& c) {
  c.outputs = c.inputs;
  return CheckCombiner(c);
}

absl::Status InferReduce(ShapeContext& c) {
  GRAPHC_RETURN_IF_ERROR(StartReduction(c));
  int64_t previous = -1;
  for (const int64_t axis : c.node.attrs.GetInts("axes")) {
    GRAPHC_RETURN_IF_ERROR(CheckAxis(axis, c.inputs[0].rank()));
    if (axis <= previous) return Invalid("the axes must rise, with none repeated");
    c.outputs[0].shape[axis] = 1;
    previous = axis;
  }
  return absl::OkStatus();
}

absl::Status InferWindowReduce(ShapeContext& c) {
  GRAPHC_RETURN_IF_ERROR(StartReduction(c));
  const TensorType& x = c.inputs[0];
  GRAPHC_RETURN_IF_ERROR(CheckListSizes(
      c.node.attrs, {"sizes", "strides", "dilations", "pad_low", "pad_high"}, x.rank()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    GRAPHC_ASSIGN_OR_RETURN(
        c.outputs[0].shape[axis],
        WindowPositions(c, axis, x.shape[axis], c.node.attrs.GetInts("sizes")[axis]));
  }
  return absl::OkStatus();
}

absl::Status InferCumReduce(ShapeContext& c) {
  GRAPHC_RETURN_IF_ERROR(StartReduction(c));
  return CheckAxis(c.node.attrs.GetInt("axis"), c.inputs[0].rank());
}

absl::Status InferArgSort(ShapeContext& c) {
  c.outputs = {I64(c.inputs[0].shape)};
  return c.inputs[0].rank() > 0 ? absl::OkStatus() : Invalid("a scalar has no axis to sort");
}

}  // namespace

Prim CombinerOf(const Node& node) {
  const std::string& kind = node.attrs.GetString("kind");
  if (kind == "sum") return Prim::kAdd;
  if (kind == "product") return Prim::kMul;
  if (kind == "max") return Prim::kMax;
  return kind == "min" ? Prim::kMin : Prim::kNone;
}

void RegisterReductionOps(OpRegistry& registry) {
  const AttrDef kind = EnumAttr("kind", "sum", {"sum", "product", "max", "min"});
  RegisterPrimitive(registry, Prim::kReduce,
                    {.name = "prim.Reduce",
                     .doc = "Combines the elements along `axes`, which stay with size 1.",
                     .inputs = {"x"},
                     .attrs = {kind, RequiredAttr("axes", AttrKind::kInts)},
                     .infer = InferReduce});
  RegisterPrimitive(
      registry, Prim::kWindowReduce,
      {.name = "prim.WindowReduce",
       .doc = "Combines the elements under a window that slides over every axis, less the padding.",
       .inputs = {"x"},
       .attrs = WindowAttrs({kind, InRange(RequiredAttr("sizes", AttrKind::kInts), 1, INT32_MAX)}),
       .infer = InferWindowReduce});
  RegisterPrimitive(registry, Prim::kCumReduce,
                    {.name = "prim.CumReduce",
                     .doc = "Combines each element with all those before it along `axis`.",
                     .inputs = {"x"},
                     .attrs = {kind, RequiredAttr("axis", AttrKind::kInt)},
                     .infer = InferCumReduce});
  RegisterPrimitive(registry, Prim::kArgSort,
                    {.name = "prim.ArgSort",
                     .doc = "The i64 indices that sort the last axis. Stable, with NaN largest.",
                     .inputs = {"x"},
                     .attrs = {OptionalAttr("descending", false)},
                     .infer = InferArgSort});
}

}  // namespace graphc
