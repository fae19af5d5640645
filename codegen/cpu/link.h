#ifndef GRAPHC_CODEGEN_CPU_LINK_H_
#define GRAPHC_CODEGEN_CPU_LINK_H_

#include <string_view>

#include "codegen/executable.h"

namespace graphc {

// Links an ELF object into bytes that run wherever they are put, so that loading them needs no
// LLVM.
absl::StatusOr<KernelCode> LinkKernel(std::string_view object, std::string_view entry);

}  // namespace graphc

#endif  // GRAPHC_CODEGEN_CPU_LINK_H_
