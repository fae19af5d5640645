#include "graph/weights_file.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "graph/file.h"
#include "graph/status.h"
#include "xxhash.h"

namespace graphc::internal {
namespace {

constexpr std::string_view kWeightsExtension = ".safetensors";
constexpr size_t kHashDigits = 16;

std::string WeightsPrefix(const std::string& graph_path) {
  return graph_path.substr(FolderOf(graph_path).size()) + ".";
}

}  // namespace

std::string WeightsFileName(const std::string& graph_path, const NamedTensors& weights) {
  std::string summary;
  for (const auto& [name, tensor] : weights) {
    absl::StrAppend(&summary, name, "\n", tensor.type(),
                    XXH3_64bits(tensor.data(), tensor.byte_size()), "\n");
  }
  const uint64_t hash = XXH3_64bits(summary.data(), summary.size());
  return absl::StrCat(WeightsPrefix(graph_path), absl::Hex(hash, absl::kZeroPad16),
                      kWeightsExtension);
}

bool IsOwnWeightsFile(const std::string& graph_path, std::string_view name) {
  return absl::ConsumePrefix(&name, WeightsPrefix(graph_path)) &&
         absl::ConsumeSuffix(&name, kWeightsExtension) && name.size() == kHashDigits &&
         std::ranges::all_of(name, absl::ascii_isxdigit);
}

absl::StatusOr<NamedTensors> LoadWeightsFile(const std::string& graph_path, std::string_view name) {
  namespace fs = std::filesystem;
  absl::Status outside =
      Invalid("the weights file '", name, "' must be a plain file in the graph's own folder");
  if (name.find('/') != name.npos || name.find('\0') != name.npos) return outside;

  // A graph that is a symbolic link has two folders. Download caches link both of its files.
  GRAPHC_ASSIGN_OR_RETURN(const std::string target, FollowLinks(graph_path));
  std::error_code error;
  const std::array folders = {fs::canonical(FolderOf(target) + ".", error),
                              fs::canonical(FolderOf(graph_path) + ".", error)};
  for (const fs::path& folder : folders) {
    const fs::path file = fs::canonical(folder / name, error);
    if (error) continue;
    if (std::ranges::count(folders, file.parent_path()) == 0 || !fs::is_regular_file(file, error)) {
      return outside;
    }
    return LoadSafetensors(file);
  }
  return absl::NotFoundError(
      absl::StrCat("its weights file '", name, "' should lie beside it: ", error.message()));
}

}  // namespace graphc::internal
