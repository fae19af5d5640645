// How the executor calls generated code. A change here needs a new .gcx format version.
#ifndef GRAPHC_CODEGEN_KERNEL_ABI_H_
#define GRAPHC_CODEGEN_KERNEL_ABI_H_

#include <cstddef>
#include <cstdint>

namespace graphc {

// What kernels take from the C library. They reach it through a table, and so need no linking.
enum class LibraryFunction : uint8_t {
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kErf,
  kSin,
  kCos,
  kPow,
  kAtan2,
  kFmod,
};
using LibraryEntry = double (*)(double, double);

struct KernelContext {
  void* const* buffers = nullptr;
  const int64_t* symbols = nullptr;
  const LibraryEntry* library = nullptr;
  std::byte* scratch = nullptr;
  // A kernel that meets an index out of range sets these three and returns.
  int64_t failed_check = -1;
  int64_t bad_index = 0;
  int64_t axis_size = 0;
};

// Computes a part of the launch's grid that is not empty.
using KernelFunction = void (*)(KernelContext* context, int64_t row_begin, int64_t row_end,
                                int64_t column_begin, int64_t column_end);

}  // namespace graphc

#endif  // GRAPHC_CODEGEN_KERNEL_ABI_H_
