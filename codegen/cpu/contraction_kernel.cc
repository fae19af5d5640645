// The loops around the register tile. The grid's rows are tiles and its columns are panels of
// weights. A block of tiles, whose left operand stays in L2, passes over one panel after another.
#include "codegen/cpu/contraction_weights.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/panels.h"
#include "graph/status.h"
#include "ops/primitives.h"

namespace graphc::loop {
namespace {

constexpr int64_t kLeastBlockTiles = 4;
constexpr int64_t kMaxBlockTiles = 64;
constexpr int64_t kMostBytesWithoutPrefetch = 32 << 10;
constexpr int64_t kLeastStreamedDepth = 64;
constexpr int64_t kMostStreamedRows = 2;
constexpr int kMostWideVectors = 4;
constexpr int64_t kMaxUnrolledTaps = 9;
constexpr int64_t kMaxPointerTableBytes = 32 << 10;

// With more rows, a panel would be packed for each block of them, and by each thread.
constexpr int64_t kMostRowsToPackByPanel = 64;

// A tile that is taller than the rows that are left needs pointers, to repeat the last row.
Contraction Describe(const EmitContext& context, Indexer& indexer) {
  Contraction problem(context.body, indexer);
  if (!ElementCount(problem.row_shape).is_constant()) problem.row_stride.reset();
  problem.UseFormat(ChooseStepFormat(context, context.body.type({problem.left_input}).dtype));
  const std::optional<CodedMatrix> weights = ConstantWeights(context);
  const Dim rows = ElementCount(problem.row_shape);
  problem.streams_weights =
      AlwaysAtMost(rows, kMostStreamedRows) && rows.is_constant() &&
      ChooseTile(problem, context.target, 0).rows >= rows.constant() &&
      PrimOf(problem.node) == Prim::kMatMul && weights && weights->scales == nullptr &&
      problem.depth.constant() >= kLeastStreamedDepth &&
      std::cmp_greater(weights->codes->byte_size(), kMostBytesWithoutPrefetch);
  return problem;
}

// Scales keep one panel from being read in streams, so a single row takes several narrow panels.
bool IsOneScaledRow(const Contraction& problem) {
  return problem.format().scaled_steps > 0 && ElementCount(problem.row_shape) == 1;
}

TileShape TileFor(const Contraction& problem, const CpuTarget& target) {
  TileShape tile = ChooseTile(problem, target, 0);
  if (IsOneScaledRow(problem)) tile.vectors = std::min(tile.vectors, 2);
  return tile;
}

class ContractionEmitter {
 public:
  ContractionEmitter(const EmitContext& context, Kernel& kernel)
      : context_(context),
        kernel_(kernel),
        code_(kernel.code),
        evaluator_(kernel, context.target.f32_lanes()),
        problem_(Describe(context, kernel.indexer)),
        format_(problem_.format()),
        tile_(TileFor(problem_, context.target)),
        weights_(context, problem_, tile_),
        element_(ByteWidth(problem_.dtype)),
        left_element_(ByteWidth(format_.left)),
        rows_(ElementCount(problem_.row_shape)),
        tiles_(CeilDiv(rows_, tile_.rows)),
        panels_(kernel, tile_, problem_.dtype, problem_.groups, problem_.group_columns),
        panel_bytes_(weights_.PanelBytes()),
        tile_table_bytes_(problem_.taps * tile_.rows * kPointerBytes) {}

  int tile_rows() const { return tile_.rows; }

  std::string_view Method() const {
    if (format_.dot) return format_.dot == DotKind::kHalves ? "Bf16" : "Int8";
    return format_.weights != problem_.dtype ? "Narrow" : "";
  }

  bool PacksAhead() const {
    return !weights_.is_constant() && problem_.batch_shape.empty() &&
           !AlwaysAtMost(rows_, kMostRowsToPackByPanel) && PackedBytes() != 0;
  }
  Dim PackedBytes() const { return panel_bytes_ * panels_.count(); }
  std::unique_ptr<Kernel> EmitPacking() const { return weights_.EmitPackingKernel(); }

  bool WidensLeft() const {
    return context_.body.type({problem_.left_input}).dtype != format_.left;
  }
  // The temporary has the packed weights, and then the widened left operand.
  Dim WidenedOffset() const {
    return PacksAhead() ? CeilDiv(PackedBytes(), kBufferAlignment) * kBufferAlignment : 0;
  }
  Dim TemporaryBytes() const {
    const Dim count = ElementCount(context_.body.type({problem_.left_input}).shape);
    return WidenedOffset() + (WidensLeft() ? count * left_element_ : 0);
  }
  std::unique_ptr<Kernel> EmitWidening() const {
    return EmitWideningKernel(context_, problem_.left_input, format_.left, WidenedOffset());
  }

  absl::Status Emit() {
    GRAPHC_RETURN_IF_ERROR(AddConstants());
    if (PacksAhead()) packed_ = kernel_.Temporary();
    DescribeGrid();
    spill_ = Offset(kernel_.Scratch(), TableBytes());
    if (IsOneScaledRow(problem_)) {
      EmitOneRow();
    } else if (MayBeOneRow()) {
      code_.If(kernel_.Emit(rows_) == 1, [&] { EmitOneRow(); }, [&] { EmitBlocks(); });
    } else {
      EmitBlocks();
    }
    return absl::OkStatus();
  }

 private:
  Expr Left() {
    return WidensLeft() ? Offset(kernel_.Temporary(), kernel_.Emit(WidenedOffset()))
                        : kernel_.Input(problem_.left_input).pointer;
  }

  void EmitBlocks() {
    const Expr tiles = kernel_.Emit(tiles_);
    const Expr most = kernel_.Emit(BlockTiles());
    code_.For(DivideIndex(kernel_.RowBegin(), tiles), DivideIndexUp(kernel_.RowEnd(), tiles),
              [&](Expr batch) {
                batch_number_ = kernel_.indexer.Name(batch);
                batch_ = Delinearize(batch_number_, problem_.batch_shape);
                const Expr begin = Max(kernel_.RowBegin() - batch * tiles, code_.Int(0));
                const Expr end = Min(kernel_.RowEnd() - batch * tiles, tiles);
                ForEachEvenBlock(begin, end, most,
                                 [&](Expr first, Expr last) { EmitBlock(first, last); });
              });
  }

  // An open batch is often 1, for which a tile of several rows would be far too slow.
  bool MayBeOneRow() const {
    return PrimOf(problem_.node) == Prim::kMatMul && problem_.batch_shape.empty() &&
           weights_.is_constant() && !rows_.is_constant() &&
           std::ranges::none_of(problem_.row_shape,
                                [](const Dim& size) { return size.is_constant() && size != 1; });
  }

  // The row goes over several panels at once, which gives it enough sums and streams of weights.
  int PanelsAtOnce() const {
    return static_cast<int>(std::clamp<int64_t>(kMaxTileVectors / tile_.vectors, 1,
                                                std::max<int64_t>(panels_.count().constant(), 1)));
  }

  void EmitOneRow() {
    batch_ = {};
    TileProblem row = problem_;
    row.row_stride = 0;
    row.weight_stride = tile_.width();
    const int count = PanelsAtOnce();
    const Expr panel_bytes = kernel_.Emit(panel_bytes_);
    code_.For(kernel_.ColumnBegin(), kernel_.ColumnEnd(), code_.Int(count), [&](Expr first) {
      const Expr left = Min(kernel_.ColumnEnd() - first, code_.Int(count));
      TileOperands operands = {.pointers = FirstRowOf(code_.Int(0)),
                               .left_bytes = code_.Int(0),
                               .panel = Offset(*packed_, first * panel_bytes),
                               .totals = spill_};
      // Past the last panel, that one is repeated.
      for (int i = 1; i < count; ++i)
        operands.further_panels.push_back(Min(code_.Int(i), left - 1) * panel_bytes);
      StoreTile(EmitTile(kernel_, row, {1, count * tile_.vectors, tile_.lanes}, 1, operands),
                spill_);
      const Expr begin = first * tile_.width();
      const Expr end = Min((first + left) * tile_.width(), kernel_.Emit(problem_.group_columns));
      panels_.ForEachVector({0, begin, end}, [&](const Dim& column, Expr bytes, Mask mask) {
        Finish(Load(Offset(spill_, bytes), {problem_.dtype, tile_.lanes}), 0, column, mask);
      });
    });
  }

  absl::Status AddConstants() {
    if (weights_.is_constant()) {
      GRAPHC_ASSIGN_OR_RETURN(Tensor packed, weights_.PackConstant());
      packed_ = kernel_.Constant(std::move(packed));
    }
    if (problem_.padded) {
      const int64_t channels =
          context_.body.type(problem_.node.inputs[1]).shape.end()[-2].constant() *
          problem_.node.attrs.GetInt("groups");
      GRAPHC_ASSIGN_OR_RETURN(zeros_, ZeroRow(kernel_, format_.left, channels));
    }
    return absl::OkStatus();
  }

  int64_t MostBlockTiles() const {
    return std::clamp<int64_t>(kMaxPointerTableBytes / tile_table_bytes_, 1, kMaxBlockTiles);
  }

  Dim DepthBytes() const { return problem_.depth * (format_.terms * left_element_); }

  // The bytes of the left operand that a row brings in. Neighbouring windows overlap.
  Dim LeftRowBytes() const {
    if (PrimOf(problem_.node) == Prim::kMatMul) return DepthBytes();
    return context_.body.type(problem_.node.inputs[0]).shape.back() * left_element_;
  }

  Dim BlockTiles() const {
    const int64_t cache = context_.target.l2_cache_bytes;
    const Dim all_weights = panel_bytes_ * panels_.count();
    // While all weights stay in the cache, small blocks write the result in the order of memory.
    const bool weights_fit = packed_ && AlwaysAtMost(all_weights, cache / 4);
    const Dim fitting = weights_fit ? 0 : FloorDiv(cache / 2, Max(LeftRowBytes() * tile_.rows, 1));
    // A panel that takes much of the cache leaves no room for a block, and is better used for long.
    const bool fills_cache = context_.target.instructions == InstructionSet::kAvx512 &&
                             AlwaysAtMost(cache / 4, panel_bytes_);
    return Min(Max(fitting, fills_cache ? kMaxBlockTiles / 2 : kLeastBlockTiles), MostBlockTiles());
  }

  int64_t UsualBlockTiles() const {
    constexpr int64_t kWithOpenSizes = 4;
    const Dim most = Min(BlockTiles(), tiles_);
    if (most.is_constant()) return std::max<int64_t>(most.constant(), 1);
    // An open batch may be a few rows, whose speed is that of the prefetches.
    return MayBeOneRow() ? 1 : kWithOpenSizes;
  }

  int64_t TableBytes() const { return AlignedSize(MostBlockTiles() * tile_table_bytes_); }

  // The scratch holds the pointer table, one tile of sums, and perhaps a panel of weights.
  int64_t PanelScratchOffset() const {
    return TableBytes() +
           AlignedSize(element_ * std::max(tile_.rows, kMaxTileVectors) * tile_.width());
  }

  void DescribeGrid() {
    Launch& launch = kernel_.launch;
    launch.rows = ElementCount(problem_.batch_shape) * tiles_;
    launch.columns = panels_.count();
    const Dim window = FloorDiv(DepthBytes(), LeftRowBytes());
    launch.row_weight = tile_.rows;
    launch.column_weight = tile_.width() * (window.is_constant() ? window.constant() : 1);
    // Parts with few rows of one batch do not share their weights anyway.
    if (!problem_.batch_shape.empty() || problem_.depthwise) launch.column_weight = 0;
    const int64_t passes = format_.dot ? format_.DotInstructions() : format_.terms;
    launch.cycles = launch.rows * launch.columns * (problem_.depth * passes + 8) *
                    ((tile_.rows * tile_.vectors + 1) / 2 + 1);
    launch.scratch_bytes = PanelScratchOffset() + (packed_ ? 0 : panel_bytes_);
  }

  void FillPointerTable(Expr first_tile, Expr end_tile) {
    const Expr left = Left();
    const Shape& left_shape = context_.body.type(problem_.node.inputs[0]).shape;
    code_.For(first_tile, end_tile, [&](Expr tile) {
      kernel_.ForEach(tile_.rows, [&](const Dim& row_in_tile) {
        // Rows past the end repeat the last one, and are never stored.
        const Dim row = kernel_.indexer.Name(
            Min(tile * tile_.rows + kernel_.Emit(row_in_tile), kernel_.Emit(rows_ - 1)));
        const int64_t unrolled = problem_.taps <= kMaxUnrolledTaps ? problem_.taps : 1;
        for (int64_t i = 0; i < unrolled; ++i) {
          kernel_.ForEach(problem_.taps / unrolled, [&](const Dim& looped) {
            const Dim tap = looped + i;
            const Index index = problem_.LeftIndex(batch_, row, tap);
            Expr pointer = Offset(left, kernel_.Emit(problem_.LeftOffset(index) * left_element_));
            for (size_t axis = 1; problem_.padded && axis + 1 < index.size(); ++axis) {
              const Expr inside =
                  InBounds(kernel_.Emit(index[axis]), kernel_.Emit(left_shape[axis]));
              pointer = Select(inside, pointer, *zeros_);
            }
            const Expr slot = kernel_.Emit((tap * tile_.rows + row_in_tile) * kPointerBytes);
            Store(Offset(TableOf(tile - first_tile), slot), pointer);
          });
        }
      });
    });
  }

  Expr FirstRowOf(Expr tile) {
    const Index index = problem_.LeftIndex(batch_, kernel_.indexer.Name(tile * tile_.rows), 0);
    return Offset(Left(), kernel_.Emit(problem_.LeftOffset(index) * left_element_));
  }

  Expr TableOf(Expr tile_in_block) {
    return Offset(kernel_.Scratch(), tile_in_block * code_.Int(tile_table_bytes_));
  }

  // Weights that are neither constant nor packed ahead are packed here, one panel at a time.
  Expr PackPanel(const Panel& panel) {
    const Expr buffer = Offset(kernel_.Scratch(), PanelScratchOffset());
    weights_.EmitPanel(kernel_, evaluator_, batch_, panel, buffer);
    return buffer;
  }

  void EmitBlock(Expr first_tile, Expr end_tile) {
    if (!problem_.row_stride) FillPointerTable(first_tile, end_tile);
    code_.For(kernel_.ColumnBegin(), kernel_.ColumnEnd(), [&](Expr panel_counter) {
      const Dim number = kernel_.indexer.Name(panel_counter);
      const Panel panel = panels_.At(number);
      const Dim packed_number =
          (problem_.batch_shape.empty() ? 0 : batch_number_) * kernel_.launch.columns + number;
      TileOperands operands;
      operands.panel =
          packed_ ? Offset(*packed_, kernel_.Emit(packed_number * panel_bytes_)) : PackPanel(panel);
      operands.columns = panel.end - panel.begin;
      operands.left_bytes =
          (problem_.depthwise ? panel.begin : kernel_.Emit(panel.group * problem_.group_stride)) *
          code_.Int(left_element_);
      operands.totals = spill_;
      code_.For(first_tile, end_tile, [&](Expr tile) {
        operands.pointers = problem_.row_stride ? FirstRowOf(tile) : TableOf(tile - first_tile);
        if (packed_ && !AlwaysAtMost(PackedBytes(), kMostBytesWithoutPrefetch)) {
          operands.ahead = {ShareOfNextPanel(operands.panel, problem_, tile_, kernel_,
                                             tile - first_tile, end_tile - first_tile,
                                             UsualBlockTiles())};
        }
        EmitTileWithEpilogue(tile * tile_.rows, panel, operands);
      });
    });
  }

  // Fetches the tile's part of the result, and of any residual, while the sums are worked out.
  void PrefetchResult(Expr first_row, const Panel& panel) {
    const Array result = kernel_.Result();
    std::vector<Array> arrays = {result};
    for (const int input : context_.body.inputs()) {
      if (input != problem_.left_input && context_.body.type({input}) == result.type) {
        arrays.push_back(kernel_.Input(input));
      }
    }
    const int64_t element = ByteWidth(result.type.dtype);
    const Dim column = panels_.FirstColumn(panel);
    const Dim row = kernel_.indexer.Name(first_row);
    const Expr first = kernel_.Emit(
        Linearize(problem_.ProductIndex(batch_, row, column), problem_.node.types[0].shape) *
        element);
    const Expr row_bytes = kernel_.Emit(result.type.shape.back() * element);
    for (const Array& array : arrays) {
      for (int r = 0; r < tile_.rows; ++r) {
        for (int64_t bytes = 0; bytes < tile_.width() * element; bytes += kBufferAlignment) {
          Prefetch(Offset(array.pointer, first + row_bytes * r + code_.Int(bytes)));
        }
      }
    }
  }

  void EmitTileWithEpilogue(Expr first_row, const Panel& panel, const TileOperands& operands) {
    PrefetchResult(first_row, panel);
    const Expr rows = Min(kernel_.Emit(rows_) - first_row, code_.Int(tile_.rows));
    const std::vector<int> heights = TileHeights(rows_, tile_.rows);
    const bool all_whole =
        FloorMod(rows_, tile_.rows) == 0 && FloorMod(problem_.group_columns, tile_.width()) == 0;
    const bool in_registers = HasShortEpilogue(context_.body) && heights[0] == tile_.rows &&
                              !AlwaysAtMost(problem_.group_columns, tile_.width() - 1);
    if (all_whole && in_registers) {
      return FinishInRegisters(EmitTile(kernel_, problem_, tile_, tile_.rows, operands), first_row,
                               panel);
    }
    const Variable finished(code_.Int(0, DType::kBool));
    ForTileHeight(heights, rows, [&](int height) {
      const std::vector<Expr> sums = EmitTile(kernel_, problem_, tile_, height, operands);
      if (!in_registers || height != tile_.rows) return StoreTile(sums, spill_);
      finished.Set((rows == tile_.rows) & (operands.columns == tile_.width()));
      code_.If(
          finished.Get(), [&] { FinishInRegisters(sums, first_row, panel); },
          [&] { StoreTile(sums, spill_); });
    });
    code_.If(Not(finished.Get()), [&] { FinishFromSpill(first_row, rows, panel); });
  }

  void Finish(Expr sum, const Dim& row, const Dim& column, Mask mask) {
    evaluator_.FinishContraction(problem_.ProductIndex(batch_, row, column), sum, mask);
  }

  void FinishInRegisters(const std::vector<Expr>& sums, Expr first_row, const Panel& panel) {
    const Dim row = kernel_.indexer.Name(first_row);
    const Dim column =
        panel.group * problem_.group_columns + kernel_.indexer.NameLanes(panel.begin, tile_.lanes);
    for (int i = 0; i < std::ssize(sums); ++i) {
      Finish(sums[i], row + i / tile_.vectors, column + i % tile_.vectors * tile_.lanes,
             std::nullopt);
    }
  }

  void FinishFromSpill(Expr first_row, Expr rows, const Panel& panel) {
    const auto finish_rows = [&](const Dim& column, Expr bytes, int lanes, Mask mask) {
      code_.For(code_.Int(0), rows, [&](Expr row) {
        const Expr place = Offset(spill_, row * code_.Int(tile_.width() * element_) + bytes);
        Finish(Load(place, {problem_.dtype, lanes}), kernel_.indexer.Name(first_row + row), column,
               mask);
      });
    };
    const auto by_vectors = [&] {
      panels_.ForEachVector(panel, [&](const Dim& column, Expr bytes, Mask mask) {
        finish_rows(column, bytes, tile_.lanes, mask);
      });
    };
    if (HasShortEpilogue(context_.body) || tile_.vectors == 1 || tile_.vectors > kMostWideVectors)
      return by_vectors();
    // A long epilogue is one chain of dependent steps, so several vectors go through it together.
    const auto by_rows = [&] {
      finish_rows(panel.group * problem_.group_columns +
                      kernel_.indexer.NameLanes(panel.begin, tile_.width()),
                  code_.Int(0), tile_.width(), std::nullopt);
    };
    if (FloorMod(problem_.group_columns, tile_.width()) == 0) return by_rows();
    code_.If(panel.end - panel.begin == tile_.width(), by_rows, by_vectors);
  }

  const EmitContext& context_;
  Kernel& kernel_;
  Function& code_;
  Evaluator evaluator_;
  const Contraction problem_;
  const StepFormat format_;
  const TileShape tile_;
  const ContractionWeights weights_;
  const int64_t element_;
  const int64_t left_element_;
  const Dim rows_;
  const Dim tiles_;
  const Panels panels_;
  const Dim panel_bytes_;
  const int64_t tile_table_bytes_;
  std::optional<Expr> packed_;
  std::optional<Expr> zeros_;
  Expr spill_;
  Dim batch_number_;
  Index batch_;
};

}  // namespace

absl::StatusOr<Kernels> EmitContractionKernels(const EmitContext& context) {
  Kernels kernels = Only(context.NewKernel());
  ContractionEmitter emitter(context, *kernels.in_order[0]);
  GRAPHC_RETURN_IF_ERROR(emitter.Emit());
  kernels.row_pixels = emitter.tile_rows();
  kernels.temporary_bytes = emitter.TemporaryBytes();
  kernels.method = emitter.Method();
  if (emitter.PacksAhead()) kernels.packing = emitter.EmitPacking();
  if (emitter.WidensLeft())
    kernels.in_order.insert(kernels.in_order.begin(), emitter.EmitWidening());
  return kernels;
}

}  // namespace graphc::loop
