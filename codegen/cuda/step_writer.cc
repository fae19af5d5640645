#include "codegen/cuda/step_writer.h"

#include "codegen/cuda/emitters.h"
#include "codegen/cuda/launch_abi.h"
#include "codegen/cuda/library_calls.h"
#include "codegen/cuda/ptx.h"
#include "codegen/cuda/streams.h"
#include "codegen/memory_plan.h"
#include "graph/status.h"

namespace graphc {
namespace {

class CudaStepWriter final : public StepWriter {
 public:
  CudaStepWriter() {
    executable().architecture = kCudaArchitecture;
    executable().cpu_features = {std::string(kCudaFeature)};
  }

  void Plan() override {
    AddAttentionCalls();
    PlanMemory(executable(), AssignStreams(executable().steps));
  }

 private:
  // The steps that write and read a buffer of the arena.
  struct Traffic {
    std::set<int> writers;
    std::set<int> readers;
  };

  KernelCompiler Compiler() const override { return PtxCompiler(symbol_count_); }

  absl::Status AddKernels(const BoundBody& bound, std::vector<Launch>& launches) {
    symbol_count_ = static_cast<int>(executable().symbols.size());
    const loop::gpu::Context context = {bound.body, executable().symbols,
                                        Overwritten(bound.body, bound.operands, bound.result),
                                        bound.result.space == BufferRef::Space::kVariable};
    return AddLaunches(EmitKernels(context), bound.operands, bound.result, "", launches);
  }

  absl::Status Describe(const Graph& body, std::span<const Storage> operands, BufferRef result,
                        Step& step) override {
    if (PrimOf(body.producer(body.outputs()[0].value)) == Prim::kFused) {
      return absl::InternalError("the graph was not prepared for CUDA");
    }
    BoundBody bound = {body, {operands.begin(), operands.end()}, result};
    GRAPHC_RETURN_IF_ERROR(AddKernels(bound, step.launches));
    if (step.launches.empty()) return absl::OkStatus();
    const auto launch = [&](const BoundBody& part, std::vector<Launch>& launches) {
      return AddKernels(part, launches);
    };
    GRAPHC_ASSIGN_OR_RETURN(step.calls, DescribeLibraryCalls(bound, *this, launch));
    bodies_[static_cast<int>(executable().steps.size())] = std::move(bound);
    return absl::OkStatus();
  }

  // The step that makes an operand of step `user` for it alone, of those that `suits` takes.
  std::optional<int> PrivateSource(int user, absl::FunctionRef<bool(const Graph&)> suits) {
    for (const Storage& operand : bodies_.at(user).operands) {
      if (operand.constant != nullptr || operand.buffer.space != BufferRef::Space::kArena) continue;
      const Traffic& traffic = traffic_[operand.buffer.index];
      if (traffic.writers.size() != 1 || !bodies_.contains(*traffic.writers.begin())) continue;
      const int source = *traffic.writers.begin();
      const bool is_private = std::ranges::all_of(
          traffic.readers, [&](int reader) { return reader == source || reader == user; });
      if (is_private && suits(bodies_.at(source).body)) return source;
    }
    return std::nullopt;
  }

  // Whether the call, made at step `last`, still finds what the steps would have read: the values
  // at `mix`, and all else at `first`.
  bool CanWait(const LibraryCall& call, int first, int mix, int last) {
    bool unchanged = call.result.buffer.space != BufferRef::Space::kVariable;
    for (int index = first; index <= last; ++index) {
      const Step& step = executable().steps[index];
      unchanged = unchanged && !step.launches.empty();
      ForEachBuffer(step, [&](BufferRef buffer, bool is_written) {
        const bool is_read = buffer == call.operands[0].buffer ||
                             buffer == call.operands[1].buffer ||
                             (call.bias && buffer == call.bias->buffer) ||
                             (index >= mix && buffer == call.operands[2].buffer);
        unchanged = unchanged && !(is_written && is_read);
      });
    }
    return unchanged;
  }

  // Gives the step that makes the call: `mix`, or a transpose that alone reads its result.
  int TakeInTranspose(LibraryCall& call, int scores, int mix) {
    if (call.result.buffer.space != BufferRef::Space::kArena) return mix;
    const auto& [writers, readers] = traffic_[call.result.buffer.index];
    if (writers.size() != 1 || readers.empty()) return mix;
    const int last = *readers.rbegin();
    LibraryCall turned = call;
    if (last <= mix || readers.size() - readers.count(mix) != 1 || !bodies_.contains(last) ||
        !WriteThroughTranspose(bodies_.at(last), turned) || !CanWait(turned, scores, mix, last)) {
      return mix;
    }
    turned.replaces.push_back(mix);
    call = std::move(turned);
    return last;
  }

  void AddAttentionCalls() {
    std::vector<Step>& steps = executable().steps;
    for (int index = 0; index < std::ssize(steps); ++index) {
      ForEachBuffer(steps[index], [&](BufferRef buffer, bool is_written) {
        if (buffer.space != BufferRef::Space::kArena) return;
        (is_written ? traffic_[buffer.index].writers : traffic_[buffer.index].readers)
            .insert(index);
      });
    }
    for (const auto& [mix, bound] : bodies_) {
      const std::optional<int> softmax =
          steps[mix].calls.empty() ? std::nullopt : PrivateSource(mix, IsSoftmax);
      const std::optional<int> scores =
          softmax ? PrivateSource(*softmax, [](const Graph&) { return true; }) : std::nullopt;
      if (!scores) continue;
      std::optional<LibraryCall> call =
          DescribeAttention(bodies_.at(*scores), bodies_.at(*softmax), bound, *this);
      if (!call || !CanWait(*call, *scores, mix, mix)) continue;
      call->replaces = {*scores, *softmax};
      const int last = TakeInTranspose(*call, *scores, mix);
      steps[last].calls.insert(steps[last].calls.begin(), *std::move(call));
    }
  }

  int symbol_count_ = 0;
  std::map<int, BoundBody> bodies_;  // By step.
  std::map<int, Traffic> traffic_;
};

}  // namespace

std::unique_ptr<StepWriter> MakeCudaStepWriter() { return std::make_unique<CudaStepWriter>(); }

}  // namespace graphc
