// Gives every value a buffer and every fused node a step.
#include "codegen/compiler.h"

#include "codegen/cpu/emitters.h"
#include "codegen/cpu/kernel_cache.h"
#include "codegen/memory_plan.h"
#include "graph/status.h"
#include "ops/ops.h"
#include "ops/primitives.h"

namespace graphc {
namespace {

using loop::Kernel;
using Space = BufferRef::Space;

// A value as a kernel's operand. A constant gets a buffer only if a kernel reads it unpacked.
struct Storage {
  BufferRef buffer;
  const Tensor* constant = nullptr;
  bool is_view = false;  // Of a constant with another shape, which cannot be packed as it is.
};

bool IsEmpty(const TensorType& type) { return ElementCount(type.shape) == 0; }

void CollectSources(const Graph& body, std::vector<std::string>& sources) {
  for (const Node& node : body.nodes()) {
    if (PrimOf(node) == Prim::kFused) {
      CollectSources(*node.subgraphs[0], sources);
    } else if (PrimOf(node) > Prim::kConstant) {
      sources.push_back(node.name);
    }
  }
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const CpuTarget& target)
      : graph_(graph), target_(target), storage_(graph.node_count()) {}

  absl::StatusOr<Executable> Run(const std::string& cache_folder) && {
    DescribeInterface();
    const std::map<int, int> output_of = OutputsWrittenInPlace();
    for (int index = 0; index < graph_.node_count(); ++index) {
      const Node& node = graph_.node(index);
      if (PrimOf(node) == Prim::kConstant) {
        storage_[index].constant = &node.attrs.GetTensor("value");
      } else if (PrimOf(node) == Prim::kFused) {
        const auto output = output_of.find(index);
        storage_[index].buffer = output == output_of.end()
                                     ? NewArenaBuffer(node.types[0].ByteSize())
                                     : BufferRef{Space::kOutput, output->second};
        GRAPHC_RETURN_IF_ERROR(WithContext(AddStep(node, storage_[index].buffer), node.Describe()));
      } else if (PrimOf(node) != Prim::kInput) {
        storage_[index] = storage_[node.inputs[0].node];
        storage_[index].is_view = true;
      }
    }
    GRAPHC_RETURN_IF_ERROR(CopyOtherOutputs());
    PlanMemory(executable_);
    std::vector<const loop::Function*> functions;
    for (const auto& kernel : kernels_) functions.push_back(&kernel->code);
    GRAPHC_ASSIGN_OR_RETURN(executable_.kernels, CompileKernels(functions, target_, cache_folder));
    return std::move(executable_);
  }

 private:
  void DescribeInterface() {
    executable_.architecture = target_.architecture();
    executable_.cpu_features = {std::string(target_.feature())};
    executable_.requirements = graph_.requirements();
    // A symbol that only an input has may be one that no feed gives away, and no kernel needs.
    std::set<std::string> symbols;
    for (const Node& node : graph_.nodes()) {
      if (!node.op->is_input) CollectSymbols(node, symbols);
    }
    for (const int input : graph_.inputs()) {
      storage_[input].buffer = {Space::kInput, static_cast<int>(executable_.inputs.size())};
      executable_.inputs.push_back({graph_.node(input).name, graph_.type({input})});
    }
    for (const GraphOutput& output : graph_.outputs()) {
      executable_.outputs.push_back({output.name, graph_.type(output.value)});
      CollectSymbols(graph_.producer(output.value), symbols);
    }
    executable_.symbols.assign(symbols.begin(), symbols.end());
  }

  // From the fused node behind an output to the first such output.
  std::map<int, int> OutputsWrittenInPlace() const {
    std::map<int, int> output_of;
    for (int output = 0; output < std::ssize(graph_.outputs()); ++output) {
      int node = graph_.outputs()[output].value.node;
      while (IsView(PrimOf(graph_.node(node)))) node = graph_.node(node).inputs[0].node;
      output_of.try_emplace(node, output);
    }
    return output_of;
  }

  // An output that is an input, a constant or another output needs a copy.
  absl::Status CopyOtherOutputs() {
    for (int index = 0; index < std::ssize(graph_.outputs()); ++index) {
      const GraphOutput& output = graph_.outputs()[index];
      const Storage& source = storage_[output.value.node];
      const BufferRef result = {Space::kOutput, index};
      if (source.constant == nullptr && source.buffer == result) continue;
      GraphBuilder builder;
      const Value copy = Identity(builder.Input("source", graph_.type(output.value)));
      GRAPHC_ASSIGN_OR_RETURN(const Graph body, builder.Build({copy}));
      executable_.steps.push_back({output.name, "Copy"});
      GRAPHC_RETURN_IF_ERROR(AddLaunches(body, {&source, 1}, result));
    }
    return absl::OkStatus();
  }

  BufferRef NewArenaBuffer(const Dim& bytes) {
    executable_.arena.push_back({bytes});
    return {Space::kArena, static_cast<int>(executable_.arena.size()) - 1};
  }

  BufferRef WeightBuffer(const Tensor& tensor) {
    const auto [entry, is_new] =
        weight_index_.try_emplace({tensor.data(), tensor.byte_size()}, executable_.weights.size());
    if (is_new) executable_.weights.push_back(tensor);
    return {Space::kWeight, entry->second};
  }

  absl::Status AddStep(const Node& fused, BufferRef result) {
    const Graph& body = *fused.subgraphs[0];
    Step& step = executable_.steps.emplace_back(fused.name, fused.attrs.GetString("label"));
    CollectSources(body, step.sources);
    std::vector<Storage> operands;
    for (const ValueId input : fused.inputs) operands.push_back(storage_[input.node]);
    const bool is_chain = PrimOf(body.producer(body.outputs()[0].value)) == Prim::kFused;
    return is_chain ? AddChain(body, operands, result) : AddLaunches(body, operands, result);
  }

  // The layers of a FusedMLP are ordinary kernels with one tile height, so that the executor can
  // take a block of rows through them all.
  absl::Status AddChain(const Graph& chain, std::span<const Storage> operands, BufferRef result) {
    Step& step = executable_.steps.back();
    std::vector<Storage> storage(chain.node_count());
    for (size_t i = 0; i < operands.size(); ++i) storage[chain.inputs()[i]] = operands[i];
    int tile_rows = 0;
    for (int index = 0; index < chain.node_count(); ++index) {
      const Node& layer = chain.node(index);
      if (layer.op->is_input) continue;
      std::vector<Storage> inputs;
      for (const ValueId input : layer.inputs) inputs.push_back(storage[input.node]);
      const bool is_last = index == chain.outputs()[0].value.node;
      storage[index].buffer = is_last ? result : NewArenaBuffer(0);
      GRAPHC_RETURN_IF_ERROR(
          AddLaunches(*layer.subgraphs[0], inputs, storage[index].buffer, &tile_rows));
      if (is_last) break;
      const TensorType& type = layer.types[0];
      step.handover_row_bytes.push_back(type.shape.back().constant() * ByteWidth(type.dtype) *
                                        tile_rows);
      executable_.arena[storage[index].buffer.index].bytes =
          step.launches.back().rows * step.handover_row_bytes.back();
    }
    const int64_t widest = std::max<int64_t>(std::ranges::max(step.handover_row_bytes), 1);
    // Below this, reading all weights again for each block costs more than the cache saves.
    constexpr int64_t kLeastBlockRows = 64;
    step.block_rows =
        std::max(target_.l2_cache_bytes / 2 / widest, kLeastBlockRows / tile_rows + 1);
    return absl::OkStatus();
  }

  absl::Status AddLaunches(const Graph& body, std::span<const Storage> operands, BufferRef result,
                           int* chain_tile_rows = nullptr) {
    std::vector<const Tensor*> constants;
    for (const Storage& operand : operands)
      constants.push_back(operand.is_view ? nullptr : operand.constant);
    const loop::EmitContext context{body, constants, executable_.symbols, target_, packer_};
    const auto add = [&](std::unique_ptr<Kernel> kernel) {
      return AddLaunch(std::move(kernel), operands, result);
    };
    const Node& root = body.node(context.root());
    if (IsEmpty(root.types[0]) && chain_tile_rows == nullptr) return absl::OkStatus();
    if (std::ranges::any_of(body.nodes(), IsContraction, PrimOf)) {
      int tile_rows = 0;
      GRAPHC_ASSIGN_OR_RETURN(
          std::unique_ptr<Kernel> kernel,
          EmitContractionKernel(context, chain_tile_rows ? *chain_tile_rows : tile_rows));
      return add(std::move(kernel));
    }
    loop::Index origin(root.types[0].rank());
    switch (PrimOf(root)) {
      case Prim::kConcat:
        for (const ValueId part : root.inputs) {
          if (!IsEmpty(body.type(part)))
            GRAPHC_RETURN_IF_ERROR(add(EmitLoopKernel(context, part.node, origin)));
          const int64_t axis = root.attrs.GetInt("axis");
          origin[axis] += body.type(part).shape[axis];
        }
        return absl::OkStatus();
      case Prim::kScatter:
        GRAPHC_RETURN_IF_ERROR(add(EmitLoopKernel(context, root.inputs[0].node, origin)));
        return add(EmitScatterKernel(context));
      case Prim::kCumReduce:
        return add(EmitCumReduceKernel(context));
      case Prim::kArgSort:
        return add(EmitArgSortKernel(context));
      default:
        return add(EmitLoopKernel(context, context.root(), origin));
    }
  }

  absl::Status AddLaunch(std::unique_ptr<Kernel> kernel, std::span<const Storage> operands,
                         BufferRef result) {
    if (kernel->indexer.overflowed()) return Unsupported("its index arithmetic is too involved");
    if (kernel->scattered) return absl::InternalError("a kernel would store across its lanes");
    Launch& launch = executable_.steps.back().launches.emplace_back(kernel->launch);
    launch.buffers = {result};
    for (const loop::KernelOperand& operand : kernel->operands) {
      const Storage made = {.constant = &operand.constant};
      const Storage& source = operand.input < 0 ? made : operands[operand.input];
      launch.buffers.push_back(source.constant ? WeightBuffer(*source.constant) : source.buffer);
    }
    const auto [entry, is_new] =
        kernel_index_.try_emplace(kernel->code.Fingerprint(), kernels_.size());
    if (is_new) kernels_.push_back(std::move(kernel));
    launch.kernel = entry->second;
    return absl::OkStatus();
  }

  const Graph& graph_;
  const CpuTarget& target_;
  Executable executable_;
  std::vector<Storage> storage_;
  WeightPacker packer_;
  std::map<std::pair<const std::byte*, size_t>, int> weight_index_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::unordered_map<std::string, int> kernel_index_;
};

}  // namespace

absl::StatusOr<Executable> Compile(const Graph& graph, const CpuTarget& target,
                                   const std::string& cache_folder) {
  return Scheduler(graph, target).Run(cache_folder);
}

}  // namespace graphc
