#include "runtime/compile_graph.h"

#include "absl/strings/match.h"
#include "codegen/compiler.h"
#include "codegen/cpu_info.h"
#include "codegen/disk_cache.h"
#include "graph/float_mode.h"
#include "graph/limits.h"
#include "graph/status.h"
#include "passes/bind_dims.h"
#include "passes/guard_sizes.h"
#include "passes/origins.h"
#include "passes/pipeline.h"
#include "passes/precision.h"
#include "passes/prune.h"
#include "runtime/executable_source.h"
#include "runtime/monitor.h"

namespace graphc {
namespace {

// Best first. None stands for CUDA.
using Cpus = std::vector<CpuTarget>;

absl::StatusOr<Cpus> CpusFor(const CompileOptions& options) {
  if (options.target == Target::kCuda) {
    if (options.cpus.empty()) return Cpus();
    return Invalid("levels of CPU cannot be named for the target cuda");
  }
  std::map<int64_t, CpuTarget> by_rank;
  for (const std::string& name : options.cpus.empty() ? Names{"native"} : options.cpus) {
    GRAPHC_ASSIGN_OR_RETURN(CpuTarget cpu, absl::EqualsIgnoreCase(name, "native")
                                               ? CpuTarget::Host()
                                               : CpuTarget::Named(name));
    cpu.winograd = options.winograd && options.optimize;
    by_rank[std::ranges::find(CpuLevels(), cpu.feature()) - CpuLevels().begin()] = cpu;
  }
  Cpus cpus;
  for (const auto& [rank, cpu] : by_rank) cpus.push_back(cpu);
  return cpus;
}

// The part of the graph that computes the fetches, with its dimensions fixed.
absl::StatusOr<Graph> Select(const Graph& graph, const Names& inner_feeds, const Names& fetches,
                             const CompileOptions& options) {
  GRAPHC_RETURN_IF_ERROR(CheckLimits(graph));
  GRAPHC_RETURN_IF_ERROR(Verify(graph));
  GRAPHC_ASSIGN_OR_RETURN(const Graph bound, BindDims(graph, options.dims));
  GRAPHC_RETURN_IF_ERROR(CheckFinished(bound, "compiled ahead of its feeds"));
  // A graph that waited for its dimensions has outputs only now.
  const Names wanted = fetches.empty() ? NamesOf(bound.outputs()) : fetches;
  if (wanted.empty()) return Invalid("the graph has no outputs, and nothing is fetched");
  GRAPHC_ASSIGN_OR_RETURN(Graph pruned, Prune(bound, inner_feeds, wanted));
  if (options.precision == DType::kF32) return pruned;
  return LowerPrecision(pruned, options.precision);
}

absl::StatusOr<Graph> Lower(const Graph& graph, const Names& inner_feeds, const Names& fetches,
                            const CompileOptions& options,
                            const std::function<void(const PassEvent&)>& observer = nullptr) {
  const DefaultFloatMode float_mode;
  GRAPHC_ASSIGN_OR_RETURN(Graph selected, Select(graph, inner_feeds, fetches, options));
  return RunPasses(std::move(selected), {.optimize = options.optimize,
                                         .for_cuda = options.target == Target::kCuda,
                                         .check_nans = options.check_nans,
                                         .chain_layers = options.memory_budget == 0,
                                         .observer = observer});
}

absl::StatusOr<std::vector<Executable>> CompileForEach(const Cpus& cpus, const Graph& graph,
                                                       const Names& inner_feeds,
                                                       const Names& fetches,
                                                       const CompileOptions& options, int threads) {
  GRAPHC_RETURN_IF_ERROR(Compiling::Check());
  const Compiling compiling;
  const DefaultFloatMode float_mode;
  const std::string cache = CacheFolder();
  if (!cache.empty()) GRAPHC_RETURN_IF_ERROR(CacheLimit().status());
  Origins origins;
  std::optional<OriginTracker> tracker(std::in_place, origins);
  GRAPHC_ASSIGN_OR_RETURN(Graph lowered, Lower(graph, inner_feeds, fetches, options));
  GRAPHC_RETURN_IF_ERROR(GuardSizes(lowered));
  tracker.reset();

  std::vector<Executable> codes;
  if (cpus.empty()) {
    GRAPHC_ASSIGN_OR_RETURN(codes.emplace_back(),
                            CompileForCuda(lowered, cache, {options.memory_budget}));
  }
  for (const CpuTarget& cpu : cpus) {
    GRAPHC_ASSIGN_OR_RETURN(codes.emplace_back(),
                            Compile(lowered, cpu, cache, {options.memory_budget, threads}));
  }
  for (Executable& code : codes) {
    for (Step& step : code.steps) step.sources = origins.Of(step.sources);
    for (const int input : graph.inputs()) {
      const std::string& name = graph.node(input).name;
      if (std::ranges::count(code.inputs, name, &Port::name) == 0) {
        code.unused_inputs.push_back(name);
      }
    }
  }
  return codes;
}

// They stay in a .gcx's graph, so that feeding one is still no error after a rebuild.
absl::Status AddUnusedInputs(const Graph& whole, const SymbolValues& dims, Graph& part) {
  for (const int input : whole.inputs()) {
    Node node = whole.node(input);
    if (part.HasNode(node.name)) continue;
    Shape shape = node.types[0].shape;
    for (Dim& dim : shape) dim = dim.Substitute(dims);
    node.attrs.Set("shape", std::move(shape));
    GRAPHC_RETURN_IF_ERROR(part.AddNode(std::move(node)).status());
  }
  return absl::OkStatus();
}

}  // namespace

Names DefaultFetches(const Graph& graph, const CompileOptions& options) {
  return options.fetches.empty() ? NamesOf(graph.outputs()) : options.fetches;
}

absl::StatusOr<Executable> CompileGraph(const Graph& graph, const Names& inner_feeds,
                                        const Names& fetches, const CompileOptions& options,
                                        int threads) {
  GRAPHC_ASSIGN_OR_RETURN(Cpus cpus, CpusFor(options));
  if (!cpus.empty()) {
    const auto best = std::ranges::find_if(cpus, &CpuTarget::RunsOnHost);
    if (best == cpus.end()) {
      return absl::FailedPreconditionError(
          absl::StrCat("this CPU has none of the levels ", absl::StrJoin(options.cpus, ", ")));
    }
    cpus = {*best};
  }
  GRAPHC_ASSIGN_OR_RETURN(std::vector<Executable> codes,
                          CompileForEach(cpus, graph, inner_feeds, fetches, options, threads));
  return std::move(codes[0]);
}

absl::Status CompileToFile(const Graph& graph, const std::string& path,
                           const CompileOptions& options) {
  const DefaultFloatMode float_mode;
  GRAPHC_ASSIGN_OR_RETURN(const Cpus cpus, CpusFor(options));
  const Names fetches = DefaultFetches(graph, options);
  GRAPHC_ASSIGN_OR_RETURN(const std::vector<Executable> codes,
                          CompileForEach(cpus, graph, {}, fetches, options, AvailableCpuCount()));
  GRAPHC_ASSIGN_OR_RETURN(Graph model, Select(graph, {}, fetches, options));
  GRAPHC_RETURN_IF_ERROR(AddUnusedInputs(graph, options.dims, model));
  GRAPHC_ASSIGN_OR_RETURN(const ExecutableSource source, SourceFor(model, options, codes[0]));
  return SaveExecutables(codes, source, path);
}

absl::StatusOr<Executable> LoadOrRebuildExecutable(const std::string& path) {
  absl::StatusOr<Executable> stored = LoadExecutable(path);
  if (stored.ok() ? SuitsHost(*stored) : !absl::IsFailedPrecondition(stored.status())) {
    return stored;
  }
  const absl::StatusOr<KeptModel> model = LoadKeptModel(path);
  if (absl::IsNotFound(model.status())) return stored;
  GRAPHC_RETURN_IF_ERROR(model.status());
  absl::StatusOr<Executable> rebuilt =
      CompileGraph(model->graph, {}, {}, model->options, AvailableCpuCount());
  if (!rebuilt.ok()) return WithContext(rebuilt.status(), absl::StrCat(path, ": compiling again"));
  return rebuilt;
}

absl::StatusOr<Graph> OptimizedGraph(const Graph& graph, const CompileOptions& options) {
  return Lower(graph, {}, DefaultFetches(graph, options), options);
}

absl::StatusOr<Graph> OptimizedGraph(const Graph& graph, const CompileOptions& options,
                                     const std::function<void(const PassEvent&)>& observer) {
  return Lower(graph, {}, DefaultFetches(graph, options), options, observer);
}

}  // namespace graphc
