#include "codegen/cpu/target.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/cpu_info.h"
#include "graph/status.h"

namespace graphc {
namespace {

struct Level {
  std::string_view name;
  InstructionSet instructions;
  ByteDot byte_dot = ByteDot::kNone;
  bool bf16_dot = false;
};

constexpr Level kLevels[] = {
    {kAvx512Bf16Feature, InstructionSet::kAvx512, ByteDot::kUnsigned, true},
    {kAvx512VnniFeature, InstructionSet::kAvx512, ByteDot::kUnsigned},
    {kAvx512Feature, InstructionSet::kAvx512},
    {kAvx2VnniFeature, InstructionSet::kAvx2, ByteDot::kUnsigned},
    {kAvx2Feature, InstructionSet::kAvx2},
    {kNeonDotFeature, InstructionSet::kNeon, ByteDot::kSigned},
    {kNeonFeature, InstructionSet::kNeon},
};

}  // namespace

CpuTarget CpuTarget::For(InstructionSet instructions) {
  CpuTarget target{.instructions = instructions, .l2_cache_bytes = HostL2CacheBytes()};
  if (instructions != InstructionSet::kAvx2) {
    target.vector_bytes = instructions == InstructionSet::kAvx512 ? 64 : 16;
    target.vector_registers = 32;
  }
  return target;
}

absl::StatusOr<CpuTarget> CpuTarget::Named(std::string_view level) {
  for (const Level& known : kLevels) {
    if (!absl::EqualsIgnoreCase(level, known.name)) continue;
    CpuTarget target = For(known.instructions);
    target.byte_dot = known.byte_dot;
    target.bf16_dot = known.bf16_dot;
    return target;
  }
  return absl::InvalidArgumentError(absl::StrCat("'", level, "' is no CPU level; the levels are ",
                                                 absl::StrJoin(CpuLevels(), ", ")));
}

absl::StatusOr<CpuTarget> CpuTarget::Host() {
  GRAPHC_ASSIGN_OR_RETURN(const auto allowed, AllowedCpuLevels());
  const auto best = std::ranges::find_if(allowed, HostHasFeature);
  if (best != allowed.end()) return Named(*best);
  return absl::UnimplementedError("this CPU has neither AVX2 with FMA nor NEON");
}

std::string_view CpuTarget::architecture() const {
  return instructions == InstructionSet::kNeon ? "aarch64" : "x86_64";
}

std::string_view CpuTarget::feature() const {
  return std::ranges::find_if(
             kLevels,
             [&](const Level& level) {
               return level.instructions == instructions &&
                      (level.byte_dot == ByteDot::kNone || level.byte_dot == byte_dot) &&
                      (!level.bf16_dot || bf16_dot);
             })
      ->name;
}

bool CpuTarget::RunsOnHost() const { return HostHasFeature(feature()); }

}  // namespace graphc
