#include "tools/compile_flags.h"

#include "absl/strings/numbers.h"
#include "graph/status.h"
#include "importers/model.h"
#include "passes/bind_dims.h"

namespace graphc {

absl::StatusOr<CompileOptions> ReadCompileFlags(const CommandLine& line) {
  const std::string target = line.Value(kTargetFlag, "cpu");
  if (target != "cpu" && target != "cuda") {
    return UsageError(absl::StrCat("--target is cpu or cuda, not '", target, "'"));
  }
  CompileOptions options{.target = target == "cpu" ? Target::kCpu : Target::kCuda,
                         .optimize = !line.Has(kNoPassesFlag)};
  for (const std::string& text : line.Values(kDimFlag)) {
    const size_t equals = text.rfind('=');
    int64_t size = 0;
    if (equals == 0 || equals == text.npos || !absl::SimpleAtoi(text.substr(equals + 1), &size) ||
        size < 0) {
      return UsageError(absl::StrCat("--dim takes NAME=N, with N from 0 up, not '", text, "'"));
    }
    const std::string name = text.substr(0, equals);
    if (!options.dims.emplace(name, size).second) {
      return UsageError(absl::StrCat("--dim ", name, " is given twice"));
    }
  }
  return options;
}

absl::Status RefuseCompileFlags(const CommandLine& line) {
  for (const Flag& flag : {kDimFlag, kNoPassesFlag}) {
    if (!line.Has(flag)) continue;
    return UsageError(
        absl::StrCat(flag.name, " cannot change '", line.model(), "', which is compiled already"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> LoadWithDims(const std::string& path, const SymbolValues& dims) {
  GRAPHC_ASSIGN_OR_RETURN(Graph graph, LoadModel(path));
  if (dims.empty()) return graph;
  return BindDims(graph, dims);
}

}  // namespace graphc
