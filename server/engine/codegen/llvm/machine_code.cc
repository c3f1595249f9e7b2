#include "server/engine/codegen/llvm/machine_code.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/TargetParser/Host.h>

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/codegen/llvm/compiler.h"
#include "server/engine/codegen/llvm/maths_library.h"

namespace malkus::codegen {
namespace {

namespace orc = llvm::orc;

absl::Status ToStatus(llvm::Error error) {
  return absl::InternalError("code generation failed: " + llvm::toString(std::move(error)));
}

// Links objects into this process. Each gets a library of its own, which can be removed.
class Linker {
 public:
  static Linker& Instance() {
    static Linker& linker = *new Linker;
    return linker;
  }

  orc::JITDylib& NewLibrary() {
    orc::JITDylib& library = session_.createBareJITDylib(absl::StrCat("model", count_++));
    library.addToLinkOrder(maths_);
    return library;
  }

  llvm::Error Add(orc::JITDylib& library, std::unique_ptr<llvm::MemoryBuffer> object) {
    return layer_.add(library, std::move(object));
  }

  llvm::Expected<orc::ExecutorSymbolDef> Find(orc::JITDylib& library, const std::string& name) {
    return session_.lookup({&library}, name);
  }

  void Remove(orc::JITDylib& library) { llvm::consumeError(session_.removeJITDylib(library)); }

 private:
  Linker()
      : session_(llvm::cantFail(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_),
        maths_(session_.createBareJITDylib("maths")) {
    orc::SymbolMap symbols;
    for (const auto& [name, address] : MathsLibrary()) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                        llvm::JITSymbolFlags::Exported};
    }
    llvm::cantFail(maths_.define(orc::absoluteSymbols(std::move(symbols))));
  }

  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& maths_;
  std::atomic<std::uint64_t> count_ = 0;
};

Target DetectHost() {
  Target host{.cpu = llvm::sys::getHostCPUName().str()};
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  const char* const limit = std::getenv("MALKUS_ISA");
  if (limit != nullptr && std::string_view(limit) == "avx2" && features.lookup("avx512dq")) {
    return {.cpu = "x86-64-v3", .lanes = 4};
  }
  for (const auto& feature : features) {
    absl::StrAppend(&host.features, host.features.empty() ? "" : ",", feature.second ? "+" : "-",
                    feature.first().str());
  }
  host.lanes = features.lookup("avx512dq") ? 8 : features.lookup("avx2") ? 4 : 2;
  return host;
}

}  // namespace

const Target& Target::Host() {
  static const Target& host = *new Target(DetectHost());
  return host;
}

struct MachineCode::Library {
  orc::JITDylib& symbols = Linker::Instance().NewLibrary();
};

MachineCode::MachineCode() : library_(std::make_unique<Library>()) {}

MachineCode::~MachineCode() { Linker::Instance().Remove(library_->symbols); }

absl::StatusOr<std::unique_ptr<MachineCode>> MachineCode::Compile(
    const Graph& graph, std::span<const KernelSource> sources, Allocator& work,
    const Target& target) {
  absl::StatusOr<ObjectCode> object = CompileToObject(graph, sources, work, target);
  if (!object.ok()) return object.status();
  std::unique_ptr<MachineCode> code(new MachineCode);
  code->constants_ = std::move(object->constants);
  code->bytes_ = object->file.size();
  Linker& linker = Linker::Instance();
  if (llvm::Error error =
          linker.Add(code->library_->symbols, llvm::MemoryBuffer::getMemBufferCopy(object->file))) {
    return ToStatus(std::move(error));
  }
  for (std::size_t i = 0; i < sources.size(); ++i) {
    auto symbol = linker.Find(code->library_->symbols, KernelName(i));
    if (!symbol) return ToStatus(symbol.takeError());
    code->kernels_.push_back(symbol->getAddress().toPtr<Kernel>());
  }
  return code;
}

}  // namespace malkus::codegen
