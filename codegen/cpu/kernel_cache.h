#ifndef GRAPHC_CODEGEN_CPU_KERNEL_CACHE_H_
#define GRAPHC_CODEGEN_CPU_KERNEL_CACHE_H_

#include "codegen/cpu/machine_code.h"

namespace graphc {

// Compiles kernels on every CPU that the process may use. If `cache_folder` is not empty, kernels
// are kept there and looked for there first. A damaged or unwritable cache only costs time.
absl::StatusOr<std::vector<KernelCode>> CompileKernels(
    std::span<const loop::Function* const> kernels, const CpuTarget& target,
    const std::string& cache_folder);

}  // namespace graphc

#endif  // GRAPHC_CODEGEN_CPU_KERNEL_CACHE_H_
