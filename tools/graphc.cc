#include "codegen/executable_file.h"
#include "graph/file.h"
#include "graph/graph_file.h"
#include "graph/status.h"
#include "importers/model.h"
#include "tools/compile_flags.h"

namespace graphc {
namespace {

constexpr Flag kOutFlag{"-o", "OUT", "The file to write. A failure leaves it as it was."};

absl::StatusOr<std::string> CompileOrConvert(const CommandLine& line) {
  GRAPHC_ASSIGN_OR_RETURN(const CompileOptions options, ReadCompileFlags(line));
  if (!line.Has(kOutFlag)) return UsageError("-o OUT is missing");
  const std::string out = line.Value(kOutFlag);
  // Such a name is a slip, and may well be that of the model itself.
  for (const std::string_view foreign : {".onnx", ".pb", ".npy", ".safetensors"}) {
    if (LowerCaseExtension(out) != foreign) continue;
    return UsageError(absl::StrCat("cannot write ", foreign, "; use .gcx, .graph or .txtpb"));
  }
  if (IsExecutableFile(line.model())) {
    GRAPHC_RETURN_IF_ERROR(LoadExecutablePorts(line.model()).status());
    return Invalid(line.model(), ": it is compiled already, and holds no graph");
  }
  if (HasGraphExtension(out)) {
    GRAPHC_ASSIGN_OR_RETURN(const Graph graph, LoadWithDims(line.model(), options.dims));
    GRAPHC_RETURN_IF_ERROR(SaveGraph(graph, out));
  } else {
    GRAPHC_ASSIGN_OR_RETURN(const Graph graph, LoadModel(line.model()));
    GRAPHC_RETURN_IF_ERROR(CompileToFile(graph, out, options));
  }
  return "";
}

int GraphcMain(int argc, char** argv) {
  return RunTool(
      {.name = "graphc",
       .usage = "MODEL -o OUT [--target cpu|cuda] [--dim NAME=N]... [-O0]",
       .summary =
           "Compiles a model (.graph, .txtpb or .onnx) to an executable (.gcx) for this machine.\n"
           "If OUT ends in .graph or .txtpb, converts the model instead.",
       .flags = {kOutFlag, kTargetFlag, kDimFlag, kNoPassesFlag},
       .run = CompileOrConvert},
      argc, argv);
}

}  // namespace
}  // namespace graphc

int main(int argc, char** argv) { return graphc::GraphcMain(argc, argv); }
