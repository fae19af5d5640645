// A transpose goes through shared memory, so that both its reads and its writes are coalesced.
#include "codegen/crossing.h"
#include "codegen/cuda/emitters.h"
#include "codegen/elementwise.h"

namespace graphc::loop::gpu {
namespace {

// A large tile has more loads under way at once, and reads longer runs of narrow elements.
int TileSideFor(const Graph& body, const Crossing& crossing, const Shape& extents) {
  constexpr int kLargeSide = 64;
  constexpr int kMostBytesInCell = 4;  // With more, few blocks would share a multiprocessor.
  int bytes = 0;
  for (const int id : crossing.nodes) bytes += ByteWidth(RegisterType(body.type({id}).dtype));
  const auto is_short = [](const Dim& extent) { return AlwaysAtMost(extent, kLargeSide - 1); };
  return bytes > kMostBytesInCell || std::ranges::any_of(extents, is_short) ? kLargeSide / 2
                                                                            : kLargeSide;
}

}  // namespace

std::unique_ptr<Kernel> EmitTransposingKernel(const Context& context) {
  const Graph& body = context.body;
  const Crossing crossing = FindCrossing(body);
  if (crossing.nodes.empty()) return nullptr;

  // The result as [outer, rows, columns], whose rows are dense in the operands.
  const Shape& shape = body.type({context.root()}).shape;
  const Shape outer(shape.begin(), shape.begin() + crossing.axis);
  const Shape inner(shape.begin() + crossing.axis + 1, shape.end());
  const Shape extents = {shape[crossing.axis], ElementCount(inner)};
  const int width = TileSideFor(body, crossing, extents);
  Shape tiles = {ElementCount(outer), CeilDiv(extents[0], width), CeilDiv(extents[1], width)};
  // Blocks that run together go along the shorter side first, and so cover long runs of both the
  // operand and the result.
  const bool rows_first = tiles[1].is_constant() &&
                          (!tiles[2].is_constant() || tiles[1].constant() < tiles[2].constant());
  if (rows_first) std::swap(tiles[1], tiles[2]);
  return EmitItems(
      context, ElementCount(tiles), kBlockThreads,
      [&](Kernel& kernel, Evaluator& evaluator, const Dim& item, const Team& team) {
        Index tile = Delinearize(item, tiles);
        if (rows_first) std::swap(tile[1], tile[2]);
        // `reading` puts neighbouring threads in neighbouring rows.
        const auto for_own_cells =
            [&](bool reading,
                absl::FunctionRef<void(const Index& cell, const Index& index)> visit) {
              for (int first = 0; first < width; first += kBlockThreads / width) {
                Index cell = {FloorDiv(team.rank, width) + first, FloorMod(team.rank, width)};
                if (reading) std::swap(cell[0], cell[1]);
                Index place(2);
                Expr inside = kernel.code.Int(1, DType::kBool);
                for (const int side : {0, 1}) {
                  const Expr position = kernel.Emit(tile[side + 1] * width + cell[side]);
                  place[side] = kernel.indexer.Name(position);
                  if (FloorMod(extents[side], width) != 0)
                    inside = inside & (position < kernel.Emit(extents[side]));
                }
                kernel.code.If(inside, [&] {
                  const Evaluator::Scope scope(evaluator);
                  visit(cell, Joined(Joined(Delinearize(tile[0], outer), {place[0]}),
                                     Delinearize(place[1], inner)));
                });
              }
            };
        std::map<int, Array> staged;
        // The spare column puts the cells of one column in different banks.
        for (const int id : crossing.nodes)
          staged[id] = SharedArray(kernel, body.type({id}).dtype, {width, width + 1});
        for_own_cells(/*reading=*/true, [&](const Index& cell, const Index& index) {
          for (const auto& [id, array] : staged)
            kernel.Write(array, cell, evaluator.Evaluate(id, index, std::nullopt));
        });
        kernel.code.Emit(Opcode::kBarrier, {});
        for_own_cells(/*reading=*/false, [&](const Index& cell, const Index& index) {
          for (const auto& [id, array] : staged)
            evaluator.AssumeAt(id, index, kernel.Read(array, cell));
          kernel.Write(kernel.Result(), index,
                       evaluator.Evaluate(context.root(), index, std::nullopt));
        });
      });
}

}  // namespace graphc::loop::gpu
