// The polynomial inside a Dim, for the code that turns one into instructions.
#ifndef GRAPHC_GRAPH_DIM_TERMS_H_
#define GRAPHC_GRAPH_DIM_TERMS_H_

#include <span>

#include "graph/dim.h"

namespace graphc::internal {

// What a polynomial cannot break down further.
struct DimAtom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax, kOverflow };
  Kind kind;
  std::string text;  // Orders and identifies atoms.
  Dim left;
  Dim right;
};

struct DimTerm {
  int64_t coefficient;
  std::vector<std::shared_ptr<const DimAtom>> factors;  // Sorted by text.
};

struct DimAccess {
  // The terms besides the constant one, highest degree first.
  static std::span<const DimTerm> Terms(const Dim& dim);
  static Dim Make(int64_t constant, std::vector<DimTerm> terms);
};

// dividend == quotient * divisor + remainder, with every term that divides evenly in the quotient.
struct DimDivision {
  Dim quotient;
  Dim remainder;
};
DimDivision DivideTerms(const Dim& dividend, const Dim& divisor);

}  // namespace graphc::internal

#endif  // GRAPHC_GRAPH_DIM_TERMS_H_
