// A 3×3 convolution of bytes by Winograd's method, for CPUs whose integer products have 16 bits.
// With patches of 2×2 the transforms are sums that fit into those bits, so the result is exact.
// The weights stay bytes, and go to the points for each block of patches.
#include "codegen/cpu/contraction.h"
#include "codegen/cpu/panels.h"
#include "codegen/cpu/winograd_patches.h"
#include "graph/status.h"

namespace graphc::loop {
namespace {

constexpr int kSide = 2;
constexpr int kPoints = 4;
constexpr int64_t kShortBytes = 2;
constexpr int64_t kSumBytes = 4;
constexpr StepFormat kShortsFormat = {DType::kI16, DType::kI16, 2, DotKind::kShorts};
// What ToOutputs halves must not have wrapped round.
constexpr int64_t kMostInputs = INT32_MAX / (2 * 3 * (2 * UINT8_MAX) * (3 * 128));

Exprs FromInputs(const Exprs& x) { return {x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3]}; }

// The two in the middle are twice the usual ones, which ToOutputs makes up for.
Expr FromTaps(int point, absl::FunctionRef<Expr(int)> tap) {
  if (point == 0 || point == kPoints - 1) return tap(point == 0 ? 0 : 2);
  return point == 1 ? tap(0) + tap(2) + tap(1) : tap(0) + tap(2) - tap(1);
}

Exprs ToOutputs(const Exprs& m) {
  return {m[0] + ((m[1] + m[2]) >> 1), ((m[1] - m[2]) >> 1) - m[3]};
}

// Gives the results row by row.
Exprs AlongBothAxes(Exprs (*transform)(const Exprs&), absl::FunctionRef<Expr(int y, int x)> value) {
  std::vector<Exprs> rows;
  for (int x = 0; x < kPoints; ++x) {
    const Exprs column = transform({value(0, x), value(1, x), value(2, x), value(3, x)});
    rows.resize(column.size());
    for (size_t y = 0; y < rows.size(); ++y) rows[y].push_back(column[y]);
  }
  Exprs results;
  for (const Exprs& row : rows) std::ranges::copy(transform(row), std::back_inserter(results));
  return results;
}

bool Gains(const ImageSizes& sizes, std::optional<DotKind> plain) {
  if (plain != DotKind::kShorts && plain != DotKind::kSmallBytes) return false;
  const double least_gain = plain == DotKind::kShorts ? 1.15 : 1.35;
  constexpr double kStepsToTransform = 3;  // A vector, at one point.
  const double steps = static_cast<double>(sizes.inputs) / 2;
  const double patches = sizes.TypicalPatches(kSide);
  const double transforms = kStepsToTransform * (patches * (2 + steps / sizes.outputs) + steps);
  return least_gain * kPoints * kPoints * (patches * steps + transforms) <
         sizes.TypicalPatches(1) * kWindow * steps;
}

class Emitter {
 public:
  Emitter(const EmitContext& context, Kernel& kernel, const ImageSizes& sizes)
      : context_(context),
        kernel_(kernel),
        code_(kernel.code),
        evaluator_(kernel, context.target.f32_lanes()),
        conv_(context.body, kernel.indexer),
        sizes_(sizes),
        winograd_(kSide),
        input_bytes_(OddLines(sizes.inputs * kShortBytes)),
        product_{.dtype = DType::kI32,
                 .row_shape = sizes.Patches(kSide),
                 .group_columns = sizes.outputs,
                 .depth = sizes.inputs / 2,
                 .loops = {{sizes.inputs / 2, 2}},
                 .row_stride = input_bytes_ / kShortBytes,
                 .narrow = kShortsFormat},
        tile_(ChooseTile(product_, context.target, 0)),
        patches_(kernel, winograd_, sizes, tile_.lanes),
        panels_(kernel, tile_, DType::kI32, 1, sizes.outputs),
        tap_bytes_(sizes.inputs * tile_.width()),
        block_tiles_(BlockTiles()) {}

  int panel_width() const { return tile_.width(); }

  // `packed` is [panel, pair of inputs, tap, the panel's outputs, 2].
  void Emit(Expr packed, Expr zeros) {
    Launch& launch = kernel_.launch;
    points_ = TakeSquare(kernel_, winograd_, block_tiles_ * tile_.rows * input_bytes_);
    products_ = TakeSquare(kernel_, winograd_, block_tiles_ * tile_.rows * panels_.step_bytes());
    line_ = Offset(kernel_.Scratch(), launch.scratch_bytes.constant());
    launch.scratch_bytes += kPoints * LineStep();
    launch.rows = CeilDiv(patches_.count(), tile_.rows);
    launch.columns = panels_.count();
    launch.row_weight = tile_.rows;
    launch.column_weight = tile_.width();
    launch.cycles = launch.rows * launch.columns * winograd_.square() * (sizes_.inputs / 2 + 16) *
                    (tile_.rows * tile_.vectors / 2 + 1);
    ForEachEvenBlock(kernel_.RowBegin(), kernel_.RowEnd(), code_.Int(block_tiles_),
                     [&](Expr first, Expr end) { EmitBlock(first, end, packed, zeros); });
  }

 private:
  int64_t LineStep() const { return OddLines(tap_bytes_ * kShortBytes); }

  // Enough patches to repay the weights' transform, even if they then leave L2.
  int64_t BlockTiles() const {
    constexpr int64_t kLeastPatches = 56;
    const int64_t fitting = context_.target.l2_cache_bytes / 2 / winograd_.square() / input_bytes_;
    const Dim most = CeilDiv(std::clamp(fitting, kLeastPatches, 2 * kLeastPatches), tile_.rows);
    const Dim tiles = CeilDiv(patches_.count(), tile_.rows);
    return (tiles.is_constant() ? Min(most, tiles) : most).constant();
  }

  void EmitBlock(Expr first_tile, Expr end_tile, Expr packed, Expr zeros) {
    const Expr count = kernel_.Emit(patches_.count());
    const Expr first = first_tile * tile_.rows;
    const Expr end = Min(end_tile * tile_.rows, count);
    // With open sizes the last tile may be too tall, and then repeats the last patch.
    code_.For(first, patches_.count().is_constant() ? end : end_tile * tile_.rows, [&](Expr patch) {
      TransformPatch(patches_.Origin(Min(patch, count - 1)), zeros,
                     points_.Shifted((patch - first) * input_bytes_));
    });
    code_.For(kernel_.ColumnBegin(), kernel_.ColumnEnd(), [&](Expr number) {
      const Expr taps = Offset(packed, number * (kWindow * tap_bytes_));
      code_.For(code_.Int(0), code_.Int(kPoints), [&](Expr y) {
        for (int line = 0; line < kPoints; ++line)
          code_.If(y == line, [&] { TransformTaps(taps, line); });
        MultiplyLine(y, end_tile - first_tile, end - first, Offset(taps, kWindow * tap_bytes_));
      });
      const Panel panel = panels_.At(kernel_.indexer.Name(number));
      code_.For(first, end, [&](Expr patch) {
        Finish(patches_.Origin(patch), panel,
               products_.Shifted((patch - first) * panels_.step_bytes()));
      });
    });
  }

  Expr At(const Square& square, int y, int x, Expr bytes) const {
    return square.At(code_.Int(y), code_.Int(x), bytes);
  }

  void TransformPatch(const Index& origin, Expr zeros, const Square& points) {
    const Expr x = kernel_.Input(conv_.left_input).pointer;
    const Shape& image = context_.body.type(conv_.node.inputs[0]).shape;
    Exprs pixels;
    for (int at = 0; at < winograd_.square(); ++at) {
      const Index place = Joined(UnderTap(conv_.node, origin, {at / kPoints, at % kPoints}), {0});
      const Expr inside = InBounds(kernel_.Emit(place[1]), kernel_.Emit(image[1])) &
                          InBounds(kernel_.Emit(place[2]), kernel_.Emit(image[2]));
      pixels.push_back(Select(inside, Offset(x, kernel_.Emit(conv_.LeftOffset(place))), zeros));
    }
    const int lanes = static_cast<int>(std::gcd(sizes_.inputs, context_.target.vector_bytes / 2));
    code_.For(code_.Int(0), code_.Int(sizes_.inputs), code_.Int(lanes), [&](Expr channel) {
      const Exprs results = AlongBothAxes(FromInputs, [&](int row, int column) {
        const Expr codes =
            Load(Offset(pixels[row * kPoints + column], channel), {DType::kU8, lanes});
        return Convert(codes, DType::kI16);
      });
      for (int at = 0; at < winograd_.square(); ++at)
        Store(At(points, at / kPoints, at % kPoints, channel * kShortBytes), results[at]);
    });
  }

  void TransformTaps(Expr taps, int line) {
    const int lanes = 2 * tile_.lanes;
    const int64_t row_bytes = int64_t{2} * tile_.width();
    const auto transform = [&](Expr window, Expr result) {
      Exprs across;
      for (int x = 0; x < Winograd::kTaps; ++x) {
        across.push_back(FromTaps(line, [&](int y) {
          const Expr place = Offset(window, (y * Winograd::kTaps + x) * row_bytes);
          return Convert(Load(place, {DType::kI8, lanes}), DType::kI16);
        }));
      }
      for (int x = 0; x < kPoints; ++x) {
        Store(Offset(result, x * LineStep()), FromTaps(x, [&](int tap) { return across[tap]; }));
      }
    };
    code_.For(code_.Int(0), code_.Int(tap_bytes_), code_.Int(row_bytes), [&](Expr row) {
      for (int64_t at = 0; at < row_bytes; at += lanes)
        transform(Offset(taps, row * kWindow + at), Offset(line_, (row + at) * kShortBytes));
    });
  }

  void MultiplyLine(Expr y, Expr tiles, Expr patches, Expr next_panel) {
    const int64_t passes = std::max<int64_t>(sizes_.inputs / 2 / kUnrolledSteps, 1);
    const Expr pace =
        DivideIndexUp(code_.Int(kWindow * tap_bytes_ / passes), tiles * winograd_.square());
    code_.For(code_.Int(0), code_.Int(kPoints), [&](Expr x) {
      code_.For(code_.Int(0), tiles, [&](Expr tile) {
        const Expr fetched = ((y * kPoints + x) * tiles + tile) * pace * passes;
        const TileOperands operands = {
            .pointers = points_.At(y, x, tile * (tile_.rows * input_bytes_)),
            .left_bytes = code_.Int(0),
            .panel = Offset(line_, x * LineStep()),
            .totals = products_.At(y, x, tile * (tile_.rows * panels_.step_bytes())),
            .ahead = {{Offset(next_panel, fetched), pace, code_.Int(0)}}};
        ForTileHeight(
            TileHeights(patches_.count(), tile_.rows), patches - tile * tile_.rows, [&](int rows) {
              StoreTile(EmitTile(kernel_, product_, tile_, rows, operands), operands.totals);
            });
      });
    });
  }

  void Finish(const Index& origin, const Panel& panel, const Square& products) {
    // Two vectors at once become bytes with fewer shuffles.
    const bool in_pairs = tile_.vectors % 2 == 0 && sizes_.outputs % (2 * tile_.lanes) == 0;
    const int lanes = in_pairs ? 2 * tile_.lanes : tile_.lanes;
    kernel_.ForLanes(
        panel.begin, panel.end, sizes_.outputs, lanes, [&](const Dim& channel, Mask mask) {
          const Expr bytes = (kernel_.indexer.EmitFirstLane(channel) - panel.begin) * kSumBytes;
          const Exprs sums = AlongBothAxes(ToOutputs, [&](int y, int x) {
            return Load(At(products, y, x, bytes), {DType::kI32, lanes});
          });
          for (int at = 0; at < kSide * kSide; ++at) {
            const Index index = {origin[0], origin[1] + at / kSide, origin[2] + at % kSide,
                                 channel};
            code_.If(IsInResult(index, 1) & IsInResult(index, 2),
                     [&] { evaluator_.FinishContraction(index, sums[at], mask); });
          }
        });
  }

  Expr IsInResult(const Index& index, int axis) {
    if (FloorMod(sizes_.pixels[axis], kSide) == 0) return code_.Int(1, DType::kBool);
    return kernel_.Emit(index[axis]) < kernel_.Emit(sizes_.pixels[axis]);
  }

  const EmitContext& context_;
  Kernel& kernel_;
  Function& code_;
  Evaluator evaluator_;
  const Contraction conv_;
  const ImageSizes& sizes_;
  const Winograd winograd_;
  const int64_t input_bytes_;
  const TileProblem product_;
  const TileShape tile_;
  const Patches patches_;
  const Panels panels_;
  const int64_t tap_bytes_;
  const int64_t block_tiles_;
  Square points_{};    // [point, patch, input]
  Square products_{};  // [point, patch, the panel's outputs]
  Expr line_;          // The weights at one row of points.
};

}  // namespace

bool GainsByIntegerWinograd(const EmitContext& context) {
  constexpr int64_t kLeastLanes = 8;
  const std::optional<ImageSizes> sizes = WinogradSizes(context, DType::kI32);
  if (!sizes || sizes->inputs % kLeastLanes != 0 || sizes->inputs > kMostInputs ||
      sizes->outputs == 0 || !ConstantWeights(context)) {
    return false;
  }
  Kernel probe(context.body, context.symbols);
  const Contraction conv(context.body, probe.indexer);
  return conv.left_strides.back() == 1 &&
         Gains(*sizes, ChooseStepFormat(context, context.body.type({conv.left_input}).dtype).dot);
}

absl::StatusOr<Kernels> EmitIntegerWinograd(const EmitContext& context) {
  const ImageSizes sizes = *WinogradSizes(context, DType::kI32);
  Kernels kernels = {.method = "Int8Winograd"};
  Kernel& kernel = *kernels.in_order.emplace_back(context.NewKernel());
  Emitter emitter(context, kernel, sizes);
  GRAPHC_ASSIGN_OR_RETURN(const Expr zeros, ZeroRow(kernel, DType::kU8, sizes.inputs));
  GRAPHC_ASSIGN_OR_RETURN(
      Tensor packed,
      context.packer.Pack(*ConstantWeights(context)->codes,
                          {1, kWindow * sizes.inputs, 1, sizes.outputs, emitter.panel_width(), 2},
                          [](const Tensor& weights) { return WithTapsTogether(weights, 2); }));
  emitter.Emit(kernel.Constant(std::move(packed)), zeros);
  return kernels;
}

}  // namespace graphc::loop
