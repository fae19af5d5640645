#include "codegen/cuda/ptx.h"

#include "codegen/cuda/launch_abi.h"
#include "codegen/llvm_driver.h"
#include "codegen/llvm_lowering.h"
#include "graph/status.h"
#include "llvm/IR/Module.h"

namespace graphc {
namespace {

using loop::Opcode;

constexpr unsigned kSharedAddressSpace = 3;
// Only loads and stores gain from vectors.
constexpr const char* kSplitVectors = "function(sroa,scalarizer),";
constexpr int kMostParameters = 4096 / 8;

// By name, since the header that numbers them is slow to compile.
llvm::Value* CallIntrinsic(llvm::IRBuilder<>& b, llvm::StringRef name, llvm::Type* result,
                           llvm::ArrayRef<llvm::Value*> arguments = {}) {
  return b.CreateIntrinsic(result, llvm::Intrinsic::lookupIntrinsicID(name), arguments);
}

// Adds a branch whose body `then` writes, and goes on after it.
void When(llvm::IRBuilder<>& b, llvm::Value* condition,
          llvm::function_ref<void(llvm::BasicBlock* after)> then) {
  llvm::Function* function = b.GetInsertBlock()->getParent();
  llvm::BasicBlock* body = llvm::BasicBlock::Create(b.getContext(), "", function);
  llvm::BasicBlock* after = llvm::BasicBlock::Create(b.getContext(), "", function);
  b.CreateCondBr(condition, body, after);
  b.SetInsertPoint(body);
  then(after);
  b.SetInsertPoint(after);
}

void LeaveUnlessZero(llvm::IRBuilder<>& b, llvm::Value* condition) {
  When(b, b.CreateIsNotNull(condition), [&](llvm::BasicBlock*) { b.CreateRetVoid(); });
}

void ReportFailure(llvm::IRBuilder<>& b, int64_t check, llvm::Value* index, llvm::Value* size) {
  const llvm::Function* function = b.GetInsertBlock()->getParent();
  llvm::Value* failure = function->getArg(0);
  llvm::Value* claim = b.CreateAtomicCmpXchg(
      failure, b.getInt64(0), b.CreateAdd(function->getArg(1), b.getInt64(check)), llvm::Align(8),
      llvm::AtomicOrdering::Monotonic, llvm::AtomicOrdering::Monotonic);
  When(b, b.CreateExtractValue(claim, 1), [&](llvm::BasicBlock* after) {
    b.CreateStore(index, b.CreatePtrAdd(failure, b.getInt64(offsetof(DeviceFailure, bad_index))));
    b.CreateStore(size, b.CreatePtrAdd(failure, b.getInt64(offsetof(DeviceFailure, axis_size))));
    b.CreateBr(after);
  });
  // Otherwise the thread stays, since others may wait for it at a barrier or a shuffle.
  LeaveUnlessZero(b, b.CreateIsNull(size));
}

llvm::Value* SharedMemory(llvm::IRBuilder<>& b, int64_t bytes) {
  llvm::Type* type = llvm::ArrayType::get(b.getInt8Ty(), bytes);
  auto* array = new llvm::GlobalVariable(
      *b.GetInsertBlock()->getModule(), type, /*isConstant=*/false,
      llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
      absl::StrCat("shared_", b.GetInsertBlock()->getModule()->global_size()), nullptr,
      llvm::GlobalValue::NotThreadLocal, kSharedAddressSpace);
  array->setAlignment(llvm::Align(kCudaAccessBytes));
  return b.CreateAddrSpaceCast(array, b.getPtrTy());
}

// For an intrinsic that takes no vectors.
llvm::Value* CallInEachLane(llvm::IRBuilder<>& b, llvm::StringRef name, llvm::Value* x) {
  return ByLane(b, x->getType(), [&](int lane) {
    llvm::Value* element = x->getType()->isVectorTy() ? b.CreateExtractElement(x, lane) : x;
    return CallIntrinsic(b, name, element->getType(), {element});
  });
}

llvm::Value* LowerForGpu(llvm::IRBuilder<>& b, const loop::Instruction& in,
                         llvm::ArrayRef<llvm::Value*> operands, int first_buffer) {
  const llvm::Function* function = b.GetInsertBlock()->getParent();
  const auto special = [&](llvm::StringRef name) {
    return b.CreateZExt(CallIntrinsic(b, name, b.getInt32Ty()), b.getInt64Ty());
  };
  switch (in.opcode) {
    case Opcode::kSymbol:
      return function->getArg(kFirstSymbolParameter + in.immediate);
    case Opcode::kBuffer:
      return function->getArg(first_buffer + in.immediate);
    case Opcode::kThreadIndex:
      return special("llvm.nvvm.read.ptx.sreg.tid.x");
    case Opcode::kBlockIndex:
      return special("llvm.nvvm.read.ptx.sreg.ctaid.x");
    case Opcode::kSharedMemory:
      return SharedMemory(b, in.immediate);
    case Opcode::kBarrier:
      return CallIntrinsic(b, "llvm.nvvm.barrier.cta.sync.all", b.getVoidTy(), {b.getInt32(0)});
    case Opcode::kShuffle:
      return CallIntrinsic(b, "llvm.nvvm.shfl.sync.bfly.i32", b.getInt32Ty(),
                           {operands[1], operands[0], b.getInt32(in.immediate), b.getInt32(31)});
    case Opcode::kLeaveIfFailed:
      LeaveUnlessZero(b, b.CreateLoad(b.getInt64Ty(), function->getArg(0)));
      return nullptr;
    case Opcode::kQuickExp2:
      return CallInEachLane(b, "llvm.nvvm.ex2.approx.ftz.f", operands[0]);
    case Opcode::kQuickReciprocal:
      return CallInEachLane(b, "llvm.nvvm.rcp.approx.ftz.f", operands[0]);
    case Opcode::kLarger:
      return b.CreateMaximum(operands[0], operands[1]);
    case Opcode::kSmaller:
      return b.CreateMinimum(operands[0], operands[1]);
    default:
      ReportFailure(b, in.immediate, operands[0], operands[1]);
      return nullptr;
  }
}

absl::StatusOr<std::string> TranslateForGpu(int symbol_count, const loop::Function& kernel,
                                            LlvmOutput output) {
  const int first_buffer = kFirstSymbolParameter + symbol_count;
  int64_t count = first_buffer;
  for (const loop::Instruction& in : kernel.instructions()) {
    if (in.opcode == Opcode::kBuffer) count = std::max(count, first_buffer + in.immediate + 1);
  }
  if (count > kMostParameters)
    return Unsupported("a CUDA kernel would have ", count, " parameters");
  const auto fill = [&](llvm::Module& module) {
    llvm::IRBuilder<> types(module.getContext());
    std::vector<llvm::Type*> parameters(count, types.getPtrTy());
    std::fill(parameters.begin() + 1, parameters.begin() + first_buffer, types.getInt64Ty());
    llvm::Function* function =
        llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                               llvm::Function::ExternalLinkage, kCudaEntryName, module);
    function->setCallingConv(llvm::CallingConv::PTX_Kernel);
    function->setDoesNotThrow();
    function->setConvergent();
    function->addFnAttr("no-builtins");
    LowerToLlvm(kernel, *function,
                [&](llvm::IRBuilder<>& b, const loop::Instruction& in,
                    llvm::ArrayRef<llvm::Value*> operands) {
                  return LowerForGpu(b, in, operands, first_buffer);
                });
  };
  return RunLlvm(
      {"nvptx64-nvidia-cuda", std::string(kCudaFeature), "+ptx80", kSplitVectors, output}, fill);
}

absl::StatusOr<KernelCode> CompileToPtx(const loop::Function& kernel, int symbol_count) {
  GRAPHC_ASSIGN_OR_RETURN(std::string text,
                          TranslateForGpu(symbol_count, kernel, LlvmOutput::kAssembly));
  return KernelCode{std::move(text)};
}

}  // namespace

KernelCompiler PtxCompiler(int symbol_count) {
  return {
      absl::StrCat(LlvmIdentity(), " ", kSplitVectors, kCudaFeature, " ", symbol_count),
      [symbol_count](const loop::Function& kernel) { return CompileToPtx(kernel, symbol_count); },
      std::bind_front(TranslateForGpu, symbol_count)};
}

}  // namespace graphc
