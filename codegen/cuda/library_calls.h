#ifndef GRAPHC_CODEGEN_CUDA_LIBRARY_CALLS_H_
#define GRAPHC_CODEGEN_CUDA_LIBRARY_CALLS_H_

#include "codegen/cuda/library_patterns.h"
#include "codegen/step_writer.h"

namespace graphc {

// One fused node, with where its operands are and where its result goes.
struct BoundBody {
  Graph body;
  std::vector<Storage> operands;
  BufferRef result;
};

// Appends the launches of generated kernels that compute a body.
using BodyLauncher = absl::FunctionRef<absl::Status(const BoundBody&, std::vector<Launch>&)>;

// The ways to do a body with a library, best first. None if it has no contraction of floats or
// of bytes.
absl::StatusOr<std::vector<LibraryCall>> DescribeLibraryCalls(const BoundBody& bound,
                                                              StepWriter& writer,
                                                              BodyLauncher launch);

// One call for three bodies, each of which feeds only the next, if they are attention in 16 bits.
std::optional<LibraryCall> DescribeAttention(const BoundBody& scores, const BoundBody& softmax,
                                             const BoundBody& mix, StepWriter& writer);
// If the body only puts the heads of the call's result side by side, has the call write them so.
bool WriteThroughTranspose(const BoundBody& transpose, LibraryCall& attention);

}  // namespace graphc

#endif  // GRAPHC_CODEGEN_CUDA_LIBRARY_CALLS_H_
