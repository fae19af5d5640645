#include "codegen/cpu/register_tile.h"

#include <cmath>

#include "codegen/elementwise.h"

namespace graphc::loop {
namespace {

constexpr int kMaxPointerRows = 8;  // Each takes a general register.
// As many rows as take no longer than one, since an addition must wait for the one before.
constexpr int kShortTileRows = 3;
constexpr int64_t kStreams = 4;
constexpr int64_t kIndependentSums = 8;
constexpr int64_t kTypicalOpenSize = 960;
constexpr int64_t kMaxStepsWithoutLoop = 8;
// A float sum starts again from zero after this many steps. In one run of thousands of steps, the
// rounding errors would be several times as large.
constexpr int64_t kStepsPerPartialSum = 256;

// All rows are then reached from one register.
bool HasFixedRowStride(const TileProblem& contraction) {
  return contraction.row_stride && contraction.row_stride->is_constant();
}

// A signed dot product takes 128 off the left operand. A row of -128 gives what is then missing.
int ExtraRows(const StepFormat& format) { return format.dot == DotKind::kSignedBytes ? 1 : 0; }

double SizeOf(const Dim& dim) {
  return static_cast<double>(dim.is_constant() ? dim.constant() : kTypicalOpenSize);
}

// What it takes to make a vector of weights ready, in multiply-adds.
double WideningWork(const TileProblem& contraction) {
  const StepFormat format = contraction.format();
  if (format.dot == DotKind::kSignedBytes) return 1;
  return format.ColumnBytes() < ByteWidth(contraction.dtype) ? 0.5 : 0;
}

// The registers that a step needs beside its operands and sums.
int Temporaries(const StepFormat& format) {
  // These add apart from the product, and with fewer LLVM spills a sum.
  if (format.dot == DotKind::kSmallBytes || format.dot == DotKind::kShorts) return 3;
  return format.scaled_steps > 0 ? 1 : 0;
}

// The cycles for one step of the sum, on a core that starts two multiply-adds and two loads a
// cycle.
double StepCycles(const TileProblem& contraction, const CpuTarget& target, const TileShape& tile) {
  constexpr double kLatency = 4.5;
  constexpr double kL3BytesPerCycle = 12;
  const double products = tile.rows * tile.vectors;
  const double loads = tile.rows + tile.vectors + (contraction.depthwise ? products : 0);
  const auto bytes = static_cast<double>(tile.width() * contraction.format().ColumnBytes());
  constexpr double kL1Bytes = 24 << 10;
  const double panel_bytes = SizeOf(contraction.depth) * bytes;
  const bool panel_fits = panel_bytes <= 0.6 * target.l2_cache_bytes;
  const double streaming = bytes / (panel_fits ? target.vector_bytes / 2.0 : kL3BytesPerCycle);
  const int multiplications = contraction.format().DotInstructions();
  const double arithmetic =
      (products * multiplications + WideningWork(contraction) * tile.vectors) / 2;
  const double bound = std::max({arithmetic, loads / 2, kLatency, streaming});
  // A core with AVX-512 fetches from L2 with ease, but is slowed by each load of a whole line.
  if (target.instructions == InstructionSet::kAvx512) return bound + 0.2 * loads;
  // This breaks ties towards the tile that moves less.
  return bound + 0.02 * (loads + (panel_bytes > kL1Bytes ? 8 : 1) * tile.vectors);
}

// Rows that lie a multiple of 1 KiB apart share a few sets of L1, which has no ways for many.
int MostRows(const TileProblem& contraction) {
  constexpr int64_t kClashingBytes = 1024;
  const bool is_spread =
      HasFixedRowStride(contraction) &&
      FloorMod(*contraction.row_stride * ByteWidth(contraction.format().left), kClashingBytes) != 0;
  return is_spread ? kMaxTileRows : kMaxPointerRows;
}

double TotalCycles(const TileProblem& contraction, const CpuTarget& target, const TileShape& tile) {
  const double rows = SizeOf(ElementCount(contraction.row_shape));
  TileShape last = tile;
  last.rows = static_cast<int>(std::fmod(rows, tile.rows));
  const double panel = std::floor(rows / tile.rows) * StepCycles(contraction, target, tile) +
                       (last.rows > 0 ? StepCycles(contraction, target, last) : 0);
  return std::ceil(SizeOf(contraction.group_columns) / tile.width()) * panel;
}

class TileEmitter {
 public:
  TileEmitter(Kernel& kernel, const TileProblem& contraction, const TileShape& tile, int rows,
              const TileOperands& operands)
      : kernel_(kernel),
        code_(kernel.code),
        contraction_(contraction),
        tile_(tile),
        operands_(operands),
        element_(ByteWidth(contraction.dtype)),
        format_(contraction.format()),
        left_element_(ByteWidth(format_.left)),
        step_bytes_(contraction.weight_stride.value_or(tile.width()) * format_.ColumnBytes()),
        part_steps_(format_.scaled_steps > 0 ? format_.scaled_steps : kStepsPerPartialSum),
        left_(rows),
        weights_(operands.panel),
        zero_(Splat(code_.Number(0, contraction.dtype), tile.lanes)),
        in_parts_(format_.scaled_steps > 0 ||
                  (IsFloat(contraction.dtype) && !contraction.loops.empty() &&
                   !AlwaysAtMost(contraction.depth, kStepsPerPartialSum) &&
                   !AlwaysAtMost(contraction.loops.back().extent, kStepsPerPartialSum - 1))) {
    for (int i = 0; i < (rows + ExtraRows(format_)) * tile.vectors; ++i) sums_.emplace_back(zero_);
    for (const Lookahead& ahead : operands.ahead) prefetches_.emplace_back(ahead.start);
  }

  std::vector<Expr> Emit() {
    for (size_t i = 0; in_parts_ && i < sums_.size(); ++i) Store(TotalPlace(i), zero_);
    kernel_.ForEach(contraction_.taps, [&](const Dim& tap) {
      for (int row = 0; row < std::ssize(left_); ++row) {
        const Expr slot = kernel_.Emit((tap * tile_.rows + row) * kPointerBytes);
        left_[row] = contraction_.row_stride ? Offset(operands_.pointers, RowOffset(row))
                                             : Load(Offset(operands_.pointers, slot), kPointer);
      }
      if (contraction_.streams_weights) {
        EmitStreams();
      } else {
        EmitLoops(contraction_.loops, operands_.left_bytes);
      }
    });
    std::vector<Expr> sums(left_.size() * tile_.vectors);
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i] = in_parts_ ? Load(TotalPlace(i), zero_.type()) : sums_[i].Get();
      if (ExtraRows(format_) > 0) sums[i] = sums[i] - sums_[sums.size() + i % tile_.vectors].Get();
    }
    return sums;
  }

 private:
  Expr RowOffset(int row) const {
    return kernel_.Emit(*contraction_.row_stride * row * left_element_);
  }

  Expr TotalPlace(size_t sum) const {
    return Offset(operands_.totals, sum * tile_.lanes * element_);
  }

  // Reads the panel at several places at once. A core fetches half as much again that way as along
  // one stream, and prefetch instructions only slow it down.
  void EmitStreams() {
    const auto [extent, stride] = contraction_.loops[0];
    const int64_t steps = extent.constant() / kStreams;
    const int64_t count = std::ssize(sums_);
    // A small tile has sums for each stream, so that an addition need not wait for the last.
    const int64_t sets = std::clamp<int64_t>(kIndependentSums / count, 1, kStreams);
    for (int64_t i = count; i < sets * count; ++i) sums_.emplace_back(zero_);
    const Expr left_step = kernel_.Emit(stride * left_element_);
    const auto add_step = [&](Expr step, int64_t set) {
      EmitStep(Offset(operands_.panel, step * step_bytes_), operands_.left_bytes + step * left_step,
               set * count);
    };
    const auto gather = [&] {
      for (int64_t i = count; i < std::ssize(sums_); ++i) {
        sums_[i % count].Set(sums_[i % count].Get() + sums_[i].Get());
        sums_[i].Set(zero_);
      }
      if (in_parts_) AddToTotals(count);
    };
    for (int64_t step = steps * kStreams; step < extent.constant(); ++step)
      add_step(code_.Int(step), 0);
    const int64_t part = in_parts_ ? kStepsPerPartialSum / kStreams * sets : steps;
    code_.For(code_.Int(0), code_.Int(steps), code_.Int(part), [&](Expr begin) {
      code_.For(begin, Min(begin + part, code_.Int(steps)), [&](Expr step) {
        for (int64_t stream = 0; stream < kStreams; ++stream)
          add_step(step + stream * steps, stream % sets);
      });
      gather();
    });
    sums_.erase(sums_.begin() + count, sums_.end());
  }

  void AddToTotals(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      const Expr total = Load(TotalPlace(i), zero_.type());
      Store(TotalPlace(i),
            header_ ? MultiplyAdd(sums_[i].Get(),
                                  FromHeader(0, static_cast<int>(i) % tile_.vectors), total)
                    : total + sums_[i].Get());
      sums_[i].Set(zero_);
    }
  }

  void EmitLoops(std::span<const DepthLoop> loops, Expr offset) {
    if (loops.empty()) return EmitSteps(1, offset, offset);
    const Dim& extent = loops[0].extent;
    const Expr stride = kernel_.Emit(loops[0].stride * left_element_);
    if (loops.size() > 1) {
      return code_.For(code_.Int(0), kernel_.Emit(extent),
                       [&](Expr i) { EmitLoops(loops.subspan(1), offset + i * stride); });
    }
    if (!in_parts_ && AlwaysAtMost(extent, kMaxStepsWithoutLoop) && extent.is_constant()) {
      return EmitSteps(extent.constant(), offset, stride);
    }
    const Expr size = kernel_.Emit(extent);
    if (!in_parts_) return EmitInnerLoop(code_.Int(0), size, offset, stride);
    code_.For(code_.Int(0), size, code_.Int(part_steps_), [&](Expr begin) {
      if (format_.scaled_steps > 0) {
        header_ = weights_.Get();
        weights_.Set(Offset(*header_, format_.HeaderBytes(PanelWidth())));
      }
      const Expr end = begin + code_.Int(part_steps_);
      EmitInnerLoop(begin, FloorMod(extent, part_steps_) == 0 ? end : Min(end, size), offset,
                    stride);
      AddToTotals(sums_.size());
    });
  }

  void EmitInnerLoop(Expr begin, Expr end, Expr offset, Expr stride) {
    const bool ragged = FloorMod(contraction_.loops.back().extent, kUnrolledSteps) != 0 ||
                        part_steps_ % kUnrolledSteps != 0;
    const Expr whole = ragged ? begin + ((end - begin) & code_.Int(-kUnrolledSteps)) : end;
    code_.For(begin, whole, code_.Int(kUnrolledSteps), [&](Expr i) {
      for (int step = 0; step < kUnrolledSteps; ++step) {
        EmitPrefetches(step);
        EmitSteps(1, offset + i * stride + stride * step, stride);
      }
    });
    if (ragged) code_.For(whole, end, [&](Expr i) { EmitSteps(1, offset + i * stride, stride); });
  }

  void EmitPrefetches(int step) {
    for (size_t i = 0; i < prefetches_.size(); ++i) {
      const Lookahead& ahead = operands_.ahead[i];
      for (int64_t stream = step; stream < ahead.streams; stream += kUnrolledSteps)
        Prefetch(Offset(prefetches_[i].Get(), ahead.apart * stream));
      if (step + 1 == kUnrolledSteps) prefetches_[i].Set(Offset(prefetches_[i].Get(), ahead.step));
    }
  }

  void EmitSteps(int64_t count, Expr offset, Expr stride) {
    const Expr weights = weights_.Get();
    for (int64_t step = 0; step < count; ++step) {
      EmitStep(Offset(weights, step * step_bytes_), offset + stride * code_.Int(step));
    }
    weights_.Set(Offset(weights, count * step_bytes_));
  }

  int64_t PanelWidth() const { return tile_.width() / (std::ssize(operands_.further_panels) + 1); }

  // Where a vector of the tile's columns lies, in a row of `column_bytes` for each column.
  Expr PlaceOf(Expr row, int vector, int64_t column_bytes) const {
    const int64_t column = int64_t{vector} * tile_.lanes;
    const int64_t panel = column / PanelWidth();
    if (panel > 0) row = Offset(row, operands_.further_panels[panel - 1]);
    return Offset(row, column % PanelWidth() * column_bytes);
  }

  // Row 0 has the scales, and row 1 the zeros.
  Expr FromHeader(int row, int vector) const {
    return Load(PlaceOf(Offset(*header_, row * PanelWidth() * element_), vector, element_),
                zero_.type());
  }

  Expr LoadWeights(Expr weights, int vector, int term) const {
    const Expr place = PlaceOf(weights, vector, format_.ColumnBytes());
    const Type words = {DType::kI32, tile_.lanes};
    if (format_.dot == DotKind::kShorts && format_.weights == DType::kI8) {
      return code_.Emit(Opcode::kBitcast, words,
                        {Convert(Load(place, {DType::kI8, 2 * tile_.lanes}), DType::kI16)});
    }
    if (format_.dot) return Load(place, words);
    Expr codes =
        FromMemory(Load(place, {MemoryType(format_.weights), tile_.lanes}), format_.weights);
    if (format_.terms == 2) {
      codes = Convert(codes, DType::kI32);
      codes = term == 0 ? (codes << 28) >> 28 : codes >> 4;
    }
    codes = Convert(codes, contraction_.dtype);
    return format_.has_zeros ? codes - FromHeader(1, vector) : codes;
  }

  Expr LoadLeft(int row, Expr offset, int vector) {
    constexpr int64_t kSignBits = 0x80808080;
    if (row == std::ssize(left_)) return code_.Int(kSignBits, DType::kI32);
    const Expr place = HasFixedRowStride(contraction_)
                           ? Offset(Offset(left_[0], offset), RowOffset(row))
                           : Offset(left_[row], offset);
    if (contraction_.depthwise)
      return Load(Offset(place, int64_t{vector} * tile_.lanes * element_), zero_.type(),
                  ChannelMask(vector));
    const Expr left =
        Splat(Load(place, {format_.dot ? DType::kI32 : contraction_.dtype}), tile_.lanes);
    return ExtraRows(format_) > 0 ? Apply(Opcode::kXor, left, code_.Int(kSignBits, DType::kI32))
                                  : left;
  }

  void EmitStep(Expr weights, Expr offset, int64_t first_sum = 0) {
    for (int term = 0; term < (format_.dot ? 1 : format_.terms); ++term) {
      if (term > 0)
        offset =
            offset + kernel_.Emit(FloorDiv(contraction_.loops.back().stride, 2) * left_element_);
      std::vector<Expr> right(tile_.vectors);
      for (int v = 0; v < tile_.vectors; ++v) right[v] = LoadWeights(weights, v, term);
      for (int row = 0; row < std::ssize(left_) + ExtraRows(format_); ++row) {
        Expr left;
        for (int v = 0; v < tile_.vectors; ++v) {
          if (v == 0 || contraction_.depthwise) left = LoadLeft(row, offset, v);
          const Variable& sum = sums_[first_sum + int64_t{row} * tile_.vectors + v];
          sum.Set(format_.dot ? Dot(*format_.dot, left, right[v], sum.Get())
                              : MultiplyAdd(left, right[v], sum.Get()));
        }
      }
    }
  }

  // The last panel of a depthwise convolution must not read past the channels.
  Mask ChannelMask(int vector) {
    const int64_t in_last_panel = contraction_.group_columns.constant() % tile_.width();
    if (in_last_panel == 0 || (vector + 1) * tile_.lanes <= in_last_panel) return std::nullopt;
    return kernel_.FirstLanes(operands_.columns - vector * tile_.lanes, tile_.lanes);
  }

  Kernel& kernel_;
  Function& code_;
  const TileProblem& contraction_;
  const TileShape& tile_;
  const TileOperands& operands_;
  int64_t element_;
  StepFormat format_;
  int64_t left_element_;
  int64_t step_bytes_;
  int64_t part_steps_;
  std::optional<Expr> header_;  // Of the part of the panel that is being read.
  std::vector<Expr> left_;
  std::vector<Variable> sums_;
  Variable weights_;
  std::vector<Variable> prefetches_;
  Expr zero_;
  bool in_parts_;
};

}  // namespace

TileShape ChooseTile(const TileProblem& contraction, const CpuTarget& target, int rows) {
  constexpr int kLeastDotLanes = 4;
  const StepFormat format = contraction.format();
  const int lanes = std::max(
      LanesFor(contraction.group_columns, target.vector_bytes / ByteWidth(contraction.dtype)),
      format.dot ? kLeastDotLanes : 1);
  const int most_rows = static_cast<int>(
      std::clamp<double>(SizeOf(ElementCount(contraction.row_shape)), 1, MostRows(contraction)));
  TileShape best = {std::max(rows, 1), 1, lanes};
  for (int r = std::max(rows, 1); r <= (rows > 0 ? rows : most_rows); ++r) {
    for (int v = 1; v <= kMaxTileVectors; ++v) {
      // On x86 one left element is live at a time, and a single row multiplies from memory.
      const int operands = target.instructions == InstructionSet::kNeon ? r + v + 1
                           : r > 1                                      ? v + 1
                                                                        : 2;
      if ((r + ExtraRows(format)) * v + operands + Temporaries(format) > target.vector_registers)
        break;
      const TileShape tile = {r, v, lanes};
      if (TotalCycles(contraction, target, tile) < TotalCycles(contraction, target, best))
        best = tile;
    }
  }
  return best;
}

std::vector<Expr> EmitTile(Kernel& kernel, const TileProblem& contraction, const TileShape& tile,
                           int rows, const TileOperands& operands) {
  return TileEmitter(kernel, contraction, tile, rows, operands).Emit();
}

void StoreTile(const std::vector<Expr>& sums, Expr place) {
  for (int64_t i = 0; i < std::ssize(sums); ++i)
    Store(Offset(place, i * sums[i].lanes() * ByteWidth(sums[i].dtype())), sums[i]);
}

std::vector<int> TileHeights(const Dim& rows, int tile_rows) {
  if (rows.is_constant()) {
    const int last = static_cast<int>(rows.constant() % tile_rows);
    if (last == 0) return {tile_rows};
    return rows.constant() < tile_rows ? std::vector{last} : std::vector{tile_rows, last};
  }
  if (tile_rows == 1) return {1};
  return {tile_rows, std::min(tile_rows / 2, kShortTileRows)};
}

void ForTileHeight(std::span<const int> heights, Expr left, absl::FunctionRef<void(int)> body) {
  if (heights.size() == 1) return body(heights[0]);
  left.function->If(left > heights[1], [&] { body(heights[0]); }, [&] { body(heights[1]); });
}

Lookahead ShareOfNextPanel(Expr panel, const TileProblem& contraction, const TileShape& tile,
                           Kernel& kernel, Expr number, Expr count, int64_t usual_count) {
  const StepFormat format = contraction.format();
  const int64_t pass_bytes = kUnrolledSteps * format.ColumnBytes() * tile.width() +
                             CeilDiv(kUnrolledSteps * format.HeaderBytes(tile.width()),
                                     std::max<int64_t>(format.scaled_steps, 1))
                                 .constant();
  const int64_t streams = CeilDiv(pass_bytes, kBufferAlignment * usual_count).constant();
  const Dim panel_bytes = format.PanelBytes(contraction.depth, tile.width());
  const Expr step = DivideIndexUp(kernel.code.Int(pass_bytes), count * streams);
  const Expr share = step * kernel.Emit(FloorDiv(contraction.depth, kUnrolledSteps));
  return {Offset(panel, kernel.Emit(panel_bytes) + number * share), step,
          kernel.Emit(FloorDiv(panel_bytes, streams)), streams};
}

}  // namespace graphc::loop
