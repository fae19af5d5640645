#include "runtime/thread_pool.h"

#include <chrono>

namespace graphc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kSpinDuringRun = std::chrono::milliseconds(2);
constexpr auto kSpinAfterRun = std::chrono::microseconds(200);
constexpr int kSpinsPerYield = 512;

// Yields now and then, since the thread that it waits for may need this CPU.
void Pause(int spins) {
  if (spins % kSpinsPerYield == 0) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  for (int thread = 1; thread < threads; ++thread) {
    try {
      workers_.emplace_back([this, thread] { Serve(thread); });
    } catch (const std::system_error&) {
      break;  // The threads that did start take over the others' shares.
    }
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++epoch_;
  epoch_.notify_all();
}

void ThreadPool::AwaitWork(uint32_t seen) {
  const Clock::time_point start = Clock::now();
  for (int spins = 1; epoch_.load(std::memory_order_relaxed) == seen; ++spins) {
    Pause(spins);
    if (spins % kSpinsPerYield != 0) continue;
    if (Clock::now() - start > (leased_ ? kSpinDuringRun : kSpinAfterRun)) {
      ++sleeping_;
      epoch_.wait(seen);
      --sleeping_;
    }
  }
}

void ThreadPool::Serve(int thread) {
  for (uint32_t seen = 0;;) {
    AwaitWork(seen);
    seen = epoch_;
    if (stopping_) return;
    // The caller waits only for workers that have said so, never for one that is still waking.
    ++helping_;
    if (const Work* work = work_) Drain(*work, thread);
    --helping_;
  }
}

void ThreadPool::Drain(Work work, int thread) {
  for (int i = 0; i < threads(); ++i) {
    Share& share = shares_[(thread + i) % threads()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      if (const int64_t part = share.next++; part < share.end) work(part, thread);
    }
  }
}

ThreadPool::Lease::~Lease() {
  if (held_) pool_.leased_ = false;
}

bool ThreadPool::Lease::Acquire() {
  held_ = held_ || (pool_.threads() > 1 && !pool_.leased_.exchange(true));
  return held_;
}

void ThreadPool::Lease::ForEach(int64_t parts, Work work) {
  if (parts == 1 || !Acquire()) {
    for (int64_t part = 0; part < parts; ++part) work(part, 0);
    return;
  }
  const int threads = pool_.threads();
  for (int thread = 0; thread < threads; ++thread) {
    Share& share = pool_.shares_[thread];
    share.next.store((parts * thread + threads - 1) / threads, std::memory_order_relaxed);
    share.end = (parts * (thread + 1) + threads - 1) / threads;
  }
  pool_.work_ = &work;
  ++pool_.epoch_;
  if (pool_.sleeping_ > 0) pool_.epoch_.notify_all();
  pool_.Drain(work, 0);
  pool_.work_ = nullptr;
  for (int spins = 1; pool_.helping_ > 0; ++spins) Pause(spins);
}

}  // namespace graphc
