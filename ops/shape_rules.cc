// Checks that the shape rules of several families share.
#include "ops/families.h"

namespace graphc {

absl::Status CheckAxis(int64_t axis, int rank) {
  if (axis >= 0 && axis < rank) return absl::OkStatus();
  return Invalid("axis ", axis, " is out of range for rank ", rank);
}

absl::Status CheckSameDType(const ShapeContext& context) {
  for (const TensorType& input : context.inputs) {
    if (input.dtype != context.inputs[0].dtype) return Invalid("the element types differ");
  }
  return absl::OkStatus();
}

absl::Status CheckCombiner(const ShapeContext& context) {
  const Prim combiner = CombinerOf(context.node);
  if (context.inputs[0].dtype == DType::kBool &&
      (combiner == Prim::kAdd || combiner == Prim::kMul)) {
    return Invalid("bools have no sum or product");
  }
  return absl::OkStatus();
}

absl::Status CheckListSizes(const Attributes& attrs, std::initializer_list<std::string_view> names,
                            size_t size) {
  for (const std::string_view name : names) {
    const size_t actual = std::max(attrs.GetInts(name).size(), attrs.GetDims(name).size());
    if (actual != size) return Invalid("'", name, "' needs ", size, " entries but has ", actual);
  }
  return absl::OkStatus();
}

std::vector<AttrDef> WindowAttrs(std::vector<AttrDef> others) {
  others.push_back(InRange(RequiredAttr("strides", AttrKind::kInts), 1, INT32_MAX));
  others.push_back(InRange(RequiredAttr("dilations", AttrKind::kInts), 1, INT32_MAX));
  others.push_back(RequiredAttr("pad_low", AttrKind::kDims));
  others.push_back(RequiredAttr("pad_high", AttrKind::kDims));
  return others;
}

absl::StatusOr<Dim> WindowPositions(ShapeContext& context, int axis, const Dim& extent,
                                    const Dim& size) {
  const Attributes& attrs = context.node.attrs;
  const Dim& low = attrs.GetDims("pad_low")[axis];
  const Dim& high = attrs.GetDims("pad_high")[axis];
  GRAPHC_RETURN_IF_ERROR(context.RequireAtMost(0, low, "the padding is negative"));
  GRAPHC_RETURN_IF_ERROR(context.RequireAtMost(0, high, "the padding is negative"));
  GRAPHC_RETURN_IF_ERROR(context.RequireAtMost(1, size, "the window is empty"));
  const Dim reach = (size - 1) * attrs.GetInts("dilations")[axis] + 1;
  Dim positions = FloorDiv(extent + low + high - reach, attrs.GetInts("strides")[axis]) + 1;
  GRAPHC_RETURN_IF_ERROR(
      context.RequireAtMost(0, positions, "the window is larger than the padded input"));
  return positions;
}

}  // namespace graphc
