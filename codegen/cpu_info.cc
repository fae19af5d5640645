#include "codegen/cpu_info.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/cgroup.h"

namespace graphc {

#if defined(__x86_64__)

std::string_view HostArchitecture() { return "x86_64"; }

bool HostHasFeature(std::string_view feature) {
  const bool avx2 = __builtin_cpu_supports("x86-64-v3");
  const bool avx512 = __builtin_cpu_supports("x86-64-v4");
  const bool avx512_vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  return (feature == kAvx2Feature && avx2) ||
         (feature == kAvx2VnniFeature && avx2 && __builtin_cpu_supports("avxvnni")) ||
         (feature == kAvx512Feature && avx512) || (feature == kAvx512VnniFeature && avx512_vnni) ||
         (feature == kAvx512Bf16Feature && avx512_vnni && __builtin_cpu_supports("avx512bf16"));
}

#elif defined(__aarch64__)

std::string_view HostArchitecture() { return "aarch64"; }

bool HostHasFeature(std::string_view feature) {
  return feature == kNeonFeature ||
         (feature == kNeonDotFeature && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0);
}

#else
#error "graphc runs on x86-64 and AArch64"
#endif

std::span<const std::string_view> CpuLevels() {
  static constexpr std::string_view kLevels[] = {
      kAvx512Bf16Feature, kAvx512VnniFeature, kAvx512Feature, kAvx2VnniFeature,
      kAvx2Feature,       kNeonDotFeature,    kNeonFeature};
  return kLevels;
}

absl::StatusOr<std::span<const std::string_view>> AllowedCpuLevels() {
  const std::span<const std::string_view> levels = CpuLevels();
  const char* limit = std::getenv("GRAPHC_MAX_CPU");
  if (limit == nullptr || *limit == '\0') return levels;
  const auto is_limit = [&](std::string_view name) { return absl::EqualsIgnoreCase(name, limit); };
  const std::span allowed(std::ranges::find_if(levels, is_limit), levels.end());
  if (std::ranges::any_of(allowed, HostHasFeature)) return allowed;
  return absl::InvalidArgumentError(
      absl::StrCat("GRAPHC_MAX_CPU is '", limit,
                   "', but must be a level for this CPU: ", absl::StrJoin(levels, ", ")));
}

int64_t HostL2CacheBytes() {
  constexpr int64_t kLeast = 256 << 10;  // Also for a system that does not say.
  constexpr int64_t kMost = 2 << 20;     // A larger one is shared between cores.
  return std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), kLeast, kMost);
}

int AvailableCpuCount() {
  cpu_set_t allowed;
  const int64_t cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::max<int64_t>(1, sysconf(_SC_NPROCESSORS_ONLN));
  return static_cast<int>(std::min(cpus, ReadCgroupLimits().cpus.value_or(cpus)));
}

}  // namespace graphc
