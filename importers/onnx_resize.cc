// Resize and Upsample, one axis at a time. Coordinates are f32, as in ONNX Runtime, since their
// rounding decides which element is the nearest.
#include <cmath>

#include "importers/onnx_op.h"

namespace graphc::onnx_import {
namespace {

struct Sampling {
  std::string mode;
  std::string coordinates = "asymmetric";
  std::string rounding;  // Empty before opset 11: down when enlarging, and up when shrinking.
  double cubic_coefficient = 0;
  bool exclude_outside = false;
};

struct AxisResize {
  int64_t axis;
  Dim from;
  Dim to;
  std::optional<double> scale;  // Unless it is to / from.
};

Value AsF32(OnnxOp& op, const Dim& dim) { return DimValue(op.builder(), dim, DType::kF32); }

// For each element of the result, its place on the input's axis.
Value SourcePlaces(OnnxOp& op, const Sampling& sampling, const AxisResize& resize) {
  const Value index = Cast(Iota(op.builder(), {resize.to}, 0), DType::kF32);
  const Value from = AsF32(op, resize.from);
  const Value to = AsF32(op, resize.to);
  const Value scale = resize.scale ? ScalarLike(index, *resize.scale) : to / from;
  const std::string& kind = sampling.coordinates;
  if (kind == "asymmetric") return index / scale;
  if (kind == "align_corners") return index * (from - 1) / AsF32(op, Max(resize.to - 1, 1));
  if (kind == "tf_half_pixel_for_nn") return (index + 0.5) / scale;
  const Value centred = (index + 0.5) / scale - 0.5;
  if (kind == "half_pixel_symmetric" && resize.scale) {
    return centred + from * 0.5 * (1 - to / (from * scale));
  }
  if (kind == "pytorch_half_pixel") return centred * AsF32(op, Min(resize.to - 1, 1));
  return centred;
}

// The elements at whole `places`, with the edges repeated.
Value Sampled(OnnxOp& op, Value x, const AxisResize& resize, Value places) {
  const Value last = DimValue(op.builder(), resize.from - 1, DType::kI64);
  return Gather(x, Min(Relu(Cast(places, DType::kI64)), last), resize.axis);
}

// True if enlarging by a whole factor just repeats each element.
bool RepeatsEvenly(const Sampling& sampling) {
  const std::string& kind = sampling.coordinates;
  if (kind == "align_corners") return false;
  if (kind == "asymmetric" || kind == "tf_half_pixel_for_nn") {
    return sampling.rounding.empty() || sampling.rounding == "floor";
  }
  return sampling.rounding.starts_with("round");
}

Value Nearest(OnnxOp& op, Value x, const Sampling& sampling, const AxisResize& resize) {
  const Dim factor = FloorDiv(resize.to, resize.from);
  if (RepeatsEvenly(sampling) && factor.is_constant() && factor * resize.from == resize.to &&
      (!resize.scale || *resize.scale == static_cast<double>(factor.constant()))) {
    return RepeatElements(x, resize.axis, factor);
  }
  const Value places = SourcePlaces(op, sampling, resize);
  const std::string& rounding = sampling.rounding;
  if (rounding == "round_prefer_floor") return Sampled(op, x, resize, Ceil(places - 0.5));
  if (rounding == "round_prefer_ceil") return Sampled(op, x, resize, Floor(places + 0.5));
  const bool up = rounding.empty() ? resize.scale < 1 : rounding == "ceil";
  return Sampled(op, x, resize, up ? Ceil(places) : Floor(places));
}

// Keys' kernel, for distances up to 1, or else from 1 to 2.
Value CubicWeight(Value distance, double a, bool near) {
  if (near) return (distance * (a + 2) - (a + 3)) * Square(distance) + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * a;
}

Value Interpolated(OnnxOp& op, Value x, const Sampling& sampling, const AxisResize& resize) {
  const Value places = SourcePlaces(op, sampling, resize);
  const Value below = Floor(places);
  const int reach = sampling.mode == "cubic" ? 2 : 1;
  const auto spread = [&](Value weights) {
    return AlongAxis(Cast(weights, x.dtype()), resize.axis, x.rank());
  };
  Value sum, total_weight;
  for (int offset = 1 - reach; offset <= reach; ++offset) {
    const Value tap = below + offset;
    const Value distance = Abs(places - tap);
    Value weight = reach == 1 ? 1 - distance
                              : CubicWeight(distance, sampling.cubic_coefficient,
                                            /*near=*/offset == 0 || offset == 1);
    if (sampling.exclude_outside) {
      const Value inside =
          And(GreaterEqual(tap, ScalarLike(tap, 0)), Less(tap, AsF32(op, resize.from)));
      weight = weight * Cast(inside, DType::kF32);
      total_weight = total_weight.ok() ? total_weight + weight : weight;
    }
    const Value part = Sampled(op, x, resize, tap) * spread(weight);
    sum = sum.ok() ? sum + part : part;
  }
  return sampling.exclude_outside ? sum / spread(total_weight) : sum;
}

Dim ScaledSize(OnnxOp& op, const Dim& extent, double scale) {
  constexpr int64_t kFinestFraction = 1024;
  if (!(scale > 0 && scale < INT32_MAX)) {
    op.Fail(Invalid("the scale ", scale, " is out of range"));
  } else if (extent.is_constant() && extent.constant() <= INT32_MAX) {
    return static_cast<int64_t>(static_cast<float>(scale) * static_cast<float>(extent.constant()));
  } else if (const double parts = scale * kFinestFraction; parts == std::floor(parts)) {
    return FloorDiv(extent * static_cast<int64_t>(parts), kFinestFraction);
  } else {
    op.Fail(Unsupported("the open size ", extent, " can be scaled only by a multiple of 1/",
                        kFinestFraction, ", not by ", scale));
  }
  return extent;
}

// One of `scales` and `sizes` is empty.
Value Resized(OnnxOp& op, const Sampling& sampling, const Ints& axes, const Floats& scales,
              const Shape& sizes) {
  const Value input = op.input(0);
  const bool nearest = sampling.mode == "nearest";
  if (!nearest && !IsFloat(input.dtype())) {
    return op.Fail(Unsupported("only floats can be interpolated, not ", input.type()));
  }
  if (!scales.empty() && !sizes.empty()) return op.Fail(Invalid("it has both scales and sizes"));
  if (!op.CheckCount("scales or sizes", scales.size() + sizes.size(), axes.size())) return {};
  Value x = nearest ? input : Widened(input);
  for (size_t i = 0; i < axes.size(); ++i) {
    AxisResize resize{axes[i], input.dim(axes[i])};
    if (sizes.empty()) resize.scale = scales[i];
    resize.to = sizes.empty() ? ScaledSize(op, resize.from, scales[i]) : sizes[i];
    if (resize.to == resize.from && resize.scale.value_or(1) == 1) continue;
    x = nearest ? Nearest(op, x, sampling, resize) : Interpolated(op, x, sampling, resize);
  }
  return Cast(x, input.dtype());
}

Value ConvertUpsample(OnnxOp& op) {
  const Sampling sampling{.mode = op.Choice("mode", {"nearest", "linear", "bilinear"})};
  const Floats scales = op.opset() < 9 ? op.FloatList("scales") : op.FloatsInput(1);
  return Resized(op, sampling, AllAxes(op.input(0)), scales, {});
}

Value ConvertResize(OnnxOp& op) {
  if (op.opset() < 11) return ConvertUpsample(op);
  const Sampling sampling{
      op.Choice("mode", {"nearest", "linear", "cubic"}),
      op.Choice("coordinate_transformation_mode",
                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                 "asymmetric", "tf_half_pixel_for_nn"}),
      op.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      op.Float("cubic_coeff_a", -0.75), op.Flag("exclude_outside")};
  op.Choice("keep_aspect_ratio_policy", {"stretch"});
  op.Ignore("extrapolation_value");  // Like input 1, this concerns only tf_crop_and_resize.
  if (op.Flag("antialias")) return op.Fail(Unsupported("antialias is not supported"));
  const Value x = op.input(0);
  const Ints axes = op.NormalizeAxes(op.IntList("axes", AllAxes(x)), x.rank());
  const Floats scales = op.has_input(2) ? op.FloatsInput(2) : Floats();
  return Resized(op, sampling, axes, scales, op.has_input(3) ? op.DimsInput(3) : Shape());
}

constexpr Converter kResize[] = {
    {"Resize", 1, 4, ConvertResize},
    {"Upsample", 1, 2, ConvertUpsample},
};

}  // namespace

std::span<const Converter> ResizeConverters() { return kResize; }

}  // namespace graphc::onnx_import
