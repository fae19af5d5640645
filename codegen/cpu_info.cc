#include "codegen/cpu_info.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

namespace graphc {

#if defined(__x86_64__)

std::string_view HostArchitecture() { return "x86_64"; }

bool HostHasFeature(std::string_view feature) {
  return (feature == kAvx2Feature && __builtin_cpu_supports("x86-64-v3")) ||
         (feature == kAvx512Feature && __builtin_cpu_supports("x86-64-v4"));
}

#elif defined(__aarch64__)

std::string_view HostArchitecture() { return "aarch64"; }

bool HostHasFeature(std::string_view feature) { return feature == kNeonFeature; }

#else
#error "graphc runs on x86-64 and AArch64"
#endif

int64_t HostL2CacheBytes() {
  constexpr int64_t kLeast = 256 << 10;  // Also for a system that does not say.
  constexpr int64_t kMost = 2 << 20;     // A larger one is shared between cores.
  return std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), kLeast, kMost);
}

int AvailableCpuCount() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
}

}  // namespace graphc
