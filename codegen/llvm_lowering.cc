#include "codegen/llvm_lowering.h"

#include <bit>
#include <numeric>

#include "codegen/cuda/launch_abi.h"

namespace graphc {
namespace {

using loop::Instruction;
using loop::Opcode;

class Lowering {
 public:
  Lowering(const loop::Function& kernel, llvm::Function& function, TargetLowering target)
      : code_(kernel.instructions()),
        function_(function),
        target_(target),
        b_(function.getContext()) {}

  void Run() {
    b_.SetInsertPoint(NewBlock());
    llvm::BasicBlock* start = NewBlock();
    prologue_end_ = b_.CreateBr(start);
    b_.SetInsertPoint(start);
    for (const Instruction& instruction : code_) values_.push_back(Lower(instruction));
    b_.CreateRetVoid();
  }

 private:
  // An open loop or branch.
  struct Region {
    llvm::BasicBlock* after;
    llvm::BasicBlock* otherwise = nullptr;
    llvm::PHINode* counter = nullptr;
    const Instruction* loop = nullptr;
  };

  llvm::BasicBlock* NewBlock() { return llvm::BasicBlock::Create(b_.getContext(), "", &function_); }
  llvm::Value* Operand(const Instruction& in, int index) { return values_[in.operands[index]]; }
  loop::Type OperandType(const Instruction& in, int index) {
    return code_[in.operands[index]].type;
  }
  static llvm::Align AlignOf(const Instruction& in, loop::Type type) {
    const int64_t lanes = (in.immediate & loop::kVectorAligned) != 0 ? type.lanes : 1;
    return llvm::Align(std::min(lanes * ByteWidth(type.dtype), kCudaAccessBytes));
  }

  llvm::Type* TypeOf(loop::Type type) {
    if (type.is_pointer) return b_.getPtrTy();
    llvm::Type* scalar = b_.getIntNTy(type.dtype == DType::kBool ? 1 : 8 * ByteWidth(type.dtype));
    if (type.dtype == DType::kF16) scalar = b_.getHalfTy();
    if (type.dtype == DType::kF32) scalar = b_.getFloatTy();
    if (type.dtype == DType::kF64) scalar = b_.getDoubleTy();
    return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
  }

  llvm::Value* Constant(DType dtype, int64_t bits) {
    llvm::Type* type = TypeOf({dtype});
    if (IsFloat(dtype)) return llvm::ConstantFP::get(type, std::bit_cast<double>(bits));
    return b_.getInt(llvm::APInt(64, bits).trunc(type->getIntegerBitWidth()));
  }

  // These go at the top, so that no loop repeats them.
  llvm::Value* LowerInPrologue(const Instruction& in) {
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    b_.SetInsertPoint(prologue_end_);
    if (in.opcode == Opcode::kVariable) return b_.CreateAlloca(TypeOf(in.type));
    return target_(b_, in, {});
  }

  llvm::Value* LowerForTarget(const Instruction& in) {
    llvm::SmallVector<llvm::Value*> operands;
    for (const int operand : in.operands) operands.push_back(values_[operand]);
    return target_(b_, in, operands);
  }

  llvm::Value* LowerBinary(const Instruction& in) {
    using Op = llvm::Instruction;
    using Cmp = llvm::CmpInst;
    llvm::Value* x = Operand(in, 0);
    llvm::Value* y = Operand(in, 1);
    const DType dtype = OperandType(in, 0).dtype;
    const auto pick = [&](auto for_float, auto for_signed, auto for_unsigned) {
      return IsFloat(dtype) ? for_float : IsSigned(dtype) ? for_signed : for_unsigned;
    };
    // clang-format off
    switch (in.opcode) {
      case Opcode::kAdd: return b_.CreateBinOp(pick(Op::FAdd, Op::Add, Op::Add), x, y);
      case Opcode::kSub: return b_.CreateBinOp(pick(Op::FSub, Op::Sub, Op::Sub), x, y);
      case Opcode::kMul: return b_.CreateBinOp(pick(Op::FMul, Op::Mul, Op::Mul), x, y);
      case Opcode::kDiv: return b_.CreateBinOp(pick(Op::FDiv, Op::SDiv, Op::UDiv), x, y);
      case Opcode::kRem: return IsSigned(dtype) ? b_.CreateSRem(x, y) : b_.CreateURem(x, y);
      case Opcode::kAnd: return b_.CreateAnd(x, y);
      case Opcode::kOr: return b_.CreateOr(x, y);
      case Opcode::kXor: return b_.CreateXor(x, y);
      case Opcode::kShiftLeft: return b_.CreateShl(x, y);
      case Opcode::kShiftRight: return IsSigned(dtype) ? b_.CreateAShr(x, y) : b_.CreateLShr(x, y);
      case Opcode::kEqual: return b_.CreateCmp(pick(Cmp::FCMP_OEQ, Cmp::ICMP_EQ, Cmp::ICMP_EQ), x, y);
      case Opcode::kLess: return b_.CreateCmp(pick(Cmp::FCMP_OLT, Cmp::ICMP_SLT, Cmp::ICMP_ULT), x, y);
      default: return b_.CreateCmp(pick(Cmp::FCMP_OLE, Cmp::ICMP_SLE, Cmp::ICMP_ULE), x, y);
    }
    // clang-format on
  }

  // LLVM's own saturation goes lane by lane on x86.
  llvm::Value* SaturateToSmallIntegers(llvm::Value* x, loop::Type to) {
    const auto number = [&](int value) { return llvm::ConstantFP::get(x->getType(), value); };
    const int count = 1 << (8 * ByteWidth(to.dtype));
    const int low = IsSigned(to.dtype) ? -count / 2 : 0;
    if (low != 0) x = b_.CreateSelect(b_.CreateFCmpORD(x, x), x, number(0));
    x = b_.CreateSelect(b_.CreateFCmpOGT(x, number(low)), x, number(low));
    llvm::Value* high = number(low + count - 1);
    x = b_.CreateSelect(b_.CreateFCmpOLT(x, high), x, high);
    return b_.CreateTrunc(b_.CreateFPToSI(x, TypeOf({DType::kI32, to.lanes})), TypeOf(to));
  }

  llvm::Value* LowerConvert(const Instruction& in) {
    llvm::Value* x = Operand(in, 0);
    llvm::Type* type = TypeOf(in.type);
    const DType from = OperandType(in, 0).dtype;
    const DType to = in.type.dtype;
    if (from == DType::kF32 && !IsFloat(to) && ByteWidth(to) <= 2 && in.type.lanes > 1) {
      return SaturateToSmallIntegers(x, in.type);
    }
    if (IsFloat(from) && !IsFloat(to)) {
      return b_.CreateIntrinsic(
          type, IsSigned(to) ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat, {x});
    }
    return b_.CreateCast(llvm::CastInst::getCastOpcode(x, IsSigned(from), type, IsSigned(to)), x,
                         type);
  }

  llvm::Value* LowerCall(const Instruction& in) {
    llvm::Type* real = b_.getDoubleTy();
    const llvm::FunctionCallee callee(llvm::FunctionType::get(real, {real, real}, false),
                                      LowerInPrologue(in));
    return ByLane(b_, TypeOf(in.type), [&](int lane) {
      const auto argument = [&](int index) {
        return in.type.lanes == 1 ? Operand(in, index)
                                  : b_.CreateExtractElement(Operand(in, index), lane);
      };
      return b_.CreateCall(callee, {argument(0), argument(1)});
    });
  }

  llvm::Value* LowerInterleave(const Instruction& in) {
    const int run = static_cast<int>(std::abs(in.immediate));
    llvm::SmallVector<int> lanes(in.type.lanes);
    for (int lane = 0; lane < in.type.lanes; ++lane) {
      lanes[lane] =
          ((lane & run) != 0 ? in.type.lanes - run : 0) + lane + (in.immediate < 0 ? run : 0);
    }
    return b_.CreateShuffleVector(Operand(in, 0), Operand(in, 1), lanes);
  }

  llvm::Value* LowerMemory(const Instruction& in) {
    llvm::Value* pointer = Operand(in, 0);
    llvm::Type* type = TypeOf(in.type);
    const llvm::Align align =
        AlignOf(in, in.opcode == Opcode::kStore ? OperandType(in, 1) : in.type);
    llvm::Value* zero = llvm::Constant::getNullValue(type);
    const auto mask = [&](size_t index) {
      return index < in.operands.size() ? values_[in.operands[index]] : nullptr;
    };
    switch (in.opcode) {
      case Opcode::kOffset:
        return b_.CreatePtrAdd(pointer, Operand(in, 1));
      case Opcode::kLoad:
        if (mask(1) != nullptr) return b_.CreateMaskedLoad(type, pointer, align, mask(1), zero);
        return (in.immediate & loop::kNeverWritten) != 0
                   ? InvariantLoad(b_, type, pointer, align)
                   : b_.CreateAlignedLoad(type, pointer, align);
      case Opcode::kLoadStrided:
        return ByLane(b_, TypeOf(in.type), [&](int lane) {
          llvm::Value* offset = b_.CreateMul(Operand(in, 1), b_.getInt64(lane));
          return b_.CreateAlignedLoad(type->getScalarType(), b_.CreatePtrAdd(pointer, offset),
                                      align);
        });
      case Opcode::kGather:
        return b_.CreateMaskedGather(type, b_.CreatePtrAdd(pointer, Operand(in, 1)), align, mask(2),
                                     zero);
      case Opcode::kStore:
        if (mask(2) == nullptr) return b_.CreateAlignedStore(Operand(in, 1), pointer, align);
        return b_.CreateMaskedStore(Operand(in, 1), pointer, align, mask(2));
      default:  // A read of data into L2.
        return b_.CreateIntrinsic(b_.getVoidTy(), llvm::Intrinsic::prefetch,
                                  {pointer, b_.getInt32(0), b_.getInt32(2), b_.getInt32(1)});
    }
  }

  llvm::Value* BeginLoop(const Instruction& in) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* body = NewBlock();
    llvm::BasicBlock* after = NewBlock();
    b_.CreateCondBr(b_.CreateICmpSLT(Operand(in, 0), Operand(in, 1)), body, after);
    b_.SetInsertPoint(body);
    llvm::PHINode* counter = b_.CreatePHI(b_.getInt64Ty(), 2);
    counter->addIncoming(Operand(in, 0), before);
    regions_.push_back({.after = after, .counter = counter, .loop = &in});
    return counter;
  }

  void EndRegion() {
    const Region region = regions_.pop_back_val();
    if (region.loop == nullptr) {
      b_.CreateBr(region.after);
    } else {
      llvm::Value* next = b_.CreateNSWAdd(region.counter, Operand(*region.loop, 2));
      region.counter->addIncoming(next, b_.GetInsertBlock());
      b_.CreateCondBr(b_.CreateICmpSLT(next, Operand(*region.loop, 1)), region.counter->getParent(),
                      region.after);
    }
    b_.SetInsertPoint(region.after);
  }

  void LowerControl(const Instruction& in) {
    if (in.opcode == Opcode::kEnd) return EndRegion();
    if (in.opcode == Opcode::kElse) {
      b_.CreateBr(regions_.back().after);
      return b_.SetInsertPoint(regions_.back().otherwise);
    }
    llvm::BasicBlock* next = NewBlock();
    if (in.opcode == Opcode::kIf) {
      regions_.push_back({.after = NewBlock(), .otherwise = NewBlock()});
      b_.CreateCondBr(Operand(in, 0), next, regions_.back().otherwise);
    } else {
      const auto loop =
          llvm::find_if(llvm::reverse(regions_), [](const Region& r) { return r.loop; });
      b_.CreateCondBr(Operand(in, 0), loop->after, next);
    }
    b_.SetInsertPoint(next);
  }

  llvm::Value* Lower(const Instruction& in) {
    if (in.opcode >= Opcode::kAdd && in.opcode <= Opcode::kLessEqual) return LowerBinary(in);
    if (in.opcode >= Opcode::kOffset && in.opcode <= Opcode::kPrefetch) return LowerMemory(in);
    if (in.opcode >= Opcode::kFail) return LowerForTarget(in);
    llvm::Value* x = in.operands.empty() ? nullptr : Operand(in, 0);
    // clang-format off
    switch (in.opcode) {
      case Opcode::kConstant: return Constant(in.type.dtype, in.immediate);
      case Opcode::kLaneIndex:
        return ByLane(b_, TypeOf(in.type), [&](int lane) { return Constant(in.type.dtype, lane); });
      case Opcode::kGridBound: case Opcode::kSymbol: case Opcode::kBuffer: case Opcode::kScratch:
      case Opcode::kThreadIndex: case Opcode::kBlockIndex: case Opcode::kSharedMemory:
      case Opcode::kVariable: return LowerInPrologue(in);
      case Opcode::kNeg: return IsFloat(in.type.dtype) ? b_.CreateFNeg(x) : b_.CreateNeg(x);
      case Opcode::kAbs: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
      case Opcode::kSqrt: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
      case Opcode::kFloor: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::floor, x);
      case Opcode::kCeil: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, x);
      case Opcode::kRound: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, x);
      case Opcode::kFma: return b_.CreateFMA(x, Operand(in, 1), Operand(in, 2));
      case Opcode::kSelect: return b_.CreateSelect(x, Operand(in, 1), Operand(in, 2));
      case Opcode::kConvert: return LowerConvert(in);
      case Opcode::kBitcast: return b_.CreateBitCast(x, TypeOf(in.type));
      case Opcode::kCall: return LowerCall(in);
      case Opcode::kSplat: return b_.CreateVectorSplat(in.type.lanes, x);
      case Opcode::kLanes: {
        if (in.type.lanes == 1) return b_.CreateExtractElement(x, in.immediate);
        llvm::SmallVector<int> lanes(in.type.lanes);
        std::iota(lanes.begin(), lanes.end(), in.immediate);
        return b_.CreateShuffleVector(x, lanes);
      }
      case Opcode::kInterleave: return LowerInterleave(in);
      case Opcode::kAny: return b_.CreateOrReduce(x);
      case Opcode::kGet: return b_.CreateLoad(TypeOf(in.type), x);
      case Opcode::kSet: return b_.CreateStore(Operand(in, 1), x);
      case Opcode::kFor: return BeginLoop(in);
      default: LowerControl(in); return nullptr;
    }
    // clang-format on
  }

  const std::vector<Instruction>& code_;
  llvm::Function& function_;
  TargetLowering target_;
  llvm::IRBuilder<> b_;
  llvm::Instruction* prologue_end_ = nullptr;
  std::vector<llvm::Value*> values_;
  llvm::SmallVector<Region> regions_;
};

}  // namespace

llvm::Value* InvariantLoad(llvm::IRBuilder<>& builder, llvm::Type* type, llvm::Value* pointer,
                           llvm::Align align) {
  llvm::LoadInst* load = builder.CreateAlignedLoad(type, pointer, align);
  load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                    llvm::MDNode::get(builder.getContext(), {}));
  return load;
}

llvm::Value* ByLane(llvm::IRBuilder<>& builder, llvm::Type* type,
                    llvm::function_ref<llvm::Value*(int lane)> make) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  if (vector == nullptr) return make(0);
  llvm::Value* result = llvm::PoisonValue::get(type);
  for (int lane = 0; std::cmp_less(lane, vector->getNumElements()); ++lane)
    result = builder.CreateInsertElement(result, make(lane), lane);
  return result;
}

void LowerToLlvm(const loop::Function& kernel, llvm::Function& function, TargetLowering target) {
  Lowering(kernel, function, target).Run();
}

}  // namespace graphc
