#ifndef GRAPHC_CODEGEN_LLVM_LOWERING_H_
#define GRAPHC_CODEGEN_LLVM_LOWERING_H_

#include "codegen/loop_ir.h"
#include "llvm/IR/IRBuilder.h"

namespace graphc {

// The instructions that differ between targets: the leaves other than constants, kFail, and those
// between threads. For kCall it gives the function to call. Leaves are asked for at the top of the
// function.
using TargetLowering = llvm::function_ref<llvm::Value*(llvm::IRBuilder<>&, const loop::Instruction&,
                                                       llvm::ArrayRef<llvm::Value*> operands)>;

// Gives `function`, which is empty, the kernel as its body.
void LowerToLlvm(const loop::Function& kernel, llvm::Function& function, TargetLowering target);

llvm::Value* InvariantLoad(llvm::IRBuilder<>& builder, llvm::Type* type, llvm::Value* pointer,
                           llvm::Align align);
// A vector or scalar of `type`, made one lane at a time.
llvm::Value* ByLane(llvm::IRBuilder<>& builder, llvm::Type* type,
                    llvm::function_ref<llvm::Value*(int lane)> make);

}  // namespace graphc

#endif  // GRAPHC_CODEGEN_LLVM_LOWERING_H_
