// Uses JITLink, the linker of LLVM's ORC JIT, with a memory manager that lays out into a string.
#include "codegen/cpu/link.h"

#include "absl/strings/str_cat.h"
#include "llvm/ExecutionEngine/JITLink/JITLink.h"
#include "llvm/ExecutionEngine/Orc/SymbolStringPool.h"

namespace graphc {
namespace {

namespace jitlink = llvm::jitlink;

constexpr uint64_t kPageBytes = 4096;
// Any address that starts a page will do, since every reference is relative.
constexpr uint64_t kLinkAddress = kPageBytes;

class StringMemory : public jitlink::JITLinkMemoryManager {
 public:
  explicit StringMemory(std::string& bytes) : bytes_(bytes) {}

  void allocate(const jitlink::JITLinkDylib* /*dylib*/, jitlink::LinkGraph& graph,
                OnAllocatedFunction done) override {
    jitlink::BasicLayout layout(graph);
    uint64_t size = 0;
    for (auto& [group, segment] : layout.segments()) {
      size = llvm::alignTo(size, std::max(segment.Alignment, llvm::Align(kBufferAlignment)));
      segment.Addr = llvm::orc::ExecutorAddr(kLinkAddress + size);
      size += segment.ContentSize + segment.ZeroFillSize;
    }
    bytes_.assign(size, '\0');
    for (auto& [group, segment] : layout.segments()) {
      segment.WorkingMem = bytes_.data() + (segment.Addr.getValue() - kLinkAddress);
    }
    if (llvm::Error error = layout.apply()) return done(std::move(error));
    done(std::make_unique<Allocation>());
  }

  void deallocate(std::vector<FinalizedAlloc> allocations, OnDeallocatedFunction done) override {
    for (FinalizedAlloc& allocation : allocations) allocation.release();
    done(llvm::Error::success());
  }

 private:
  struct Allocation : InFlightAlloc {
    void finalize(OnFinalizedFunction done) override {
      done(FinalizedAlloc(llvm::orc::ExecutorAddr(kLinkAddress)));
    }
    void abandon(OnAbandonedFunction done) override { done(llvm::Error::success()); }
  };

  std::string& bytes_;
};

class KernelLinkContext : public jitlink::JITLinkContext {
 public:
  KernelLinkContext(StringMemory& memory, std::string_view entry, KernelCode& code,
                    std::string& error)
      : JITLinkContext(nullptr), memory_(memory), entry_(entry), code_(code), error_(error) {}

  jitlink::JITLinkMemoryManager& getMemoryManager() override { return memory_; }
  void notifyFailed(llvm::Error error) override { error_ = llvm::toString(std::move(error)); }

  void lookup(const LookupMap& symbols,
              std::unique_ptr<jitlink::JITLinkAsyncLookupContinuation> next) override {
    if (symbols.empty()) return next->run(jitlink::AsyncLookupResult());
    next->run(llvm::createStringError("it needs the symbol " + *symbols.begin()->first));
  }

  llvm::Error notifyResolved(jitlink::LinkGraph& graph) override {
    for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
      if (symbol->hasName() && *symbol->getName() == entry_) {
        code_.entry = static_cast<int64_t>(symbol->getAddress().getValue() - kLinkAddress);
      }
    }
    return llvm::Error::success();
  }

  void notifyFinalized(jitlink::JITLinkMemoryManager::FinalizedAlloc allocation) override {
    allocation.release();
  }

 private:
  StringMemory& memory_;
  llvm::StringRef entry_;
  KernelCode& code_;
  std::string& error_;
};

}  // namespace

absl::StatusOr<KernelCode> LinkKernel(std::string_view object, std::string_view entry) {
  KernelCode code;
  std::string error;
  auto graph = jitlink::createLinkGraphFromObject(llvm::MemoryBufferRef(object, entry),
                                                  std::make_shared<llvm::orc::SymbolStringPool>());
  if (graph) {
    // AArch64 finds its constants by their page.
    code.alignment = (*graph)->getTargetTriple().isAArch64() ? kPageBytes : kBufferAlignment;
    StringMemory memory(code.bytes);
    jitlink::link(std::move(*graph),
                  std::make_unique<KernelLinkContext>(memory, entry, code, error));
  } else {
    error = llvm::toString(graph.takeError());
  }
  if (!error.empty()) return absl::InternalError(absl::StrCat("cannot link a kernel: ", error));
  return code;
}

}  // namespace graphc
