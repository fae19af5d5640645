#include "codegen/memory_plan.h"

#include "runtime/run_plan.h"
#include "tests/codegen/trial.h"

namespace graphc {
namespace {

struct Lifetime {
  Dim bytes;
  int first_step;
  int last_step;
};

// Each buffer gets a launch in its first and its last step, whose `kernel` is the buffer's number.
Executable PlannedExecutable(const std::vector<Lifetime>& buffers) {
  Executable executable{.symbols = {"m", "n"},
                        .inputs = {{"x", {DType::kU8, {Dim::Symbol("m"), Dim::Symbol("n")}}}}};
  for (int i = 0; i < std::ssize(buffers); ++i) {
    executable.arena.push_back({buffers[i].bytes});
    executable.steps.resize(std::max<size_t>(executable.steps.size(), buffers[i].last_step + 1));
    for (const int step : {buffers[i].first_step, buffers[i].last_step}) {
      executable.steps[step].launches.push_back({i, {{BufferRef::Space::kArena, i}}});
    }
  }
  PlanMemory(executable);
  return executable;
}

RunPlan PlanAt(const Executable& executable, int64_t m, int64_t n) {
  const Tensor feed = Must(Tensor::Allocate(DType::kU8, {m, n}));
  const std::vector<const Tensor*> feeds = {&feed};
  return Must(PlanRun(executable, feeds, /*threads=*/1));
}

// Empty if there is none.
std::string FindClash(const std::vector<Lifetime>& buffers, const Executable& executable, int64_t m,
                      int64_t n) {
  const RunPlan plan = PlanAt(executable, m, n);
  Ints begins(buffers.size());
  Ints ends(buffers.size());
  for (const Step& step : executable.steps) {
    for (const Launch& launch : step.launches) {
      const int i = launch.kernel;
      begins[i] = plan.buffer_offsets[launch.buffers[0].index];
      ends[i] = begins[i] + buffers[i].bytes.Evaluate({{"m", m}, {"n", n}}).value();
    }
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (begins[i] % kBufferAlignment != 0 || ends[i] > plan.scratch_offset)
      return "a misplaced buffer";
    for (size_t j = 0; j < i; ++j) {
      const bool together = buffers[i].first_step <= buffers[j].last_step &&
                            buffers[j].first_step <= buffers[i].last_step;
      if (together && std::max(begins[i], begins[j]) < std::min(ends[i], ends[j]))
        return "an overlap";
    }
  }
  return "";
}

TEST_CASE("Live buffers never overlap, whatever the symbols are") {
  const Dim m = Dim::Symbol("m");
  const Dim n = Dim::Symbol("n");
  for (int seed = 0; seed < 50; ++seed) {
    Trial t(seed);
    std::vector<Lifetime> buffers(t.Between(1, 30));
    for (Lifetime& buffer : buffers) {
      buffer.bytes = t.Pick<Dim>({1, m, n, m * n, n * n}) * t.Between(0, 300);
      buffer.first_step = static_cast<int>(t.Between(0, 15));
      buffer.last_step = buffer.first_step + t.Pick({0, 1, 1, 2, 9});
    }
    const Executable executable = PlannedExecutable(buffers);
    for (const auto& [rows, columns] : {std::pair{0, 0}, {1, 1}, {64, 64}, {1000, 1}, {3, 700}}) {
      const std::string clash = FindClash(buffers, executable, rows, columns);
      CAPTURE(seed, rows, columns, clash);
      CHECK(clash.empty());
    }
  }
}

TEST_CASE("A chain of any length needs two buffers") {
  std::vector<Lifetime> chain(20);
  for (int i = 0; i < std::ssize(chain); ++i) chain[i] = {Dim::Symbol("n") * 64, i, i + 1};
  const Executable executable = PlannedExecutable(chain);
  for (const int64_t n : {1, 7, 5000}) CHECK(PlanAt(executable, 1, n).arena_bytes == 2 * n * 64);
}

}  // namespace
}  // namespace graphc
