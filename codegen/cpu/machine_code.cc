#include "codegen/cpu/machine_code.h"

#include <mutex>

#include "absl/strings/str_cat.h"
#include "codegen/cpu/link.h"
#include "codegen/cpu/llvm_lowering.h"
#include "llvm-c/Core.h"
#include "llvm-c/Error.h"
#include "llvm-c/Target.h"
#include "llvm-c/TargetMachine.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/TargetParser/Host.h"

// Defined by deferred_llvm.ld.
using StaticConstructor = void (*)();
extern "C" const StaticConstructor kGraphcLlvmConstructorsBegin[];
extern "C" const StaticConstructor kGraphcLlvmConstructorsEnd[];

// LLVM's C interface serves where it can, since its headers compile several times faster.
namespace graphc {
namespace {

constexpr const char* kKernelName = "kernel";
// The emitters have already tiled, unrolled and vectorised. This only tidies up after them.
constexpr const char* kPasses =
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),"
    "early-cse,simplifycfg)";
// Raise this when the same loop IR would give other code, so that cached kernels are not used.
constexpr int kLoweringVersion = 1;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

absl::Status LlvmFailure(std::string_view message) {
  return absl::InternalError(absl::StrCat("LLVM failed on a kernel: ", message));
}

absl::Status TakeMessage(char* message, void (*dispose)(char*)) {
  return LlvmFailure(Owned<char>(message, dispose).get());
}

void StartLlvm() {
  for (const StaticConstructor constructor :
       std::span(+kGraphcLlvmConstructorsBegin, +kGraphcLlvmConstructorsEnd)) {
    constructor();
  }
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

void EnsureLlvmStarted() {
  static std::once_flag started;
  std::call_once(started, StartLlvm);
}

// Instructions come from the target's level alone, so the code runs on any CPU of that level.
std::string BaseCpu(const CpuTarget& target) {
  return std::string(target.instructions == InstructionSet::kNeon ? "generic" : target.feature());
}

std::string TunedCpu(const CpuTarget& target) {
  // The generic Arm model is an in-order core, for which LLVM hoists loads until the tile spills.
  if (target.instructions == InstructionSet::kNeon) return "neoverse-n1";
  return target.RunsOnHost() ? llvm::sys::getHostCPUName().str() : BaseCpu(target);
}

void SetAttributes(llvm::Function& function, const CpuTarget& target) {
  const std::string vector_bits = absl::StrCat(8 * target.vector_bytes);
  function.setDoesNotThrow();
  function.addFnAttr("tune-cpu", TunedCpu(target));
  function.addFnAttr("prefer-vector-width", vector_bits);
  function.addFnAttr("min-legal-vector-width", vector_bits);
  // The code must need no library and no absolute address.
  function.addFnAttr("no-builtins");
  function.addFnAttr("no-jump-tables", "true");
}

}  // namespace

absl::StatusOr<KernelCode> CompileKernel(const loop::Function& kernel, const CpuTarget& target) {
  EnsureLlvmStarted();
  const std::string triple = absl::StrCat(target.architecture(), "-unknown-linux-gnu");
  char* message = nullptr;
  LLVMTargetRef backend = nullptr;
  if (LLVMGetTargetFromTriple(triple.c_str(), &backend, &message) != 0) {
    return TakeMessage(message, LLVMDisposeMessage);
  }
  const Owned<LLVMOpaqueTargetMachine> machine(
      LLVMCreateTargetMachine(backend, triple.c_str(), BaseCpu(target).c_str(), "",
                              LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
      LLVMDisposeTargetMachine);

  llvm::LLVMContext context;
  llvm::Module module(kKernelName, context);
  module.setTargetTriple(llvm::Triple(triple));
  const Owned<LLVMOpaqueTargetData> layout(LLVMCreateTargetDataLayout(machine.get()),
                                           LLVMDisposeTargetData);
  LLVMSetModuleDataLayout(llvm::wrap(&module), layout.get());
  SetAttributes(*LowerToLlvm(kernel, kKernelName, module), target);
  std::string complaint;
  if (llvm::raw_string_ostream out(complaint); llvm::verifyModule(module, &out))
    return LlvmFailure(complaint);

  const Owned<LLVMOpaquePassBuilderOptions> options(LLVMCreatePassBuilderOptions(),
                                                    LLVMDisposePassBuilderOptions);
  if (LLVMErrorRef error =
          LLVMRunPasses(llvm::wrap(&module), kPasses, machine.get(), options.get())) {
    return TakeMessage(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage);
  }
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), llvm::wrap(&module), LLVMObjectFile,
                                          &message, &buffer) != 0) {
    return TakeMessage(message, LLVMDisposeMessage);
  }
  const std::unique_ptr<llvm::MemoryBuffer> object(llvm::unwrap(buffer));
  return LinkKernel(object->getBuffer(), kKernelName);
}

std::string CompilerIdentity(const CpuTarget& target) {
  EnsureLlvmStarted();
  return absl::StrCat(kLoweringVersion, " ", LLVM_VERSION_STRING, " ", kPasses, " ",
                      target.feature(), " ", target.vector_bytes, " ", TunedCpu(target));
}

}  // namespace graphc
