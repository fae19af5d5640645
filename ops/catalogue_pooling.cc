#include "ops/catalogue_common.h"
#include "ops/ops.h"

namespace graphc::catalogue {
namespace {

Value PoolPlain(Value x, const Attributes& attrs, Layout layout) {
  const std::string& mode = attrs.GetString("mode");
  const Ints sizes = {attrs.GetInt("window_h"), attrs.GetInt("window_w")};
  const Shape padding = {attrs.GetInt("pad_h"), attrs.GetInt("pad_w")};
  const Window window{.strides = {attrs.GetInt("stride_h"), attrs.GetInt("stride_w")},
                      .pad_low = padding,
                      .pad_high = padding};
  if (mode == "MAX") return MaxPool(x, sizes, window, layout);
  const bool count_padding = mode == "AVERAGE";
  if (IsFloat(x.dtype())) return AveragePool(x, sizes, window, count_padding, layout);
  // MegEngine truncates the one mean of integers, and rounds the other with ties away from zero.
  const Value mean = AveragePool(Cast(x, DType::kF64), sizes, window, count_padding, layout);
  return Cast(count_padding ? mean : mean + Sign(mean) * 0.5, x.dtype());
}

Value ExpandPooling(GraphBuilder& builder, const Attributes& attrs, std::span<const Value> in) {
  const absl::StatusOr<ImageFormat> format = FindImageFormat(attrs);
  if (!format.ok()) return builder.Fail(format.status());
  if (format->input != format->output || format->block != format->output_block) {
    return builder.Fail(Unsupported("format ", format->name, " is only for convolutions"));
  }
  if (attrs.GetString("mode") != "AVERAGE" && (attrs.GetInt("pad_h") >= attrs.GetInt("window_h") ||
                                               attrs.GetInt("pad_w") >= attrs.GetInt("window_w"))) {
    return builder.Fail(Invalid("the padding must be less than the window, or a window is empty"));
  }
  const Layout layout = format->input == "NCHW" ? Layout::kChannelsFirst : Layout::kChannelsLast;
  const std::string_view plain = layout == Layout::kChannelsFirst ? "NCHW" : "NHWC";
  const Value x = ToPlain(in[0], format->input, format->block, plain, "the input");
  return FromPlain(PoolPlain(x, attrs, layout), plain, format->output, format->block);
}

std::vector<AttrDef> PoolingAttrs(AttrDef format) {
  return {EnumAttr("mode", "MAX", {"MAX", "AVERAGE", "AVERAGE_COUNT_EXCLUDE_PADDING"}),
          SizeAttr("pad_h", 0, 0),
          SizeAttr("pad_w", 0, 0),
          SizeAttr("stride_h", 2, 1),
          SizeAttr("stride_w", 2, 1),
          SizeAttr("window_h", 2, 1),
          SizeAttr("window_w", 2, 1),
          std::move(format)};
}

}  // namespace

void RegisterPooling(OpRegistry& registry) {
  RegisterVersions(registry,
                   {.name = "Pooling",
                    .doc = "The maximum or mean under a 2-D window. AVERAGE counts padding as 0.",
                    .inputs = {"input"}},
                   {{PoolingAttrs(FormatV0Attr()), UpgradeFormat},
                    {PoolingAttrs(FormatAttr()), KeepAttributes},
                    {PoolingAttrs(FormatAttr())}},
                   ExpandPooling);
}

}  // namespace graphc::catalogue
