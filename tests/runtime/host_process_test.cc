// Living in somebody else's process: its floating-point mode, forks, threads and limits.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <thread>

#include "codegen/cgroup.h"
#include "runtime/monitor.h"
#include "runtime/variable_store.h"
#include "tests/runtime/serving_graphs.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace graphc {
namespace {

TEST_CASE("The caller's floating-point mode changes no result, and is left as it was") {
  GraphBuilder b;
  const Value x = b.Input("x", F32({Dim::Symbol("n")}));
  const Value folded = b.Scalar(DType::kF32, 1) + b.Scalar(DType::kF32, 0x1p-30);
  const Graph graph = Must(b.Build({x + 1, x * 0.5, x / (x - x), folded}));
  constexpr int64_t kElements = 400'000;  // Enough for the workers.
  const auto filled = [](double value) {
    return Must(F32Tensor({}, {value}).Filling({kElements}));
  };
  const Feeds feeds = {{"x", filled(0x1p-130)}};

  std::fenv_t usual;
  std::fegetenv(&usual);
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_DIVBYZERO);
#if defined(__x86_64__)
  const unsigned flushing = _mm_getcsr() | 0x8040;
  _mm_setcsr(flushing);
#endif
  const absl::StatusOr<Session> session = Session::Create(graph, {.threads = 2});
  const Callable::Result outputs = session.ok() ? session->Run(feeds) : session.status();
  const absl::Status saved = CompileToFile(graph, TempPath("half.gcx"), {.precision = DType::kF16});
  bool kept = std::fegetround() == FE_UPWARD && std::fetestexcept(FE_DIVBYZERO) == 0;
#if defined(__x86_64__)
  kept &= (_mm_getcsr() | 0x3f) == (flushing | 0x3f);
#endif
  std::fesetenv(&usual);

  CHECK(kept);
  Must(saved);
  CHECK(Must(outputs) ==
        std::vector{filled(1), filled(0x1p-131), filled(INFINITY), F32Tensor({}, {1})});
}

int ThreadsNamed(std::string_view wanted) {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name == wanted;
  }
  return count;
}

TEST_CASE("Sessions on one pool start no workers of their own") {
  const WorkerPool pool = Must(WorkerPool::Create(3));
  std::vector<Callable> callables;
  for (int i = 0; i < 4; ++i) {
    callables.push_back(CountingCallable({.pool = pool}));
    CHECK(Must(RunOf(callables.back(), CountingFeeds(100'000, i))) == Counted(i));
  }
  while (ThreadsNamed("graphc-worker") < 2) std::this_thread::yield();
  CHECK(ThreadsNamed("graphc-worker") == 2);
  CHECK(CountingSession({.pool = pool}).threads() == 3);
  CheckFails(Session::Create(Graph(), {.threads = 2, .pool = pool}), {"the pool has 3"});
  CheckFails(WorkerPool::Create(-1), {"thread count is -1"});
}

TEST_CASE("A pool follows the affinity") {
  absl::StatusOr<WorkerPool> pool;
  std::jthread([&] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof(one), &one) == 0) pool = WorkerPool::Create();
  }).join();
  CHECK(Must(pool).threads() == 1);
}

CgroupLimits LimitsOf(const std::map<std::string, std::string>& files) {
  const std::string root = TempPath("root");
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text;
  }
  return ReadCgroupLimits(root);
}

TEST_CASE("The limits of version 2 are the lowest of a group and those above it") {
  const CgroupLimits limits = LimitsOf({
      {"/proc/self/cgroup", "0::/pods/a:b/main\n"},
      {"/proc/self/mountinfo",
       "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
       "30 22 0:26 / /control\\040groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"},
      {"/control groups/pods/cpu.max", "800000 100000\n"},
      {"/control groups/pods/a:b/cpu.max", "125000 50000\n"},
      {"/control groups/pods/a:b/main/cpu.max", "max 100000\n"},
      {"/control groups/pods/other/cpu.max", "1000 100000\n"},
      {"/control groups/pods/memory.max", "max\n"},
      {"/control groups/pods/a:b/main/memory.max", "536870912\n"},
  });
  CHECK(limits.cpus == 3);
  CHECK(limits.memory_bytes == 512 << 20);
}

TEST_CASE("The limits of version 1 are found where a container mounts only its own group") {
  std::map<std::string, std::string> files = {
      {"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n0::/\n"},
      {"/proc/self/mountinfo",
       "31 30 0:27 /docker/1 /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
       "32 30 0:28 /docker/1 /cg/memory ro - cgroup cgroup rw,memory\n"},
      {"/cg/cpu/cpu.cfs_quota_us", "50000\n"},
      {"/cg/cpu/cpu.cfs_period_us", "100000\n"},
      {"/cg/memory/memory.limit_in_bytes", "1048576\n"},
  };
  CHECK(LimitsOf(files).cpus == 1);
  CHECK(LimitsOf(files).memory_bytes == 1 << 20);
  files["/cg/cpu/cpu.cfs_quota_us"] = "-1\n";
  files["/cg/memory/memory.limit_in_bytes"] = "9223372036854771712\n";
  for (const CgroupLimits& none : {LimitsOf(files), LimitsOf({})})
    CHECK_FALSE((none.cpus || none.memory_bytes));
}

// ThreadSanitizer lets no thread start after a fork, and AddressSanitizer's heap may stay locked.
#if !__has_feature(thread_sanitizer) && !__has_feature(address_sanitizer)

bool HoldsInChild(const std::function<bool()>& claim) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // A deadlock fails the test.
    _exit(claim() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST_CASE("A child that is forked amid runs can use the session, and destroy it") {
  std::optional<Callable> count = CountingCallable({.threads = 2, .memory_limit = 3 << 20});
  const std::vector<Tensor> feeds = CountingFeeds(200'000, 3);
  const Callable::Result expected = Counted(3);
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested())
        wrong += RunOf(*count, feeds) != expected || count->RunAsync(feeds).get() != expected;
    });
  }
  for (int round = 0; round < 20; ++round) {
    CHECK(HoldsInChild([&] {
      const bool right =
          RunOf(*count, feeds) == expected && count->RunAsync(feeds).get() == expected;
      while (ThreadsNamed("graphc-worker") == 0) std::this_thread::yield();
      count.reset();
      return right;
    }));
  }
  threads.clear();
  CHECK(wrong == 0);
}

TEST_CASE("A child compiles, unless it was forked during a compile") {
  GraphBuilder b;
  const Graph graph = Must(b.Build({b.Input("x", F32({})) + 1}));
  const Session compiled = Must(Session::Create(graph));
  const Feeds feeds = {{"x", F32Tensor({}, {1})}};
  CHECK(HoldsInChild([&] { return Session::Create(graph).ok(); }));
  const Compiling compiling;
  CHECK(HoldsInChild([&] {
    return absl::IsFailedPrecondition(Session::Create(graph).status()) && compiled.Run(feeds).ok();
  }));
}

TEST_CASE("A child refuses variables that were being written, but not those being read") {
  VariableStore store(nullptr);
  const auto write = [&] { return store.Write([] { return absl::OkStatus(); }); };
  Must(store.Read([&] {
    CHECK(HoldsInChild([&] { return write().ok(); }));
    return absl::OkStatus();
  }));
  Must(store.Write([&] {
    CHECK(HoldsInChild([&] { return absl::IsFailedPrecondition(write()); }));
    return absl::OkStatus();
  }));
}

#endif

}  // namespace
}  // namespace graphc
