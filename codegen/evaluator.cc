#include "codegen/evaluator.h"

#include "codegen/elementwise.h"
#include "codegen/vector_math.h"

namespace graphc::loop {
namespace {

Expr ScalarConstant(Function& code, const Tensor& tensor) {
  const DType dtype = RegisterType(tensor.dtype());
  return IsFloat(dtype) ? code.Number(tensor.ToDoubles()[0], dtype)
                        : code.Int(tensor.ToInts()[0], dtype);
}

// Whether the node is an erf of f32 that is used only with 1 added to it.
bool IsErfOfGelu(const Graph& body, int id) {
  if (PrimOf(body.node(id)) != Prim::kErf || body.type({id}).dtype != DType::kF32) return false;
  const auto is_one = [&](ValueId value) {
    while (IsView(PrimOf(body.producer(value)))) value = body.producer(value).inputs[0];
    const Node& source = body.producer(value);
    return PrimOf(source) == Prim::kConstant &&
           source.attrs.GetTensor("value").ToDoubles() == Floats{1};
  };
  return id != body.outputs()[0].value.node &&
         std::ranges::all_of(body.nodes(), [&](const Node& user) {
           return std::ranges::count(user.inputs, ValueId{id}) == 0 ||
                  (PrimOf(user) == Prim::kAdd && is_one(user.inputs[1]));
         });
}

}  // namespace

Index OperandIndex(const Graph& graph, const Node& view, const Index& index) {
  const Shape& from = graph.type(view.inputs[0]).shape;
  const Shape& to = view.types[0].shape;
  const Prim prim = PrimOf(view);
  if (prim == Prim::kReshape) return ReshapeIndex(index, to, from);
  Index result = index;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (prim == Prim::kTranspose) {
      result[view.attrs.GetInts("permutation")[axis]] = index[axis];
    } else if (prim == Prim::kSlice) {
      result[axis] =
          view.attrs.GetDims("starts")[axis] + index[axis] * view.attrs.GetInts("strides")[axis];
    } else if (prim == Prim::kBroadcast && from[axis] != to[axis]) {
      // An open size turns out to be either 1 or the full one.
      result[axis] = index[axis] * Min(from[axis] - 1, 1);
    }
  }
  return result;
}

int Evaluator::LanesOf(const Index& index) const {
  int lanes = 1;
  for (const Dim& position : index) lanes = std::max(lanes, kernel_.indexer.LanesOf(position));
  return lanes;
}

Expr Evaluator::Evaluate(int node, const Index& index, Mask mask) {
  const std::string place = ShapeToString(index);
  for (const auto& scope : known_) {
    for (const std::string& key : {place, std::string("*")}) {
      if (const auto found = scope.find({node, key}); found != scope.end()) return found->second;
    }
  }
  const bool stashed = node == stash_node_;
  const Expr value = stashed && stash_filled_ ? kernel_.Read(kernel_.Result(), index, mask)
                                              : Compute(node, index, mask);
  if (stashed && !stash_filled_) kernel_.Write(kernel_.Result(), index, value, mask);
  known_.back()[{node, place}] = value;
  return value;
}

Expr Evaluator::EvaluateOnce(int node, const Index& index, Mask mask) {
  const Scope scope(*this);
  return Evaluate(node, index, mask);
}

void Evaluator::FinishContraction(const Index& place, std::optional<Expr> sum, Mask mask) {
  const Graph& body = kernel_.body;
  const int id = ContractionIn(body);
  const Scope scope(*this);
  if (sum) Assume(id, *sum);
  const Array result = kernel_.Result();
  const Index index = ReshapeIndex(place, body.type({id}).shape, result.type.shape);
  kernel_.Write(result, index, Evaluate(body.outputs()[0].value.node, index, mask), mask);
}

Expr Evaluator::Compute(int id, const Index& index, Mask mask) {
  const Graph& body = kernel_.body;
  const Node& node = body.node(id);
  const Prim prim = PrimOf(node);
  if (const auto& partial = kernel_.partial_results; partial && partial->node == id) {
    return CombineParts(*partial, index, mask);
  }
  if (IsContraction(prim)) return ComputeContraction(node, index, mask);
  if (IsView(prim)) return Evaluate(node.inputs[0].node, OperandIndex(body, node, index), mask);
  if (IsErfOfGelu(body, id)) return InlineErfForSum(Evaluate(node.inputs[0].node, index, mask));
  if (IsElementwise(prim)) {
    std::vector<Expr> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) operands.push_back(Evaluate(input.node, index, mask));
    return EmitElementwise(prim, operands, body.type(node.inputs.back()).dtype,
                           node.types[0].dtype);
  }
  switch (prim) {
    case Prim::kConstant:
      return ScalarConstant(kernel_.code, node.attrs.GetTensor("value"));
    case Prim::kIota:
      return kernel_.Emit(index[node.attrs.GetInt("axis")]);
    case Prim::kDimValues:
      return ComputeDimValue(node, index);
    case Prim::kPad:
      return ComputePad(node, index, mask);
    case Prim::kGather:
      return Evaluate(node.inputs[0].node, GatheredIndex(node, index, mask), mask);
    case Prim::kReduce:
      return ComputeReduce(node, index, mask);
    case Prim::kWindowReduce:
      return ComputeWindowReduce(node, index, mask);
    case Prim::kWindowArgReduce:
      return ComputeWindowArgReduce(node, index, mask);
    case Prim::kWindowSpread:
      return ComputeWindowSpread(node, index, mask);
    default:
      return kernel_.Read(kernel_.Input(id), index, mask);
  }
}

Expr Evaluator::ComputeDimValue(const Node& node, const Index& index) {
  const Shape& dims = node.attrs.GetDims("dims");
  const Expr position = kernel_.Emit(index[0]);
  Expr value = kernel_.code.Int(0);
  for (int i = 0; i < std::ssize(dims); ++i)
    value = Select(position == i, kernel_.Emit(dims[i]), value);
  return value;
}

std::vector<Expr> Evaluator::InsideTests(int node, const Index& index, const Ints& axes) {
  std::vector<Expr> tests;
  for (const int64_t axis : axes) {
    const Expr place = kernel_.Emit(index[axis]);
    tests.push_back(InBounds(place, kernel_.Emit(kernel_.body.type({node}).shape[axis])));
  }
  return tests;
}

Expr Evaluator::Guarded(const std::vector<Expr>& tests, Expr outside, Mask mask,
                        absl::FunctionRef<Expr(Mask)> value) {
  Expr row_inside = kernel_.code.Int(1, DType::kBool);
  Mask lanes_inside;
  for (const Expr inside : tests) {
    if (inside.lanes() == 1) {
      row_inside = row_inside & inside;
    } else {
      lanes_inside = lanes_inside ? *lanes_inside & inside : inside;
    }
  }
  if (lanes_inside) {
    mask = mask ? *mask & *lanes_inside : *lanes_inside;
    row_inside = row_inside & Any(*mask);
  }
  const Variable result(outside);
  kernel_.code.If(row_inside, [&] {
    const Scope scope(*this);
    const Expr inside = value(mask);
    result.Set(lanes_inside ? Select(*lanes_inside, inside, outside) : inside);
  });
  return result.Get();
}

Expr Evaluator::EvaluateInside(int node, const Index& index, const Ints& axes, Expr outside,
                               Mask mask) {
  const std::vector<Expr> tests = InsideTests(node, index, axes);
  return Guarded(tests, Splat(outside, LanesOf(index)), mask,
                 [&](Mask inside) { return Evaluate(node, index, inside); });
}

Expr Evaluator::ComputePad(const Node& node, const Index& index, Mask mask) {
  Index inner = index;
  Ints padded_axes;
  for (int axis = 0; axis < std::ssize(index); ++axis) {
    const Dim& low = node.attrs.GetDims("low")[axis];
    inner[axis] = index[axis] - low;
    if (low != 0 || node.attrs.GetDims("high")[axis] != 0) padded_axes.push_back(axis);
  }
  const Expr padding = Evaluate(node.inputs[1].node, {}, mask);
  return EvaluateInside(node.inputs[0].node, inner, padded_axes, padding, mask);
}

Index Evaluator::GatheredIndex(const Node& node, const Index& index, Mask mask) {
  const int64_t axis = node.attrs.GetInt("axis");
  const int64_t batch_dims = node.attrs.GetInt("batch_dims");
  const TensorType& indices = kernel_.body.type(node.inputs[1]);
  const auto chosen = index.begin() + axis;
  const auto after = chosen + (indices.rank() - batch_dims);
  const Index place = Joined({index.begin(), index.begin() + batch_dims}, {chosen, after});

  const Expr given = Convert(Evaluate(node.inputs[1].node, place, mask), DType::kI64);
  const Expr size = kernel_.Emit(kernel_.body.type(node.inputs[0]).shape[axis]);
  Expr position = IsSigned(indices.dtype) ? Select(given < 0, given + size, given) : given;
  Expr bad = Not(InBounds(position, size));
  Function& code = kernel_.code;
  // A thread of a GPU goes on after a failed check.
  if (!ChecksIndices(node) || code.on_gpu()) {
    const Expr nearest =
        IsSigned(indices.dtype) ? Select(given < 0, code.Int(0), size - 1) : size - 1;
    position = Select(bad, nearest, position);
  }
  if (ChecksIndices(node)) {
    if (mask && bad.lanes() > 1) bad = bad & *mask;
    std::vector<std::string>& checks = kernel_.launch.checks;
    if (std::ranges::count(checks, node.Describe()) == 0) checks.push_back(node.Describe());
    code.If(Any(bad), [&] {
      const Expr worst = FoldLanes(Select(bad, given, code.Int(INT64_MIN)),
                                   [](Expr a, Expr b) { return Max(a, b); });
      code.Emit(Opcode::kFail, {}, {worst, size},
                std::ranges::find(checks, node.Describe()) - checks.begin());
    });
  }

  Index result(index.begin(), chosen);
  result.push_back(kernel_.indexer.Name(position));
  return Joined(result, {after, index.end()});
}

void Evaluator::HoistRowValues(int node, const Index& row) {
  std::set<int> visited;
  Hoist(node, row, visited);
}

void Evaluator::Hoist(int id, const Index& row, std::set<int>& visited) {
  if (!visited.insert(id).second) return;
  const Graph& body = kernel_.body;
  const Node& node = body.node(id);
  if (IsElementwise(PrimOf(node))) {
    for (const ValueId input : node.inputs) Hoist(input.node, row, visited);
  } else if (PrimOf(node) == Prim::kBroadcast && !row.empty() &&
             body.type(node.inputs[0]).shape.back() == 1) {
    Evaluate(node.inputs[0].node, OperandIndex(body, node, row), std::nullopt);
  }
}

}  // namespace graphc::loop
