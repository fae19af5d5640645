// A depthwise convolution with vectors of channels. A run of neighbouring results stays in
// registers, so that each input is loaded once for all taps along the last axis. The grid's rows
// are the result's lines along that axis.
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/panels.h"
#include "ops/primitives.h"

namespace graphc::loop {
namespace {

constexpr int64_t kMostRunPixels = 8;
constexpr int64_t kMostLineTaps = 11;
// Each run that touches the padding has code of its own.
constexpr int64_t kMostPadding = 2 * kMostRunPixels;

class DepthwiseEmitter {
 public:
  DepthwiseEmitter(const EmitContext& context, Kernel& kernel, int id)
      : context_(context),
        kernel_(kernel),
        code_(kernel.code),
        evaluator_(kernel, context.target.f32_lanes()),
        node_(context.body.node(id)),
        image_(context.body.type(node_.inputs[0]).shape),
        filter_(context.body.type(node_.inputs[1]).shape),
        result_(node_.types[0].shape),
        window_(WindowOf(node_.attrs)),
        dtype_(node_.types[0].dtype),
        lanes_(LanesFor(result_.back(), context.target.vector_bytes / ByteWidth(dtype_))),
        width_(result_.end()[-2].constant()),
        taps_(filter_.end()[-3].constant()),
        run_(CeilDiv(width_, CeilDiv(width_, kMostRunPixels)).constant()) {}

  void Emit() {
    const Shape lines(result_.begin(), result_.end() - 2);
    Launch& launch = kernel_.launch;
    launch.rows = ElementCount(lines);
    launch.columns = CeilDiv(result_.back(), lanes_);
    launch.cycles = launch.rows * launch.columns * width_ *
                    (ElementCount(std::span(filter_).first(filter_.size() - 2)) + 2);
    launch.scratch_bytes = AlignedSize(run_ * VectorBytes());
    code_.For(kernel_.RowBegin(), kernel_.RowEnd(), [&](Expr number) {
      line_ = Delinearize(kernel_.indexer.Name(number), lines);
      for (Dim& position : line_) position = kernel_.indexer.Name(kernel_.Emit(position));
      for (int64_t first = 0; first < width_;) {
        int64_t end = first;
        while (end + run_ <= width_ && IsInside(end, 0) && IsInside(end + run_ - 1, taps_ - 1))
          end += run_;
        if (end > first) {
          code_.For(code_.Int(first), code_.Int(end), code_.Int(run_),
                    [&](Expr x) { EmitRun(kernel_.indexer.Name(x), run_); });
        } else {
          end = std::min(first + run_, width_);
          EmitRun(first, end - first);
        }
        first = end;
      }
    });
  }

 private:
  int64_t VectorBytes() const { return int64_t{lanes_} * ByteWidth(dtype_); }

  Dim Under(const Dim& pixel, int64_t tap) const {
    return pixel * window_.strides.back() + tap * window_.dilations.back() - window_.pad_low.back();
  }
  bool IsInside(int64_t pixel, int64_t tap) const {
    const int64_t place = Under(pixel, tap).constant();
    return place >= 0 && place < image_.end()[-2].constant();
  }

  // Unless `first` is a number, the run lies clear of the padding.
  void EmitRun(const Dim& first, int64_t pixels) {
    const Expr end = Min(kernel_.ColumnEnd() * lanes_, kernel_.Emit(result_.back()));
    kernel_.ForLanes(kernel_.ColumnBegin() * lanes_, end, result_.back(), lanes_,
                     [&](const Dim& channel, Mask mask) {
                       std::vector<Variable> sums;
                       sums.reserve(pixels);
                       for (int64_t i = 0; i < pixels; ++i) sums.emplace_back(Zero());
                       const Shape across(filter_.begin(), filter_.end() - 3);
                       kernel_.ForEach(ElementCount(across), [&](const Dim& tap) {
                         AddLine(Delinearize(tap, across), first, channel, mask, sums);
                       });
                       Finish(first, channel, mask, sums);
                     });
  }

  Expr Zero() const { return Splat(code_.Number(0, dtype_), lanes_); }

  void AddLine(const Index& tap, const Dim& first, const Dim& channel, Mask mask,
               const std::vector<Variable>& sums) {
    std::vector<Expr> weights(taps_);
    for (int64_t x = 0; x < taps_; ++x)
      weights[x] =
          evaluator_.EvaluateOnce(node_.inputs[1].node, Joined(tap, {x, 0, channel}), mask);
    Index place = UnderTap(node_, Joined(line_, {first, channel}), Joined(tap, {0}));
    Expr inside = code_.Int(1, DType::kBool);
    for (const int64_t axis : PaddedSpatialAxes(node_)) {
      if (axis < std::ssize(line_))
        inside = inside & InBounds(kernel_.Emit(place[axis]), kernel_.Emit(image_[axis]));
    }
    code_.If(inside, [&] {
      const int64_t reach = (Under(std::ssize(sums) - 1, taps_ - 1) - Under(0, 0)).constant();
      for (int64_t offset = 0; offset <= reach; ++offset) {
        std::optional<Expr> input;
        for (int64_t i = 0; i < std::ssize(sums); ++i) {
          const int64_t past = offset - i * window_.strides.back();
          const int64_t x = past / window_.dilations.back();
          if (past < 0 || x >= taps_ || past % window_.dilations.back() != 0) continue;
          if (first.is_constant() && !IsInside(first.constant() + i, x)) continue;
          place.end()[-2] = Under(first + i, x);
          if (!input) input = evaluator_.EvaluateOnce(node_.inputs[0].node, place, mask);
          sums[i].Set(MultiplyAdd(*input, weights[x], sums[i].Get()));
        }
      }
    });
  }

  void Finish(const Dim& first, const Dim& channel, Mask mask, const std::vector<Variable>& sums) {
    const auto write = [&](const Dim& pixel, Expr sum) {
      evaluator_.FinishContraction(Joined(line_, {first + pixel, channel}), sum, mask);
    };
    if (HasShortEpilogue(context_.body)) {
      for (int64_t i = 0; i < std::ssize(sums); ++i) write(i, sums[i].Get());
      return;
    }
    const auto place_of = [&](const Dim& pixel) {
      return Offset(kernel_.Scratch(), kernel_.Emit(pixel * VectorBytes()));
    };
    for (int64_t i = 0; i < std::ssize(sums); ++i) Store(place_of(i), sums[i].Get());
    kernel_.ForEach(std::ssize(sums), [&](const Dim& pixel) {
      write(pixel, Load(place_of(pixel), {dtype_, lanes_}));
    });
  }

  const EmitContext& context_;
  Kernel& kernel_;
  Function& code_;
  Evaluator evaluator_;
  const Node& node_;
  const Shape& image_;
  const Shape& filter_;
  const Shape& result_;
  const Window window_;
  const DType dtype_;
  const int lanes_;
  const int64_t width_;
  const int64_t taps_;
  const int64_t run_;
  Index line_;
};

bool SuitsKernel(const Graph& body, const Node& conv) {
  if (PrimOf(conv) != Prim::kConv) return false;
  const Shape& filter = body.type(conv.inputs[1]).shape;
  const Window window = WindowOf(conv.attrs);
  const int64_t groups = conv.attrs.GetInt("groups");
  const auto is_small = [](const Dim& size, int64_t most) {
    return size.is_constant() && size.constant() <= most;
  };
  return groups > 1 && filter.end()[-2] == 1 && filter.back() == groups &&
         ElementCount(filter) != 0 && is_small(filter.end()[-3], kMostLineTaps) &&
         body.type(conv.inputs[0]).shape.end()[-2].is_constant() &&
         is_small(window.pad_low.back(), kMostPadding) &&
         is_small(window.pad_high.back(), kMostPadding) &&
         std::max(window.strides.back(), window.dilations.back()) <= kMostPadding;
}

}  // namespace

std::optional<Kernels> EmitDepthwiseKernel(const EmitContext& context) {
  const int id = ContractionIn(context.body);
  if (!SuitsKernel(context.body, context.body.node(id))) return std::nullopt;
  Kernels kernels = Only(context.NewKernel());
  DepthwiseEmitter(context, *kernels.in_order[0], id).Emit();
  kernels.method = "Depthwise";
  kernels.row_pixels = context.body.type({id}).shape.end()[-2].constant();
  return kernels;
}

}  // namespace graphc::loop
