#ifndef GRAPHC_CODEGEN_TEAM_H_
#define GRAPHC_CODEGEN_TEAM_H_

#include "codegen/kernel.h"
#include "ops/primitives.h"

namespace graphc::loop {

inline constexpr int kWarpThreads = 32;
inline constexpr int kBlockThreads = 256;

// A vector of a row that one thread keeps in registers.
struct RowPiece {
  Dim position;
  Mask is_inside;  // A piece past the row's end stands at the thread's first one.
};

// Neighbouring threads of a GPU that share a reduction, or one part of it. All of them must ask for
// the same element at the same point.
struct Team {
  int size = 1;  // A power of two up to a warp, or the whole block.
  Dim rank;      // This thread's place in it.
  Dim part;
  Dim part_count = 1;
  // If there are pieces, they are this thread's share of any row of that length. All reductions
  // along such rows then read, and compute, an element only once.
  Dim row_length;
  std::vector<RowPiece> pieces;
};

// As Combine, for a reduction whose order is free.
Expr CombineInAnyOrder(Prim combiner, Expr a, Expr b);
// The value of the thread whose rank differs in the bit `distance`, within a warp.
Expr Exchange(Kernel& kernel, int team_size, Expr value, int distance);
// Combines all lanes of the team's values, and gives each thread that. Not for use inside a loop.
Expr CombineAcross(Kernel& kernel, int team_size, Prim combiner, Expr value);
// An array for the block, of values in register form.
Array SharedArray(Kernel& kernel, DType dtype, const Ints& sizes);

}  // namespace graphc::loop

#endif  // GRAPHC_CODEGEN_TEAM_H_
