// The elementwise primitives in the loop IR. In registers, a 16-bit float is the f32 of equal
// value.
#ifndef GRAPHC_CODEGEN_ELEMENTWISE_H_
#define GRAPHC_CODEGEN_ELEMENTWISE_H_

#include "codegen/loop_ir.h"
#include "ops/primitives.h"

namespace graphc::loop {

DType RegisterType(DType dtype);
DType MemoryType(DType dtype);
Expr FromMemory(Expr stored, DType dtype);
Expr ToMemory(Expr value, DType dtype);
// The nearest value that `dtype` has, still in its register type.
Expr RoundTo(Expr value, DType dtype);

// `from` is the type of the last operand, and `to` that of the result.
Expr EmitElementwise(Prim prim, std::span<const Expr> operands, DType from, DType to);

// A two-operand primitive with no rounding to 16 bits, as reductions need it.
Expr Combine(Prim prim, Expr a, Expr b);
// What leaves any value unchanged under Add, Mul, Max or Min.
Expr NeutralElement(Function& function, Prim prim, DType dtype);

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_ELEMENTWISE_H_
