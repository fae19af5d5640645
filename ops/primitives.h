// The closed set of ops that passes and back ends know. docs/ops.md has their inputs and
// attributes.
#ifndef GRAPHC_OPS_PRIMITIVES_H_
#define GRAPHC_OPS_PRIMITIVES_H_

#include "ops/builder.h"

namespace graphc {

// Never stored. The order groups the classes that the predicates below test for.
enum class Prim : uint8_t {
  kNone,  // Not a primitive.
  // Sources.
  kInput,
  kConstant,
  kIota,
  kDimValues,
  // Elementwise. All operands have one shape.
  kNeg,
  kAbs,
  kSign,
  kFloor,
  kCeil,
  kRound,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kLogistic,
  kErf,
  kSin,
  kCos,
  kNot,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kRem,
  kPow,
  kAtan2,
  kMax,
  kMin,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,
  kSelect,
  kCast,
  kBitcast,
  // Views: each result element is one element of the operand, at a strided place.
  kIdentity,
  kReshape,
  kTranspose,
  kBroadcast,
  kSlice,
  // Other movement.
  kPad,
  kConcat,
  kGather,
  kScatter,
  // Reductions.
  kReduce,
  kWindowReduce,
  kCumReduce,
  kArgSort,
  // Contractions.
  kMatMul,
  kConv,
  // A subgraph that becomes one step of the executable.
  kFused,
};

inline Prim PrimOf(const Node& node) { return static_cast<Prim>(node.op->primitive); }
const OpDef& DefOf(Prim prim);

Value AddPrimitive(GraphBuilder& builder, Prim prim, const std::vector<Value>& inputs,
                   Attributes attrs = {});
// Takes the builder from the inputs.
Value AddPrimitive(Prim prim, const std::vector<Value>& inputs, Attributes attrs = {});

constexpr bool IsElementwise(Prim p) { return p >= Prim::kNeg && p <= Prim::kBitcast; }
constexpr bool IsView(Prim p) { return p >= Prim::kIdentity && p <= Prim::kSlice; }
constexpr bool IsContraction(Prim p) { return p == Prim::kMatMul || p == Prim::kConv; }

// The elementwise op that a reduction's or a scatter's `kind` names, or kNone for "replace".
Prim CombinerOf(const Node& node);

// True for a view that leaves every element at the same offset, and so needs no copy.
bool KeepsElementOrder(const Graph& graph, const Node& node);

}  // namespace graphc

#endif  // GRAPHC_OPS_PRIMITIVES_H_
