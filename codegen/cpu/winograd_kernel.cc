// A 3×3 convolution by Winograd's method. A block of patches goes to the points. For each panel of
// weights, every point is then a matrix product over the channels, and the products go back to
// pixels. All of that stays in the thread's scratch memory.
#include "codegen/cpu/contraction.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/panels.h"
#include "codegen/cpu/winograd_patches.h"
#include "graph/status.h"

namespace graphc::loop {
namespace {

class WinogradEmitter {
 public:
  WinogradEmitter(const EmitContext& context, Kernel& kernel, const ImageSizes& sizes, int side)
      : context_(context),
        kernel_(kernel),
        code_(kernel.code),
        evaluator_(kernel, context.target.f32_lanes()),
        conv_(context.body, kernel.indexer),
        sizes_(sizes),
        winograd_(side),
        product_{.dtype = DType::kF32,
                 .row_shape = sizes.Patches(side),
                 .group_columns = sizes.outputs,
                 .depth = sizes.inputs,
                 .loops = {{sizes.inputs, 1}},
                 .row_stride = AlignedSize(sizes.inputs * kF32Bytes) / kF32Bytes},
        tile_(ChooseTile(product_, context.target, 0)),
        inputs_(kernel, winograd_, sizes, LanesFor(sizes.inputs, context.target.f32_lanes())),
        outputs_(kernel, winograd_, sizes, tile_.lanes),
        panels_(kernel, tile_, DType::kF32, 1, sizes.outputs),
        input_bytes_(AlignedSize(sizes.inputs * kF32Bytes)),
        point_weight_bytes_(sizes.inputs * panels_.step_bytes()),
        block_tiles_(BlockTiles()) {}

  int64_t PackedBytes() const {
    return panels_.count().constant() * winograd_.square() * point_weight_bytes_;
  }

  // `packed` is [panel, point, input, the panel's outputs], or [panel, input, tap, the same].
  void Emit(Expr packed, Expr zeros) {
    LayOutScratch();
    Launch& launch = kernel_.launch;
    launch.rows = CeilDiv(inputs_.count(), tile_.rows);
    launch.columns = panels_.count();
    launch.row_weight = tile_.rows;
    launch.column_weight = tile_.width() / 2;  // A patch costs more to bring in than a row.
    launch.cycles = launch.rows * launch.columns * winograd_.square() * (sizes_.inputs + 16) *
                    (tile_.rows * tile_.vectors / 2 + 1);
    ForEachEvenBlock(kernel_.RowBegin(), kernel_.RowEnd(), code_.Int(block_tiles_),
                     [&](Expr first, Expr end) { EmitBlock(first, end, packed, zeros); });
  }

  // Takes weights that are not constant to the points. The grid's rows are the inputs.
  std::unique_ptr<Kernel> EmitPacking() const {
    std::unique_ptr<Kernel> owner = context_.NewKernel();
    Kernel& kernel = *owner;
    Function& code = kernel.code;
    Evaluator evaluator(kernel, context_.target.f32_lanes());
    const Panels panels(kernel, tile_, DType::kF32, 1, sizes_.outputs);
    const auto transform = [&](Expr input, const Dim& column, Expr place, Mask mask) {
      std::vector<Exprs> lines(winograd_.points());
      for (int x = 0; x < Winograd::kTaps; ++x) {
        Exprs taps(Winograd::kTaps);
        for (int y = 0; y < Winograd::kTaps; ++y) {
          const Index index = {y, x, kernel.indexer.Name(input), column};
          taps[y] =
              Splat(evaluator.EvaluateOnce(conv_.node.inputs[1].node, index, mask), tile_.lanes);
        }
        const Exprs down = winograd_.FromTaps(taps);
        for (size_t y = 0; y < lines.size(); ++y) lines[y].push_back(down[y]);
      }
      int64_t point = 0;
      for (const Exprs& line : lines) {
        for (const Expr value : winograd_.FromTaps(line))
          Store(Offset(place, point++ * point_weight_bytes_), value);
      }
    };
    code.For(kernel.ColumnBegin(), kernel.ColumnEnd(), [&](Expr number) {
      const Panel panel = panels.At(kernel.indexer.Name(number));
      code.For(kernel.RowBegin(), kernel.RowEnd(), [&](Expr input) {
        const Expr step = Offset(kernel.Temporary(), number * PanelBytes() + input * StepBytes());
        // Stale bytes past the last column could be subnormal numbers, which are slow.
        code.If(panel.end - panel.begin < tile_.width(), [&] {
          code.For(code.Int(0), code.Int(winograd_.square()), [&](Expr point) {
            for (int64_t bytes = 0; bytes < StepBytes(); bytes += tile_.lanes * kF32Bytes) {
              Store(Offset(step, point * point_weight_bytes_ + bytes),
                    Splat(code.Number(0, DType::kF32), tile_.lanes));
            }
          });
        });
        panels.ForEachVector(panel, [&](const Dim& column, Expr bytes, Mask mask) {
          transform(input, column, Offset(step, bytes), mask);
        });
      });
    });
    kernel.launch.rows = sizes_.inputs;
    kernel.launch.columns = panels.count();
    kernel.launch.row_weight = 1;
    kernel.launch.cycles = PackedBytes() / 4;
    return owner;
  }

  int panel_width() const { return tile_.width(); }

 private:
  int64_t StepBytes() const { return panels_.step_bytes(); }
  int64_t PanelBytes() const { return winograd_.square() * point_weight_bytes_; }
  bool WeightsStayCached() const { return PackedBytes() <= context_.target.l2_cache_bytes / 2; }

  // Weights that come from afar must serve enough patches, even if those then leave L2.
  int64_t BlockTiles() const {
    const int64_t tile_bytes = (input_bytes_ + StepBytes()) * winograd_.square() * tile_.rows;
    const int64_t cache = context_.target.l2_cache_bytes;
    const int64_t most = WeightsStayCached()
                             ? std::clamp<int64_t>(cache / 4 / tile_bytes, 1, 4)
                             : std::clamp<int64_t>(cache * 2 / 3 / tile_bytes, 6, 12);
    const Dim tiles = CeilDiv(inputs_.count(), tile_.rows);
    return tiles.is_constant() ? std::min(most, tiles.constant()) : most;
  }

  // The two large parts are [point, patch, channel].
  void LayOutScratch() {
    const auto take = [&](int64_t bytes) { return TakeSquare(kernel_, winograd_, bytes); };
    between_ = take(std::max(input_bytes_, StepBytes()));
    points_ = take(block_tiles_ * tile_.rows * input_bytes_);
    if (TransformsLate(sizes_, winograd_.outputs())) {
      line_ = Offset(kernel_.Scratch(), kernel_.launch.scratch_bytes.constant());
      kernel_.launch.scratch_bytes += OddLines(point_weight_bytes_) * winograd_.points();
    }
    products_ = take(block_tiles_ * tile_.rows * StepBytes());
  }

  void EmitBlock(Expr first_tile, Expr end_tile, Expr packed, Expr zeros) {
    const Expr count = kernel_.Emit(inputs_.count());
    const Expr first = first_tile * tile_.rows;
    const Expr end = Min(end_tile * tile_.rows, count);
    const Expr x = kernel_.Input(conv_.left_input).pointer;
    const auto pixel = [&](const Index& place) {
      return Offset(x, kernel_.Emit(conv_.LeftOffset(place) * kF32Bytes));
    };
    // With open sizes the last tile may be too tall, and then repeats the last patch.
    code_.For(first, inputs_.count().is_constant() ? end : end_tile * tile_.rows, [&](Expr patch) {
      inputs_.FromInputs(conv_.node, inputs_.Origin(Min(patch, count - 1)),
                         {code_.Int(0), code_.Int(sizes_.inputs), sizes_.inputs}, pixel, zeros,
                         between_, points_.Shifted((patch - first) * input_bytes_));
    });
    code_.For(kernel_.ColumnBegin(), kernel_.ColumnEnd(), [&](Expr number) {
      const Panel panel = panels_.At(kernel_.indexer.Name(number));
      if (TransformsLate(sizes_, winograd_.outputs())) {
        TransformAndMultiply(Offset(packed, number * (kWindow * point_weight_bytes_)),
                             end_tile - first_tile, end - first);
      } else {
        code_.For(code_.Int(0), code_.Int(winograd_.square()), [&](Expr point) {
          const Expr weights = Offset(packed, number * PanelBytes() + point * point_weight_bytes_);
          const Expr tiles = end_tile - first_tile;
          Multiply(point, tiles, end - first, weights, [&](Expr tile) {
            return ShareOfNextPanel(weights, product_, tile_, kernel_, tile, tiles, block_tiles_);
          });
        });
      }
      code_.For(first, end, [&](Expr patch) {
        Finish(outputs_.Origin(patch), {panel.begin, panel.end, sizes_.outputs},
               products_.Shifted((patch - first) * StepBytes()));
      });
    });
  }

  Exprs ToLine(Expr window, const Exprs& factors) const {
    Exprs across(Winograd::kTaps);
    for (int64_t tap = 0; tap < kWindow; ++tap) {
      const Expr weight = Load(Offset(window, tap * StepBytes()), {DType::kF32, tile_.lanes});
      const Expr factor = factors[tap / Winograd::kTaps];
      Expr& sum = across[tap % Winograd::kTaps];
      sum = tap < Winograd::kTaps ? weight * factor : MultiplyAdd(weight, factor, sum);
    }
    return winograd_.FromTaps(across);
  }

  // One line of points at a time, so that their weights stay in L2.
  void TransformAndMultiply(Expr taps, Expr tiles, Expr patches) {
    const int64_t line_step = OddLines(point_weight_bytes_);
    const Expr points = code_.Int(winograd_.points());
    const Expr pace = DivideIndexUp(code_.Int(kWindow * kUnrolledSteps * StepBytes()),
                                    tiles * winograd_.square());
    const int64_t passes = sizes_.inputs / kUnrolledSteps;
    const Expr share = pace * passes;
    code_.For(code_.Int(0), points, [&](Expr y) {
      const Exprs factors = winograd_.TapFactors(y);
      code_.For(
          code_.Int(0), code_.Int(point_weight_bytes_), code_.Int(StepBytes()), [&](Expr step) {
            for (int64_t bytes = 0; bytes < StepBytes(); bytes += tile_.lanes * kF32Bytes) {
              int64_t x = 0;
              for (const Expr value : ToLine(Offset(Offset(taps, step * kWindow), bytes), factors))
                Store(Offset(Offset(line_, step), bytes + x++ * line_step), value);
            }
          });
      code_.For(code_.Int(0), points, [&](Expr x) {
        const Expr point = y * points + x;
        Multiply(point, tiles, patches, Offset(line_, x * line_step), [&](Expr tile) {
          const Expr distance = (point * tiles + tile) * share + kWindow * point_weight_bytes_;
          return Lookahead{Offset(taps, distance), pace, code_.Int(0)};
        });
      });
    });
  }

  void Multiply(Expr point, Expr tiles, Expr patches, Expr weights,
                absl::FunctionRef<Lookahead(Expr tile)> ahead) {
    const Expr left = Offset(points_.start, point * points_.column_bytes);
    const Expr sums = Offset(products_.start, point * products_.column_bytes);
    code_.For(code_.Int(0), tiles, [&](Expr tile) {
      TileOperands operands = {.pointers = Offset(left, tile * (tile_.rows * input_bytes_)),
                               .left_bytes = code_.Int(0),
                               .panel = weights,
                               .totals = Offset(sums, tile * (tile_.rows * StepBytes()))};
      operands.ahead = {ahead(tile)};
      ForTileHeight(
          TileHeights(inputs_.count(), tile_.rows), patches - tile * tile_.rows, [&](int rows) {
            StoreTile(EmitTile(kernel_, product_, tile_, rows, operands), operands.totals);
          });
    });
  }

  void Write(const Index& pixel, const Dim& channel, std::optional<Expr> sum, Mask mask) {
    evaluator_.FinishContraction(Joined(pixel, {channel}), sum, mask);
  }

  void Finish(const Index& origin, const ChannelRange& channels, const Square& products) {
    const int side = winograd_.outputs();
    const Expr zero = Splat(code_.Number(0, DType::kF32), tile_.lanes);
    // Every product is a term of the first output or of the last.
    const Variable probe(zero);
    outputs_.AlongRows(channels, winograd_.points(), winograd_.points(), Transposed(products),
                       Transposed(between_), [&](const Exprs& column) {
                         Exprs sums = winograd_.ToOutputs(column);
                         probe.Set(MultiplyAdd(sums.front() + sums.back(), zero, probe.Get()));
                         return sums;
                       });
    const Expr height = kernel_.Emit(Min(sizes_.pixels[1] - origin[1], side));
    const Expr width = kernel_.Emit(Min(sizes_.pixels[2] - origin[2], side));
    const auto pixel_at = [&](Expr y, const Dim& x) {
      return Index{origin[0], origin[1] + kernel_.indexer.Name(y), origin[2] + x};
    };
    const auto from_products = [&](Expr y) {
      outputs_.ForEachVector(channels, [&](const Dim& channel, Expr bytes, Mask mask) {
        const Exprs sums =
            winograd_.ToOutputs(outputs_.LoadRow(between_, y, winograd_.points(), bytes));
        for (int x = 0; x < side; ++x) {
          const bool is_there = x == 0 || FloorMod(sizes_.pixels[2], side) == 0;
          code_.If(is_there ? code_.Int(1, DType::kBool) : width > x,
                   [&] { Write(pixel_at(y, x), channel, sums[x], mask); });
        }
      });
    };
    // The transforms turn an infinity into NaN, and spread that over the patch.
    const auto term_by_term = [&](Expr y) {
      code_.For(code_.Int(0), width, [&](Expr x) {
        outputs_.ForEachVector(channels, [&](const Dim& channel, Expr /*bytes*/, Mask mask) {
          Write(pixel_at(y, kernel_.indexer.Name(x)), channel, std::nullopt, mask);
        });
      });
    };
    code_.If(
        Any(IsNan(probe.Get())), [&] { code_.For(code_.Int(0), height, term_by_term); },
        [&] { code_.For(code_.Int(0), height, from_products); });
  }

  const EmitContext& context_;
  Kernel& kernel_;
  Function& code_;
  Evaluator evaluator_;
  const Contraction conv_;
  const ImageSizes& sizes_;
  const Winograd winograd_;
  const TileProblem product_;
  const TileShape tile_;
  const Patches inputs_;
  const Patches outputs_;
  const Panels panels_;
  const int64_t input_bytes_;
  const int64_t point_weight_bytes_;
  const int64_t block_tiles_;
  Square between_{};
  Square points_{};
  Square products_{};
  Expr line_;
};

}  // namespace

absl::StatusOr<Kernels> EmitWinogradKernels(const EmitContext& context, int side) {
  const Node& conv = context.body.node(ContractionIn(context.body));
  if (PrimOf(conv) == Prim::kConvWeightGradient) return EmitWinogradGradient(context, side);
  const ImageSizes sizes = *WinogradSizes(context);
  Kernels kernels = {.method = kWinogradMethod};
  Kernel& kernel = *kernels.in_order.emplace_back(context.NewKernel());
  WinogradEmitter emitter(context, kernel, sizes, side);
  GRAPHC_ASSIGN_OR_RETURN(const Expr zeros, ZeroRow(kernel, DType::kF32, sizes.inputs));
  const auto known = context.constants.find(conv.inputs[1].node);
  if (known == context.constants.end()) {
    kernels.temporary_bytes = emitter.PackedBytes();
    kernels.packing = emitter.EmitPacking();
    emitter.Emit(kernel.Temporary(), zeros);
    return kernels;
  }
  const Winograd winograd(side);
  const auto transform = [&](const Tensor& weights) {
    return TransformsLate(sizes, side) ? WithTapsTogether(weights, 1) : winograd.Transform(weights);
  };
  const int64_t depth = (TransformsLate(sizes, side) ? kWindow : winograd.square()) * sizes.inputs;
  GRAPHC_ASSIGN_OR_RETURN(
      Tensor packed,
      context.packer.Pack(*known->second, {1, depth, 1, sizes.outputs, emitter.panel_width()},
                          transform));
  emitter.Emit(kernel.Constant(std::move(packed)), zeros);
  return kernels;
}

}  // namespace graphc::loop
