#include "codegen/loop_ir_text.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace graphc::loop {
namespace {

using enum Opcode;

constexpr std::pair<Opcode, std::string_view> kNames[] = {{kLaneIndex, "lane_index"},
                                                          {kGridBound, "grid_bound"},
                                                          {kSymbol, "symbol"},
                                                          {kBuffer, "buffer"},
                                                          {kScratch, "scratch"},
                                                          {kThreadIndex, "thread_index"},
                                                          {kBlockIndex, "block_index"},
                                                          {kSharedMemory, "shared_memory"},
                                                          {kAdd, "add"},
                                                          {kSub, "sub"},
                                                          {kMul, "mul"},
                                                          {kDiv, "div"},
                                                          {kRem, "rem"},
                                                          {kAnd, "and"},
                                                          {kOr, "or"},
                                                          {kXor, "xor"},
                                                          {kShiftLeft, "shift_left"},
                                                          {kShiftRight, "shift_right"},
                                                          {kEqual, "equal"},
                                                          {kLess, "less"},
                                                          {kLessEqual, "less_equal"},
                                                          {kNeg, "neg"},
                                                          {kAbs, "abs"},
                                                          {kSqrt, "sqrt"},
                                                          {kFloor, "floor"},
                                                          {kCeil, "ceil"},
                                                          {kRound, "round"},
                                                          {kFma, "fma"},
                                                          {kDot, "dot"},
                                                          {kSelect, "select"},
                                                          {kConvert, "convert"},
                                                          {kBitcast, "bitcast"},
                                                          {kCall, "call"},
                                                          {kSplat, "splat"},
                                                          {kLanes, "lanes"},
                                                          {kInterleave, "interleave"},
                                                          {kAny, "any"},
                                                          {kOffset, "offset"},
                                                          {kLoad, "load"},
                                                          {kLoadStrided, "load_strided"},
                                                          {kGather, "gather"},
                                                          {kStore, "store"},
                                                          {kPrefetch, "prefetch"},
                                                          {kVariable, "variable"},
                                                          {kGet, "get"},
                                                          {kSet, "set"},
                                                          {kBreakIf, "break_if"},
                                                          {kFail, "fail"},
                                                          {kBarrier, "barrier"},
                                                          {kShuffle, "shuffle"},
                                                          {kLeaveIfFailed, "leave_if_failed"},
                                                          {kQuickExp2, "quick_exp2"},
                                                          {kQuickReciprocal, "quick_reciprocal"},
                                                          {kLarger, "larger"},
                                                          {kSmaller, "smaller"}};

std::string NameOf(const Instruction& in) {
  constexpr std::array kBounds = {"row_begin", "row_end", "column_begin", "column_end"};
  if (in.opcode == kGridBound) return kBounds[in.immediate];
  const auto* const known =
      std::ranges::find(kNames, in.opcode, &std::pair<Opcode, std::string_view>::first);
  std::string name = known != std::end(kNames) ? std::string(known->second)
                                               : absl::StrCat("op", static_cast<int>(in.opcode));
  const bool has_flags = in.opcode >= kOffset && in.opcode <= kPrefetch;
  const bool has_index = in.opcode == kSymbol || in.opcode == kBuffer || in.opcode == kCall ||
                         in.opcode == kLanes || in.opcode == kFail;
  if (!has_flags && (has_index || in.immediate != 0))
    absl::StrAppend(&name, "[", in.immediate, "]");
  return name;
}

std::string TypeName(const Type& type) {
  if (type.is_pointer) return "ptr";
  return type.lanes == 1 ? absl::StrCat(type.dtype) : absl::StrCat(type.dtype, "x", type.lanes);
}

bool IsStatement(Opcode opcode) {
  constexpr std::array kStatements = {kStore, kPrefetch, kSet,  kFor,     kIf,           kElse,
                                      kEnd,   kBreakIf,  kFail, kBarrier, kLeaveIfFailed};
  return std::ranges::count(kStatements, opcode) > 0;
}

// Emitters leave dead values to LLVM.
std::vector<bool> LiveInstructions(const std::vector<Instruction>& code) {
  std::vector<bool> live(code.size());
  for (size_t id = code.size(); id-- > 0;) {
    if (IsStatement(code[id].opcode)) live[id] = true;
    if (!live[id]) continue;
    for (const int operand : code[id].operands) live[operand] = true;
  }
  return live;
}

}  // namespace

std::string ToText(const Function& function) {
  const std::vector<Instruction>& code = function.instructions();
  const std::vector<bool> live = LiveInstructions(code);
  std::vector<std::string> names(code.size());
  std::string text;
  size_t depth = 0;
  int values = 0;
  for (size_t id = 0; id < code.size(); ++id) {
    const Instruction& in = code[id];
    if (!live[id] || (in.opcode == kElse && code[id + 1].opcode == kEnd)) continue;
    if (in.opcode == kConstant) {
      names[id] = IsFloat(in.type.dtype) ? absl::StrCat(std::bit_cast<double>(in.immediate))
                                         : absl::StrCat(in.immediate);
      continue;
    }
    if (!IsStatement(in.opcode) || in.opcode == kFor) names[id] = absl::StrCat("%", values++);
    std::vector<std::string_view> operands;
    for (const int operand : in.operands) operands.push_back(names[operand]);
    if (in.opcode == kElse || in.opcode == kEnd) --depth;
    text.append(2 * depth, ' ');
    if (in.opcode == kFor) {
      absl::StrAppend(&text, "for ", names[id], " from ", operands[0], " below ", operands[1],
                      " by ", operands[2], " {");
    } else if (in.opcode == kIf) {
      absl::StrAppend(&text, "if ", operands[0], " {");
    } else if (in.opcode == kElse || in.opcode == kEnd) {
      text += in.opcode == kElse ? "} else {" : "}";
    } else {
      if (!names[id].empty()) absl::StrAppend(&text, names[id], ": ", TypeName(in.type), " = ");
      absl::StrAppend(&text, NameOf(in), operands.empty() ? "" : " ",
                      absl::StrJoin(operands, ", "));
    }
    if (text.ends_with('{')) ++depth;
    text += '\n';
  }
  return text;
}

}  // namespace graphc::loop
