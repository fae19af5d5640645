// Runs the trials of tests/codegen on the stand-in for a GPU, or with GRAPHC_TEST_GPU=1 on a GPU.
#include <cstdlib>

#include "codegen/compiler.h"
#include "runtime/engine.h"
#include "tests/codegen/trial.h"
#include "tests/cuda/fixture.h"

namespace graphc {
bool TrialsAreForCuda() { return true; }

Executable CompileTrial(const Graph& lowered, const TrialSetup& /*setup*/, int64_t memory_budget) {
  return Must(CompileForCuda(lowered, "", {memory_budget}));
}

absl::StatusOr<Tensors> RunExecutable(Executable executable, const Tensors& feeds, int way,
                                      NamedTensors* variables) {
  for (Step& step : executable.steps) {
    if (way == 1) step.calls.clear();
  }
  if (const char* real = std::getenv("GRAPHC_TEST_GPU"); real != nullptr && *real == '1') {
    // Otherwise each trial would make a context.
    static const auto* const keeps_context = new auto(Engine::Open(Target::kCuda, {}));
    if (!keeps_context->ok()) return keeps_context->status();
    return RunOnDouble(std::move(executable), feeds, variables, {});
  }
  static uint32_t seed = 0;
  const PretendGpu gpu({.seed = ++seed});
  return RunOnDouble(std::move(executable), feeds, variables);
}

}  // namespace graphc
