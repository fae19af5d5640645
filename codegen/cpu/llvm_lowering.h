#ifndef GRAPHC_CODEGEN_CPU_LLVM_LOWERING_H_
#define GRAPHC_CODEGEN_CPU_LLVM_LOWERING_H_

#include "codegen/loop_ir.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace graphc {

// Adds the kernel to `module`, as a KernelFunction named `name`.
llvm::Function* LowerToLlvm(const loop::Function& kernel, const char* name, llvm::Module& module);

}  // namespace graphc

#endif  // GRAPHC_CODEGEN_CPU_LLVM_LOWERING_H_
