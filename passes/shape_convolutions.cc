#include "passes/passes.h"
#include "passes/rewrite.h"

namespace graphc {
namespace {

// With fewer input channels than this, testing each tap against the border costs more than a copy.
constexpr int64_t kMinChannelsToPadInKernel = 16;

Window WindowOf(Value conv) {
  const Attributes& attrs = AttrsOf(conv);
  return {attrs.GetInts("strides"), attrs.GetInts("dilations"), attrs.GetDims("pad_low"),
          attrs.GetDims("pad_high")};
}

Shape WithBatchAndChannels(Shape padding) {
  padding.insert(padding.begin(), 0);
  padding.emplace_back(0);
  return padding;
}

bool PadsSpaceWithZeros(Value x) {
  if (!Is(x, Prim::kPad) || SplatValue(x.operand(1)) != 0.0) return false;
  return x.dim(0) == x.operand(0).dim(0) && x.dim(-1) == x.operand(0).dim(-1);
}

// Each channel repeated `times` times in a row.
Value RepeatChannels(Value x, const Dim& times) {
  Shape spread = x.shape();
  spread.push_back(times);
  Shape merged = x.shape();
  merged.back() *= times;
  return Reshape(BroadcastTo(ExpandDims(x, {-1}), spread), merged);
}

Value ShapeConvolution(Value conv, const Uses& /*uses*/) {
  if (!Is(conv, Prim::kConv)) return {};
  const Value x = conv.operand(0);
  const Value weights = conv.operand(1);
  const int64_t groups = AttrsOf(conv).GetInt("groups");
  const int64_t group_inputs = weights.dim(-2).constant();
  const int64_t outputs = weights.dim(-1).constant();
  Window window = WindowOf(conv);

  // With one output for each input, the kernel can put channels in the vector lanes.
  if (groups > 1 && group_inputs == 1 && outputs > groups && x.rank() < kMaxRank) {
    return Conv(RepeatChannels(x, outputs / groups), weights, window, outputs,
                Layout::kChannelsLast);
  }
  if (groups == 1 && group_inputs < kMinChannelsToPadInKernel) {
    const Value padded =
        Pad(x, WithBatchAndChannels(std::exchange(window.pad_low, {})),
            WithBatchAndChannels(std::exchange(window.pad_high, {})), ScalarLike(x, 0));
    return padded.id() == x.id() ? Value()
                                 : Conv(padded, weights, window, 1, Layout::kChannelsLast);
  }
  if (!PadsSpaceWithZeros(x)) return {};
  for (size_t axis = 0; axis < window.pad_low.size(); ++axis) {
    window.pad_low[axis] += AttrsOf(x).GetDims("low")[axis + 1];
    window.pad_high[axis] += AttrsOf(x).GetDims("high")[axis + 1];
  }
  return Conv(x.operand(0), weights, window, groups, Layout::kChannelsLast);
}

}  // namespace

absl::StatusOr<bool> ShapeConvolutions(Graph& graph) { return Rewrite(graph, ShapeConvolution); }

}  // namespace graphc
