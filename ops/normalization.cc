// Softmax and the norms. Each stays one node in a stored graph.
#include "ops/families.h"
#include "ops/ops.h"

namespace graphc {
namespace {

using Operands = std::span<const Value>;

// Wraps an expansion so that it takes only floats, and works on 16-bit ones in f32.
Expansion OnFloats(Value (*expand)(const Attributes&, Operands)) {
  return [expand](GraphBuilder& builder, const Attributes& attrs, Operands inputs) {
    const DType dtype = inputs[0].dtype();
    std::vector<Value> wide;
    for (const Value input : inputs) {
      if (!IsFloat(input.dtype())) return builder.Fail(Invalid("takes only floats"));
      wide.push_back(Cast(input, IsHalf(dtype) ? DType::kF32 : dtype));
    }
    return Cast(expand(attrs, wide), dtype);
  };
}

Value ExpandSoftmax(const Attributes& attrs, Operands in) {
  const Ints axis = {attrs.GetInt("axis")};
  const Value powers = Exp(in[0] - ReduceMax(in[0], axis, kKeepDims));  // Exp cannot overflow.
  return powers * (1 / ReduceSum(powers, axis, kKeepDims));
}

Value ExpandLogSoftmax(const Attributes& attrs, Operands in) {
  const Ints axis = {attrs.GetInt("axis")};
  const Value shifted = in[0] - ReduceMax(in[0], axis, kKeepDims);
  return shifted - Log(ReduceSum(Exp(shifted), axis, kKeepDims));
}

Value ExpandStandardize(const Attributes& attrs, Operands in) {
  const Shape& shape = in[0].shape();
  const int64_t first = NormalizeAxis(in[0], attrs.GetInt("first_axis"));
  // As one last axis, the reductions fuse with their users.
  Shape rows(shape.begin(), shape.begin() + first);
  rows.push_back(ElementCount(std::span(shape).subspan(first)));
  const Value x = Reshape(in[0], rows);
  const Value centred = x - ReduceMean(x, {-1}, kKeepDims);
  const Value variance = ReduceMean(Square(centred), {-1}, kKeepDims);
  return Reshape(centred * (1 / Sqrt(variance + attrs.GetFloat("epsilon"))), shape);
}

Value ExpandBatchNormInference(const Attributes& attrs, Operands in) {
  const Value x = in[0];
  const int64_t axis = NormalizeAxis(x, attrs.GetInt("axis"));
  if (x.rank() == 0) return x;
  Shape along_axis(x.rank(), 1);
  along_axis[axis] = x.shape()[axis];
  const Value factor = in[1] / Sqrt(in[4] + attrs.GetFloat("epsilon"));
  const Value shift = in[2] - in[3] * factor;
  const Value scaled = x * Reshape(factor, along_axis);
  return scaled + Reshape(shift, along_axis);
}

Value Apply(std::string_view op, const std::vector<Value>& inputs, Attributes attrs) {
  return inputs[0].ok() ? inputs[0].builder()->Op(op, inputs, std::move(attrs)) : inputs[0];
}

}  // namespace

void RegisterNormalizationOps(OpRegistry& registry) {
  const AttrDef epsilon = OptionalAttr("epsilon", 1e-5);
  RegisterExpanded(registry,
                   {.name = "nn.Softmax",
                    .doc = "exp(x), scaled to sum to 1 along `axis`.",
                    .inputs = {"x"},
                    .attrs = {OptionalAttr("axis", -1)}},
                   OnFloats(ExpandSoftmax));
  RegisterExpanded(registry,
                   {.name = "nn.LogSoftmax",
                    .doc = "The logarithm of the softmax, without underflow.",
                    .inputs = {"x"},
                    .attrs = {OptionalAttr("axis", -1)}},
                   OnFloats(ExpandLogSoftmax));
  RegisterExpanded(registry,
                   {.name = "nn.Standardize",
                    .doc = "Zero mean and unit variance over the axes from `first_axis` on.",
                    .inputs = {"x"},
                    .attrs = {OptionalAttr("first_axis", -1), epsilon}},
                   OnFloats(ExpandStandardize));
  RegisterExpanded(registry,
                   {.name = "nn.BatchNormInference",
                    .doc = "Normalises with stored statistics, which are vectors along `axis`.",
                    .inputs = {"x", "scale", "bias", "mean", "variance"},
                    .attrs = {OptionalAttr("axis", 1), epsilon}},
                   OnFloats(ExpandBatchNormInference));
}

Value Softmax(Value x, int64_t axis) { return Apply("nn.Softmax", {x}, {{"axis", axis}}); }

Value LogSoftmax(Value x, int64_t axis) { return Apply("nn.LogSoftmax", {x}, {{"axis", axis}}); }

Value Standardize(Value x, int64_t first_axis, double epsilon) {
  return Apply("nn.Standardize", {x}, {{"first_axis", first_axis}, {"epsilon", epsilon}});
}

Value LayerNorm(Value x, Value scale, Value bias, int64_t first_axis, double epsilon) {
  return Standardize(x, first_axis, epsilon) * scale + bias;
}

Value BatchNormInference(Value x, Value scale, Value bias, Value mean, Value variance,
                         double epsilon, int64_t axis) {
  return Apply("nn.BatchNormInference", {x, scale, bias, mean, variance},
               {{"axis", axis}, {"epsilon", epsilon}});
}

}  // namespace graphc
