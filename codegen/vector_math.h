// Functions of f32 values as straight-line code, so that they vectorise and fuse. Each is within
// 1e-6 of the true value, relatively, and treats NaN, infinity and zero as the C library does.
#ifndef GRAPHC_CODEGEN_VECTOR_MATH_H_
#define GRAPHC_CODEGEN_VECTOR_MATH_H_

#include "codegen/loop_ir.h"

namespace graphc::loop {

Expr InlineExp(Expr x);
Expr InlineExpm1(Expr x);
Expr InlineLogistic(Expr x);  // May be 0 where the true value is subnormal.
Expr InlineLog(Expr x);
Expr InlineLog1p(Expr x);
Expr InlineTanh(Expr x);
Expr InlineErf(Expr x);
// Within 2e-7, but not relatively. Half the work, for a GELU, which adds 1 to it.
Expr InlineErfForSum(Expr x);
// These two branch to the library for an angle of over a million.
Expr InlineSin(Expr x);
Expr InlineCos(Expr x);

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_VECTOR_MATH_H_
