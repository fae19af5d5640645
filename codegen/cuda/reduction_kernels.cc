#include <bit>

#include "codegen/cuda/emitters.h"

namespace graphc::loop::gpu {
namespace {

constexpr int64_t kThreadsToFillCard = 1 << 17;
constexpr int64_t kMostParts = 1024;
constexpr int64_t kLeastStepsPerThread = 32;
constexpr int64_t kMostVectorsPerThread = 8;

// Enough threads for a few vectors each. An open length is taken for a short one.
int TeamSizeFor(const Dim& length, int lanes) {
  if (!length.is_constant()) return kWarpThreads;
  const int64_t vectors = length.constant() / (length.constant() % lanes == 0 ? lanes : 1);
  if (vectors > kMostVectorsPerThread * kWarpThreads) return kBlockThreads;
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(vectors, 1, kWarpThreads)));
}

// None if the row may be too long for the team's registers.
std::vector<RowPiece> PiecesOfRow(Kernel& kernel, const Team& team, const Dim& length, int lanes) {
  const int64_t step = int64_t{team.size} * lanes;
  std::vector<RowPiece> pieces;
  if (!length.is_constant() || length.constant() > kMostVectorsPerThread * step) return pieces;
  const Expr own = kernel.Emit(team.rank * lanes);
  for (int64_t begin = 0; begin < length.constant(); begin += step) {
    Expr first = own + kernel.code.Int(begin);
    Mask is_inside;
    if (begin + step > length.constant()) {
      is_inside = first < kernel.Emit(length);
      first = Select(*is_inside, first, own);
    }
    pieces.push_back({kernel.indexer.NameLanes(first, lanes), is_inside});
  }
  return pieces;
}

// A team works out each row's reductions, then shares out the row. Meanwhile the row stays in
// registers, or if it is long, in the cache.
std::unique_ptr<Kernel> EmitRowKernel(const Context& context) {
  const int root = context.root();
  const Shape& shape = context.body.type({root}).shape;
  const Shape outer(shape.begin(), shape.end() - 1);
  const Dim& length = shape.back();
  const int lanes = FloorMod(length, context.VectorLanes()) == 0 ? context.VectorLanes() : 1;
  return EmitItems(context, ElementCount(outer) * Min(length, 1), TeamSizeFor(length, lanes),
                   [&](Kernel& kernel, Evaluator& evaluator, const Dim& item, Team team) {
                     const Index row = Delinearize(item, outer);
                     team.row_length = length;
                     team.pieces = PiecesOfRow(kernel, team, length, lanes);
                     evaluator.SetTeam(team);
                     evaluator.HoistRowValues(root, Joined(row, {0}));
                     evaluator.SetTeam({});
                     const auto write = [&](const Dim& position) {
                       const Index index = Joined(row, {position});
                       kernel.Write(kernel.Result(), index,
                                    evaluator.EvaluateOnce(root, index, std::nullopt));
                     };
                     Function& code = kernel.code;
                     for (const RowPiece& piece : team.pieces) {
                       code.If(piece.is_inside.value_or(code.Int(1, DType::kBool)),
                               [&] { write(piece.position); });
                     }
                     if (!team.pieces.empty()) return;
                     const Expr begin = kernel.Emit(team.rank * lanes);
                     const Expr end = kernel.Emit(length);
                     code.For(begin, end, code.Int(int64_t{team.size} * lanes),
                              [&](Expr first) { write(kernel.indexer.NameLanes(first, lanes)); });
                   });
}

// A team for each element of the result.
std::unique_ptr<Kernel> EmitTeamKernel(const Context& context, int team_size) {
  if (team_size == 1) return EmitLoopKernel(context, context.root());
  const Shape& shape = context.body.type({context.root()}).shape;
  return EmitItems(context, ElementCount(shape), team_size,
                   [&](Kernel& kernel, Evaluator& evaluator, const Dim& item, const Team& team) {
                     const Index index = Delinearize(item, shape);
                     evaluator.SetTeam(team);
                     const Expr value = evaluator.Evaluate(context.root(), index, std::nullopt);
                     kernel.code.If(kernel.Emit(team.rank) == 0,
                                    [&] { kernel.Write(kernel.Result(), index, value); });
                   });
}

std::unique_ptr<Kernel> EmitParts(Context context, const PartialResults& partial, int team_size) {
  context.writes_variable = false;
  context.overwritten.clear();
  const Node& node = context.body.node(partial.node);
  const Shape shape = Joined({partial.count}, node.types[0].shape);
  const auto write_part = [&](Kernel& kernel, Evaluator& evaluator, Team team, const Index& index,
                              Mask mask) {
    kernel.fills_temporary = true;
    team.part = index[0];
    team.part_count = partial.count;
    evaluator.SetTeam(team);
    // A vector that spans parts has no one range to go over.
    kernel.scattered |= kernel.indexer.LanesOf(team.part) > 1;
    if (kernel.scattered) return;
    const Expr value = evaluator.ReduceOnGpu(node, {index.begin() + 1, index.end()}, mask);
    kernel.code.If(kernel.Emit(team.rank) == 0,
                   [&] { kernel.Write(kernel.PartsOf(partial), index, value, mask); });
  };
  if (team_size == 1) {
    return EmitElements(context, shape,
                        [&](Kernel& kernel, Evaluator& evaluator, const Index& index, Mask mask) {
                          write_part(kernel, evaluator, {}, index, mask);
                        });
  }
  return EmitItems(context, ElementCount(shape), team_size,
                   [&](Kernel& kernel, Evaluator& evaluator, const Dim& item, const Team& team) {
                     write_part(kernel, evaluator, team, Delinearize(item, shape), std::nullopt);
                   });
}

}  // namespace

std::optional<Kernels> EmitReduction(const Context& context) {
  const Graph& body = context.body;
  const auto reduce = std::ranges::find(body.nodes(), Prim::kReduce, PrimOf);
  if (reduce == body.nodes().end()) return std::nullopt;
  Kernels kernels;
  if (SpreadsReduction(body)) {
    kernels.in_order.push_back(EmitRowKernel(context));
    return kernels;
  }

  Dim steps = 1;
  for (const int64_t axis : reduce->attrs.GetInts("axes"))
    steps *= body.type(reduce->inputs[0]).shape[axis];
  const Dim results = ElementCount(reduce->types[0].shape);
  const bool along_rows = ReducesAlongRows(body, *reduce);
  const int team_size = along_rows ? TeamSizeFor(steps, context.VectorLanes()) : 1;
  // Too few results to occupy the card are each made in parts. Their number follows from the shapes
  // alone, so a result is the same from run to run.
  const int64_t threads = std::max<int64_t>(
      results.is_constant() ? results.constant() * team_size : kThreadsToFillCard, 1);
  const int64_t most = std::clamp<int64_t>(
      kThreadsToFillCard * (along_rows ? 1 : context.VectorLanes()) / threads, 1, kMostParts);
  const Dim count = Min(Max(FloorDiv(steps, kLeastStepsPerThread * team_size), 1),
                        results.is_constant() ? most : 1);
  if (AlwaysAtMost(count, 2) || results == 0) {
    kernels.in_order.push_back(EmitTeamKernel(context, team_size));
    return kernels;
  }
  Context second = context;
  second.partial_results = {static_cast<int>(reduce - body.nodes().begin()), count};
  kernels.in_order.push_back(EmitParts(context, *second.partial_results, team_size));
  kernels.temporary_bytes = kernels.in_order[0]->PartsOf(*second.partial_results).type.ByteSize();
  kernels.in_order.push_back(
      EmitTeamKernel(second, AlwaysAtMost(count, kLeastStepsPerThread) ? 1 : kWarpThreads));
  return kernels;
}

}  // namespace graphc::loop::gpu
