// What this machine's CPU is and has.
#ifndef GRAPHC_CODEGEN_CPU_INFO_H_
#define GRAPHC_CODEGEN_CPU_INFO_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"

namespace graphc {

inline constexpr std::string_view kAvx2Feature = "x86-64-v3";
inline constexpr std::string_view kAvx2VnniFeature = "x86-64-v3-vnni";
inline constexpr std::string_view kAvx512Feature = "x86-64-v4";
inline constexpr std::string_view kAvx512VnniFeature = "x86-64-v4-vnni";
inline constexpr std::string_view kAvx512Bf16Feature = "x86-64-v4-bf16";  // With VNNI.
inline constexpr std::string_view kNeonFeature = "neon";
inline constexpr std::string_view kNeonDotFeature = "neon-dot";

// All of those, best first.
std::span<const std::string_view> CpuLevels();
// Those that the variable GRAPHC_MAX_CPU allows. Fails if it is set and this CPU has none of them.
absl::StatusOr<std::span<const std::string_view>> AllowedCpuLevels();

std::string_view HostArchitecture();  // "x86_64" or "aarch64".
bool HostHasFeature(std::string_view feature);
int64_t HostL2CacheBytes();
// How many CPUs the process may run on.
int AvailableCpuCount();

}  // namespace graphc

#endif  // GRAPHC_CODEGEN_CPU_INFO_H_
