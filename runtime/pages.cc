#include "runtime/pages.h"

#include <sys/mman.h>

#include <cerrno>

#include "absl/strings/str_cat.h"

namespace graphc {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;

}  // namespace

absl::StatusOr<Pages> Pages::Allocate(size_t bytes) {
  // Huge pages spare the TLB, and give the caches one run of physical addresses to work with.
  const bool huge = bytes >= kHugePageBytes / 2;
  Pages pages;
  pages.size_ = huge ? (bytes + kHugePageBytes - 1) & -kHugePageBytes : std::max<size_t>(bytes, 1);
  const size_t mapped = pages.size_ + (huge ? kHugePageBytes : 0);
  // Small pages come all at once. That spares a fault for each, and those that few runs touch, such
  // as a helper's scratch under load, do not make the process grow for hours.
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (huge ? 0 : MAP_POPULATE);
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) {
    return absl::ResourceExhaustedError(absl::StrCat("out of memory for ", bytes, " bytes"));
  }
  pages.mapping_.reset(start, [mapped](void* memory) { munmap(memory, mapped); });
  pages.data_ = static_cast<std::byte*>(start);
  if (huge) {
    pages.data_ += -reinterpret_cast<uintptr_t>(start) % kHugePageBytes;
    madvise(pages.data_, pages.size_, MADV_HUGEPAGE);
  }
  return pages;
}

void Pages::KeepFromChildren() { madvise(data_, size_, MADV_DONTFORK); }

absl::Status Pages::MakeExecutable() {
  if (mprotect(data_, size_, PROT_READ | PROT_EXEC) != 0) {
    return absl::ErrnoToStatus(errno, "the system does not let generated code run");
  }
  char* first = reinterpret_cast<char*>(data_);
  __builtin___clear_cache(first, first + size_);
  return absl::OkStatus();
}

}  // namespace graphc
