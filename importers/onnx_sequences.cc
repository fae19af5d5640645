// Sequences and optionals. They exist only during import, as lists of tensors.
#include "importers/onnx_op.h"
#include "ops/state.h"

namespace graphc::onnx_import {
namespace {

constexpr int64_t kMaxSequenceLength = 1 << 14;

Values SequenceInput(OnnxOp& op) {
  const std::optional<Values>& sequence = op.operands()[0].sequence;
  if (!sequence) op.Fail(Invalid("input 0 must be a sequence"));
  return sequence.value_or(Values());
}

Value TensorInput(OnnxOp& op, size_t index) {
  return op.has_input(index) ? op.input(index)
                             : op.Fail(Invalid("input ", index, " must be a tensor"));
}

Value GiveSequence(OnnxOp& op, Values sequence) {
  return op.SetResults({{.sequence = std::move(sequence)}});
}

// One of the first `count` places of a sequence. Without the input, the last of them.
std::optional<int64_t> PositionInput(OnnxOp& op, size_t index, int64_t length, int64_t count) {
  const int64_t given = op.has_input(index) ? op.IntInput(index) : count - 1;
  if (given < -length || given >= count) {
    op.Fail(Invalid("position ", given, " is out of range for a sequence of ", length));
  }
  return op.ok() ? std::optional(given < 0 ? given + length : given) : std::nullopt;
}

Value Stacked(Values parts, int64_t axis) {
  for (Value& part : parts) part = ExpandDims(part, {axis});
  return Concat(parts, axis);
}

Value ConvertSequenceAt(OnnxOp& op) {
  const Values sequence = SequenceInput(op);
  const auto has_first_type = [&](Value part) { return part.type() == sequence[0].type(); };
  if (!sequence.empty() && !op.folder().ConstantElements(TensorInput(op, 1)) &&
      std::ranges::all_of(sequence, has_first_type)) {
    return Gather(Stacked(sequence, 0), op.ScalarInput(1));
  }
  const auto position = PositionInput(op, 1, std::ssize(sequence), std::ssize(sequence));
  return position ? sequence[*position] : Value();
}

Value ConvertSequenceInsert(OnnxOp& op) {
  Values sequence = SequenceInput(op);
  const auto position = PositionInput(op, 2, std::ssize(sequence), std::ssize(sequence) + 1);
  if (position) sequence.insert(sequence.begin() + *position, TensorInput(op, 1));
  return GiveSequence(op, sequence);
}

Value ConvertSequenceErase(OnnxOp& op) {
  Values sequence = SequenceInput(op);
  const auto position = PositionInput(op, 1, std::ssize(sequence), std::ssize(sequence));
  if (position) sequence.erase(sequence.begin() + *position);
  return GiveSequence(op, sequence);
}

Value ConvertSequenceEmpty(OnnxOp& op) {
  op.Ignore("dtype");
  return GiveSequence(op, {});
}

Value ConvertSequenceLength(OnnxOp& op) {
  return DimValue(op.builder(), SequenceInput(op).size(), DType::kI64);
}

Value ConvertConcatFromSequence(OnnxOp& op) {
  const Values sequence = SequenceInput(op);
  if (sequence.empty()) return op.Fail(Invalid("the sequence is empty"));
  const int64_t axis = op.RequiredInt("axis");
  return op.Flag("new_axis") ? Stacked(sequence, axis) : Concat(sequence, axis);
}

Shape EqualParts(OnnxOp& op, const Dim& extent, int64_t size) {
  if (size < 1) op.Fail(Invalid("the parts have the size ", size));
  const Dim count = CeilDiv(extent, size);
  if (!extent.is_constant() || count.constant() > kMaxSequenceLength) {
    op.FailForOpenSize(extent, Unsupported("a sequence needs a fixed length of at most ",
                                           kMaxSequenceLength, ", not ", count));
  }
  Shape sizes;
  for (int64_t left = extent.constant(); left > 0 && op.ok(); left -= size) {
    sizes.emplace_back(std::min(left, size));
  }
  return sizes;
}

Value ConvertSplitToSequence(OnnxOp& op) {
  const Value x = op.input(0);
  const int64_t axis = op.Int("axis", 0);
  const Shape sizes = op.input(1).rank() > 0
                          ? op.DimsInput(1)
                          : EqualParts(op, x.dim(axis), op.has_input(1) ? op.IntInput(1) : 1);
  Values parts = SplitAlong(x, axis, sizes);
  if (!op.Flag("keepdims", true) && !op.has_input(1)) {
    for (Value& part : parts) part = Squeeze(part, {axis});
  }
  return GiveSequence(op, parts);
}

Value ConvertSequenceMap(OnnxOp& op) {
  const OnnxGraph* body = op.GraphAttr("body");
  const size_t length = SequenceInput(op).size();
  for (const OnnxValue& operand : op.operands()) {
    if (operand.sequence) op.CheckCount("a sequence", operand.sequence->size(), length);
  }
  if (!op.ok()) return {};
  OnnxValues results(body->outputs.size(), {.sequence = Values()});
  for (size_t i = 0; i < length; ++i) {
    OnnxValues arguments = op.operands();
    for (OnnxValue& argument : arguments) {
      if (argument.sequence) argument = {(*argument.sequence)[i]};
    }
    const Values outputs =
        op.TensorsOf(op.Call(*body, arguments, DimValue(op.builder(), i, DType::kI64)));
    for (size_t k = 0; k < outputs.size(); ++k) results[k].sequence->push_back(outputs[k]);
  }
  return op.SetResults(results);
}

bool HasElement(OnnxOp& op) { return op.has_input(0) || op.operands()[0].sequence; }

// An optional that holds something is that thing.
Value PassOn(OnnxOp& op) {
  return HasElement(op) ? op.SetResults(op.operands()) : op.Fail(Invalid("input 0 is empty"));
}

// An optional input must be fed, so the answer needs it.
Value ConvertOptionalHasElement(OnnxOp& op) {
  const Value answer = op.builder().Scalar(DType::kBool, HasElement(op));
  return op.has_input(0) && op.input(0).node().op->is_input ? After(answer, op.inputs()) : answer;
}

Value ConvertOptional(OnnxOp& op) {
  op.Ignore("type");
  return op.SetResults(op.operands());
}

constexpr Converter kSequences[] = {
    {"ConcatFromSequence", 1, 1, ConvertConcatFromSequence, Operands::kAny},
    {"Identity", 1, 1, [](OnnxOp& op) { return op.SetResults(op.operands()); }, Operands::kAny},
    {"Optional", 1, 1, ConvertOptional, Operands::kAny},
    {"OptionalGetElement", 1, 1, PassOn, Operands::kAny},
    {"OptionalHasElement", 1, 1, ConvertOptionalHasElement, Operands::kAny},
    {"SequenceAt", 2, 2, ConvertSequenceAt, Operands::kAny},
    {"SequenceConstruct", 1, kAnyCount, [](OnnxOp& op) { return GiveSequence(op, op.inputs()); }},
    {"SequenceEmpty", 0, 0, ConvertSequenceEmpty},
    {"SequenceErase", 1, 2, ConvertSequenceErase, Operands::kAny},
    {"SequenceInsert", 2, 3, ConvertSequenceInsert, Operands::kAny},
    {"SequenceLength", 1, 1, ConvertSequenceLength, Operands::kAny},
    {"SequenceMap", 1, kAnyCount, ConvertSequenceMap, Operands::kAny},
    {"SplitToSequence", 1, 2, ConvertSplitToSequence},
};

}  // namespace

std::span<const Converter> SequenceConverters() { return kSequences; }

}  // namespace graphc::onnx_import
