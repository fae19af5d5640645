#include "ops/families.h"

namespace graphc {
namespace {

absl::Status StartContraction(ShapeContext& c) {
  GRAPHC_RETURN_IF_ERROR(CheckSameDType(c));
  if (c.inputs[0].dtype == DType::kBool) return Invalid("takes only numbers");
  c.outputs = {c.inputs[0]};
  return absl::OkStatus();
}

absl::Status InferMatMul(ShapeContext& c) {
  GRAPHC_RETURN_IF_ERROR(StartContraction(c));
  const Shape& a = c.inputs[0].shape;
  const Shape& b = c.inputs[1].shape;
  if (a.size() < 2 || (b.size() != 2 && b.size() != a.size())) {
    return Invalid("a needs rank 2 or more, and b rank 2 or that of a");
  }
  for (size_t axis = 0; axis + 2 < b.size(); ++axis) {
    GRAPHC_RETURN_IF_ERROR(c.RequireEqual(a[axis], b[axis], "the batch axes differ"));
  }
  c.outputs[0].shape.back() = b.back();
  return c.RequireEqual(a.back(), b[b.size() - 2], "the columns of a are not the rows of b");
}

absl::Status InferConv(ShapeContext& c) {
  GRAPHC_RETURN_IF_ERROR(StartContraction(c));
  const Shape& x = c.inputs[0].shape;
  if (x.size() < 3 || x.size() != c.inputs[1].shape.size()) {
    return Invalid("the input and the weights need the same rank, of 3 or more");
  }
  const std::optional<Ints> weights = StaticSizes(c.inputs[1].shape);
  if (!weights) return Unsupported("the shape of the weights must be fixed");
  const int spatial = c.inputs[0].rank() - 2;
  GRAPHC_RETURN_IF_ERROR(
      CheckListSizes(c.node.attrs, {"strides", "dilations", "pad_low", "pad_high"}, spatial));
  const int64_t groups = c.node.attrs.GetInt("groups");
  if (weights->back() % groups != 0) {
    return Invalid(weights->back(), " output channels do not divide into ", groups, " groups");
  }
  const Dim channels = Dim((*weights)[spatial]) * groups;
  GRAPHC_RETURN_IF_ERROR(c.RequireEqual(
      x.back(), channels,
      absl::StrCat("the input has ", x.back(), " channels but the weights take ", channels)));
  for (int axis = 0; axis < spatial; ++axis) {
    GRAPHC_ASSIGN_OR_RETURN(c.outputs[0].shape[axis + 1],
                            WindowPositions(c, axis, x[axis + 1], (*weights)[axis]));
  }
  c.outputs[0].shape.back() = weights->back();
  return absl::OkStatus();
}

}  // namespace

void RegisterContractionOps(OpRegistry& registry) {
  RegisterPrimitive(registry, Prim::kMatMul,
                    {.name = "prim.MatMul",
                     .doc = "[..., m, k] times [..., k, n], or times one [k, n] for all.",
                     .inputs = {"a", "b"},
                     .infer = InferMatMul});
  RegisterPrimitive(
      registry, Prim::kConv,
      {.name = "prim.Conv",
       .doc = "Cross-correlates [batch, spatial..., in] with [spatial..., in/groups, out].",
       .inputs = {"x", "weights"},
       .attrs = WindowAttrs({InRange(OptionalAttr("groups", 1), 1, INT32_MAX)}),
       .infer = InferConv});
}

}  // namespace graphc
