#include "codegen/cpu/target.h"

#include "codegen/cpu_info.h"

namespace graphc {

CpuTarget CpuTarget::For(InstructionSet instructions) {
  CpuTarget target{.instructions = instructions, .l2_cache_bytes = HostL2CacheBytes()};
  if (instructions != InstructionSet::kAvx2) {
    target.vector_bytes = instructions == InstructionSet::kAvx512 ? 64 : 16;
    target.vector_registers = 32;
  }
  return target;
}

absl::StatusOr<CpuTarget> CpuTarget::Host() {
  for (const auto set : {InstructionSet::kAvx512, InstructionSet::kAvx2, InstructionSet::kNeon}) {
    if (const CpuTarget target = For(set); target.RunsOnHost()) return target;
  }
  return absl::UnimplementedError("this CPU has neither AVX2 with FMA nor NEON");
}

std::string_view CpuTarget::architecture() const {
  return instructions == InstructionSet::kNeon ? "aarch64" : "x86_64";
}

std::string_view CpuTarget::feature() const {
  if (instructions == InstructionSet::kNeon) return kNeonFeature;
  return instructions == InstructionSet::kAvx512 ? kAvx512Feature : kAvx2Feature;
}

bool CpuTarget::RunsOnHost() const { return HostHasFeature(feature()); }

}  // namespace graphc
