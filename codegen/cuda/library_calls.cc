#include "codegen/cuda/library_calls.h"

#include "codegen/evaluator.h"
#include "graph/status.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace graphc {
namespace {

StridedOperand Locate(const BoundBody& bound, const InputView& view, StepWriter& writer) {
  return {writer.BufferOf(bound.operands[view.input]), view.offset, view.sizes, view.strides};
}

// Of weights [spatial..., in, out] that lie as [out, spatial..., in].
Shape FilterStrides(const Shape& sizes) {
  const Shape taps(sizes.begin(), sizes.end() - 1);
  return loop::Joined(DenseStrides(taps), {ElementCount(taps)});
}

// Of matrices [batch..., rows, columns] that lie as [batch..., columns, rows].
Shape TransposedStrides(const Shape& matrices) {
  Shape sizes = matrices;
  std::swap(sizes.end()[-1], sizes.end()[-2]);
  Shape strides = DenseStrides(sizes);
  std::swap(strides.end()[-1], strides.end()[-2]);
  return strides;
}

// As [batch, rows, columns].
Shape MatrixSizes(std::span<const Dim> shape, int batch_rank) {
  return {ElementCount(shape.first(batch_rank)),
          ElementCount(shape.first(shape.size() - 1).subspan(batch_rank)), shape.back()};
}

bool MultipliesBytes(const Graph& body, const Node& node) {
  return (PrimOf(node) == Prim::kMatMul || PrimOf(node) == Prim::kConv) &&
         node.types[0].dtype == DType::kI32 && HoldsBytes(body, node.inputs[0].node) &&
         HoldsBytes(body, node.inputs[1].node);
}

// A convolution with one tap and no stride, padding or groups is a product of its pixels.
std::optional<LibraryCall> AsProductOfPixels(LibraryCall call) {
  if (call.kind != LibraryCall::Kind::kConv || !IsFloat(call.dtype) || call.groups != 1)
    return std::nullopt;
  StridedOperand& filter = call.operands[1];
  for (size_t axis = 0; axis < call.strides.size(); ++axis) {
    if (filter.sizes[axis] != 1 || call.strides[axis] != 1 || call.pad_low[axis] != 0 ||
        call.pad_high[axis] != 0) {
      return std::nullopt;
    }
  }
  const auto flatten = [](StridedOperand& image) {
    image.sizes = MatrixSizes(image.sizes, /*batch_rank=*/0);
    image.strides = DenseStrides(image.sizes);
  };
  flatten(call.operands[0]);
  flatten(call.result);
  if (call.residual) flatten(*call.residual);
  filter.sizes = MatrixSizes(filter.sizes, /*batch_rank=*/0);
  filter.strides = TransposedStrides(filter.sizes);
  call.kind = LibraryCall::Kind::kMatMul;
  call.strides = call.dilations = {};
  call.pad_low = call.pad_high = {};
  return call;
}

class ContractionCalls {
 public:
  ContractionCalls(const BoundBody& bound, StepWriter& writer, BodyLauncher launch)
      : bound_(bound),
        writer_(writer),
        launch_(launch),
        id_(loop::ContractionIn(bound.body)),
        node_(bound.body.node(id_)),
        prim_(PrimOf(node_)),
        type_(node_.types[0]),
        of_bytes_(MultipliesBytes(bound.body, node_)) {}

  absl::StatusOr<std::vector<LibraryCall>> Describe() {
    LibraryCall plain = Bare();
    for (const int operand : {0, 1}) GRAPHC_RETURN_IF_ERROR(AddOperand(operand, plain));
    const std::optional<Epilogue> epilogue = MatchEpilogue(bound_.body);
    const bool in_place = std::ranges::any_of(
        bound_.operands, [&](const Storage& s) { return s.IsIn(bound_.result); });
    const bool writes_result =
        !in_place && bound_.result.space != BufferRef::Space::kVariable &&
        prim_ != Prim::kConvWeightGradient &&
        bound_.body.type(bound_.body.outputs()[0].value).dtype == type_.dtype;
    plain.result.buffer = writes_result ? bound_.result : writer_.NewBuffer(type_.ByteSize());
    if (writes_result && epilogue && epilogue->IsEmpty()) return std::vector{plain};

    std::vector<LibraryCall> calls;
    if (LibraryCall fused = plain; writes_result && epilogue && AddEpilogue(*epilogue, fused))
      calls.push_back(std::move(fused));
    GRAPHC_RETURN_IF_ERROR(AddRest(plain));
    calls.push_back(std::move(plain));
    return calls;
  }

 private:
  int BatchRank() const { return bound_.body.type(node_.inputs[1]).rank() - 2; }

  LibraryCall Bare() const {
    LibraryCall call = {.dtype = of_bytes_ ? DType::kI8 : type_.dtype,
                        .result = {.sizes = type_.shape}};
    if (prim_ == Prim::kMatMul) {
      call.result.sizes = MatrixSizes(type_.shape, BatchRank());
    } else {
      using enum LibraryCall::Kind;
      call.kind = prim_ == Prim::kConv                ? kConv
                  : prim_ == Prim::kConvInputGradient ? kConvInputGradient
                                                      : kConvWeightGradient;
      const Window window = WindowOf(node_.attrs);
      call.strides = window.strides;
      call.dilations = window.dilations;
      call.pad_low = window.pad_low;
      call.pad_high = window.pad_high;
      call.groups = node_.attrs.GetInt("groups");
    }
    call.result.strides = prim_ == Prim::kConvWeightGradient ? FilterStrides(type_.shape)
                                                             : DenseStrides(call.result.sizes);
    return call;
  }

  // Reads the operand where it is, or has it copied to the layout that the library needs.
  absl::Status AddOperand(int operand, LibraryCall& call) {
    const ValueId value = node_.inputs[operand];
    const TensorType type = {call.dtype, bound_.body.type(value).shape};
    const bool is_filter =
        operand == 1 && (prim_ == Prim::kConv || prim_ == Prim::kConvInputGradient);
    // cuBLASLt takes bytes only if they are dense along the sum.
    const bool by_columns = of_bytes_ && operand == 1 && prim_ == Prim::kMatMul;
    const Shape strides = (is_filter    ? FilterStrides(type.shape)
                           : by_columns ? TransposedStrides(type.shape)
                                        : DenseStrides(type.shape));
    // This layout needs no proof, which a size such as n - 3 would not allow.
    StridedOperand packed = {.sizes = type.shape, .strides = strides};
    if (prim_ == Prim::kMatMul) {
      packed.sizes = MatrixSizes(type.shape, BatchRank());
      packed.strides = (by_columns ? TransposedStrides : DenseStrides)(packed.sizes);
    }
    const auto acceptable = [&](const InputView& view) -> std::optional<InputView> {
      if (HasStrides(view, strides))
        return InputView{view.input, view.offset, packed.sizes, packed.strides};
      if (prim_ != Prim::kMatMul) return std::nullopt;
      const std::optional<InputView> matrices = AsMatrices(view, BatchRank());
      const bool fits = !of_bytes_ || (matrices && matrices->strides[by_columns ? 1 : 2] == 1);
      return fits ? matrices : std::nullopt;
    };
    if (const std::optional<InputView> view =
            (of_bytes_ ? ViewOfBytes : ViewOf)(bound_.body, value.node)) {
      if (const std::optional<InputView> usable = acceptable(*view)) {
        call.operands.push_back(Locate(bound_, *usable, writer_));
        return absl::OkStatus();
      }
    }
    GraphBuilder builder(bound_.body.WithOutputs({}));
    const Value source = Cast(Value(&builder, value), type.dtype);
    const Value copy = Identity(is_filter    ? MoveAxis(source, -1, 0)
                                : by_columns ? MoveAxis(source, -1, -2)
                                             : source);
    BoundBody staging = {.operands = bound_.operands, .result = writer_.NewBuffer(type.ByteSize())};
    GRAPHC_ASSIGN_OR_RETURN(staging.body, std::move(builder).Build({copy}));
    GRAPHC_RETURN_IF_ERROR(RemoveDeadCode(staging.body).status());
    packed.buffer = staging.result;
    call.operands.push_back(std::move(packed));
    return launch_(staging, call.before);
  }

  bool AddEpilogue(const Epilogue& epilogue, LibraryCall& call) {
    if (of_bytes_ || (prim_ != Prim::kMatMul && prim_ != Prim::kConv)) return false;
    call.scale = epilogue.scale;
    call.activation = epilogue.activation;
    for (const InputView& addend : epilogue.addends) {
      Shape along_last(addend.sizes.size());
      along_last.back() = 1;
      const StridedOperand located = Locate(bound_, addend, writer_);
      if (!call.bias && HasStrides(addend, along_last)) {
        call.bias = {located.buffer, located.offset, {type_.shape.back()}, {1}};
      } else if (!call.residual && HasStrides(addend, DenseStrides(addend.sizes))) {
        call.residual = {located.buffer, located.offset, call.result.sizes, call.result.strides};
      } else {
        return false;
      }
    }
    return true;
  }

  // The body with the library's result for its contraction.
  absl::Status AddRest(LibraryCall& call) {
    const auto make = [&](GraphBuilder& builder, int index, std::span<const Value> inputs) {
      if (index != id_) return CopyNode(builder, bound_.body.node(index), inputs);
      TensorType stored = type_;
      const bool is_filter = prim_ == Prim::kConvWeightGradient;
      if (is_filter) std::rotate(stored.shape.begin(), stored.shape.end() - 1, stored.shape.end());
      const Value product = AddPrimitive(builder, Prim::kInput, {},
                                         {{"dtype", stored.dtype}, {"shape", stored.shape}});
      return Values{is_filter ? MoveAxis(product, 0, -1) : product};
    };
    BoundBody rest = {.operands = bound_.operands, .result = bound_.result};
    rest.operands.push_back({call.result.buffer});
    GRAPHC_ASSIGN_OR_RETURN(rest.body, Rebuild(bound_.body, {}, make));
    GRAPHC_RETURN_IF_ERROR(RemoveDeadCode(rest.body).status());
    return launch_(rest, call.after);
  }

  const BoundBody& bound_;
  StepWriter& writer_;
  BodyLauncher launch_;
  const int id_;
  const Node& node_;
  const Prim prim_;
  const TensorType& type_;
  const bool of_bytes_;
};

const Node* BatchedProduct(const Graph& body) {
  const auto found = std::ranges::find(body.nodes(), Prim::kMatMul, PrimOf);
  if (found == body.nodes().end() || !IsHalf(found->types[0].dtype)) return nullptr;
  const int rank = body.type(found->inputs[1]).rank();
  return rank == 3 || rank == 4 ? &*found : nullptr;
}

// As [batch, heads, length, width], if its last axis is dense.
std::optional<InputView> AsHeads(std::optional<InputView> view, bool transposed = false) {
  if (!view) return std::nullopt;
  for (Shape* list : {&view->sizes, &view->strides}) {
    if (transposed) std::swap(list->end()[-1], list->end()[-2]);
  }
  if (view->sizes.size() == 3) {
    view->sizes.insert(view->sizes.begin() + 1, 1);
    view->strides.insert(view->strides.begin() + 1, view->strides[0]);
  }
  const bool forwards =
      std::ranges::all_of(view->strides, [](const Dim& stride) { return AlwaysAtMost(0, stride); });
  return forwards && view->strides.back() == 1 ? view : std::nullopt;
}

}  // namespace

absl::StatusOr<std::vector<LibraryCall>> DescribeLibraryCalls(const BoundBody& bound,
                                                              StepWriter& writer,
                                                              BodyLauncher launch) {
  const int id = loop::ContractionIn(bound.body);
  if (id == bound.body.node_count()) return std::vector<LibraryCall>();
  const Node& node = bound.body.node(id);
  // Both libraries need the depth and the outputs of bytes in fours.
  const auto in_fours = [](const Dim& size) {
    return !size.is_constant() || FloorMod(size, 4) == 0;
  };
  const Shape& weights = bound.body.type(node.inputs[1]).shape;
  const bool takes_bytes =
      MultipliesBytes(bound.body, node) && in_fours(weights.end()[-2]) && in_fours(weights.back());
  if ((!IsFloat(node.types[0].dtype) && !takes_bytes) ||
      ElementCount(bound.body.type(node.inputs[0]).shape) == 0)
    return std::vector<LibraryCall>();
  GRAPHC_ASSIGN_OR_RETURN(std::vector<LibraryCall> direct,
                          ContractionCalls(bound, writer, launch).Describe());
  std::vector<LibraryCall> calls;
  for (LibraryCall& call : direct) {
    if (auto product = AsProductOfPixels(call)) calls.push_back(*std::move(product));
    calls.push_back(std::move(call));
  }
  return calls;
}

bool WriteThroughTranspose(const BoundBody& transpose, LibraryCall& attention) {
  const Node& root = transpose.body.producer(transpose.body.outputs()[0].value);
  StridedOperand& result = attention.result;
  if (PrimOf(root) != Prim::kTranspose || !transpose.body.producer(root.inputs[0]).op->is_input ||
      transpose.body.type(root.inputs[0]).shape != result.sizes ||
      root.attrs.GetInts("permutation") != Ints{0, 2, 1, 3}) {
    return false;
  }
  result.buffer = transpose.result;
  result.strides = DenseStrides(root.types[0].shape);
  std::swap(result.strides[1], result.strides[2]);
  return true;
}

std::optional<LibraryCall> DescribeAttention(const BoundBody& scores, const BoundBody& softmax,
                                             const BoundBody& mix, StepWriter& writer) {
  const Node* first = BatchedProduct(scores.body);
  const Node* second = BatchedProduct(mix.body);
  if (first == nullptr || second == nullptr || !IsSoftmax(softmax.body)) return std::nullopt;
  const TensorType& square = first->types[0];
  const std::optional<Epilogue> before = MatchEpilogue(scores.body);
  const std::optional<Epilogue> after = MatchEpilogue(mix.body);
  const std::optional<InputView> shares = ViewOf(mix.body, second->inputs[0].node);
  if (!before || before->activation != LibraryCall::Activation::kNone ||
      before->addends.size() > 1 || !after || !after->IsEmpty() ||
      mix.body.type(second->inputs[0]) != square || !shares ||
      !mix.operands[shares->input].IsIn(softmax.result) ||
      !HasStrides(*shares, DenseStrides(square.shape)) ||
      softmax.body.type({softmax.body.inputs()[0]}).shape.back() != square.shape.back()) {
    return std::nullopt;
  }
  const Shape& shape = second->types[0].shape;
  const auto q = AsHeads(ViewOf(scores.body, first->inputs[0].node));
  const auto k = AsHeads(ViewOf(scores.body, first->inputs[1].node), /*transposed=*/true);
  const auto v = AsHeads(ViewOf(mix.body, second->inputs[1].node));
  const auto result = AsHeads(InputView{0, 0, shape, DenseStrides(shape)});
  if (!q || !k || !v || !result || mix.operands[v->input].IsIn(softmax.result)) return std::nullopt;
  LibraryCall call = {
      .kind = LibraryCall::Kind::kAttention,
      .dtype = square.dtype,
      .operands = {Locate(scores, *q, writer), Locate(scores, *k, writer), Locate(mix, *v, writer)},
      .result = {mix.result, 0, result->sizes, result->strides},
      .scale = before->scale};
  if (before->addends.empty()) return call;
  std::optional<InputView> bias =
      before->addends[0].sizes == square.shape ? AsHeads(before->addends[0]) : std::nullopt;
  if (!bias) return std::nullopt;
  for (int axis = 2; axis >= 0; --axis) {
    if (bias->strides[axis] != 0) continue;
    bias->sizes[axis] = 1;
    bias->strides[axis] = bias->sizes[axis + 1] * bias->strides[axis + 1];
  }
  call.bias = Locate(scores, *bias, writer);
  return call;
}

}  // namespace graphc
