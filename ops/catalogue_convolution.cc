// Convolution and ConvBias.
#include "ops/catalogue_common.h"
#include "ops/ops.h"

namespace graphc::catalogue {
namespace {

using ConvInputs = std::span<const Value>;

// The formats that block both channel axes of the weights have two special cases.
bool BlocksBothChannels(const ImageFormat& format) { return format.weights.size() == 6; }

// A network's first layer has too few channels to block, so its input is NCHW.
ImageFormat WithFirstLayerCase(ImageFormat format, Value input) {
  if (BlocksBothChannels(format) && input.rank() == 4) {
    format.input = "NCHW";
    format.weights = "OHWIo";
  }
  return format;
}

// As [h, w, in/groups, groups, out/groups].
Value PlainWeights(Value weights, const ImageFormat& format, bool grouped) {
  if (!grouped) {
    return ExpandDims(ToPlain(weights, format.weights, format.block, "HWIO", "the weights"), {3});
  }
  const bool depthwise = BlocksBothChannels(format) && weights.rank() == 6;
  const std::string layout = depthwise ? "GOIHWg" : absl::StrCat("G", format.weights);
  return ToPlain(weights, layout, format.block, "HWIGO", "the grouped weights");
}

Value Convolve(GraphBuilder& builder, const Attributes& attrs, ConvInputs in,
               const ImageFormat& format, DType dtype) {
  const Value x = ToPlain(in[0], format.input, format.block, "NHWC", "the input");
  Value weights = PlainWeights(in[1], format, attrs.GetString("sparse") == "GROUP");
  if (!builder.status().ok()) return {};
  const std::optional<Ints> sizes = StaticSizes(weights.shape());
  if (!sizes) return builder.Fail(Unsupported("the shape of the weights must be fixed"));
  const int64_t groups = (*sizes)[3];
  weights = Reshape(weights, {(*sizes)[0], (*sizes)[1], (*sizes)[2], Dim(groups) * (*sizes)[4]});
  if (attrs.GetString("mode") == "CONVOLUTION") weights = Reverse(Reverse(weights, 0), 1);
  const Shape padding = {attrs.GetInt("pad_h"), attrs.GetInt("pad_w")};
  const Window window{.strides = {attrs.GetInt("stride_h"), attrs.GetInt("stride_w")},
                      .dilations = {attrs.GetInt("dilate_h"), attrs.GetInt("dilate_w")},
                      .pad_low = padding,
                      .pad_high = padding};
  const Value wide_x = Cast(x, dtype);
  const Value y = Conv(wide_x, Cast(weights, dtype), window, groups, Layout::kChannelsLast);
  return FromPlain(y, "NHWC", format.output, format.output_block);
}

// Asking for the full rank keeps a short term from broadcasting along the wrong axis.
Value AddTerm(Value sum, Value term, DType dtype, std::string_view role) {
  if (!sum.ok() || !term.ok()) return {};
  const absl::StatusOr<Shape> shape = BroadcastShapes(sum.shape(), term.shape());
  if (term.dtype() != dtype || term.rank() != sum.rank() || !shape.ok()) {
    return sum.builder()->Fail(Invalid(role, " must be ", TensorType{dtype, sum.shape()},
                                       ", or have size 1 on some of those axes"));
  }
  return sum + BroadcastTo(Cast(term, sum.dtype()), sum.shape());
}

Value Activate(Value x, const std::string& mode) {
  if (!x.ok() || mode == "IDENTITY") return x;
  if (mode == "RELU") return Relu(x);
  if (!IsFloat(x.dtype())) {
    return x.builder()->Fail(Invalid("nonlineMode ", mode, " takes only floats"));
  }
  return mode == "SIGMOID" ? Sigmoid(x) : HardSwish(x);
}

// Serves both ops: a Convolution has only the first two inputs.
Value ExpandConvolution(GraphBuilder& builder, const Attributes& attrs, ConvInputs in) {
  const absl::StatusOr<ImageFormat> format = FindImageFormat(attrs);
  if (!format.ok()) return builder.Fail(format.status());
  const absl::StatusOr<ProductTypes> types = ProductTypesOf(in[0], in[1], attrs);
  if (!types.ok()) return builder.Fail(types.status());
  Value y = Convolve(builder, attrs, in, WithFirstLayerCase(*format, in[0]), types->compute);
  if (in.size() > 2) {
    Value biases = in[2];
    if (biases.rank() == 1) {
      biases =
          FromPlain(ExpandDims(biases, {0, 1, 2}), "NHWC", format->output, format->output_block);
    }
    y = AddTerm(y, biases, types->result, "the biases");
    if (in.size() > 3) y = AddTerm(y, in[3], types->result, "z");
    y = Activate(y, attrs.GetString("nonlineMode"));
  }
  return Cast(y, types->result);
}

// The tile size only describes Winograd-transformed weights, which UpgradeFormat refuses.
absl::Status UpgradeConvBiasV3(Attributes& attrs) {
  attrs.Erase("output_block_size");
  return UpgradeFormat(attrs);
}

}  // namespace

void RegisterConvolutions(OpRegistry& registry) {
  const AttrDef mode = EnumAttr("mode", "CROSS_CORRELATION", {"CROSS_CORRELATION", "CONVOLUTION"});
  const AttrDef pad_h = SizeAttr("pad_h", 0, 0);
  const AttrDef pad_w = SizeAttr("pad_w", 0, 0);
  const AttrDef stride_h = SizeAttr("stride_h", 1, 1);
  const AttrDef stride_w = SizeAttr("stride_w", 1, 1);
  const AttrDef dilate_h = SizeAttr("dilate_h", 1, 1);
  const AttrDef dilate_w = SizeAttr("dilate_w", 1, 1);
  const AttrDef sparse = EnumAttr("sparse", "DENSE", {"DENSE", "GROUP"});
  const AttrDef data_type = EnumAttr("data_type", "FLOAT",
                                     {"FLOAT", "INT8x8x16", "INT8x8x32", "FLOAT_IO16xC32",
                                      "QUINT8x8x32", "INT8x8xX", "QUINT4x4x32"});
  const AttrDef format_v0 = FormatV0Attr();
  const AttrDef format = FormatAttr();
  const AttrDef compute_mode = ComputeModeAttr();
  const AttrDef activation =
      EnumAttr("nonlineMode", "IDENTITY", {"IDENTITY", "RELU", "SIGMOID", "H_SWISH"});

  RegisterVersions(
      registry,
      {.name = "Convolution",
       .doc = "A 2-D convolution, padded alike on both sides.",
       .inputs = {"input", "weights"}},
      {{{mode, pad_h, pad_w, stride_h, stride_w, dilate_h, dilate_w, data_type, sparse, format_v0},
        DataTypeToComputeMode},
       {{mode, pad_h, pad_w, stride_h, stride_w, dilate_h, dilate_w, sparse, format_v0,
         compute_mode},
        UpgradeFormat},
       {{mode, pad_h, pad_w, stride_h, stride_w, dilate_h, dilate_w, sparse, format,
         compute_mode}}},
      ExpandConvolution);

  RegisterVersions(
      registry,
      {.name = "ConvBias",
       .doc = "Convolution, plus the biases, plus the residual z, then the activation.",
       .inputs = {"input", "weights", "biases", "z?"}},
      {{{activation, mode, pad_h, pad_w, stride_h, stride_w}, KeepAttributes},
       {{activation, mode, data_type, sparse, format_v0, pad_h, pad_w, stride_h, stride_w, dilate_h,
         dilate_w},
        DataTypeToComputeMode},
       {{activation, mode, sparse, format_v0, pad_h, pad_w, stride_h, stride_w, dilate_h, dilate_w,
         compute_mode},
        KeepAttributes},
       {{activation, mode, sparse, format_v0, pad_h, pad_w, stride_h, stride_w, dilate_h, dilate_w,
         SizeAttr("output_block_size", 0, 0), compute_mode},
        UpgradeConvBiasV3},
       {{activation, mode, sparse, format, pad_h, pad_w, stride_h, stride_w, dilate_h, dilate_w,
         compute_mode}}},
      ExpandConvolution);
}

}  // namespace graphc::catalogue
