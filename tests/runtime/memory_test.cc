// What runs allocate, where they write, their limit, and what comes back.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <thread>

#include "runtime/pages.h"
#include "runtime/working_memory.h"
#include "tests/runtime/serving_graphs.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

// The sanitizers have their own, so under them nothing is counted.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
void* operator new(size_t bytes) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
#endif

namespace graphc {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

Tensor Wrapped(float* data, Ints sizes) {
  return Must(Tensor::Wrap(DType::kF32, std::move(sizes), data));
}

TEST_CASE("Runs at shapes that they have met allocate nothing") {
  const Session session =
      CountingSession({.threads = 2, .keep_idle_memory = std::chrono::hours(1)});
  const Callable both = Must(session.Prepare({"x", "steps"}));
  const Callable one = Must(session.Prepare({"x", "steps"}, {"least"}));
  const std::vector feeds = {CountingFeeds(5, 2), CountingFeeds(200'000, 3), CountingFeeds(70, 4)};
  float least = 0;
  std::vector given = {Wrapped(&least, {})};
  std::vector<Tensor> outputs;
  const std::stop_source source;
  const RunOptions options = {Within(600'000).deadline, source.get_token()};
  const auto count_allocations = [&] {
    const int64_t before = allocations;
    bool ok = true;
    for (const std::vector<Tensor>& some : feeds)
      ok &= both.Run(some, outputs).ok() && one.RunInto(some, given, options).ok();
    return ok ? allocations - before : -1;
  };
  if (count_allocations() == 0) SKIP("allocations are not counted");
  CHECK(count_allocations() == 0);
  CHECK(outputs == Counted(4));
  CHECK(least == 4);
}

TEST_CASE("A small model keeps its plans for hundreds of shapes") {
  const Session session =
      CountingSession({.threads = 1, .keep_idle_memory = std::chrono::hours(1)});
  const Callable callable = Must(session.Prepare({"x", "steps"}, {"least"}));
  std::vector<std::vector<Tensor>> feeds;
  for (int size = 200; size > 0; --size) feeds.push_back(CountingFeeds(size, 3));
  std::vector<Tensor> outputs;
  const auto count_allocations = [&] {
    const int64_t before = allocations;
    bool ok = true;
    for (const std::vector<Tensor>& some : feeds) ok &= callable.Run(some, outputs).ok();
    return ok ? allocations - before : -1;
  };
  if (count_allocations() == 0) SKIP("allocations are not counted");
  CHECK(count_allocations() == 0);
}

TEST_CASE("Runs are right at more shapes than plans are kept for") {
  const Session session = CountingSession({.threads = 1});
  const Callable callable = Must(session.Prepare({"x", "steps"}));
  std::vector<Tensor> outputs;
  int wrong = 0;
  for (int i = 0; i < 1000; ++i) {
    wrong += !callable.Run(CountingFeeds(2 + i * 7 % 300, i % 4), outputs).ok() ||
             outputs != Counted(i % 4);
  }
  CHECK(wrong == 0);
}

TEST_CASE("Concurrent runs of one shape each get the size that their data gives") {
  GraphBuilder b;
  const Value x = b.Input("x", F32({Dim::Symbol("n")}));
  const Value some = SliceAxis(x, 0, 0, b.DimOf(Cast(ReduceMin(x, {0}), DType::kI64)));
  const Session session = Must(Session::Create(Must(b.Build({some * 2}))));
  const Callable callable = Must(session.Prepare({"x"}));
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  for (int kept = 1; kept <= 4; ++kept) {
    const auto filled = [](int size, int value) {
      return F32Tensor({size}, std::vector<double>(size, value));
    };
    threads.emplace_back([&, feeds = std::array{filled(4000, 900 * kept), filled(5000, 900 * kept)},
                          expected = filled(900 * kept, 1800 * kept)] {
      std::vector<Tensor> outputs;
      for (int i = 0; i < 1000; ++i)
        wrong += !callable.Run({&feeds[i % 2], 1}, outputs).ok() || !(outputs[0] == expected);
    });
  }
  threads.clear();
  CHECK(wrong == 0);
}

TEST_CASE("RunInto writes to the caller's memory, and refuses what does not fit") {
  GraphBuilder b;
  const Value x = b.Input("x", F32({Dim::Symbol("n")}));
  const Value y = b.Name(x * 2, "y");
  b.Name(SliceAxis(x, 0, 0, b.DimOf(Cast(ReduceMin(x, {0}), DType::kI64))), "some");
  const Session session = Must(Session::Create(Must(b.Build({y}))));
  CHECK(session.Inputs()[0].name == "x");
  CHECK(session.Outputs()[0].type == F32({Dim::Symbol("n")}));

  std::vector<float> memory = {1, 2, 3, 0, 0, 0, 0, 0, 0, -1};
  const auto at = [&](int start, int64_t size = 3) { return Wrapped(&memory[start], {size}); };
  const std::vector feeds = {at(0)};
  const auto run = [&](const std::vector<std::string>& fetches, std::vector<Tensor> outputs) {
    return Must(session.Prepare({"x"}, fetches)).RunInto(feeds, outputs);
  };
  Must(run({"y", "y"}, {at(3), at(6)}));
  CHECK(memory == std::vector<float>{1, 2, 3, 2, 4, 6, 2, 4, 6, -1});
  CheckFails(run({"y"}, {at(3, 4)}), {"'y' is f32[3]", "f32[4]"});
  CheckFails(run({"y"}, {at(2)}), {"'y'", "overlaps"});
  CheckFails(run({"y", "y"}, {at(3), at(5)}), {"overlaps"});
  CheckFails(run({"y"}, {}), {"gives 1 outputs"});
  CheckFails(run({"some"}, {at(3, 1)}), {"'some'", "depends on data"});

  const auto types = Must(Must(session.Prepare({"x"}, {"y", "some"})).OutputTypes(feeds));
  CHECK(types[0] == F32({3}));
  CHECK_FALSE(types[1].shape[0].is_constant());
}

TEST_CASE("A run over the memory limit fails, and runs that fit one at a time all end") {
  const std::vector<Tensor> feeds = CountingFeeds(kMegabyte / 4, 2);
  const int64_t each = Must(CountingCallable().ArenaBytes(feeds));
  REQUIRE(each >= kMegabyte);
  const Callable count = CountingCallable({.memory_limit = each * 3 / 2});
  const Callable::Result refused = RunOf(count, CountingFeeds(kMegabyte / 2, 2));
  CHECK(absl::IsResourceExhausted(refused.status()));
  CheckFails(refused, {"memory limit is", std::to_string(each * 3 / 2)});

  const std::vector<Tensor> expected = Counted(2);
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 10; ++i) right += RunOf(count, feeds) == Callable::Result(expected);
    });
  }
  threads.clear();
  CHECK(right == 60);
  CheckFails(Session::Create(Graph(), {.memory_limit = -1}), {"memory limit is -1"});
}

TEST_CASE("The limit holds for sizes that the data gives, whatever ran before") {
  GraphBuilder b;
  const Value zeros = b.Input("x", F32({Dim::Symbol("n")}));
  const Value size = b.Input("size", I64({}));
  const Value most = ReduceMax(CountedUp(zeros, b.Scalar(DType::kI64, 2)), {0});
  const Graph graph = Must(b.Build({BroadcastTo(most, {b.DimOf(size)})}));
  const int64_t arena = Must(Must(Must(Session::Create(graph)).Prepare({"x", "size"}))
                                 .ArenaBytes(CountingFeeds(kMegabyte / 4, 1)));
  const Callable fill =
      Must(Must(Session::Create(graph, {.memory_limit = arena + 1000})).Prepare({"x", "size"}));
  Must(RunOf(fill, CountingFeeds(kMegabyte / 4, 1)));
  // The large arena that is left from that run stands in the way of this one.
  CheckClose(Must(RunOf(fill, CountingFeeds(2, 1000)))[0],
             Must(F32Tensor({}, {3}).Filling({1000})));
  CHECK(absl::IsResourceExhausted(RunOf(fill, CountingFeeds(2, int64_t{1} << 40)).status()));
}

TEST_CASE("A small arena is resident from the start, and a large one only where it is used") {
  const auto resident_pages = [](size_t bytes) {
    const Pages pages = Must(Pages::Allocate(bytes));
    std::vector<unsigned char> states(bytes / sysconf(_SC_PAGESIZE));
    REQUIRE(mincore(pages.data(), bytes, states.data()) == 0);
    return std::ranges::count_if(states, [](unsigned char state) { return (state & 1) != 0; });
  };
  CHECK(resident_pages(kMegabyte / 4) == kMegabyte / 4 / sysconf(_SC_PAGESIZE));
  CHECK(resident_pages(64 * kMegabyte) == 0);
}

class PretendWorkspace final : public WorkingMemory::Workspace {
 public:
  void Hold(int64_t bytes) { held_ = bytes; }
  int64_t held() const { return held_; }

 private:
  int64_t TakeRecentNeed() override { return held_; }
  std::shared_ptr<void> Surrender() override { return nullptr; }
};

TEST_CASE("A run waits for memory that is in use, and takes what is idle") {
  const auto memory = std::make_shared<WorkingMemory>(100, std::chrono::hours(1));
  WorkingMemory::Shelf shelf(memory);
  auto first = std::make_unique<PretendWorkspace>();
  PretendWorkspace second;
  REQUIRE(memory->Claim(*first, 60));
  first->Hold(60);
  CHECK(memory->Claim(second, 40));
  CHECK_FALSE(memory->Claim(second, 41));
  CHECK(absl::IsDeadlineExceeded(memory->AwaitClaim(second, 41, Within(2))));

  auto waiting = std::async(std::launch::async, [&] { return memory->AwaitClaim(second, 90, {}); });
  CHECK(waiting.wait_for(std::chrono::milliseconds(5)) == std::future_status::timeout);
  const PretendWorkspace& shelved = *first;
  shelf.Put(std::move(first));
  Must(waiting.get());
  CHECK(shelved.held() == 0);
}

TEST_CASE("Memory comes back after a large run, whether small ones follow or none") {
  const Callable count = CountingCallable({.keep_idle_memory = std::chrono::milliseconds(20)});
  const std::vector<Tensor> large = CountingFeeds(16 * kMegabyte, 1);
  const std::vector<Tensor> small = CountingFeeds(100, 1);
  for (const bool stays_busy : {false, true}) {
    const int64_t before = ResidentBytes();
    CHECK(Must(RunOf(count, large)) == Counted(1));
    const auto is_back = [&] { return ResidentBytes() < before + 32 * kMegabyte; };
    for (const RunOptions patience = Within(30'000);
         !is_back() && RunOptions::Clock::now() < patience.deadline;) {
      if (stays_busy) {
        RunOf(count, small).IgnoreError();
      } else {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
    }
    CHECK(is_back());
  }
}

}  // namespace
}  // namespace graphc
