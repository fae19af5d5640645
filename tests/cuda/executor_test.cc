// The real CUDA executor on the stand-in driver: runs that succeed.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <future>
#include <numeric>

#include "absl/strings/str_join.h"
#include "codegen/executable_file.h"
#include "ops/control_flow.h"
#include "ops/gradients.h"
#include "ops/ops.h"
#include "ops/optimizers.h"
#include "runtime/cuda/device.h"
#include "tests/cuda/networks.h"

namespace graphc {
namespace {

using Tensors = std::vector<Tensor>;

std::string CudaFileOf(const Graph& graph) {
  std::string path = TempPath("model.gcx");
  Must(CompileToFile(graph, path, {.target = Target::kCuda}));
  return path;
}

void CheckBranchingRun(const Session& session, const Graph& graph, int64_t rows, uint32_t seed,
                       CallSite site = CallSite::current()) {
  const Tensor x = BranchingFeed(rows, seed);
  CheckAgainstReference(graph, {x}, Must(session.Run({{"x", x}}), site), site);
}

TEST_CASE("Branches run on several streams, and are right in any order") {
  const Graph graph = BranchingNetwork(5);
  const std::string file = CudaFileOf(graph);
  for (uint32_t seed = 0; seed < 24; ++seed) {
    const PretendGpu gpu({.seed = seed, .compute_capability = seed % 2 == 0 ? 80 : 90});
    SessionOptions options = DoubleOptions();
    options.cuda.graph_replay = seed % 3 != 0;
    const Session session = Must(Session::Load(file, options));
    for (uint32_t run = 0; run < 4; ++run) CheckBranchingRun(session, graph, 5, seed + run);
    CHECK((doubles::CallCount("cuGraphLaunch") > 0) == options.cuda.graph_replay);
  }

  // Loading takes streams too, so they are counted by comparison.
  const auto streams_used = [&](bool multiple_streams) {
    const PretendGpu gpu;
    SessionOptions options = DoubleOptions();
    options.cuda.multiple_streams = multiple_streams;
    CheckBranchingRun(Must(Session::Load(file, options)), graph, 5, 0);
    return doubles::UsedStreamCount();
  };
  CHECK(streams_used(true) >= streams_used(false) + 2);
}

TEST_CASE("Without any one of its event waits, a network has a race") {
  const Executable whole = Must(LoadExecutable(CudaFileOf(BranchingNetwork(5))));
  int removed = 0;
  for (size_t step = 0; step < whole.steps.size(); ++step) {
    for (size_t wait = 0; wait < whole.steps[step].waits.size(); ++wait, ++removed) {
      Executable broken = whole;
      std::erase(broken.steps[step].waits, whole.steps[step].waits[wait]);
      const PretendGpu gpu({.seed = static_cast<uint32_t>(removed)});
      Must(RunOnDouble(std::move(broken), {BranchingFeed(5, 0)}));
      const std::string faults = absl::StrJoin(doubles::TakeFaults(), "\n");
      CAPTURE(step, whole.steps[step].waits[wait], faults);
      CHECK(faults.find("race: nothing orders") != std::string::npos);
    }
  }
  CHECK(removed >= 4);
}

TEST_CASE("A CUDA Graph replays while the shapes stay, and is dropped when they change") {
  const PretendGpu gpu;
  const Graph graph = BranchingNetwork(Dim::Symbol("rows"));
  const Session session = Must(Session::Create(graph, DoubleOptions()));
  uint32_t seed = 0;
  for (const int64_t rows : {3, 40, 3, 1}) {
    CAPTURE(rows);
    for (int run = 0; run < 3; ++run) CheckBranchingRun(session, graph, rows, ++seed);
    const auto others = [] {
      return doubles::CallCount("cuLaunchKernel") + doubles::CallCount("cuMemAlloc") +
             doubles::CallCount("cuMemAllocHost") + doubles::CallCount("cuStreamBeginCapture");
    };
    const int64_t others_before = others();
    const int64_t replays_before = doubles::CallCount("cuGraphLaunch");
    CheckBranchingRun(session, graph, rows, ++seed);
    CHECK(doubles::CallCount("cuGraphLaunch") == replays_before + 1);
    CHECK(others() == others_before);
  }
  for (const int64_t rows : {2, 0, 70, 2, 0, 0, 0, 9}) {
    CheckBranchingRun(session, graph, rows, ++seed);
  }
}

TEST_CASE("An output may be a feed or a constant, and its staging grows") {
  const PretendGpu gpu;
  GraphBuilder b;
  const Value x = b.Input("x", {DType::kI64, {Dim::Symbol("n")}});
  const Value y = b.Input("y", {DType::kI64, {3}});
  const Graph graph = Must(b.Build({x, Neg(y), y, b.Scalar(DType::kF32, 2)}));
  const Session session = Must(Session::Create(graph, DoubleOptions()));
  std::mt19937 rng(0);
  for (const int64_t n : {5, 3001}) {
    const Tensors feeds = {RandomTensor(DType::kI64, {n}, rng),
                           RandomTensor(DType::kI64, {3}, rng)};
    CheckAgainstReference(graph, feeds, Must(session.Run({{"x", feeds[0]}, {"y", feeds[1]}})));
  }
}

TEST_CASE("Branches, loops and a loop's gradient run on the device") {
  GraphBuilder b;
  const Value x = b.Input("x", F32({Dim::Symbol("rows"), 8}));
  const Value count = b.Input("count", {DType::kI64, {}});
  const Values looped = While(
      {x, Cos(x)}, [&](Value i, const Values&) { return Less(i, count); },
      [&](Value, const Values& c) {
        return Values{Tanh(CumReduce(c[0], Combiner::kSum, 1)), Softmax(c[1] * x) + c[0]};
      });
  const Values picked = If(
      Greater(count, b.Scalar(DType::kI64, 1)), [&] { return Values{Softmax(looped[0])}; },
      [&] { return Values{looped[1] * 3}; });
  const ScanValues scanned =
      Scan({ReduceSum(x, {0})}, {picked[0]}, [](const Values& c, const Values& slices) {
        return ScanValues{{c[0] * 0.5 + slices[0]}, {ReduceMax(c[0], {0})}};
      });
  const Value gradient = Must(Gradients(ReduceSum(looped[0] * looped[1], {0, 1}), {x}))[0];
  const Graph graph = Must(b.Build({picked[0], scanned.carries[0], scanned.outputs[0], gradient}));
  const std::string file = CudaFileOf(graph);
  for (uint32_t seed = 0; seed < 3; ++seed) {
    const PretendGpu gpu({.seed = seed});
    const Session session = Must(Session::Load(file, DoubleOptions()));
    for (const auto [rows, trips] : {std::pair{3, 2}, {3, 0}, {3, 5}, {3, 1}, {6, 3}}) {
      CAPTURE(rows, trips);
      const Tensors feeds = {BranchingFeed(rows, seed), IntTensor(DType::kI64, {}, {trips})};
      CheckAgainstReference(graph, feeds,
                            Must(session.Run({{"x", feeds[0]}, {"count", feeds[1]}})));
    }
  }
}

TEST_CASE("Training keeps its variables on the device, and resumes from a checkpoint") {
  // The loss is |w x - 1|^2 / 2 with x = diag(1, 2), so a step of 0.1 takes the errors of the two
  // weights, from 1 and 1/2, to 0.9 and 0.6 times what they were.
  GraphBuilder b;
  const Value w = b.Variable("w", F32({1, 2}), 0);
  const Value loss = ReduceSum(Square(MatMul(w, b.Input("x", F32({2, 2}))) - 1), {0, 1}) * 0.5;
  const Graph graph =
      Must(b.Build({b.Name(loss, "loss"), Optimizer(b, Sgd{}, 0.1).Minimize(loss)}));
  const Feeds feeds = {{"x", F32Tensor({2, 2}, {1, 0, 0, 2})}};
  const auto check_steps = [&](const Session& session, int first, int last) {
    for (int step = first; step < last; ++step) {
      CheckClose(Must(session.Run(feeds))[0],
                 F32Tensor({}, {(std::pow(0.81, step) + std::pow(0.36, step)) / 2}));
    }
    CheckClose(Must(session.Variables()).at("w"),
               F32Tensor({1, 2}, {1 - std::pow(0.9, last), (1 - std::pow(0.6, last)) / 2}));
  };

  const PretendGpu gpu;
  const std::string checkpoint = TempPath("state.safetensors");
  Session session = Must(Session::Create(graph, DoubleOptions()));
  check_steps(session, 0, 4);
  CHECK(doubles::CallCount("cuGraphLaunch") > 0);
  Must(session.SaveCheckpoint(checkpoint));
  check_steps(session, 4, 6);
  Must(session.RestoreCheckpoint(checkpoint));
  check_steps(session, 4, 5);
  Must(session.SetVariables({{"w", F32Tensor({1, 2}, {0, 0})}}));
  // Other fetches are another executable, with the same variables.
  CheckClose(Must(session.Run(feeds, {"loss"}))[0], F32Tensor({}, {1}));
  check_steps(session, 0, 2);

  Session loaded = Must(Session::Load(CudaFileOf(graph), DoubleOptions()));
  Session on_cpu = Must(Session::Create(graph, {.threads = 1}));
  for (Session* resumed : {&loaded, &on_cpu}) {
    Must(resumed->RestoreCheckpoint(checkpoint));
    check_steps(*resumed, 4, 6);
  }
}

TEST_CASE("Device tensors are used where they are, wherever that is") {
  const PretendGpu gpu({.device_count = 2});
  SessionOptions options = DoubleOptions();
  options.cuda.device = 1;
  const Graph graph = BranchingNetwork(5);
  const Callable callable = Must(Must(Session::Create(graph, options)).Prepare({"x"}));
  std::vector<DeviceTensor> outputs;
  const auto check_run = [&](DeviceTensor& x, uint32_t seed) {
    Must(x.CopyFrom(BranchingFeed(5, seed)));
    Must(callable.RunOnDevice({&x, 1}, outputs));
    CheckAgainstReference(graph, {BranchingFeed(5, seed)},
                          {Must(outputs[0].ToHost()), Must(outputs[1].ToHost())});
  };
  for (uint32_t round = 0; round < 3; ++round) {
    // The last round's feed is freed, so a replay that still used it would be a fault.
    DeviceTensor x = Must(DeviceTensor::Allocate(DType::kF32, {5, 8}, options.cuda));
    for (uint32_t run = 0; run < 4; ++run) check_run(x, 10 * round + run);
    const DeviceTensor kept = outputs[0];
    const Tensor kept_values = Must(kept.ToHost());
    check_run(x, 99);
    CheckClose(Must(kept.ToHost()), kept_values, 0);

    const DeviceTensor mine = Must(DeviceTensor::Allocate(DType::kF32, {8}, options.cuda));
    outputs[1] = Must(DeviceTensor::Wrap(DType::kF32, {8}, mine.data(), options.cuda));
    check_run(x, 100);
    CHECK(outputs[1].data() == mine.data());
    outputs.clear();
  }
  CHECK(doubles::CallCount("cuGraphLaunch") > 0);

  const DeviceTensor elsewhere =
      Must(DeviceTensor::FromHost(BranchingFeed(5, 0), DoubleOptions().cuda));
  CheckFails(callable.RunOnDevice({&elsewhere, 1}, outputs), {"device 0"});
}

TEST_CASE("A run follows the work that is on the caller's stream") {
  const bool legacy = GENERATE(false, true);
  const PretendGpu gpu;
  const CudaOptions options = DoubleOptions().cuda;
  const Graph graph = BranchingNetwork(5);
  const Callable callable = Must(Must(Session::Create(graph, DoubleOptions())).Prepare({"x"}));
  const DeviceTensor x = Must(DeviceTensor::Allocate(DType::kF32, {5, 8}, options));
  const std::shared_ptr<const Device> device = Must(Device::Open(options));
  std::vector<DeviceTensor> outputs;
  Must(device->Use([&] {
    const OwnedStream stream = legacy ? nullptr : Must(device->NewStream());
    for (uint32_t seed = 0; seed < 4; ++seed) {
      const Tensor host = BranchingFeed(5, seed);
      CHECK(device->driver().MemcpyHtoDAsync(AsDevicePointer(x.data()), host.data(),
                                             host.byte_size(), stream.get()) == CUDA_SUCCESS);
      Must(callable.RunOnDevice({&x, 1}, outputs, {stream.get()}));
      CheckAgainstReference(graph, {host}, {Must(outputs[0].ToHost()), Must(outputs[1].ToHost())});
    }
    return absl::OkStatus();
  }));
}

TEST_CASE("Threads share one CUDA session") {
  constexpr int kThreads = 4;
  constexpr int kRuns = 12;
  const auto rows_of = [](int thread, int run) { return 1 + thread + run / 4; };
  const PretendGpu gpu;
  const Graph graph = BranchingNetwork(Dim::Symbol("rows"));
  const Session network = Must(Session::Create(graph, DoubleOptions()));
  const Session accumulator = Must(Session::Create(Accumulator(false), DoubleOptions()));
  const Feeds first_row = AccumulatorFeeds(0);
  std::vector<Tensors> feeds(kThreads);
  std::vector<std::future<std::vector<absl::StatusOr<Tensors>>>> results;
  for (int thread = 0; thread < kThreads; ++thread) {
    for (int run = 0; run < kRuns; ++run) {
      feeds[thread].push_back(BranchingFeed(rows_of(thread, run), thread * kRuns + run));
    }
    results.push_back(std::async(std::launch::async, [&, thread] {
      std::vector<absl::StatusOr<Tensors>> outputs;
      for (const Tensor& x : feeds[thread]) {
        const absl::Status added = accumulator.Run(first_row).status();
        outputs.push_back(added.ok() ? network.Run({{"x", x}}) : added);
      }
      return outputs;
    }));
  }
  for (int thread = 0; thread < kThreads; ++thread) {
    const std::vector<absl::StatusOr<Tensors>> outputs = results[thread].get();
    for (int run = 0; run < kRuns; ++run) {
      CheckAgainstReference(graph, {feeds[thread][run]}, Must(outputs[run]));
    }
  }
  const double doubled = std::pow(2, kThreads * kRuns);
  CheckClose(Must(accumulator.Variables()).at("total"), F32Tensor({2}, {doubled, 2 * doubled}));
}

TEST_CASE("A product takes sizes that only a run shows to be positive") {
  const PretendGpu gpu;
  GraphBuilder builder;
  const Dim n = Dim::Symbol("n");
  const Value x = SliceAxis(builder.Input("x", F32({2, n, n})), 1, 2, n - 2);
  const Value y = Abs(SliceAxis(x, 2, 3, n - 3));
  builder.AddOutput("y", MatMul(y, Transpose(y, {0, 2, 1})));
  std::vector<double> counting(2 * 4 * 4);
  std::iota(counting.begin(), counting.end(), 0);
  const Tensors outputs =
      Must(RunOnDouble(Must(builder.Build({})), {{"x", F32Tensor({2, 4, 4}, counting)}}));
  CHECK(outputs[0].ToDoubles() == std::vector<double>{11 * 11, 11 * 15, 15 * 11, 15 * 15,  //
                                                      27 * 27, 27 * 31, 31 * 27, 31 * 31});
}

TEST_CASE("A CUDA .gcx runs on its own target only") {
  const PretendGpu gpu;
  const Graph graph = BranchingNetwork(Dim::Symbol("rows"));
  const std::string file = CudaFileOf(graph);
  CHECK(doubles::CallCount() == 0);
  CheckBranchingRun(Must(Session::Load(file, {.cuda = DoubleOptions().cuda})), graph, 7, 0);
  CheckFails(Session::Load(file, {.compile = {.target = Target::kCpu}}), {"cuda"});

  Must(CompileToFile(graph, file));
  CheckFails(Session::Load(file, DoubleOptions()), {"cpu"});
}

}  // namespace
}  // namespace graphc
