#include "ops/families.h"

namespace graphc {

void RegisterSourceOps(OpRegistry& registry) {
  RegisterPrimitive(
      registry, Prim::kInput,
      {.name = "Input",
       .doc = "A tensor that each run is fed.",
       .attrs = {RequiredAttr("dtype", AttrKind::kDType), RequiredAttr("shape", AttrKind::kDims)},
       .infer =
           [](ShapeContext& c) {
             c.outputs = {{c.node.attrs.GetDType("dtype"), c.node.attrs.GetDims("shape")}};
             return absl::OkStatus();
           },
       .is_input = true});
  RegisterPrimitive(registry, Prim::kConstant,
                    {.name = "Constant",
                     .doc = "A fixed tensor.",
                     .attrs = {RequiredAttr("value", AttrKind::kTensor)},
                     .infer = [](ShapeContext& c) {
                       c.outputs = {c.node.attrs.GetTensor("value").type()};
                       return absl::OkStatus();
                     }});
  RegisterPrimitive(
      registry, Prim::kIota,
      {.name = "prim.Iota",
       .doc = "Each element's index along `axis`, as i64.",
       .attrs = {RequiredAttr("shape", AttrKind::kDims), RequiredAttr("axis", AttrKind::kInt)},
       .infer = [](ShapeContext& c) {
         c.outputs = {I64(c.node.attrs.GetDims("shape"))};
         return CheckAxis(c.node.attrs.GetInt("axis"), c.outputs[0].rank());
       }});
  RegisterPrimitive(registry, Prim::kDimValues,
                    {.name = "prim.DimValues",
                     .doc = "The values of `dims` at run time, as an i64 vector.",
                     .attrs = {RequiredAttr("dims", AttrKind::kDims)},
                     .infer = [](ShapeContext& c) {
                       c.outputs = {I64({c.node.attrs.GetDims("dims").size()})};
                       return absl::OkStatus();
                     }});
}

}  // namespace graphc
